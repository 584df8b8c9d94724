from fractions import Fraction

import ml_dtypes
import numpy as np
import pytest
from hypothesis import given
from hypothesis import strategies as st
from nodes import assert_same, ref

from onnx_conformance.kernels.errors import InvalidInput

ONE = np.array(1, np.float32)


@given(st.integers(0, 2**16))
def test_rows_and_columns_follow_the_formula_of_the_spec(seed):
    rng = np.random.default_rng(seed)
    a, a_zero = (rng.integers(0, 256, shape, np.uint8) for shape in [(3, 3), 3])
    b, b_zero = (rng.integers(-128, 128, shape, np.int8) for shape in [(3, 3), 3])
    a_scale, b_scale = rng.random((2, 3), np.float32)
    sums, expected = np.empty((3, 3), np.int32), np.empty((3, 3), np.int8)
    for m, n in np.ndindex(3, 3):
        total = int((a[m].astype(int) - a_zero[m]) @ (b[:, n].astype(int) - b_zero[n]))
        real = total * Fraction(float(a_scale[m])) * Fraction(float(b_scale[n]))
        sums[m, n], expected[m, n] = total, min(max(round(real / 30) + 5, -128), 127)
    assert_same(ref("MatMulInteger", 10, [a, b, a_zero, b_zero]), sums)
    output = [np.array(30, np.float32), np.array(5, np.int8)]
    inputs = [a, a_scale, a_zero, b, b_scale, b_zero, *output]
    assert_same(ref("QLinearMatMul", 21, inputs), expected)


def test_float8_results_keep_fractions_and_saturate():
    a, b, zero, expected = (
        np.array(values, ml_dtypes.float8_e4m3fn)
        for values in ([[0.25], [-416]], [1.5], 0, [0.375, -448])
    )
    assert_same(ref("QLinearMatMul", 21, [a, ONE, zero, b, ONE, zero, ONE, zero]), expected)


def test_the_sum_wraps_in_32_bits():
    a = np.full(40_000, 255, np.uint8)
    assert_same(ref("MatMulInteger", 10, [a, a]), np.array(255**2 * 40_000 - 2**32, np.int32))


def test_parameters_that_do_not_fit_are_refused():
    a, zero = np.ones((2, 2), np.uint8), np.array(0, np.uint8)
    with pytest.raises(InvalidInput, match="a_zero_point of shape"):
        ref("MatMulInteger", 10, [a, a, a[:1]])
    with pytest.raises(InvalidInput, match="b_scale and b_zero_point must have the same shape"):
        ref("QLinearMatMul", 10, [a, ONE, zero, a, ONE, a[0], ONE, zero])
