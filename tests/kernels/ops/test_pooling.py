import ml_dtypes
import numpy as np
import pytest
from geometry import generators, random_geometry, taps_inside
from hypothesis import given
from hypothesis import strategies as st
from nodes import assert_like_onnxruntime, assert_same, normal, ref

from onnx_conformance.kernels.errors import InvalidInput

flags = st.integers(0, 1)


@given(generators, flags, flags)
def test_max_pool_and_its_indices_match_onnxruntime(rng, ceil_mode, storage_order):
    sizes, geometry = random_geometry(rng)
    with_ties = normal(rng, (2, 2, *sizes)).round()
    geometry |= {"ceil_mode": ceil_mode, "storage_order": storage_order}
    assert_like_onnxruntime("MaxPool", 22, [with_ties], outputs=2, **geometry)


@given(generators, flags, flags, st.integers(1, 4))
def test_average_and_lp_pools_match_onnxruntime(rng, ceil_mode, include_pad, p):
    sizes, geometry = random_geometry(rng)
    inputs, geometry["ceil_mode"] = [normal(rng, (2, 2, *sizes))], ceil_mode
    assert_like_onnxruntime("AveragePool", 22, inputs, count_include_pad=include_pad, **geometry)
    assert_like_onnxruntime("LpPool", 22, inputs, p=p, **geometry)


@given(generators, st.sampled_from([ml_dtypes.bfloat16, np.float16, np.int8, np.float64]))
def test_max_pool_follows_a_plain_loop_in_every_type(rng, dtype):
    sizes, geometry = random_geometry(rng, 2)
    x = rng.integers(-128, 0, (1, 1, *sizes)).astype(dtype)
    y, indices = ref("MaxPool", 22, [x], outputs=2, **geometry)
    expected = np.full_like(y, -128)
    for window, _, pixel in taps_inside(sizes, y.shape[2:], **geometry):
        expected[0, 0, *window] = max(expected[0, 0, *window], x[0, 0, *pixel])
    assert_same(y, expected)
    assert_same(x.ravel()[indices], expected)


def test_max_pool_selects_nan_and_never_the_padding():
    x = np.array([[[-np.inf, 1, np.nan]]])
    y, indices = ref("MaxPool", 22, [x], outputs=2, kernel_shape=[2], pads=[1, 0])
    assert_same(y, x)
    assert_same(indices, np.array([[[0, 1, 2]]]))


def test_valid_ignores_ceil_mode():
    attributes = {"kernel_shape": [2], "strides": [2], "auto_pad": "VALID", "ceil_mode": 1}
    assert_same(ref("MaxPool", 22, [np.ones((1, 1, 5))], **attributes), np.ones((1, 1, 2)))


@pytest.mark.parametrize("op", ["AveragePool", "MaxPool", "LpPool"])
@pytest.mark.parametrize("shape", [(2, 3, 40), (1, 2, 3, 4, 5), (0, 2, 3, 3)])
def test_a_global_pool_is_a_pool_of_one_window(op, shape):
    x = normal(0, shape)
    assert_same(ref(f"Global{op}", 22, [x]), ref(op, 22, [x], kernel_shape=shape[2:]), rtol=1e-6)


@pytest.mark.parametrize("unit", [1e-300, 3e307])
def test_means_and_norms_neither_overflow_nor_vanish(unit):
    x = np.array([[[3.0, 4.0]]]) * unit
    for op, factor in [("AveragePool", 3.5), ("LpPool", 5.0)]:
        expected = np.array([[[factor * unit]]])
        assert_same(ref(op, 22, [x], kernel_shape=[2]), expected, rtol=1e-15)
        assert_same(ref(f"Global{op}", 22, [x]), expected, rtol=1e-15)


def test_opset_1_has_fractional_norms():
    assert_same(ref("GlobalLpPool", 1, [np.float32([[[4, -9]]])], p=0.5), np.float32([[[25]]]))


@given(generators)
def test_max_unpool_puts_each_maximum_back(rng):
    sizes, geometry = random_geometry(rng)
    del geometry["dilations"]
    x = normal(rng, (2, 2, *sizes))
    y, indices = ref("MaxPool", 22, [x], outputs=2, **geometry)
    actual = ref("MaxUnpool", 22, [y, indices, np.array(x.shape)], **geometry)
    assert_same(actual, np.where(np.isin(x, y), x, 0))


@pytest.mark.parametrize(
    ("op", "extra", "attributes", "rule"),
    [
        ("MaxPool", [], {"kernel_shape": [2, 2]}, "shape must hold 1 values"),
        ("MaxPool", [], {"kernel_shape": [9]}, "spans 9 does not fit in 2"),
        ("AveragePool", [], {"kernel_shape": [2], "pads": [-1, 0]}, "pads must be at least 0"),
        ("AveragePool", [], {"kernel_shape": [2], "pads": [2**40, 0]}, "past the limit"),
        ("LpPool", [], {"kernel_shape": [2], "p": 0}, "p must be positive"),
        ("MaxUnpool", [[[[0, 3]]]], {"kernel_shape": [2]}, r"must lie in \[0, 3\)"),
        ("MaxUnpool", [[[[0]]]], {"kernel_shape": [2]}, "I must have shape"),
        ("MaxUnpool", [[[[0, 1]]], [1, 2, 4]], {"kernel_shape": [2]}, "batch and channels"),
    ],
)
def test_invalid_pools_are_refused(op, extra, attributes, rule):
    with pytest.raises(InvalidInput, match=f"{op}-22: .*{rule}"):
        ref(op, 22, [np.ones((1, 1, 2)), *map(np.array, extra)], **attributes)
