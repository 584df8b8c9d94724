import numpy as np
import pytest
from hypothesis import given
from hypothesis import strategies as st
from hypothesis.extra.numpy import array_shapes
from nodes import assert_like_onnxruntime, assert_same, normal, ref

from onnx_conformance.kernels.errors import InvalidInput

shapes = array_shapes(min_dims=2, max_dims=4, max_side=3)
seeds = st.integers(0, 2**16)


@given(shapes, seeds)
def test_choosing_along_an_axis_matches_onnxruntime(shape, seed):
    rng, x = np.random.default_rng(seed), normal(seed, shape)
    axis = int(rng.integers(-x.ndim, x.ndim))
    indices = rng.integers(-shape[axis], shape[axis], rng.integers(1, np.add(shape, 1)))
    bits = (x > 0).astype(np.float32)
    assert_like_onnxruntime("Gather", 13, [x, indices], axis=axis)
    assert_like_onnxruntime("GatherElements", 13, [x, indices], axis=axis)
    assert_like_onnxruntime("Compress", 11, [x, rng.random(shape[axis]) < 0.5], axis=axis)
    assert_like_onnxruntime("OneHot", 11, [indices, np.array(2), np.float32([3, 4])], axis=axis)
    assert_like_onnxruntime("NonZero", 13, [bits])
    assert_like_onnxruntime("Unique", 11, [bits], outputs=4, axis=axis, sorted=seed % 2)
    assert_like_onnxruntime("ReverseSequence", 10, [x, rng.integers(shape[0], size=shape[1]) + 1])


@given(shapes, seeds)
def test_gather_nd_follows_the_formula_of_the_spec(shape, seed):
    rng, data = np.random.default_rng(seed), normal(seed, shape)
    b = int(rng.integers(data.ndim))
    sizes = np.array(shape[b : rng.integers(b, data.ndim) + 1])
    indices = rng.integers(-sizes, sizes, (*shape[:b], *[2] * (seed % 3), len(sizes)))
    expected = np.empty(indices.shape[:-1] + shape[b + len(sizes) :], np.float32)
    for p in np.ndindex(indices.shape[:-1]):
        expected[p] = data[p[:b] + tuple(indices[p])]
    assert_same(ref("GatherND", 13, [data, indices], batch_dims=b), expected)


@given(shapes, seeds)
def test_tensor_scatter_follows_the_loop_of_the_spec(shape, seed):
    rng, cache = np.random.default_rng(seed), normal(seed, shape)
    axis = int(rng.integers(1, cache.ndim))
    update = -cache.take(range(rng.integers(shape[axis] + 1)), axis)
    starts, expected = rng.integers(2**63 - 9, 2**63, shape[0]), cache.copy()
    for *prefix, step in np.ndindex(update.shape[: axis + 1]):
        expected[*prefix, (int(starts[prefix[0]]) + step) % shape[axis]] = update[*prefix, step]
    actual = ref("TensorScatter", 24, [cache, update, starts], axis=axis, mode="circular")
    assert_same(actual, expected)


def test_negative_indices_count_from_the_end_only_since_one_hot_11():
    inputs = [np.array(-1), np.array(2), np.array([0, 1])]
    assert [ref("OneHot", opset, inputs).tolist() for opset in (9, 11)] == [[0, 0], [0, 1]]


def test_a_gathered_string_keeps_its_last_nul():
    assert ref("Gather", 13, [np.array(["a\0"], object), np.array(0)]).item() == "a\0"


def test_unique_merges_nans_and_zeros():
    y, _, _, counts = ref("Unique", 11, [np.array([np.nan, 0.0, -0.0, np.nan])], outputs=4)
    assert_same(y, np.array([0.0, np.nan]))
    assert counts.tolist() == [2, 2]


@pytest.mark.parametrize(
    ("op", "others", "attributes", "rule"),
    [
        ("Gather", [[-3]], {}, r"index -3 is outside \[-2, 1\]"),
        ("GatherElements", [[[0] * 4]], {}, "off the axis"),
        ("GatherND", [[0, 0, 0]], {}, "1 to 2 entries"),
        ("GatherND", [[[0]]], {"batch_dims": 1}, r"start with the shape \[2\]"),
        ("Compress", [[False, False, True]], {"axis": 0}, "beyond the length 2"),
        ("OneHot", [np.nan, [0, 1]], {}, "finite"),
        ("OneHot", [2**40, [0, 1]], {}, "past the limit"),
        ("ReverseSequence", [[1, 1, 3]], {}, r"lie in \[0, 2\]"),
        ("ReverseSequence", [[1, 1]], {"batch_axis": 0}, "must differ"),
        ("TensorScatter", [np.ones((2, 3))], {}, "batch dimension"),
        ("TensorScatter", [np.ones((2, 2)), [0, 2]], {"axis": 1}, r"lie in \[0, 1\]"),
    ],
)
def test_invalid_input_is_refused(op, others, attributes, rule):
    with pytest.raises(InvalidInput, match=rule):
        ref(op, 24, [np.ones((2, 3)), *map(np.array, others)], **attributes)
