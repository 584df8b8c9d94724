import numpy as np
import pytest
from hypothesis import given, settings
from hypothesis import strategies as st
from nodes import assert_same, normal, ref

from onnx_conformance.kernels.errors import InvalidInput

SIZES = {"a": 2, "b": 3, "c": 1, "Z": 4}


@settings(max_examples=150)
@given(
    st.lists(st.text(list(SIZES), max_size=3), min_size=1, max_size=4),
    st.sampled_from([np.float64, np.int8, np.uint64]),
    st.integers(0, 2**16),
)
def test_einsum_matches_numpy(terms, dtype, seed):
    rng = np.random.default_rng(seed)
    operands, written = [], []
    for term in terms:
        shape, at = [SIZES[label] for label in term], rng.integers(len(term) + 1)
        if rng.random() < 0.3:
            shape[at:at], term = rng.integers(1, 3, 2), f"{term[:at]}...{term[at:]}"
        operands.append(rng.integers(-99, 99, shape).astype(dtype))
        written.append(term)
    equation = ", ".join(written)
    if seed % 3:
        labels = rng.permutation(sorted(set("".join(terms))))
        equation += " -> " + "".join(labels[: rng.integers(5)]) + "..."
    expected = np.asarray(np.einsum(equation, *operands))
    assert_same(ref("Einsum", 12, operands, equation=equation), expected)


def test_an_ellipsis_left_out_of_the_output_is_summed():
    x = np.float32([[1, 2], [3, 4]])
    assert_same(ref("Einsum", 12, [x], equation="...i->i"), np.float32([4, 6]))


def test_an_empty_sum_is_zero():
    inputs = [normal(0, (2, 0)), normal(0, 0)]
    assert_same(ref("Einsum", 12, inputs, equation="ij,j"), np.float32([0, 0]))


@pytest.mark.parametrize(
    ("equation", "shapes", "rule"),
    [
        ("i1", [(2, 2)], "not letters"),
        ("......", [(2,)], "at most one"),
        ("i,j", [(2,)], "2 terms do not fit 1"),
        ("ij", [(2,)], "does not fit the shape"),
        ("...,...", [(2,), (2, 2)], "same number of dimensions"),
        ("i->j", [(2,)], "in no input"),
        ("i->ii", [(2,)], "twice"),
        ("ii", [(1, 2)], "not square"),
        ("i,i", [(2,), (3,)], "sizes 2 and 3"),
        ("i,j", [(2**16,), (2**16,)], "past the limit"),
    ],
)
def test_refusals(equation, shapes, rule):
    with pytest.raises(InvalidInput, match=rule):
        ref("Einsum", 12, [normal(0, shape) for shape in shapes], equation=equation)
