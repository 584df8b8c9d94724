import numpy as np
import pytest
from hypothesis import given
from hypothesis import strategies as st
from nodes import assert_like_onnxruntime, assert_same, ref

from onnx_conformance.kernels.errors import InvalidInput

int64s = st.integers(-(2**63), 2**63 - 1)


@given(int64s, int64s, st.integers(1, 9))
def test_integer_ranges_are_exact_over_all_of_int64(start, limit, parts):
    delta = (limit - start) // (parts + 2) or 1
    actual = ref("Range", 11, [np.array(x) for x in (start, limit, delta)])
    assert_same(actual, np.array(list(range(start, limit, delta)), np.int64))


def test_a_float16_range_does_not_stall_where_adding_delta_changes_nothing():
    actual = ref("Range", 27, [np.array(x, np.float16) for x in (2048, 2052, 1)])
    assert_same(actual, np.float16([2048, 2048, 2050, 2052]))


def test_a_range_may_span_more_than_the_largest_double():
    unit = 2.0**1022
    actual = ref("Range", 11, [np.array(x * unit) for x in (-3, 3, 2)])
    assert_same(actual, np.array([-3, -1, 1]) * unit)


@given(st.integers(1, 4), st.integers(1, 4), st.integers(-5, 5), st.sampled_from([None, 1, 6, 11]))
def test_eye_like_matches_onnxruntime(rows, columns, k, dtype):
    assert_like_onnxruntime("EyeLike", 9, [np.ones((rows, columns), np.int64)], k=k, dtype=dtype)


@pytest.mark.parametrize(
    ("name", "value", "dtype"),
    [
        ("value_float", 1.5, np.float32),
        ("value_floats", [], np.float32),
        ("value_int", -3, np.int64),
        ("value_strings", ["a\0", ""], object),
    ],
)
def test_literal_constants(name, value, dtype):
    assert_same(ref("Constant", 13, [], **{name: value}), np.array(value, dtype))


def test_constant_1_holds_the_integers_that_old_exporters_put_in_it():
    assert_same(ref("Constant", 6, [], value=np.array([2, -1])), np.array([2, -1]))


@pytest.mark.parametrize(
    ("op", "inputs", "attributes", "rule"),
    [
        ("Constant", [], {}, "exactly one value"),
        ("Constant", [], {"value_int": 1, "value_float": 1}, "exactly one value"),
        ("ConstantOfShape", [[-1]], {}, "negative dimension"),
        ("ConstantOfShape", [[2**40]], {}, "past the limit"),
        ("ConstantOfShape", [[1]], {"value": np.ones(2)}, "one element"),
        ("EyeLike", [[1]], {}, "rank 2"),
        ("Range", [0, 5, 0], {}, "delta cannot be 0"),
        ("Range", [0, 2**62, 1], {}, "past the limit"),
        ("Range", [0.0, np.nan, 1.0], {}, "no finite length"),
    ],
)
def test_invalid_input_is_refused(op, inputs, attributes, rule):
    with pytest.raises(InvalidInput, match=rule):
        ref(op, 21, [np.array(x) for x in inputs], **attributes)
