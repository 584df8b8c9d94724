import math

import numpy as np
import pytest
from hypothesis import given
from hypothesis import strategies as st
from hypothesis.extra.numpy import array_shapes, arrays
from nodes import assert_same, normal, ref
from scipy.special import logsumexp

from onnx_conformance.kernels.errors import InvalidInput


@pytest.mark.parametrize(("op", "combine"), [("CumSum", sum), ("CumProd", math.prod)])
@given(arrays(np.int64, array_shapes(min_side=0)), st.integers(0, 5), st.booleans(), st.booleans())
def test_integers_follow_the_loop_of_the_spec(op, combine, x, axis, exclusive, reverse):
    axis %= x.ndim
    expected = np.empty(x.shape, np.uint64)
    for position in np.ndindex(x.shape):
        at = position[axis]
        line = x[(*position[:axis], slice(None), *position[axis + 1 :])].tolist()
        terms = line[at + exclusive :] if reverse else line[: at + 1 - exclusive]
        expected[position] = combine(terms) % 2**64
    flags = {"exclusive": int(exclusive), "reverse": int(reverse)}
    assert_same(ref(op, 26, [x, np.array(axis - x.ndim)], **flags), expected.astype(np.int64))


def test_log_cum_sum_exp_matches_scipy():
    x = normal(0, (3, 9), np.float64) * 400
    expected = np.stack([logsumexp(x[:, : end + 1], axis=1) for end in range(9)], axis=1)
    assert_same(ref("LogCumSumExp", 29, [x], axis=-1), expected, rtol=1e-14)


@pytest.mark.parametrize(("axis", "rule"), [(1, "axis 1 is outside"), ([0, 0], "one element")])
def test_a_bad_axis_is_refused(axis, rule):
    with pytest.raises(InvalidInput, match=rule):
        ref("CumSum", 14, [normal(0, 3), np.array(axis)])
