import ml_dtypes
import numpy as np
import pytest
from hypothesis import given
from hypothesis import strategies as st
from hypothesis.extra.numpy import array_shapes
from nodes import assert_like_onnxruntime, assert_same, normal, ref

from onnx_conformance.kernels.errors import InvalidInput

shapes, seeds = array_shapes(min_dims=3, max_dims=5, min_side=2, max_side=4), st.integers(0, 2**16)
CLOSE = {"rtol": 1e-4, "atol": 1e-4}


@given(shapes, seeds)
def test_channel_normalizations_match_onnxruntime(shape, seed):
    x, (scale, bias, mean, var) = normal(seed, shape), normal(seed + 1, (4, shape[1]))
    inputs, close = [x, scale, bias, mean, abs(var)], {"epsilon": 0.1, **CLOSE}
    assert_like_onnxruntime("BatchNormalization", (7, 9, 15)[seed % 3], inputs, **close)
    assert_like_onnxruntime("BatchNormalization", 15, inputs, outputs=3, training_mode=1, **close)
    assert_like_onnxruntime("InstanceNormalization", 22, inputs[:3], **close)
    groups = 1 if shape[1] == 3 else 2
    assert_like_onnxruntime("GroupNormalization", 21, inputs[:3], num_groups=groups, **close)


@given(shapes, seeds)
def test_axis_normalizations_match_onnxruntime(shape, seed):
    axis = seed % (2 * len(shape)) - len(shape)
    inputs = [normal(seed, shape), normal(1, shape[axis:]), normal(2, shape[-1])]
    close = {"axis": axis, "epsilon": 0.1, **CLOSE}
    assert_like_onnxruntime("LayerNormalization", 17, inputs, outputs=3, **close)
    assert_like_onnxruntime("RMSNormalization", 23, inputs[:2], **close)
    assert_like_onnxruntime("LpNormalization", 22, inputs[:1], axis=axis, p=1 + seed // 16 % 2)
    assert_like_onnxruntime("MeanVarianceNormalization", 13, inputs[:1], axes=[0, -1], **CLOSE)


@given(shapes, st.integers(1, 9))
def test_lrn_follows_the_loop_of_the_spec(shape, size):
    x = normal(size, shape, np.float64)
    expected = np.empty_like(x)
    for c in range(shape[1]):
        region = x[:, max(0, c - (size - 1) // 2) : c + size // 2 + 1]
        expected[:, c] = x[:, c] / (2 + 0.5 / size * (region**2).sum(1)) ** 0.75
    assert_same(ref("LRN", 13, [x], size=size, alpha=0.5, bias=2.0), expected, rtol=1e-14)


@pytest.mark.parametrize("opset", [6, 7, 9])
def test_old_batch_normalization_trains_when_asked_for_statistics(opset):
    inputs = [np.float32([[1], [5]]), *np.float32([[1], [0], [7], [8]])]
    outputs = ref("BatchNormalization", opset, inputs, outputs=5, epsilon=0.0, momentum=0.5)
    for actual, expected in zip(outputs, [[[-1], [1]], [5], [6], [3], [4]], strict=True):
        assert_same(actual, np.float32(expected))


def test_the_first_group_normalization_scales_whole_groups():
    inputs = [np.float32([[1, 3, 10, 30]]), np.float32([2, 3]), np.float32([0, 1])]
    actual = ref("GroupNormalization", 18, inputs, num_groups=2, epsilon=0.0)
    assert_same(actual, np.float32([[-2, 2, -2, 4]]))


def test_layer_statistics_have_the_stash_type():
    inputs = [np.float64([1, 5]), np.float64([1, 1])]
    _, mean, inverse = ref("LayerNormalization", 17, inputs, outputs=3, stash_type=16)
    assert_same(np.concatenate([mean, inverse]), np.array([3, 0.5], ml_dtypes.bfloat16))


def test_a_large_constant_has_no_deviation():
    x = np.full(3, 1e10 + 0.1) * np.float64([[1], [3], [7], [0.1]])
    assert_same(ref("MeanVarianceNormalization", 29, [x], axes=[1]), np.zeros((4, 3)))


@pytest.mark.parametrize("unit", [2.0**1021, 2.0**-1074])
def test_a_norm_may_be_out_of_range(unit):
    x = np.float64([3, -4]) * unit
    assert_same(ref("LpNormalization", 22, [x]), np.float64([0.6, -0.8]))


@pytest.mark.parametrize(
    ("op", "shapes", "attributes", "rule"),
    [
        ("BatchNormalization", [(2, 3), 3, 3, 3, 1], {}, "var must have shape"),
        ("BatchNormalization", [(2, 3), 3, 3, 3, 3], {"outputs": 3}, "the only output"),
        ("InstanceNormalization", [3, 3, 3], {}, "a channel axis"),
        ("GroupNormalization", [(1, 4), 4, 4], {"num_groups": 3}, "does not divide"),
        ("GroupNormalization", [(1, 4), 2, 2], {"num_groups": 2}, "scale must have shape"),
        ("LayerNormalization", [(2, 3), 3], {"axis": 2}, "axis 2 is outside"),
        ("LayerNormalization", [(1, 3), 3, (2, 3)], {}, "B of shape"),
        ("RMSNormalization", [(2, 3), 2], {}, "does not broadcast"),
        ("LpNormalization", [3], {"p": 3}, "p=3"),
        ("MeanVarianceNormalization", [(2, 3)], {}, "axis 2 is outside"),
        ("LRN", [(1, 3, 1)], {"size": 0}, "size must be positive"),
    ],
)
def test_refusals(op, shapes, attributes, rule):
    with pytest.raises(InvalidInput, match=rule):
        ref(op, 23, [normal(0, shape) for shape in shapes], **attributes)
