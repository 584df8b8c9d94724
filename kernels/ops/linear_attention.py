"""LinearAttention and CausalConvWithState, whose callers carry a state from call to call."""

import numpy as np

from onnx_conformance.kernels.datatypes import Array, DataType
from onnx_conformance.kernels.errors import checked_shape, require
from onnx_conformance.kernels.ops.activations import swish
from onnx_conformance.kernels.ops.attention import merge_heads, split_heads
from onnx_conformance.kernels.registry import kernel
from onnx_conformance.kernels.rounding import round_to
from onnx_conformance.kernels.rules import require_rank, require_shape


def _state(past_state: Array | None, shape: tuple[int, ...]) -> Array:
    if past_state is None:
        return np.zeros(checked_shape(shape))
    require_shape(past_state, shape, "past_state")
    return past_state


def _gate(given: Array | None, name: str, *, used: bool, version: int) -> Array | None:
    require(given is not None or not used, f"this update_rule needs {name}")
    require(given is None or used or version < 29, f"this update_rule takes no {name}")
    return given if used else None


def _require_tokens(x: Array, query: Array, name: str, widths: tuple[int, ...] = ()) -> None:
    require_rank(x, 3, name)
    require_shape(x, (*query.shape[:2], x.shape[2]), name)
    require(not widths or x.shape[2] in widths, f"the width of {name} must be one of {widths}")


@kernel(
    "LinearAttention",
    update_rule=("linear", "gated", "delta", "gated_delta"),
    ignores=("chunk_size",),
)
def linear_attention(
    query: Array,
    key: Array,
    value: Array,
    past_state: Array | None = None,
    decay: Array | None = None,
    beta: Array | None = None,
    *,
    q_num_heads: int,
    kv_num_heads: int,
    v_num_heads: int = 0,
    scale: float,
    update_rule: str,
    version: int,
    output_count: int,
    input_types: tuple[DataType, ...],
) -> tuple[Array, Array, Array]:
    for x, name in ((query, "query"), (key, "key"), (value, "value")):
        _require_tokens(x, query, name)
    heads = v_num_heads or kv_num_heads
    q, k = split_heads(query, q_num_heads, "query"), split_heads(key, kv_num_heads, "key")
    v = split_heads(value, heads, "value")
    (batch, _, length, d_k), d_v = q.shape, v.shape[3]
    require(d_k > 0 and d_v > 0, "a head must not be empty")
    require(k.shape[3] == d_k, f"the heads of key must be {d_k} wide, as those of query are")
    require(q_num_heads % kv_num_heads == 0, "q_num_heads must be a multiple of kv_num_heads")
    if v_num_heads:
        require(q_num_heads == kv_num_heads, "with v_num_heads, query and key need equal heads")
        require(heads % kv_num_heads == 0, "v_num_heads must be a multiple of kv_num_heads")
        q, k = (x.repeat(heads // kv_num_heads, axis=1) for x in (q, k))
    decay = _gate(decay, "decay", used="gated" in update_rule, version=version)
    beta = _gate(beta, "beta", used="delta" in update_rule, version=version)
    if decay is not None:
        _require_tokens(decay, query, "decay", (heads, heads * d_k))
        decay = np.exp(split_heads(decay, heads, "decay"))
    if beta is not None:
        _require_tokens(beta, query, "beta", (heads, 1))

    state = _state(past_state, (batch, heads, d_k, d_v))
    states = np.empty(checked_shape((batch, length * (output_count > 2), *state.shape[1:])))
    output = np.empty(checked_shape((*q.shape[:3], d_v)))
    for t in range(length if batch else 0):
        if decay is not None:
            state = decay[:, :, t, :, None] * state
        update = v[:, :, t, None]
        if beta is not None:
            update = beta[:, t, :, None, None] * (update - k[:, :, t, None] @ state)
        state = state + k[:, :, t, :, None] * update
        readers = q[:, :, t].reshape(batch, heads, -1, d_k)
        output[:, :, t] = (readers @ state).reshape(batch, -1, d_v)
        if states.size:
            states[:, t] = state
    state_type = input_types[0 if past_state is None else 3]
    output *= scale or d_k**-0.5
    return merge_heads(output), round_to(state, state_type), round_to(states, state_type)


@kernel("CausalConvWithState", activation=("none", "silu", "swish"))
def causal_conv_with_state(
    x: Array,
    weight: Array,
    bias: Array | None = None,
    past_state: Array | None = None,
    *,
    activation: str,
    dilation: int = 1,
) -> tuple[Array, Array]:
    require_rank(x, 3, "input")
    require_rank(weight, 3, "weight")
    (batch, channels, length), taps = x.shape, weight.shape[2]
    require_shape(weight, (channels, 1, taps), "weight")
    require(taps >= 1 and dilation >= 1, "the kernel size and dilation must be at least 1")
    padded = np.concatenate([_state(past_state, (batch, channels, (taps - 1) * dilation)), x], 2)
    z = np.zeros(x.shape)
    for tap in range(taps if x.size else 0):
        z += weight[:, :, tap] * padded[:, :, tap * dilation : tap * dilation + length]
    if bias is not None:
        require_shape(bias, (channels,), "bias")
        z += bias[:, None]
    return z if activation == "none" else swish(z, alpha=1), padded[:, :, length:]
