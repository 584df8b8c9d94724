import ml_dtypes
import numpy as np
import pytest
from nodes import assert_same, normal, ref
from scipy import stats

from onnx_conformance.kernels.datatypes import DataType
from onnx_conformance.kernels.errors import InvalidInput

TRAINING = np.array(True)


def test_normal_and_uniform_samples_have_their_distributions():
    samples = ref("RandomNormal", 1, [], shape=[5000], mean=3.0, scale=0.5)
    assert stats.kstest(samples, stats.norm(3, 0.5).cdf).pvalue > 1e-4
    samples = ref("RandomUniformLike", 22, [np.zeros(5000)], low=-2.0, high=6.0)
    assert stats.kstest(samples, stats.uniform(-2, 8).cdf).pvalue > 1e-4


@pytest.mark.parametrize("data_type", [DataType.FLOAT16, DataType.BFLOAT16])
def test_rounding_keeps_uniform_samples_in_their_range(data_type):
    samples = ref("RandomUniform", 22, [], shape=[9000], low=0.7, high=1.0, dtype=data_type.value)
    assert samples.dtype == data_type.dtype
    assert 0.7 <= float(samples.min()) < float(samples.max()) < 1


def test_the_seed_alone_decides_the_samples():
    def draw(seed):
        return ref("RandomNormal", 22, [], shape=[4], seed=seed).tobytes()

    seeds = [None, 0.0, 0.5, -1.0]
    assert len({draw(seed) for seed in seeds * 2}) == len(seeds)


def test_like_takes_only_the_shape_if_dtype_is_given():
    samples = ref("RandomNormalLike", 1, [np.array("text", object)], dtype=DataType.DOUBLE.value)
    assert (samples.shape, samples.dtype) == ((), np.float64)


def test_bernoulli_is_one_with_probability_p():
    ones = ref("Bernoulli", 22, [np.full(4000, 0.25, ml_dtypes.bfloat16)], dtype=9)
    assert stats.binomtest(np.count_nonzero(ones), 4000, 0.25).pvalue > 1e-4


def test_multinomial_normalises_large_log_probabilities():
    samples = ref("Multinomial", 7, [np.log([[1, 2, 5]]) + 1000], sample_size=8000)
    assert stats.chisquare(np.bincount(samples[0]), [1000, 2000, 5000]).pvalue > 1e-4


@pytest.mark.parametrize(
    ("opset", "inputs", "attributes"),
    [(1, [], {"ratio": 0.75}), (6, [], {"ratio": 0.75}), (22, [np.float16(0.75), TRAINING], {})],
)
def test_dropout_in_training_scales_what_it_keeps(opset, inputs, attributes):
    x = normal(0, 4000)
    y, mask = ref("Dropout", opset, [x, *inputs], outputs=2, **attributes)
    assert mask.dtype == (bool if opset >= 10 else x.dtype)
    assert_same(y, 4 * x * mask)
    assert stats.binomtest(np.count_nonzero(mask), 4000, 0.25).pvalue > 1e-4


@pytest.mark.parametrize(
    ("opset", "attributes"), [(6, {"is_test": 1}), (7, {}), (10, {}), (12, {})]
)
def test_dropout_in_inference_copies(opset, attributes):
    y, mask = ref("Dropout", opset, [normal(0, 9)], outputs=2, **attributes)
    assert_same(y, normal(0, 9))
    assert mask.all()


@pytest.mark.parametrize(
    ("op", "inputs", "attributes", "rule"),
    [
        ("RandomNormal", [], {"shape": [2**20, 2**20]}, "past the limit"),
        ("RandomNormal", [], {"shape": [1], "scale": -1.0}, "standard deviation"),
        ("RandomNormal", [], {"shape": [1], "dtype": 16}, "dtype=16"),
        ("RandomUniform", [], {"shape": [1], "low": 2.0}, "not a finite range"),
        ("RandomUniformLike", [np.array([1])], {}, "dtype must be given"),
        ("Bernoulli", [np.array([1.5])], {}, r"must lie in \[0, 1\]"),
        ("Multinomial", [np.full((1, 2), -np.inf)], {}, "must be finite"),
        ("Multinomial", [np.zeros((1, 2))], {"sample_size": -1}, "negative dimension"),
        ("Dropout", [np.zeros(2), np.array(1.0), TRAINING], {}, "ratio must lie in"),
    ],
)
def test_refusals(op, inputs, attributes, rule):
    with pytest.raises(InvalidInput, match=rule):
        ref(op, 15, inputs, **attributes)
