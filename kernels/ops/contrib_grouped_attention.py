"""onnxruntime's GroupQueryAttention, with its windowed and quantised caches."""

from dataclasses import dataclass, replace
from typing import NamedTuple

import numpy as np

from onnx_conformance.kernels.contrib_signatures import MICROSOFT
from onnx_conformance.kernels.datatypes import Array, DataType
from onnx_conformance.kernels.errors import InvalidInput, Unsupported, checked_shape, require
from onnx_conformance.kernels.ops.attention import split_heads
from onnx_conformance.kernels.ops.casts import convert
from onnx_conformance.kernels.ops.contrib_attention import (
    SCORES,
    WEIGHTS,
    Heads,
    rotated,
    scores_bias,
)
from onnx_conformance.kernels.ops.contrib_blocks import unpacked
from onnx_conformance.kernels.ops.normalization import rms_normalization
from onnx_conformance.kernels.registry import kernel
from onnx_conformance.kernels.rounding import round_to, widen
from onnx_conformance.kernels.rules import (
    FLAG,
    require_broadcasts_to,
    require_rank,
    require_shape,
    scalar,
)

_QUANTIZATIONS = ("NONE", "PER_TENSOR", "PER_CHANNEL")
_NIBBLE_ZERO = 8


@dataclass(frozen=True)
class Timeline:
    """Where each batch entry's tokens lie. The arrays have a value for each entry."""

    before: Array  # the position of the first query
    after: Array  # the number of tokens, the new ones included
    written: Array  # how many new rows enter the cache
    length: int  # of the longest sequence, or more
    capacity: int  # of the present state
    window: int  # of a cache that evicts, or else 0

    def resident(self, tokens: int) -> int:
        """How many of the latest tokens the cache holds."""
        if not self.window or tokens <= self.capacity:
            return tokens
        evicted_at_once = self.capacity - self.window + 1
        return tokens + evicted_at_once * ((self.capacity - tokens) // evicted_at_once)

    def by_position(self, past: Array, new: Array) -> Array:
        """With a row for each position."""
        rows = np.zeros(checked_shape((*new.shape[:2], self.length, new.shape[3])))
        for entry, count in enumerate(self.written):
            start = (self.before if new.shape[2] else self.after)[entry]
            held = self.resident(start)
            require(held <= past.shape[2], f"the past state lacks some of its {held} tokens")
            rows[entry, :, start - held : start] = past[entry, :, :held]
            rows[entry, :, start : start + count] = new[entry, :, :count]
        return rows

    def present(self, rows: Array) -> Array:
        """The cache that holds these rows, which go by position."""
        cache = np.zeros(checked_shape((*rows.shape[:2], self.capacity, rows.shape[3])))
        for entry, tokens in enumerate(self.after):
            kept = rows[entry, :, tokens - self.resident(tokens) :][:, : self.capacity]
            cache[entry, :, : kept.shape[1]] = kept
        return cache


def _timeline(
    q: Array,
    k: Array,
    past: Array | None,
    seqlens_k: Array,
    total_sequence_length: Array,
    query_seqlens: Array | None,
    window: int,
) -> Timeline:
    batch, _, length, _ = q.shape
    require(seqlens_k.size == batch, f"seqlens_k must have shape [{batch}]")
    after = seqlens_k.reshape(batch).astype(np.int64) + 1
    total = scalar(total_sequence_length, "total_sequence_length")
    require(((after >= 1) & (after <= total)).all(), f"seqlens_k must lie in [0, {total})")
    require(k.shape[2] in (0, length), "key must have a row for each query, or none")
    valid = np.minimum(length, after)
    written = np.full(batch, min(k.shape[2], total))
    if query_seqlens is not None:
        require_shape(query_seqlens, [batch], "query_seqlens")
        fit = (query_seqlens >= 0) & (query_seqlens <= valid)
        require(fit.all(), "query_seqlens must count tokens of both the chunk and the sequence")
        require(past is not None and k.shape[2], "query_seqlens needs a past state and new keys")
        valid = written = query_seqlens.astype(np.int64)
    held = 0 if past is None else past.shape[2]
    require(held >= window, f"a cache of {held} rows cannot hold a window of {window}")
    return Timeline(
        after - valid, after, written, total, held if window else max(held, total), window
    )


@dataclass(frozen=True)
class Storage:
    """How a cache holds its values: as they are, or as codes that count steps of `scale`."""

    data_type: DataType
    scale: Array | None = None

    @property
    def is_packed(self) -> bool:
        return self.data_type is DataType.UINT8

    def codes(self, x: Array) -> Array:
        if self.scale is None:
            return x
        if self.data_type.is_float:
            return widen(convert(x / self.scale, self.data_type))
        limit = _NIBBLE_ZERO if self.is_packed else 128
        return np.asarray(np.clip(np.rint(np.nan_to_num(x / self.scale)), -limit, limit - 1))

    def values(self, codes: Array) -> Array:
        return codes if self.scale is None else codes * self.scale

    def read(self, cache: Array) -> Array:
        return unpacked(cache, 4) - float(_NIBBLE_ZERO) if self.is_packed else cache

    def write(self, codes: Array) -> Array:
        if self.is_packed:
            codes = (codes[..., ::2] + _NIBBLE_ZERO) + 16 * (codes[..., 1::2] + _NIBBLE_ZERO)
        if self.data_type.is_float:
            return round_to(codes, self.data_type)
        return codes.astype(self.data_type.dtype)


def _storage(
    new: Array, held: DataType | None, own: DataType, kind: str, scale: Array | None, bits: int
) -> Storage:
    if kind == "NONE":
        require(held is None or held.bits > 8, f"a cache of {held} needs a quantisation type")
        return Storage(held or own)
    if scale is None or not bits:
        raise InvalidInput("a quantised cache needs its scale and kv_cache_bit_width")
    held = held or (DataType.UINT8 if bits == 4 else DataType.INT8)
    require(held.bits == 8, f"a quantised cache cannot be {held}")
    require(bits == 8 or held is DataType.UINT8, "a cache of 4 bits must be uint8")
    if bits == 8 and held is DataType.UINT8:
        raise Unsupported("the zero point of an 8-bit uint8 cache is not documented")
    _, heads, _, size = new.shape
    require(bits == 8 or size % 2 == 0, "a cache of 4 bits needs an even head size")
    require(kind == "PER_CHANNEL" or scale.size == 1, "a scale PER_TENSOR has one element")
    scale = scale.reshape(1, heads, 1, size) if scale.size == heads * size else scale
    require_broadcasts_to(scale, (1, heads, 1, size), "a cache's scale")
    return Storage(held, scale)


class Cached(NamedTuple):
    """Keys or values on their way through the cache."""

    new: Array
    storage: Storage
    by_position: Array  # as the queries see them
    present: Array


def _cached(past: Array | None, new: Array, storage: Storage, timeline: Timeline) -> Cached:
    held = new[:, :, :0] if past is None else storage.read(past)
    require_shape(held, (*new.shape[:2], held.shape[2], new.shape[3]), "the past state, unpacked,")
    codes = timeline.by_position(held, storage.codes(new))
    return Cached(new, storage, storage.values(codes), storage.write(timeline.present(codes)))


def _split(
    query: Array, key: Array | None, value: Array | None, heads: int, kv_heads: int
) -> list[Array]:
    require(min(heads, kv_heads) > 0, "the numbers of heads must be positive")
    require((key is None) == (value is None), "key and value go together")
    require_rank(query, 3, "query")
    if key is None or value is None:
        packed = split_heads(query, heads + 2 * kv_heads, "query")
        return np.split(packed, [heads, heads + kv_heads], axis=1)
    q = split_heads(query, heads, "query")
    require_rank(key, 3, "key")
    for name, x in ("key", key), ("value", value):
        require_shape(x, (len(q), key.shape[1], kv_heads * q.shape[3]), name)
    return [q, split_heads(key, kv_heads, "key"), split_heads(value, kv_heads, "value")]


def _visible(timeline: Timeline, length: int, causal: int, window: int) -> Array:
    """The window counts the query's own token."""
    keys, after = np.arange(timeline.length), timeline.after[:, None, None, None]
    if not causal:
        return np.asarray(keys < after)
    last = np.minimum(timeline.before[:, None, None, None] + np.arange(length)[:, None], after - 1)
    return np.asarray((keys <= last) & ((window < 0) | (keys > last - window)))


def with_sink(x: Array) -> Array:
    """A sink is a last key and value of zeros, whose score is all bias."""
    return np.pad(x, [(0, 0), (0, 0), (0, 1), (0, 0)])


def _sinking(heads: Heads, sinks: Array) -> Heads:
    rows = heads.q.shape[:3]
    require_shape(sinks, rows[1:2], "head_sink")
    keys = np.broadcast_to(heads.bias, (*rows, heads.k.shape[2]))
    bias = np.concatenate([keys, np.broadcast_to(sinks[:, None, None], (*rows, 1))], axis=3)
    return replace(heads, k=with_sink(heads.k), v=with_sink(heads.v), bias=bias)


class GroupAttended(NamedTuple):
    """The outputs, and then what they came from."""

    y: Array
    present_key: Array
    present_value: Array
    scores: Array
    heads: Heads
    timeline: Timeline
    keys: Cached
    values: Cached


@kernel(
    "GroupQueryAttention",
    domain=MICROSOFT,
    causal=FLAG,
    do_rotary=FLAG,
    rotary_interleaved=FLAG,
    sliding_window_cache=FLAG,
    qk_output=(0, 1, 2),
    k_quant_type=_QUANTIZATIONS,
    v_quant_type=_QUANTIZATIONS,
    kv_cache_bit_width=(0, 4, 8),
)
def group_query_attention(
    query: Array,
    key: Array | None,
    value: Array | None,
    past_key: Array | None,
    past_value: Array | None,
    seqlens_k: Array,
    total_sequence_length: Array,
    cos_cache: Array | None = None,
    sin_cache: Array | None = None,
    position_ids: Array | None = None,
    attention_bias: Array | None = None,
    head_sink: Array | None = None,
    k_scale: Array | None = None,
    v_scale: Array | None = None,
    q_norm_weight: Array | None = None,
    k_norm_weight: Array | None = None,
    query_seqlens: Array | None = None,
    *,
    num_heads: int,
    kv_num_heads: int,
    causal: int,
    local_window_size: int,
    sliding_window_cache: int,
    smooth_softmax: int,
    qk_output: int,
    qk_norm_epsilon: float,
    k_quant_type: str,
    v_quant_type: str,
    kv_cache_bit_width: int = 0,
    q_norm_epsilon: float | None = None,
    k_norm_epsilon: float | None = None,
    do_rotary: int = 0,
    rotary_interleaved: int = 0,
    scale: float = 0,
    softcap: float = 0,
    input_types: tuple[DataType, ...],
    output_count: int,
) -> GroupAttended:
    require((past_key is None) == (past_value is None), "past_key and past_value go together")
    require((q_norm_weight is None) == (k_norm_weight is None), "the norm weights go together")
    require(causal or local_window_size == -1, "a local window needs causal attention")
    require(causal or query_seqlens is None, "query_seqlens needs causal attention")
    require(local_window_size > 0 or not sliding_window_cache, "a windowed cache needs a window")
    require(qk_output or output_count < 4, "output_qk needs qk_output")
    for past in (past_key, past_value):
        require(past is None or past.ndim == 4, "a past state must have rank 4")
    q, k, v = _split(query, key, value, num_heads, kv_num_heads)
    window = local_window_size * sliding_window_cache
    timeline = _timeline(q, k, past_key, seqlens_k, total_sequence_length, query_seqlens, window)
    length = q.shape[2]

    if q_norm_weight is not None and k_norm_weight is not None:
        q = rms_normalization(q, q_norm_weight, axis=-1, epsilon=q_norm_epsilon or qk_norm_epsilon)
        k = rms_normalization(k, k_norm_weight, axis=-1, epsilon=k_norm_epsilon or qk_norm_epsilon)
    if do_rotary:
        if cos_cache is None or sin_cache is None:
            raise InvalidInput("do_rotary needs cos_cache and sin_cache")
        require_rank(cos_cache, 2, "cos_cache")
        is_prompt = query_seqlens is None and length == timeline.length
        positions = _positions(timeline, length, position_ids, len(cos_cache), is_prompt)
        rotation = cos_cache, sin_cache, positions, rotary_interleaved, 2 * cos_cache.shape[1]
        q, k = rotated(q, *rotation), rotated(k, *rotation) if k.shape[2] else k

    types = input_types[3], input_types[0]
    of_keys = _storage(k, *types, k_quant_type, k_scale, kv_cache_bit_width)
    of_values = _storage(v, *types, v_quant_type, v_scale, kv_cache_bit_width)
    keys, values = (
        _cached(past_key, k, of_keys, timeline),
        _cached(past_value, v, of_values, timeline),
    )
    if attention_bias is not None and attention_bias.ndim == 4:
        attention_bias = attention_bias[..., : timeline.length]
    visible = _visible(timeline, length, causal, local_window_size)
    bias = np.where(visible, scores_bias(attention_bias, (*q.shape[:3], timeline.length)), -np.inf)
    heads = Heads(q, keys.by_position, values.by_position, bias, scale or None, softcap)
    if head_sink is not None or smooth_softmax == 1:
        heads = _sinking(heads, np.zeros(num_heads) if head_sink is None else head_sink)
    y, scores = heads.attend(SCORES if qk_output == 1 else WEIGHTS)
    scores = np.where(visible, scores[..., : timeline.length], 0) if qk_output else scores
    return GroupAttended(y, keys.present, values.present, scores, heads, timeline, keys, values)


def _positions(
    timeline: Timeline, length: int, position_ids: Array | None, known: int, is_prompt: bool
) -> Array:
    """Of the queries. Padding may lie past the `known` positions."""
    steps = np.arange(length)[None]
    if position_ids is None:
        positions = timeline.before[:, None] + steps
    elif is_prompt:
        require(position_ids.size, "position_ids must not be empty")
        positions = position_ids.flat[0] + steps
    else:
        require_shape(position_ids, (len(timeline.after), length), "position_ids")
        positions = position_ids
    is_padding = steps >= (timeline.after - timeline.before)[:, None]
    return np.where(is_padding & (positions >= known), 0, positions)
