import numpy as np
import pytest
from geometry import generators
from hypothesis import given
from hypothesis import strategies as st
from nodes import assert_like_onnxruntime, assert_same, normal, ref
from scipy.ndimage import map_coordinates

from onnx_conformance.kernels.errors import InvalidInput

SCIPY_MODES = {"zeros": "grid-constant", "border": "nearest", "reflection": "mirror"}


@pytest.mark.parametrize("align_corners", [0, 1])
@pytest.mark.parametrize("padding_mode", SCIPY_MODES)
@pytest.mark.parametrize(
    ("opset", "mode", "sizes"),
    [
        (16, "bilinear", (3, 4)),
        (16, "bicubic", (4, 2)),
        (20, "cubic", (1, 5)),
        (20, "nearest", (2, 1, 3)),
        (22, "linear", (2, 3, 4)),
    ],
)
def test_grid_sample_matches_onnxruntime(opset, mode, sizes, padding_mode, align_corners):
    inputs = [normal(0, (2, 3, *sizes)), normal(1, (2, *[4] * len(sizes), len(sizes))) * 2]
    attributes = {"mode": mode, "padding_mode": padding_mode, "align_corners": align_corners}
    assert_like_onnxruntime("GridSample", opset, inputs, atol=1e-4, **attributes)


@given(generators, st.integers(1, 4), st.sampled_from(list(SCIPY_MODES)))
def test_grid_sample_matches_scipy_at_any_rank(rng, rank, padding_mode):
    sizes = rng.integers(2, 5, rank)
    x, grid = rng.standard_normal(sizes), rng.uniform(-2, 2, (*[2] * rank, rank))
    pixels = np.moveaxis((grid[..., ::-1] + 1) / 2 * (sizes - 1), -1, 0)
    expected = map_coordinates(x, pixels, order=1, mode=SCIPY_MODES[padding_mode])
    inputs = [x[None, None], grid[None]]
    actual = ref("GridSample", 22, inputs, padding_mode=padding_mode, align_corners=1)
    assert_same(actual, expected[None, None], atol=1e-12)


@pytest.mark.parametrize(
    ("row", "mode", "expected"),
    [
        (np.array(["a", "b"], object), "nearest", ["a", "b", ""]),
        (np.int64([2**53 + 1, -1]), "nearest", [2**53 + 1, -1, 0]),
        (np.int8([-1, -2]), "linear", [-1, -1, 0]),
        (np.complex64([4, 4j]), "linear", [4, 1 + 3j, 0]),
        (np.float16([1, np.inf]), "linear", [1, np.inf, 0]),
    ],
)
def test_grid_sample_of_every_kind_of_element(row, mode, expected):
    inputs = [row[None, None], np.array([[[-1], [0.5], [np.inf]]])]
    actual = ref("GridSample", 22, inputs, mode=mode, align_corners=1)
    assert_same(actual, np.array([[expected]], row.dtype))


def test_a_constant_integer_image_stays_constant():
    inputs = [np.full((1, 1, 3, 3), 7, np.uint8), normal(0, (1, 9, 9, 2), np.float64)]
    actual = ref("GridSample", 22, inputs, mode="cubic", padding_mode="border")
    assert_same(actual, np.full((1, 1, 9, 9), 7, np.uint8))


def test_a_location_of_nan_gives_nan():
    actual = ref("GridSample", 22, [np.ones((1, 1, 2)), np.array([[[np.nan], [0]]])])
    assert_same(actual, np.array([[[np.nan, 1]]]))


@given(generators, st.integers(2, 3), st.integers(0, 1))
def test_affine_grid_matches_onnxruntime(rng, rank, align_corners):
    inputs = [normal(rng, (2, rank, rank + 1)), np.array([2, 3, *rng.integers(2, 5, rank)])]
    assert_like_onnxruntime("AffineGrid", 20, inputs, align_corners=align_corners)


@pytest.mark.parametrize(
    ("op", "opset", "inputs", "rule"),
    [
        ("GridSample", 16, [np.ones((1, 1, 2)), np.ones((1, 1, 1))], "X must have rank 4"),
        ("GridSample", 22, [np.ones((1, 1, 2)), np.ones((2, 1, 1))], "grid must have shape"),
        ("GridSample", 22, [np.array([[["a"]]], object), np.ones((1, 1, 1))], "strings"),
        ("AffineGrid", 20, [np.ones((1, 2, 3)), np.array([1, 1, 2])], "size must be"),
        ("AffineGrid", 20, [np.ones((1, 2, 3)), np.array([2, 1, 2, 2])], "theta must have shape"),
        ("AffineGrid", 20, [np.ones((1, 2, 3)), np.array([1, 1, -2, 2])], "negative"),
    ],
)
def test_invalid_sampling_is_refused(op, opset, inputs, rule):
    with pytest.raises(InvalidInput, match=f"{op}-{opset}: .*{rule}"):
        ref(op, opset, inputs)
