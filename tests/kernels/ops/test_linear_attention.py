import numpy as np
import pytest
from hypothesis import given
from hypothesis import strategies as st
from nodes import assert_same, normal, ref
from scipy.special import expit

from onnx_conformance.kernels.errors import InvalidInput

seeds = st.integers(0, 999)


@given(
    st.sampled_from(["linear", "gated", "delta", "gated_delta"]),
    st.sampled_from([(2, 2, 0), (4, 2, 0), (3, 1, 0), (2, 2, 4)]),
    st.booleans(),
    st.integers(0, 3),
    seeds,
)
def test_linear_attention_follows_the_steps_of_the_text(rule, counts, fine, length, seed):
    q_heads, k_heads, v_heads = counts
    heads, out_heads = v_heads or k_heads, v_heads or q_heads
    shapes = (
        (q_heads, 3),
        (k_heads, 3),
        (heads, 2),
        (heads, 3 if fine else 1),
        (heads * fine or 1, 1),
    )
    q, k, v, decay, beta = (normal(seed + i, (2, length, *s)) / 2 for i, s in enumerate(shapes))
    past = normal(seed, (2, heads, 3, 2))
    state, states = past.copy(), np.zeros((2, length, heads, 3, 2), np.float32)
    output = np.zeros((2, length, out_heads, 2), np.float32)
    for b, t, h in np.ndindex(2, length, heads):
        key, u = k[b, t, h * k_heads // heads], v[b, t, h]
        d = np.exp(decay[b, t, h, :, None]) * state[b, h] if "gated" in rule else state[b, h]
        u = beta[b, t, h * fine] * (u - d.T @ key) if "delta" in rule else u
        states[b, t, h] = state[b, h] = d + np.outer(key, u)
    for b, t, h in np.ndindex(2, length, out_heads):
        query = q[b, t, h * q_heads // out_heads]
        output[b, t, h] = query @ states[b, t, h * heads // out_heads] / np.sqrt(3)

    def packed(x):
        return x.reshape(2, length, x.shape[2] * x.shape[3])

    inputs = [*map(packed, (q, k, v)), past]
    inputs += [packed(x) if use in rule else None for x, use in ((decay, "gated"), (beta, "delta"))]
    attributes = {"q_num_heads": q_heads, "kv_num_heads": k_heads, "v_num_heads": v_heads}
    actual = ref("LinearAttention", 29, inputs, outputs=3, update_rule=rule, **attributes)
    for got, expected in zip(actual, (packed(output), state, states), strict=True):
        assert_same(got, expected, rtol=1e-4, atol=1e-4)


@pytest.mark.parametrize(
    ("decay", "attributes", "rule"),
    [
        (None, {"update_rule": "gated"}, "needs decay"),
        (normal(0, (1, 2, 2)), {}, "takes no decay"),
        (normal(0, (1, 2, 3)), {"update_rule": "gated"}, "width of decay"),
        (None, {"q_num_heads": 3}, "do not divide into 3 heads"),
        (None, {"v_num_heads": -1}, "positive number of heads"),
        (None, {"v_num_heads": 1}, "v_num_heads must be a multiple"),
    ],
)
def test_linear_attention_refusals(decay, attributes, rule):
    attributes = {"q_num_heads": 2, "kv_num_heads": 2, "update_rule": "linear"} | attributes
    with pytest.raises(InvalidInput, match=rule):
        ref("LinearAttention", 29, [*normal(0, (3, 1, 2, 4)), None, decay], outputs=2, **attributes)


@given(st.integers(1, 4), st.integers(1, 3), st.integers(0, 6), seeds)
def test_causal_conv_in_two_chunks_is_one_correlation(taps, dilation, cut, seed):
    x, weight, bias = normal(seed, (1, 2, 6)), normal(seed + 1, (2, 1, taps)), normal(seed, 2)
    spread = np.zeros((2, (taps - 1) * dilation + 1))
    spread[:, ::dilation] = weight[:, 0]
    z = np.array([[np.convolve(x[0, c], spread[c, ::-1])[:6] + bias[c] for c in range(2)]])
    state, chunks = None, []
    for chunk in np.split(x, [cut], axis=2):
        inputs, attributes = [chunk, weight, bias, state], {"activation": "silu"}
        y, state = ref(
            "CausalConvWithState", 29, inputs, outputs=2, dilation=dilation, **attributes
        )
        chunks.append(y)
    assert_same(np.concatenate(chunks, 2), np.float32(z * expit(z)), rtol=1e-6)


@pytest.mark.parametrize(
    ("state", "dilation", "rule"),
    [
        (None, 0, "at least 1"),
        (None, 2**40, "past the limit"),
        (normal(0, (1, 2, 2)), 2, "past_state"),
    ],
)
def test_causal_conv_refusals(state, dilation, rule):
    inputs = [normal(0, (1, 2, 4)), normal(1, (2, 1, 3)), None, state]
    with pytest.raises(InvalidInput, match=rule):
        ref("CausalConvWithState", 29, inputs, outputs=2, dilation=dilation)
