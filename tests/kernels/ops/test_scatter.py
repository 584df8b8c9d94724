import operator

import numpy as np
import pytest
from hypothesis import given
from hypothesis import strategies as st
from hypothesis.extra.numpy import array_shapes
from nodes import assert_like_onnxruntime, assert_same, normal, ref

from onnx_conformance.kernels.errors import InvalidInput
from onnx_conformance.kernels.ops.scatter import ScatterNd
from onnx_conformance.kernels.schema import OWN

COMBINE = {"add": operator.add, "sub": operator.sub, "mul": operator.mul, "max": max, "min": min}
seeds = st.integers(0, 2**16)


@given(array_shapes(max_dims=4, max_side=3), st.sampled_from(list(COMBINE)), seeds)
def test_scatter_nd_follows_the_loop_of_the_spec(shape, function, seed):
    rng = np.random.default_rng(seed)
    depth = rng.integers(len(shape) + 1)
    sizes = np.array(shape[:depth], np.int64)
    indices = rng.integers(-sizes, sizes, (2, 3, depth))
    data, updates = rng.integers(-9, 9, shape), rng.integers(-9, 9, (2, 3, *shape[depth:]))
    expected = data.copy()
    for position in np.ndindex(updates.shape):
        target = (*indices[position[:2]], *position[2:])
        expected[target] = COMBINE[function](expected[target], updates[position])
    actual = ref("ScatterNd", 1, [data, indices, updates], domain=OWN, function=function)
    assert_same(actual, expected)


@given(array_shapes(max_dims=4, max_side=4), st.sampled_from(["add", "mul", "max", "min"]), seeds)
def test_scatter_elements_with_smaller_indices_matches_onnxruntime(shape, reduction, seed):
    rng = np.random.default_rng(seed)
    axis = int(rng.integers(-len(shape), len(shape)))
    indices = rng.integers(-shape[axis], shape[axis], rng.integers(1, np.add(shape, 1)))
    inputs = [normal(seed, shape), indices, normal(seed + 1, indices.shape)]
    assert_like_onnxruntime("ScatterElements", 18, inputs, axis=axis, reduction=reduction)


@pytest.mark.parametrize("dtype", [np.int8, np.int64, np.uint64])
def test_an_integer_mean_is_exact_where_the_sum_overflows(dtype):
    top = np.iinfo(dtype).max
    inputs = [np.array([top], dtype), np.array([0, 0]), np.array([top, top - 4], dtype)]
    assert_same(ref("ScatterElements", 29, inputs, reduction="mean"), np.array([top - 2], dtype))


def test_float16_sums_round_once():
    inputs = [np.float16([2048]), np.array([[0], [0]]), np.float16([1, 1])]
    assert_same(ref("ScatterND", 18, inputs, reduction="add"), np.float16([2050]))


@pytest.mark.parametrize(
    ("opset", "indices", "reduction", "rule"),
    [
        (18, [[0], [3]], "none", r"index 3 is outside \[-3, 2\]"),
        (18, [[0], [-3]], "none", "no two indices may name the same element"),
        (18, [[0]], "none", r"updates must have shape \[1\]"),
        (18, [[0], [1]], "sub", r"reduction=sub.*\[none, add, mul, max, min\]"),
        (16, [[0], [1]], "max", r"reduction=max.*\[none, add, mul\]"),
    ],
)
def test_invalid_scatters_are_refused(opset, indices, reduction, rule):
    inputs = [np.zeros(3), np.array(indices), np.ones(2)]
    with pytest.raises(InvalidInput, match=f"ScatterND-{opset}: .*{rule}"):
        ref("ScatterND", opset, inputs, reduction=reduction)


def test_an_enabled_axis_is_refused():
    with pytest.raises(InvalidInput, match="axis"):
        ScatterNd(axis_enabled=True)
    with pytest.raises(InvalidInput, match="axis_enabled=1"):
        ref("ScatterNd", 1, [np.zeros(1), np.array([[0]]), np.ones(1)], domain=OWN, axis_enabled=1)


@pytest.mark.parametrize("dtype", [np.float16, np.float64, np.int32])
@pytest.mark.parametrize(("reduction", "ufunc"), [("add", np.add), ("max", np.maximum)])
def test_many_wide_updates_are_combined_in_their_order(dtype, reduction, ufunc):
    data, updates = ((normal(rows, (rows, 67)) * 9).astype(dtype) for rows in (1500, 2000))
    indices = np.random.default_rng(0).integers(-1500, 1500, (2000, 1))
    expected = data.astype(np.float64)
    ufunc.at(expected, indices[:, 0], updates.astype(np.float64))
    actual = ref("ScatterND", 18, [data, indices, updates], reduction=reduction)
    assert_same(actual, expected.astype(dtype))


def test_scatter_elements_is_seamless_across_blocks():
    indices = np.random.default_rng(0).integers(-9001, 9001, (21, 300, 2))
    inputs = [normal(0, (40, 9001, 3)), indices, normal(1, indices.shape)]
    assert_like_onnxruntime("ScatterElements", 18, inputs, axis=1, reduction="add")
