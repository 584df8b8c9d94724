import math
from fractions import Fraction

import mpmath
import numpy as np
import pytest
from hypothesis import given
from hypothesis import strategies as st
from hypothesis.extra.numpy import array_shapes, arrays
from nodes import assert_like_onnxruntime, assert_same, normal, ref

from onnx_conformance.kernels.errors import InvalidInput

EXACTLY = {
    "ReduceSum": sum,
    "ReduceProd": math.prod,
    "ReduceMax": max,
    "ReduceMin": min,
    "ReduceMean": lambda row: Fraction(sum(row), len(row)),
    "ReduceL1": lambda row: sum(map(abs, row)),
    "ReduceL2": lambda row: math.isqrt(sum(each**2 for each in row)),
    "ReduceSumSquare": lambda row: sum(each**2 for each in row),
}
integer_types = st.sampled_from([np.int32, np.int64, np.uint32, np.uint64])


@pytest.mark.parametrize("op", [*EXACTLY, "ReduceLogSum", "ReduceLogSumExp"])
@given(array_shapes(min_dims=0, max_dims=4), st.sampled_from([1, 11, 18]), st.integers(0, 2**16))
def test_floats_match_onnxruntime(op, shape, opset, seed):
    rng = np.random.default_rng(seed)
    axes = [axis - len(shape) * int(rng.integers(2)) for axis in range(len(shape))]
    axes = [int(axis) for axis in rng.permutation(axes)[: rng.integers(len(shape) + 1)]]
    x = normal(seed, shape)
    inputs, attributes = [np.asarray(abs(x)) if op == "ReduceLogSum" else x], {}
    if opset == 18:
        inputs.append(np.array(axes, np.int64))
        attributes["noop_with_empty_axes"] = seed // 2 % 2
    elif axes:
        attributes["axes"] = axes
    assert_like_onnxruntime(op, opset, inputs, keepdims=seed % 2, atol=1e-5, **attributes)


@pytest.mark.parametrize("op", EXACTLY)
@given(arrays(integer_types, array_shapes(min_dims=2, max_dims=2)))
def test_integers_are_exact_until_the_result_wraps(op, x):
    expected = np.uint64([int(EXACTLY[op](row)) % 2**64 for row in x.tolist()])
    assert_same(ref(op, 18, [x, np.array([1])], keepdims=0), expected.astype(x.dtype))


@pytest.mark.parametrize(
    ("op", "values", "expected"),
    [
        ("ReduceMean", [-3, -4], -3),
        ("ReduceMean", [], 0),
        ("ReduceL2", [3 * (2**58 + 1), -4 * (2**58 + 1)], 5 * (2**58 + 1)),
        ("ReduceLogSum", [235385266837019985], 39),
        ("ReduceLogSum", [235385266837019985, 1], 40),
        ("ReduceLogSum", [], -(2**63)),
        ("ReduceLogSumExp", [2**60 + 1] * 3 + [-(2**63)], 2**60 + 2),
        ("ReduceLogSumExp", [-5, -900], -4),
        ("ReduceLogSumExp", [-5], -5),
    ],
)
def test_integer_results_truncate(op, values, expected):
    assert_same(ref(op, 18, [np.int64(values)]), np.int64([expected]))


@pytest.mark.parametrize(
    ("op", "values", "expected"),
    [
        ("ReduceMean", [1.5e308, 1.7e308], 1.6e308),
        ("ReduceMean", [], np.nan),
        ("ReduceL2", [3e200, -4e200], 5e200),
        ("ReduceL2", [3e-200, 4e-200], 5e-200),
        ("ReduceL2", [-np.inf, 1], np.inf),
        ("ReduceLogSum", [1e308, 1e308], float(mpmath.log("2e308"))),
        ("ReduceLogSumExp", [0, -100], math.exp(-100)),
        ("ReduceLogSumExp", [np.inf, np.nan], np.nan),
        ("ReduceMax", [2, np.nan, 3], np.nan),
        ("ReduceMin", [2, np.nan, 1], np.nan),
    ],
)
def test_doubles_at_the_ends_of_their_range(op, values, expected):
    assert_same(ref(op, 18, [np.float64(values)]), np.float64([expected]), rtol=1e-15)


def test_float16_sums_round_once():
    assert_same(ref("ReduceSum", 13, [np.float16([2048, 1, 1])]), np.float16([2050]))


def test_an_axis_named_twice_is_reduced_once():
    x = np.float32([[1, 2]])
    assert_same(ref("ReduceMean", 13, [x], axes=[1, -1], keepdims=0), np.float32([1.5]))


@pytest.mark.parametrize(("axes", "rule"), [([2], "axis 2 is outside"), ([[0]], "must be 1-D")])
def test_bad_axes_are_refused(axes, rule):
    with pytest.raises(InvalidInput, match=rule):
        ref("ReduceSum", 13, [normal(0, (2, 2)), np.array(axes)])
