import math

import ml_dtypes
import numpy as np
import pytest
from geometry import generators, random_geometry, taps_inside
from hypothesis import given
from hypothesis import strategies as st
from nodes import assert_like_onnxruntime, assert_same, normal, ref

from onnx_conformance.kernels.errors import InvalidInput


@given(generators, st.sampled_from([1, 11, 22]), st.integers(1, 3), st.integers(1, 2))
def test_conv_matches_onnxruntime(rng, opset, group, depth):
    sizes, geometry = random_geometry(rng)
    maps = group * rng.integers(1, 3)
    x, w = (
        normal(rng, (2, group * depth, *sizes)),
        normal(rng, (maps, depth, *geometry["kernel_shape"])),
    )
    inputs = [x, w, normal(rng, maps)]
    assert_like_onnxruntime("Conv", opset, inputs, atol=1e-4, group=group, **geometry)


@pytest.mark.parametrize("stride", [1, 2])
@pytest.mark.parametrize(
    ("x", "w"),
    [
        ((2, 16, 70, 45), (8, 16, 3, 3)),
        ((2, 37, 30, 30), (37, 1, 3, 3)),
        ((2, 74, 60, 61), (111, 2, 3, 3)),
        ((900, 2, 9), (4, 1, 5)),
        ((1, 3, 9001), (2, 3, 7)),
        ((1, 520, 7, 7), (300, 520, 3, 3)),
        ((1, 8, 40, 40), (70, 8, 1, 1)),
    ],
)
def test_conv_is_seamless_across_blocks(x, w, stride):
    inputs, rank = [normal(0, x), normal(1, w), normal(2, w[0])], len(x) - 2
    geometry = {"group": x[1] // w[1], "strides": [stride] * rank, "auto_pad": "SAME_UPPER"}
    assert_like_onnxruntime("Conv", 22, inputs, atol=1e-3, **geometry)


@pytest.mark.parametrize(("dtype", "big"), [(np.float32, 2**24), (ml_dtypes.bfloat16, 2**8)])
def test_conv_rounds_once(dtype, big):
    inputs = [np.array([[[big, 1]]], dtype), np.ones((1, 1, 2), dtype), np.ones(1, dtype)]
    assert_same(ref("Conv", 22, inputs), np.array([[[big + 2]]], dtype))


def test_conv_of_empty_tensors():
    assert_same(ref("Conv", 22, [np.ones((0, 1, 4)), np.ones((2, 1, 2))]), np.ones((0, 2, 3)))
    no_channels = [np.ones((1, 0, 3)), np.ones((1, 0, 2)), np.array([7.0])]
    assert_same(ref("Conv", 22, no_channels), np.full((1, 1, 2), 7.0))


@given(generators, st.integers(1, 3), st.booleans())
def test_conv_transpose_matches_onnxruntime(rng, group, by_shape):
    sizes, geometry = random_geometry(rng)
    x, w = (
        normal(rng, (2, group * 2, *sizes)),
        normal(rng, (group * 2, 3, *geometry["kernel_shape"])),
    )
    inputs = [x, w, normal(rng, group * 3)]
    geometry |= {"group": group, "output_padding": rng.integers(geometry["strides"]).tolist()}
    if by_shape:
        geometry["output_shape"] = ref("ConvTranspose", 22, inputs, **geometry).shape[2:]
    assert_like_onnxruntime("ConvTranspose", 22, inputs, atol=1e-4, **geometry)


def test_conv_transpose_1_crops_the_other_end():
    inputs = [np.array([[[1.0, 10]]]), np.array([[[1.0, 2, 3]]])]
    actual = ref("ConvTranspose", 1, inputs, strides=[2], output_shape=[4])
    assert_same(actual, np.array([[[1.0, 2, 13, 20]]]))


def test_conv_transpose_same_fills_a_stride_that_exceeds_the_kernel():
    inputs = [np.array([[[1.0, 2]]]), np.ones((1, 1, 1))]
    actual = ref("ConvTranspose", 22, inputs, strides=[3], auto_pad="SAME_UPPER")
    assert_same(actual, np.array([[[1.0, 0, 0, 2, 0, 0]]]))


@given(generators)
def test_conv_integer_follows_a_plain_loop(rng):
    sizes, geometry = random_geometry(rng, 2)
    x = rng.integers(256, size=(1, 2, *sizes), dtype=np.uint8)
    w = rng.integers(-128, 128, (3, 2, *geometry["kernel_shape"]), np.int8)
    w_zero = np.int8([-128, 0, 127])
    actual = ref("ConvInteger", 10, [x, w, np.array(200, np.uint8), w_zero], **geometry)
    expected = np.zeros_like(actual)
    for window, tap, pixel in taps_inside(sizes, actual.shape[2:], **geometry):
        filters = w[:, :, *tap].astype(int) - w_zero[:, None]
        expected[0, :, *window] += filters @ (x[0, :, *pixel].astype(int) - 200)
    assert_same(actual, expected)


def test_conv_integer_wraps_at_32_bits():
    x = np.full((1, 1, 40_000), 255, np.uint8)
    assert_same(ref("ConvInteger", 10, [x, x]), np.int32([[[40_000 * 255**2 - 2**32]]]))


@given(generators)
def test_qlinear_conv_matches_onnxruntime(rng):
    sizes, geometry = random_geometry(rng)
    x = rng.integers(256, size=(2, 4, *sizes), dtype=np.uint8)
    w = rng.integers(256, size=(2, 2, *geometry["kernel_shape"]), dtype=np.uint8)
    half, zero = np.array(0.5, np.float32), np.array(120, np.uint8)
    inputs = [x, half, zero, w, np.float32([2**-7, 2**-5]), zero, half, zero, np.int32([99, -7])]
    assert_like_onnxruntime("QLinearConv", 10, inputs, group=2, **geometry)


@given(generators, st.integers(1, 2), st.integers(1, 2))
def test_deform_conv_matches_onnxruntime(rng, group, offset_group):
    sizes, geometry = random_geometry(rng, 2)
    x, w = normal(rng, (2, 4, *sizes)), normal(rng, (2, 4 // group, *geometry["kernel_shape"]))
    counts = ref("Conv", 22, [x, w], group=group, **geometry).shape[2:]
    taps = offset_group * w[0, 0].size
    offset, mask = normal(rng, (2, 2 * taps, *counts)) * 2, normal(rng, (2, taps, *counts))
    geometry |= {"group": group, "offset_group": offset_group}
    inputs = [x, w, offset, normal(rng, 2), mask]
    assert_like_onnxruntime("DeformConv", 22, inputs, atol=1e-4, **geometry)


@given(generators)
def test_deform_conv_without_offsets_is_conv_at_any_rank(rng):
    sizes, geometry = random_geometry(rng)
    x, w = normal(rng, (1, 2, *sizes)), normal(rng, (3, 2, *geometry["kernel_shape"]))
    expected = ref("Conv", 22, [x, w], **geometry)
    offset = np.zeros((1, w[0, 0].size * len(sizes), *expected.shape[2:]), np.float32)
    assert_same(ref("DeformConv", 22, [x, w, offset], **geometry), expected, atol=1e-6)


@given(generators, st.integers(2, 3))
def test_col2im_follows_a_plain_loop(rng, rank):
    sizes, geometry = random_geometry(rng, rank)
    block = geometry.pop("kernel_shape")
    counts = ref("MaxPool", 22, [np.ones((1, 1, *sizes))], kernel_shape=block, **geometry).shape[2:]
    columns = rng.integers(2**58, size=(1, 2, *block, *counts))
    expected = np.zeros((1, 2, *sizes), np.int64)
    for window, tap, pixel in taps_inside(sizes, counts, kernel_shape=block, **geometry):
        expected[..., *pixel] += columns[..., *tap, *window]
    inputs = [columns.reshape(1, -1, math.prod(counts)), np.array(sizes), np.array(block)]
    assert_same(ref("Col2Im", 18, inputs, **geometry), expected)


def test_col2im_places_strings():
    inputs = [np.array([[["a", "b"]]], object), np.array([1, 3]), np.array([1, 1])]
    assert_same(ref("Col2Im", 18, inputs, strides=[1, 2]), np.array([[[["a", "", "b"]]]], object))


@pytest.mark.parametrize(
    ("op", "shapes", "attributes", "rule"),
    [
        ("Conv", [(1, 2), (1, 2)], {}, "must be N x C x D1"),
        ("Conv", [(1, 2, 4), (1, 3, 2)], {}, "X must have 3 channels"),
        ("Conv", [(1, 2, 4), (3, 1, 2)], {"group": 2}, "group 2 must divide 3 feature maps"),
        ("Conv", [(1, 1, 4), (1, 1, 2)], {"group": 0}, "group 0 must divide"),
        ("Conv", [(1, 1, 4), (1, 1, 2), (2,)], {}, r"B must have shape \[1\]"),
        ("Conv", [(1, 1, 4), (1, 1, 5)], {}, "does not fit"),
        ("Conv", [(1, 1, 4), (1, 1, 2)], {"kernel_shape": [3]}, "is not that of W"),
        ("Conv", [(1, 1, 4), (1, 1, 2)], {"strides": [0]}, "strides must be at least 1"),
        ("Conv", [(1, 1, 4), (1, 1, 2)], {"pads": [1]}, "pads must hold 2 values"),
        ("Conv", [(1, 1, 4), (1, 1, 2)], {"pads": [1, 0], "auto_pad": "VALID"}, "together"),
        ("Conv", [(1, 1, 4), (1, 1, 2)], {"pads": [2**40, 0]}, "past the limit"),
        ("ConvTranspose", [(1, 2, 4), (1, 1, 2)], {}, "filters for 1 channels"),
        ("ConvTranspose", [(1, 1, 4), (1, 1, 2)], {"output_padding": [1]}, "less than the stride"),
        ("ConvTranspose", [(1, 1, 1), (1, 1, 2)], {"pads": [2, 2]}, "exceed an output of 2"),
        ("ConvTranspose", [(1, 1, 4), (1, 1, 2)], {"strides": [2**40]}, "past the limit"),
        ("DeformConv", [(1, 1, 4), (1, 1, 2), (1, 1, 3)], {}, "offset must have shape"),
    ],
)
def test_invalid_convolutions_are_refused(op, shapes, attributes, rule):
    with pytest.raises(InvalidInput, match=f"{op}-22: .*{rule}"):
        ref(op, 22, list(map(np.ones, shapes)), **attributes)


def test_col2im_refuses_the_wrong_number_of_blocks():
    with pytest.raises(InvalidInput, match="has 4 blocks, not 3"):
        ref("Col2Im", 18, [np.ones((1, 4, 3)), np.array([3, 3]), np.array([2, 2])])


@pytest.mark.parametrize("pads", [[0, 0, 0, 0], [1, 2, 0, 3]])
def test_wide_depthwise_rows_do_not_run_into_each_other(pads):
    inputs = [normal(0, (2, 5, 70, 131)), normal(1, (10, 1, 3, 2)), normal(2, 10)]
    assert_like_onnxruntime("Conv", 22, inputs, group=5, pads=pads, dilations=[1, 2])
