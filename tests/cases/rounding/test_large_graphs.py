"""Among many elements some lie just behind a kink, and some rows are far larger than the rest."""

import numpy as np
import pytest
from nodes import normal
from small_cases import expected, graph_of
from verdicts import status_of

from onnx_conformance.cases.rounding.widening import widenings
from onnx_conformance.kernels.values import to_value
from onnx_conformance.runner.judging.values import explaining_precision

f16, f32 = np.float16, np.float32
LAST_NODES = {
    "y = Relu(p)": lambda p: np.maximum(p, 0),
    "y = Max(zero, p)": lambda p: np.maximum(p, 0),
    "y = Clip(p, zero, six)": lambda p: np.clip(p, 0, 6),
    "y = LeakyRelu(p)": lambda p: np.where(p < 0, p * f16(0.01), p),
    "r = Relu(p)  y = Sqrt(r)": lambda p: np.sqrt(np.maximum(p, 0)),
}


def product_then(last, a, b):
    """Return the case, and the product as a device adds it: one term at a time, in its own type."""
    kind = "float16" if a.dtype == f16 else "float"
    text = f"""g ({kind}[m, k] a, {kind}[k, n] b) => ({kind}[m, n] y) {{
        low = Constant<value_float = 0.0>()  zero = CastLike(low, a)
        high = Constant<value_float = 6.0>()  six = CastLike(high, a)
        p = MatMul(a, b)  {last}}}"""
    total = np.zeros((len(a), b.shape[1]), a.dtype)
    for column, row in zip(a.T, b, strict=True):
        total += np.outer(column, row)
    return graph_of(text, 22, a, b), total


@pytest.mark.parametrize("last", LAST_NODES)
def test_rounding_may_cross_a_kink_but_only_from_near_it(last):
    case, p = product_then(last, normal(0, (4096, 256), f16), normal(1, (256, 32), f16))
    assert status_of(case, LAST_NODES[last](p)) == "pass"
    p.flat[np.abs(p + 2).argmin()] = 0.5
    assert status_of(case, LAST_NODES[last](p)) == "mismatch"


def test_each_row_has_a_budget_of_its_own_size():
    a, b = normal(0, (8192, 256)), normal(1, (256, 32))
    a[5::1000] *= 1000  # where no even sample looks
    case, p = product_then("y = Neg(p)", a, b)
    assert status_of(case, -p) == "pass"
    wrong = expected(case)[0].copy()
    wrong[1005] *= f32(1.0001)
    assert status_of(case, wrong) == "mismatch"


def test_a_large_graph_is_told_which_precision_explains_it():
    a, b = normal(0, (8192, 64)), normal(1, (64, 32))
    case, _ = product_then("y = Relu(p)", a, b)
    y = np.maximum(product_then("y = Relu(p)", a.astype(f16), b.astype(f16))[1], 0).astype(f32)
    hints = [explaining_precision(case, [[to_value(x)]], None) for x in (y, y * f32(1.05))]
    assert hints == ["tf32", None]  # which has the digits of float16


def test_what_may_cross_a_kink_does_not_add_up_in_a_later_sum():
    last = "r = Relu(p)  rows = Constant<value_ints = [0]>()  y = ReduceMean(r, rows)"
    case, _ = product_then(last, normal(0, (256, 16)), normal(1, (16, 32)))
    widened = list(widenings(case, case.data_sets[0], "bfloat16"))
    before, after = (widened[trial].rms_budgets[0].numpy() for trial in (9, -1))
    assert len(widened) > 10 and after.sum() < 1.05 * before.sum()
