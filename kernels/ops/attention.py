"""Attention, FlexAttention and RotaryEmbedding."""

import numpy as np

from onnx_conformance.kernels.datatypes import Array, DataType
from onnx_conformance.kernels.errors import InvalidInput, checked_shape, require
from onnx_conformance.kernels.evaluator import Subgraph
from onnx_conformance.kernels.ops.softmax import softmax
from onnx_conformance.kernels.registry import kernel
from onnx_conformance.kernels.rounding import round_to, widen
from onnx_conformance.kernels.rules import (
    FLAG,
    normalize_indices,
    require_broadcasts_to,
    require_rank,
    require_shape,
)
from onnx_conformance.kernels.schema import PREVIEW
from onnx_conformance.kernels.values import describe

_PRECISIONS = tuple(
    each.value for each in (DataType.FLOAT, DataType.FLOAT16, DataType.DOUBLE, DataType.BFLOAT16)
)


def split_heads(x: Array, heads: int | None, name: str) -> Array:
    """As (batch, heads, sequence, head size), from that or from (batch, sequence, hidden)."""
    require(x.ndim in (3, 4), f"{name} must have rank 3 or 4, not shape {list(x.shape)}")
    if x.ndim == 4:
        require(not heads or heads == x.shape[1], f"{name} has {x.shape[1]} heads, not {heads}")
        return x
    if heads is None or heads <= 0:
        raise InvalidInput(f"a 3-D {name} needs a positive number of heads")
    batch, length, hidden = x.shape
    require(hidden % heads == 0, f"{name}'s {hidden} features do not divide into {heads} heads")
    return x.reshape(checked_shape((batch, length, heads, hidden // heads))).swapaxes(1, 2)


def merge_heads(x: Array) -> Array:
    batch, heads, length, size = x.shape
    return x.swapaxes(1, 2).reshape(batch, length, heads * size)


def grouped_product(a: Array, b: Array) -> Array:
    """`a @ b`, where adjacent heads of `a` share one head of `b`."""
    (batch, heads, rows, inner), shared = a.shape, b.shape[1]
    shape = checked_shape((batch, heads, rows, b.shape[3]))
    stacked = a.reshape(batch, shared, heads // max(shared, 1) * rows, inner)
    return np.asarray(stacked @ b).reshape(shape)


def _scores(q: Array, k: Array, v: Array, scale: float | None) -> Array:
    (batch, q_heads, _, size), (_, kv_heads, length, _) = q.shape, k.shape
    require_shape(k, (batch, kv_heads, length, size), "K, split into heads,")
    require_shape(v, (batch, kv_heads, length, v.shape[3]), "V, split into heads,")
    require(
        q_heads % kv_heads == 0 if kv_heads else q_heads == 0,
        f"{q_heads} query heads are not a multiple of {kv_heads} key heads",
    )
    scores = grouped_product(q, k.swapaxes(2, 3))
    scores *= max(size, 1) ** -0.5 if scale is None else scale
    return scores


def _softmax_in(precision: int | None, own: DataType, scores: Array) -> Array:
    """Only a precision that cannot hold the operator's own type costs a rounding."""
    asked = DataType.from_code(precision or own)
    if asked is own or asked.bits > own.bits:
        return softmax(scores, axis=-1)
    return widen(round_to(softmax(widen(round_to(scores, asked)), axis=-1), asked))


def _after(past: Array, new: Array, name: str) -> Array:
    require_rank(past, 4, name)
    require_shape(past, (*new.shape[:2], past.shape[2], new.shape[3]), name)
    return np.concatenate([past, new], axis=2)


def _mask_bias(mask: Array | None, shape: tuple[int, ...], *, pads: bool) -> Array:
    if mask is None:
        return np.zeros(())
    bias = np.where(mask, 0, -np.inf) if mask.dtype == bool else mask.astype(np.float64)
    if pads and bias.ndim and bias.shape[-1] < shape[-1]:
        widths = [(0, 0)] * (bias.ndim - 1) + [(0, shape[-1] - bias.shape[-1])]
        bias = np.pad(bias, widths, constant_values=-np.inf)
    require_broadcasts_to(bias, shape, "attn_mask")
    return bias


def _valid_keys(nonpad_kv_seqlen: Array, mask: Array | None, shape: tuple[int, ...]) -> Array:
    require_shape(nonpad_kv_seqlen, shape[:1], "nonpad_kv_seqlen")
    limit = shape[-1] if mask is None or mask.ndim == 0 else mask.shape[-1]
    fit = (nonpad_kv_seqlen >= 0) & (nonpad_kv_seqlen <= limit)
    require(fit.all(), f"nonpad_kv_seqlen must lie in [0, {limit}], within K and attn_mask")
    return nonpad_kv_seqlen.reshape(-1, 1, 1, 1)


@kernel(
    "Attention",
    is_causal=FLAG,
    qk_matmul_output_mode=(0, 1, 2, 3),
    softmax_precision=_PRECISIONS,
)
def attention(
    query: Array,
    key: Array,
    value: Array,
    attn_mask: Array | None = None,
    past_key: Array | None = None,
    past_value: Array | None = None,
    nonpad_kv_seqlen: Array | None = None,
    *,
    is_causal: int,
    qk_matmul_output_mode: int,
    softcap: float,
    scale: float | None = None,
    q_num_heads: int | None = None,
    kv_num_heads: int | None = None,
    softmax_precision: int | None = None,
    left_window_size: int = -1,
    right_window_size: int = -1,
    version: int,
    input_types: tuple[DataType, ...],
) -> tuple[Array, Array, Array, Array]:
    require((past_key is None) == (past_value is None), "past_key and past_value go together")
    require(past_key is None or nonpad_kv_seqlen is None, "nonpad_kv_seqlen excludes past_key")
    require(min(left_window_size, right_window_size) >= -1, "a window size must be at least -1")
    q = split_heads(query, q_num_heads, "Q")
    k, v = split_heads(key, kv_num_heads, "K"), split_heads(value, kv_num_heads, "V")
    offset: Array | int = 0
    if past_key is not None and past_value is not None:
        k, v = _after(past_key, k, "past_key"), _after(past_value, v, "past_value")
        offset = past_key.shape[2]
        require(past_value.shape[2] == offset, "past_key and past_value differ in length")
    scores = _scores(q, k, v, scale)
    capped = softcap * np.tanh(scores / softcap) if softcap else scores

    bias = _mask_bias(attn_mask, scores.shape, pads=version >= 24)
    queries, keys = np.arange(q.shape[2])[:, None], np.arange(k.shape[2])
    visible = np.ones(len(keys), bool)
    if nonpad_kv_seqlen is not None:
        valid = _valid_keys(nonpad_kv_seqlen, attn_mask, scores.shape)
        visible, offset = keys < valid, valid - len(queries)
    ahead = keys - (queries + offset)
    if left_window_size >= 0:
        visible = visible & (-ahead <= left_window_size)
    if is_causal or right_window_size >= 0:
        visible = visible & (ahead <= (0 if is_causal else right_window_size))
    bias = bias + np.where(visible, 0, -np.inf)

    biased = capped + bias
    weights = _softmax_in(softmax_precision, input_types[0], biased)
    y = grouped_product(weights, v)
    sees_nothing = np.isneginf(bias).all(axis=-1, keepdims=True)
    for result in (weights, y):
        np.copyto(result, 0, where=sees_nothing)
    stage = (scores, capped, biased, weights)[qk_matmul_output_mode]
    return merge_heads(y) if query.ndim == 3 else y, k, v, stage


def _modified(x: Array, modifier: Subgraph | None, precision: DataType, name: str) -> Array:
    if modifier is None:
        return x
    given = round_to(x, precision)
    results = modifier(given)
    wanted, got = describe(given), ", ".join(map(describe, results))
    require(got == wanted, f"{name} must return {wanted}, not {got}")
    return widen(np.asarray(results[0]))


@kernel("FlexAttention", domain=PREVIEW, softmax_precision=_PRECISIONS)
def flex_attention(
    q: Array,
    k: Array,
    v: Array,
    *,
    scale: float | None = None,
    score_mod: Subgraph | None = None,
    prob_mod: Subgraph | None = None,
    softmax_precision: int | None = None,
    input_types: tuple[DataType, ...],
) -> Array:
    for x, name in ((q, "Q"), (k, "K"), (v, "V")):
        require_rank(x, 4, name)
    own = input_types[0]
    precision = DataType.from_code(
        softmax_precision or (own if own is DataType.DOUBLE else DataType.FLOAT)
    )
    scores = _modified(_scores(q, k, v, scale), score_mod, precision, "score_mod")
    weights = _softmax_in(precision, own, scores)
    return grouped_product(_modified(weights, prob_mod, precision, "prob_mod"), v)


def _per_token(
    cache: Array, position_ids: Array | None, shape: tuple[int, ...], name: str
) -> Array:
    """A cache as (batch, 1, sequence, pairs)."""
    require_rank(cache, 3 if position_ids is None else 2, name)
    require(cache.shape[-1] == shape[-1], f"{name} must have {shape[-1]} angles for each position")
    if position_ids is not None:
        require_rank(position_ids, 2, "position_ids")
        require_broadcasts_to(position_ids, shape[:2], "position_ids")
        cache = cache[normalize_indices(position_ids, len(cache))]
    require_broadcasts_to(cache, shape, name)
    return cache[:, None]


@kernel("RotaryEmbedding", interleaved=FLAG)
def rotary_embedding(
    x: Array,
    cos_cache: Array,
    sin_cache: Array,
    position_ids: Array | None = None,
    *,
    interleaved: int,
    rotary_embedding_dim: int,
    num_heads: int | None = None,
) -> Array:
    heads = split_heads(x, num_heads if x.ndim == 3 else None, "X")
    batch, _, length, size = heads.shape
    rotated = rotary_embedding_dim or size
    require(size % 2 == 0, f"the head size must be even, not {size}")
    require(
        0 <= rotated <= size and rotated % 2 == 0,
        f"rotary_embedding_dim must be even and within [0, {size}], not {rotated}",
    )
    require_shape(sin_cache, cos_cache.shape, "sin_cache, like cos_cache,")
    half = rotated // 2
    cos = _per_token(cos_cache, position_ids, (batch, length, half), "cos_cache")
    sin = _per_token(sin_cache, position_ids, (batch, length, half), "sin_cache")
    real = np.s_[..., 0:rotated:2] if interleaved else np.s_[..., :half]
    imaginary = np.s_[..., 1:rotated:2] if interleaved else np.s_[..., half:rotated]
    y = heads.copy()
    y[real] = cos * heads[real] - sin * heads[imaginary]
    y[imaginary] = sin * heads[real] + cos * heads[imaginary]
    return merge_heads(y) if x.ndim == 3 else y
