import numpy as np
import pytest
from hypothesis import given
from hypothesis import strategies as st
from hypothesis.extra.numpy import array_shapes
from nodes import assert_like_onnxruntime, assert_same, normal, ref

from onnx_conformance.kernels.errors import InvalidInput

shapes = array_shapes(min_dims=0, max_dims=4, min_side=0, max_side=3)
seeds = st.integers(0, 2**16)


@given(shapes, seeds)
def test_rearrangements_match_onnxruntime(shape, seed):
    rng, x, rank = np.random.default_rng(seed), normal(seed, shape), len(shape)
    start, end = rng.integers(-6, 6, 2)
    added = rng.permutation(rank + 2)[:2] - rng.integers(2, size=2) * (rank + 2)
    assert_like_onnxruntime("Shape", 21, [x], start=start, end=end)
    assert_like_onnxruntime("Flatten", 21, [x], axis=rng.integers(-rank, rank + 1))
    assert_like_onnxruntime("Unsqueeze", 21, [x, added])
    assert_like_onnxruntime("Squeeze", 21, [x])
    assert_like_onnxruntime("Tile", 13, [x, rng.integers(3, size=rank)])
    assert_like_onnxruntime("Transpose", 21, [x], perm=list(rng.permutation(rank)) or None)


@given(st.integers(1, 3), st.sampled_from(["DCR", "CRD"]), seeds)
def test_space_to_depth_undoes_depth_to_space(blocksize, mode, seed):
    x, attributes = (
        normal(seed, (2, 2 * blocksize**2, 3, 2)),
        {"blocksize": blocksize, "mode": mode},
    )
    assert_like_onnxruntime("DepthToSpace", 13, [x], **attributes)
    spread = ref("DepthToSpace", 28, [x], **attributes)
    assert_same(ref("SpaceToDepth", 28, [spread], **attributes), x)


def test_the_signatures_of_opset_1():
    x = np.float32([[1, 2]])
    twice = np.float32([[1, 2, 1, 2]])
    assert_same(ref("Reshape", 1, [x], shape=[-1, 1]), np.float32([[1], [2]]))
    assert_same(ref("Concat", 1, [x, x]), twice)
    assert_same(ref("Tile", 1, [x, np.array(2, np.float32), np.array(1, np.float32)]), twice)


def test_an_empty_list_of_axes_squeezes_nothing():
    assert ref("Squeeze", 21, [np.ones((1, 2)), np.array([], np.int64)]).shape == (1, 2)


@pytest.mark.parametrize(
    ("op", "others", "attributes", "rule"),
    [
        ("Reshape", [[-1, -1]], {}, "more than one -1"),
        ("Reshape", [[-2, -3]], {}, "below -1"),
        ("Reshape", [[4, -1]], {}, "does not fit"),
        ("Reshape", [[2, 3, 0]], {}, "dimension that data lacks"),
        ("Reshape", [[0, -1]], {"allowzero": 1}, "undetermined"),
        ("Flatten", [], {"axis": 3}, r"outside \[-2, 2\]"),
        ("Squeeze", [[0]], {}, "length 2, not 1"),
        ("Unsqueeze", [[0, -4]], {}, "twice"),
        ("Transpose", [], {"perm": [0, 0]}, "each of 2 axes once"),
        ("Expand", [[2]], {}, "do not broadcast"),
        ("Expand", [[2**40, 1, 1]], {}, "past the limit"),
        ("Tile", [[2]], {}, "one entry for each"),
        ("Tile", [[2**62, 2**62]], {}, "past the limit"),
        ("Concat", [[[1.0]]], {"axis": 0}, "differ only on axis 0"),
        ("DepthToSpace", [], {"blocksize": 1}, "rank 4"),
    ],
)
def test_invalid_input_is_refused(op, others, attributes, rule):
    with pytest.raises(InvalidInput, match=rule):
        ref(op, 21, [np.ones((2, 3)), *map(np.array, others)], **attributes)
