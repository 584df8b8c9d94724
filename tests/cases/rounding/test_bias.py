"""Errors that lean one way fail, though each is within its budget. Sound arithmetic does not."""

import ml_dtypes
import numpy as np
import pytest
from backend_runs import text_case
from nodes import normal
from small_cases import case_of, expected, graph_of
from verdicts import status_of, verdict_on

f16, bf16, f32 = np.float16, ml_dtypes.bfloat16, np.float32


def scaled(y, factor):
    return (y.astype(float) * factor).astype(y.dtype)


def chained(terms):
    return np.add.accumulate(terms, -1)[..., -1]


def truncated(x):
    nearest = x.astype(f16)
    return np.where(np.abs(nearest) > np.abs(x), np.nextafter(nearest, f16(0)), nearest)


def softmax(x):
    terms = np.exp(x - x.max(-1, keepdims=True))
    return terms / chained(terms)[..., None]


@pytest.mark.parametrize("shape", [(32, 32, 32), (16, 8, 16), (128, 32, 512), (64, 64, 64)])
def test_a_float16_product_may_not_be_one_percent_off(shape):
    a, b = normal(0, shape[:2], f16), normal(1, shape[1:], f16)
    case = case_of("MatMul-22", [a, b])
    sound = chained(a[:, None] * b.T)
    assert status_of(case, sound) == "pass"
    assert {status_of(case, scaled(sound, each)) for each in (1.01, 0.99)} == {"mismatch"}


def test_the_message_names_a_scale_or_an_offset():
    case = case_of("MatMul-22", [normal(0, (32, 32), f16), normal(1, (32, 32), f16)])
    [y] = expected(case)
    assert "are too far from zero, a bias" in verdict_on(case, scaled(y, 1.01))["message"]
    assert "are too low, a bias" in verdict_on(case, y - f16(0.06))["message"]


def test_a_device_may_truncate_every_step_of_a_short_sum():
    a, b = (np.abs(normal(seed, (32, 32), f16)) for seed in (0, 1))
    total = np.zeros((32, 32), f16)
    for k in range(32):
        total = truncated(total.astype(float) + truncated(np.outer(a[:, k].astype(float), b[k])))
    assert status_of(case_of("MatMul-22", [a, b]), total) == "pass"


@pytest.mark.parametrize("shape", [(32, 32), (4, 10), (1, 10), (64, 128), (32, 256)])
def test_softmax_may_not_lean(shape):
    x = normal(0, shape, f16)
    case = case_of("Softmax-22", [x])
    assert status_of(case, softmax(x)) == "pass"
    assert status_of(case, scaled(expected(case)[0], 1.01)) == "mismatch"


@pytest.mark.parametrize("is_stored", [False, True])
@pytest.mark.parametrize("shape", [(32, 32), (4, 10), (64, 1000)])
def test_a_declared_precision_excuses_no_bias(shape, is_stored):
    x = normal(0, shape)
    case = case_of("Softmax-22", [x])
    [y] = expected(case)
    if is_stored:
        case = text_case("(float[a, b] x) => (float[a, b] y) {y = Softmax(x)}", ([x], [y]))
    sound = softmax(x.astype(bf16).astype(f32)).astype(bf16).astype(f32)
    assert status_of(case, sound, precision="bfloat16") == "pass"
    assert status_of(case, scaled(y, 1.05), precision="bfloat16") == "mismatch"


@pytest.mark.parametrize("dtype", [f16, bf16, f32])
@pytest.mark.parametrize("length", [3, 10, 32])
def test_errors_that_elements_share_are_no_bias(length, dtype):
    for seed in range(12):
        level = np.abs(normal(seed, (3,))).astype(dtype)
        a, b = np.full((8, length), level[0]), np.full((length, 8), level[1])
        assert status_of(case_of("MatMul-22", [a, b]), chained(a[:, None] * b.T)) == "pass"
        for x in (normal(seed, (1, length), dtype), np.resize(level[:2], (16, length))):
            assert status_of(case_of("Softmax-22", [x]), softmax(x)) == "pass"


@pytest.mark.parametrize("last", ["Relu", "Transpose", "Neg"])
def test_a_graph_may_not_lean(last):
    a, b = normal(0, (32, 32), f16), normal(1, (32, 32), f16)
    text = f"""g (float16[32, 32] a, float16[32, 32] b) => (float16[32, 32] y) {{
        p = MatMul(a, b)  y = {last}(p)}}"""
    case, p = graph_of(text, 22, a, b), chained(a[:, None] * b.T)
    sound = {"Relu": np.maximum(p, 0), "Transpose": p.T, "Neg": -p}[last]
    assert status_of(case, sound) == "pass"
    assert status_of(case, scaled(sound, 1.01)) == "mismatch"


def test_a_graph_may_share_the_error_of_one_sum_among_all_its_elements():
    text = """g (float16[n] x) => (float16[n] y) {
        s = ReduceSum(x)  y = Div(x, s)}"""
    for seed in range(8):
        x = np.abs(normal(seed, (512,), f16))
        assert status_of(graph_of(text, 22, x), x / chained(x)) == "pass"


@pytest.mark.parametrize("last", ["Relu", "Neg"])
def test_a_large_graph_may_not_lean_either(last):
    """Its trials take their steps from a few rows, which differ in size as tokens do."""
    a, b = normal(0, (8192, 32), f16), normal(1, (32, 32), f16)
    a *= np.exp2(normal(2, (8192, 1)).round()).astype(f16)
    text = f"""g (float16[8192, 32] a, float16[32, 32] b) => (float16[8192, 32] y) {{
        p = MatMul(a, b)  y = {last}(p)}}"""
    case, p = graph_of(text, 22, a, b), chained(a[:, None] * b.T)
    sound = np.maximum(p, 0) if last == "Relu" else -p
    assert status_of(case, sound) == "pass"
    assert status_of(case, scaled(sound, 1.01)) == "mismatch"
