import math

import numpy as np
import pytest
from ml_dtypes import bfloat16, finfo
from nodes import assert_like_onnxruntime, assert_same, normal, ref
from real_functions import FUNCTIONS, worst_ulp

from onnx_conformance.kernels.errors import InvalidInput

every_function = pytest.mark.parametrize("function", FUNCTIONS, ids=lambda each: each[0])


def arguments(dtype):
    info, rng = finfo(dtype), np.random.default_rng(0)
    limits = [float(each) for each in (info.smallest_subnormal, info.smallest_normal, info.max)]
    spread = 2 ** rng.uniform(np.log2(limits[0]), np.log2(limits[2]), 20)
    magnitudes = [*limits, *spread, *rng.uniform(0, 4, 10), 1, 3, 11, 17, 89, 100, np.inf]
    return np.array([0, *magnitudes, *np.negative(magnitudes)]).astype(dtype)


@every_function
@pytest.mark.parametrize("dtype", [np.float16, bfloat16, np.float32])
def test_narrow_results_are_within_one_ulp(function, dtype):
    assert worst_ulp(*function, arguments(dtype)) <= 1


@every_function
def test_doubles_do_not_cancel(function):
    x = np.array([1e-300, 1e-17, 1e-9, 0.9, 3 - 1e-12, 6, 9, 20])
    # Rounding the argument of an exponential tail costs about as many ULPs as its exponent.
    assert worst_ulp(*function, np.concatenate([x, -x])) <= (2000 if function[0] == "Gelu" else 4)


@every_function
def test_nan_scalars_and_empty_tensors(function):
    op, attributes, _ = function
    expected = np.array(0 if op == "ThresholdedRelu" else np.nan, np.float32)
    assert_same(ref(op, 29, [np.array(np.nan, np.float32)], **attributes), expected)
    assert_same(ref(op, 29, [np.zeros((2, 0))], **attributes), np.zeros((2, 0)))


@pytest.mark.parametrize(
    ("op", "activation", "attributes"),
    [
        ("SwiGLU", "Swish", {"alpha": 0.5}),
        ("GeGLU", "Gelu", {"approximate": "none"}),
        ("GeGLU", "Gelu", {"approximate": "tanh"}),
    ],
)
def test_gated_activations_round_once_and_do_not_broadcast(op, activation, attributes):
    a, b = normal(0, 50, np.float16) * 4, normal(1, 50, np.float16) * 100
    expected = ref(activation, 29, [a.astype(np.float64)], **attributes) * b
    assert_same(ref(op, 29, [a, b], **attributes), expected.astype(np.float16))
    with pytest.raises(InvalidInput, match="B must have shape"):
        ref(op, 29, [a, b[:1]], **attributes)


@pytest.mark.parametrize("dtype", [np.int8, np.int32, np.float32])
@pytest.mark.parametrize(("bias", "lambd"), [(1.5, 0.5), (-2.25, 2.0), (7.0, -1.5)])
def test_shrink_matches_onnxruntime(dtype, bias, lambd):
    assert_like_onnxruntime("Shrink", 9, [np.arange(-9, 9).astype(dtype)], bias=bias, lambd=lambd)


def test_integers_never_pass_through_floats():
    x = np.array(2**64 - 1, np.uint64)
    assert_same(ref("Shrink", 9, [x], bias=2.0), np.array(2**64 - 3, np.uint64))
    assert_same(ref("PRelu", 9, [np.int64([-(2**53) - 1]), np.int64([-1])]), np.int64([2**53 + 1]))


def test_erf_of_integers_rounds_toward_zero():
    assert_same(ref("Erf", 9, [np.int32([-9, -1, 0, 2, 9])]), np.int32([-1, 0, 0, 0, 1]))


def test_prelu_before_opset_7_has_a_slope_per_channel():
    x, slope = -np.ones((1, 2, 2), np.float32), np.float32([3, 5])
    assert_same(ref("PRelu", 6, [x, slope]), np.float32([[[-3, -3], [-5, -5]]]))
    with pytest.raises(InvalidInput, match="does not broadcast"):
        ref("PRelu", 7, [slope, x])


def test_erf_is_correctly_rounded_over_its_whole_range():
    sizes = np.concatenate([np.linspace(0, 7, 100_003), np.geomspace(1e-45, 1, 10_000), [np.inf]])
    x = np.concatenate([sizes, -sizes]).astype(np.float32)
    expected = np.array([math.erf(each) for each in x.tolist()], np.float32)
    assert ref("Erf", 13, [x]).tobytes() == expected.tobytes()
