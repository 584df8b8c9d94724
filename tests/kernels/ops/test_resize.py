import numpy as np
import pytest
from geometry import generators
from hypothesis import given, settings
from hypothesis import strategies as st
from nodes import assert_like_onnxruntime, assert_same, normal, ref
from PIL import Image

from onnx_conformance.kernels.errors import InvalidInput

# onnxruntime skips an axis whose length stays the same, and has float32 coordinates.
scales = st.sampled_from([0.25, 0.5, 0.625, 1.25, 2, 2.5])
transformations = st.sampled_from(
    [
        (11, "tf_half_pixel_for_nn"),
        (11, "asymmetric"),
        (13, "align_corners"),
        (18, "half_pixel"),
        (18, "pytorch_half_pixel"),
        (19, "half_pixel_symmetric"),
    ]
)
ROUNDINGS = ["round_prefer_floor", "round_prefer_ceil", "floor", "ceil"]


@settings(max_examples=100)
@given(generators, transformations, st.sampled_from(["linear", "cubic"]), scales, scales)
def test_filters_match_onnxruntime(rng, transformation, mode, height, width):
    opset, name = transformation
    # It also leaves the channels alone, which tf_half_pixel_for_nn shifts by half a pixel.
    x = normal(rng, (1, 1 if name.startswith("tf") else 2, *rng.integers(4, 10, 2)))
    attributes = {"mode": mode, "coordinate_transformation_mode": name}
    if mode == "cubic":
        attributes |= {"exclude_outside": int(rng.integers(2)), "cubic_coeff_a": -rng.random()}
    inputs = [x, np.float32([]), np.float32([1, 1, height, width])]
    assert_like_onnxruntime("Resize", opset, inputs, atol=1e-5, **attributes)


@given(generators, st.sampled_from(ROUNDINGS), st.sampled_from(["not_larger", "not_smaller"]))
def test_nearest_with_an_aspect_ratio_matches_onnxruntime(rng, nearest_mode, policy):
    inputs = [normal(rng, (4, 2, 8)), None, None, rng.choice([2, 16, 32], 2)]
    attributes = {"nearest_mode": nearest_mode, "keep_aspect_ratio_policy": policy}
    assert_like_onnxruntime("Resize", 19, inputs, axes=[2, 0], **attributes)


@given(generators, st.sampled_from(["linear", "cubic"]))
def test_antialiasing_matches_pillow(rng, mode):
    x, sizes = normal(rng, rng.integers(1, 30, 2)), rng.integers(1, 20, 2)
    expected = Image.fromarray(x).resize(tuple(sizes[::-1]), Image.Resampling[f"BI{mode.upper()}"])
    attributes = {"mode": mode, "antialias": 1, "exclude_outside": 1, "cubic_coeff_a": -0.5}
    actual = ref("Resize", 19, [x, None, None, sizes], **attributes)
    assert_same(actual, np.asarray(expected), atol=1e-5)


@given(generators, st.integers(2, 9))
def test_cropping_matches_numpy_interp(rng, length):
    x, roi = rng.standard_normal(6), rng.uniform(-0.3, 1.3, 2)
    expected = np.interp(np.linspace(*roi * 5, length), np.arange(6), x, left=9, right=9)
    attributes = {"coordinate_transformation_mode": "tf_crop_and_resize", "mode": "linear"}
    inputs = [x, roi, None, np.array([length])]
    assert_same(
        ref("Resize", 19, inputs, extrapolation_value=9.0, **attributes), expected, atol=1e-12
    )


@given(generators, st.sampled_from(["nearest", "linear"]), scales, scales)
def test_old_versions_match_onnxruntime(rng, mode, height, width):
    x, factors = normal(rng, (1, 2, 5, 7)), np.float32([1, 1, height, width])
    assert_like_onnxruntime("Resize", 10, [x, factors], atol=1e-5, mode=mode)
    factors = factors.clip(1)
    assert_like_onnxruntime("Upsample", 9, [x, factors], atol=1e-5, mode=mode)
    assert_like_onnxruntime("Upsample", 7, [x], atol=1e-5, mode=mode, scales=factors.tolist())


def test_upsample_1_scales_height_and_width():
    actual = ref("Upsample", 1, [np.array([[[[True, False]]]])], height_scale=2.0, width_scale=1.5)
    assert_same(actual, np.array([[[[True, True, False]] * 2]]))


@pytest.mark.parametrize(
    ("x", "mode", "expected"),
    [
        (np.array(["a", "b"], object), "nearest", ["a", "a", "b"]),
        (np.uint64([2**64 - 1, 2**53 + 1]), "nearest", [2**64 - 1, 2**64 - 1, 2**53 + 1]),
        (np.complex64([2, 4j]), "linear", [2, 1 + 2j, 4j]),
        (np.float32([1, np.inf]), "linear", [1, np.inf, np.inf]),
        (np.uint8([1, 2]), "linear", [1, 2, 2]),
        (np.uint8([0, 0, 255, 255]), "cubic", [0, 0, 0, 128, 255, 255, 255]),
    ],
)
def test_every_kind_of_element(x, mode, expected):
    inputs = [x, None, None, np.array([len(expected)])]
    actual = ref("Resize", 19, inputs, mode=mode, coordinate_transformation_mode="align_corners")
    assert_same(actual, np.array(expected, x.dtype))


def test_an_empty_batch_stays_empty():
    actual = ref("Resize", 19, [np.ones((0, 2)), None, np.float32([1, 2])], mode="linear")
    assert_same(actual, np.ones((0, 4)))


@pytest.mark.parametrize(
    ("shape", "factors", "sizes", "rule"),
    [
        ((2,), None, None, "one of scales and sizes must be given"),
        ((2,), [2], [4], "only one of scales and sizes"),
        ((2,), [0], None, "greater than 0"),
        ((2,), [np.nan], None, "finite"),
        ((2,), [1, 2], None, r"scales must have shape \[1\]"),
        ((2,), [1e30], None, "past the limit"),
        ((2,), None, [-1], "must not be negative"),
        ((0,), None, [1], "an empty input has no values"),
    ],
)
def test_invalid_resizes_are_refused(shape, factors, sizes, rule):
    inputs = [np.ones(shape), None, factors and np.float32(factors), sizes and np.array(sizes)]
    with pytest.raises(InvalidInput, match=f"Resize-19: .*{rule}"):
        ref("Resize", 19, inputs)


def test_upsample_refuses_to_shrink():
    with pytest.raises(InvalidInput, match="at least 1"):
        ref("Upsample", 9, [np.ones(2), np.float32([0.5])])
