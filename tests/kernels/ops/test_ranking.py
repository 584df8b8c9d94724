import ml_dtypes
import numpy as np
import pytest
from hypothesis import given
from hypothesis import strategies as st
from hypothesis.extra.numpy import array_shapes
from nodes import assert_like_onnxruntime, assert_same, normal, ref

from onnx_conformance.kernels.errors import InvalidInput

shapes, seeds = array_shapes(max_side=6), st.integers(0, 2**16)


@given(shapes, st.sampled_from([np.float32, np.float64, np.int64]), seeds)
def test_top_k_with_many_ties_matches_onnxruntime(shape, dtype, seed):
    rng = np.random.default_rng(seed)
    axis = int(rng.integers(-len(shape), len(shape)))
    inputs = [rng.integers(-2, 3, shape).astype(dtype), 1 + rng.integers(shape[axis], size=1)]
    assert_like_onnxruntime("TopK", 11, inputs, outputs=2, axis=axis, largest=seed % 2)


@given(shapes, st.sampled_from(["ArgMax", "ArgMin"]), seeds)
def test_positions_with_many_ties_match_onnxruntime(shape, op, seed):
    rng = np.random.default_rng(seed)
    axis, keepdims, last = map(int, rng.integers([-len(shape), 0, 0], [len(shape), 2, 2]))
    x = rng.integers(-1, 2, shape).astype(np.float32)
    assert_like_onnxruntime(op, 13, [x], axis=axis, keepdims=keepdims, select_last_index=last)


@pytest.mark.parametrize("dtype", [np.float16, ml_dtypes.bfloat16, np.float64])
def test_nan_ranks_above_infinity(dtype):
    x = np.array([np.inf, -np.nan, -1, np.nan], dtype)
    assert_same(ref("TopK", 24, [x, np.array([3])], outputs=2)[1], np.array([1, 3, 0]))
    assert_same(ref("TopK", 24, [x, np.array([3])], outputs=2, largest=0)[1], np.array([2, 0, 1]))
    assert_same(ref("ArgMin", 13, [x]), np.array([1]))


def test_the_first_top_k_takes_an_attribute():
    assert_same(ref("TopK", 1, [np.float32([1, 3, 2])], outputs=2, k=2)[0], np.float32([3, 2]))


@pytest.mark.parametrize("k", [-1, 0, 4])
def test_k_outside_the_axis_is_refused(k):
    with pytest.raises(InvalidInput, match=r"must be positive|the axis has length 3"):
        ref("TopK", 11, [normal(0, 3), np.array([k])], outputs=2)


def test_an_empty_axis_has_no_position():
    with pytest.raises(InvalidInput, match="axis 0 is empty"):
        ref("ArgMax", 13, [normal(0, (0, 2))])
