import numpy as np
import pytest
from hypothesis import given
from hypothesis import strategies as st
from nodes import assert_like_onnxruntime, assert_same, normal, ref
from scipy.ndimage import map_coordinates

from onnx_conformance.kernels.errors import InvalidInput

seeds = st.integers(0, 2**16)
IMAGE = np.ones((1, 1, 2, 2))


@given(seeds, st.integers(0, 1), st.integers(0, 9), st.sampled_from([0, 0.2, 0.5, 1]))
def test_suppression_matches_onnxruntime(seed, centered, limit, iou):
    rng = np.random.default_rng(seed)
    boxes, scores = np.float32(rng.integers(5, size=(2, 12, 4))), np.round(normal(seed, (2, 3, 12)))
    inputs = [boxes, scores, np.array([limit]), np.float32([iou]), np.float32([-0.5])]
    assert_like_onnxruntime("NonMaxSuppression", 11, inputs, center_point_box=centered)


@given(seeds, st.sampled_from([None, "half_pixel", "output_half_pixel"]), st.integers(0, 3))
def test_average_roi_align_matches_onnxruntime(seed, shift, sampling_ratio):
    rng = np.random.default_rng(seed)
    rois = np.sort(rng.uniform(-6, 18, (4, 2, 2)), axis=1).reshape(4, 4)
    assert_like_onnxruntime(
        "RoiAlign",
        16 if shift else 10,
        [normal(seed, (2, 2, 5, 6)), np.float32(rois), rng.integers(2, size=4)],
        atol=1e-5,
        coordinate_transformation_mode=shift,
        output_height=2,
        output_width=3,
        sampling_ratio=sampling_ratio,
        spatial_scale=0.5,
    )


def test_max_roi_align_pools_interpolated_samples():
    x = normal(0, (1, 1, 5, 5), np.float64)
    inputs = [x, np.float64([[1, 2, 4, 4]]), np.array([0])]
    samples = map_coordinates(x[0, 0], np.meshgrid([2.5, 3.5], [1.75, 3.25]), order=1)
    actual = ref("RoiAlign", 10, inputs, mode="max", sampling_ratio=2)
    assert_same(actual, samples.max().reshape(1, 1, 1, 1), rtol=1e-12)


@given(seeds)
def test_max_roi_pool_matches_onnxruntime(seed):
    rng = np.random.default_rng(seed)
    rois = np.float32(np.c_[rng.integers(2, size=5), rng.integers(-5, 18, (5, 4))])
    inputs = [normal(seed, (2, 2, 6, 7)), rois]
    assert_like_onnxruntime("MaxRoiPool", 1, inputs, pooled_shape=[2, 4], spatial_scale=0.5)


@pytest.mark.parametrize(
    ("op", "inputs", "attributes", "rule"),
    [
        ("RoiAlign", [IMAGE, [[0.0, 0, 1, 1]], [1]], {}, r"batch index is outside \[0, 0\]"),
        ("RoiAlign", [IMAGE, [[0, 0, np.nan, 1]], [0]], {}, "must be finite"),
        ("RoiAlign", [IMAGE, [[0, 0, 1e30, 1]], [0]], {}, "past the limit"),
        ("MaxRoiPool", [IMAGE, [[0.0, 0, 1, 1]]], {"pooled_shape": [1, 1]}, "num_rois, 5"),
        ("MaxRoiPool", [IMAGE, [[0.0] * 5]], {"pooled_shape": [1, 0]}, "positive height"),
        ("NonMaxSuppression", [np.float32([[[0] * 4]]), np.float32([[[1, 2]]])], {}, "boxes must"),
    ],
)
def test_invalid_input_is_refused(op, inputs, attributes, rule):
    with pytest.raises(InvalidInput, match=rule):
        ref(op, 22, list(map(np.array, inputs)), **attributes)
