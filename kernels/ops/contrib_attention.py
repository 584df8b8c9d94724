"""onnxruntime's Attention, QAttention, MultiHeadAttention and RotaryEmbedding."""

from collections.abc import Sequence
from dataclasses import dataclass
from typing import Any, NamedTuple

import numpy as np

from onnx_conformance.kernels.contrib_signatures import MICROSOFT
from onnx_conformance.kernels.datatypes import Array, DataType
from onnx_conformance.kernels.errors import InvalidInput, Unsupported, require
from onnx_conformance.kernels.ops.attention import (
    attention,
    merge_heads,
    rotary_embedding,
    split_heads,
)
from onnx_conformance.kernels.ops.contrib_activations import biased
from onnx_conformance.kernels.ops.contrib_qlinear import dequantized
from onnx_conformance.kernels.ops.contrib_quantized_matmul import Product, per_column
from onnx_conformance.kernels.ops.linear_algebra import matmul
from onnx_conformance.kernels.registry import kernel
from onnx_conformance.kernels.rounding import round_to
from onnx_conformance.kernels.rules import (
    FLAG,
    require_broadcasts_to,
    require_rank,
    require_shape,
    scalar,
)

SCORES, WEIGHTS = 2, 3  # the standard operator's stages before and after the softmax
_USUAL_FILTER = -10000.0


@dataclass(frozen=True)
class Heads:
    """The standard Attention that is left once projections, caches and masks are worked out."""

    q: Array
    k: Array
    v: Array
    bias: Array
    scale: float | None
    softcap: float = 0

    def attend(self, stage: int = SCORES) -> tuple[Array, Array]:
        y, _, _, scores = attention(
            self.q,
            self.k,
            self.v,
            self.bias,
            is_causal=0,
            qk_matmul_output_mode=stage,
            softcap=self.softcap,
            scale=self.scale,
            version=23,
            input_types=(DataType.DOUBLE,),
        )
        return merge_heads(y), scores


def scores_bias(attention_bias: Array | None, shape: tuple[int, ...]) -> Array:
    if attention_bias is None:
        return np.zeros(())
    require_rank(attention_bias, 4, "attention_bias")
    require_broadcasts_to(attention_bias, shape, "attention_bias")
    return attention_bias


def _kept_keys(mask: Array, shape: tuple[int, ...]) -> Array:
    """Which keys a mask of any of the documented forms lets through."""
    batch, _, length, total = shape
    if mask.ndim == 1:
        sizes = batch, 2 * batch, 3 * batch + 2
        require(len(mask) in sizes, f"a 1-D mask must have one of the lengths {list(sizes)}")
        keys, bounds = np.arange(total), mask[:, None, None, None]
        starts = bounds[batch:] if len(mask) == 2 * batch else 0
        return np.asarray((keys >= starts) & (keys < bounds[:batch]))
    require(mask.ndim in (2, 3, 4), f"the mask cannot have shape {list(mask.shape)}")
    if mask.ndim == 4:  # for the longest sequence
        require(min(mask.shape[2:]) >= total, f"a 4-D mask must cover {total} positions")
        mask = mask[:, :, total - length : total, :total]
    else:
        mask = np.expand_dims(mask, tuple(range(1, 5 - mask.ndim)))
    require_broadcasts_to(mask, (batch, 1, length, total), "the mask")
    return mask > 0


def _masked(
    q: Array,
    k: Array,
    v: Array,
    mask: Array | None,
    attention_bias: Array | None,
    *,
    unidirectional: int,
    scale: float = 0,
    mask_filter_value: float = _USUAL_FILTER,
) -> Heads:
    """A mask adds its value to the scores, while later tokens are left out altogether."""
    shape = (*q.shape[:3], k.shape[2])
    bias = scores_bias(attention_bias, shape)
    if mask is not None:
        bias = bias + np.where(_kept_keys(mask, shape), 0, mask_filter_value)
    if unidirectional:
        length, total = shape[2:]
        bias = bias + np.where(np.tri(length, total, total - length, dtype=bool), 0, -np.inf)
    return Heads(q, k, v, bias, scale or None)


def _cached(past: Array | None, new: Array, used: int | None) -> tuple[Array, Array]:
    """The present state, and the part that holds tokens. A shared buffer has `used` rows."""
    if past is None:
        return new, new
    require_rank(past, 4, "the past state")
    require_shape(past, (*new.shape[:2], past.shape[2], new.shape[3]), "the past state")
    start = past.shape[2] if used is None else used
    end = start + new.shape[2]
    require(used is None or 0 <= start <= end <= past.shape[2], f"the buffer has no row {end - 1}")
    present = np.concatenate([past[:, :, :start], new, past[:, :, end:]], axis=2)
    return present, present[:, :, :end]


class Projected(NamedTuple):
    """The outputs, and then what they came from."""

    y: Array
    present: Array
    heads: Heads
    projection: Product


def _self_attention(
    projection: Product,
    mask: Array | None,
    past: Array | None,
    attention_bias: Array | None = None,
    past_sequence_length: Array | None = None,
    *,
    num_heads: int,
    qkv_hidden_sizes: Sequence[int] = (),
    past_present_share_buffer: int = 0,
    do_rotary: int = 0,
    rotary_embedding_dim: int = 0,
    **masking: Any,
) -> Projected:
    if do_rotary:
        raise Unsupported("the angles of its rotary embedding are not documented")
    require_rank(projection.a, 3, "input")
    require_rank(projection.b, 2, "the weights")
    width = projection.b.shape[1]
    sizes = list(qkv_hidden_sizes or [width // 3] * 3)
    is_split = len(sizes) == 3 and sum(sizes) == width and sizes[0] == sizes[1] and min(sizes) > 0
    require(is_split, f"the weights' {width} columns do not split into Q, K and V as {sizes}")
    parts = np.split(projection.y, np.cumsum(sizes[:2]), axis=2)
    q, k, v = (split_heads(x, num_heads, name) for x, name in zip(parts, "QKV", strict=True))
    used = None
    if past is not None:
        require(past.ndim == 5 and len(past) == 2, "past must stack a key and a value state")
        if past_present_share_buffer:
            if past_sequence_length is None:
                raise InvalidInput("a shared buffer needs past_sequence_length")
            used = scalar(past_sequence_length, "past_sequence_length")
    past_key, past_value = (None, None) if past is None else past
    (keys, k), (values, v) = _cached(past_key, k, used), _cached(past_value, v, used)
    heads = _masked(q, k, v, mask, attention_bias, **masking)
    present = np.stack([keys, values]) if keys.shape == values.shape else np.zeros(0)
    return Projected(heads.attend()[0], present, heads, projection)


_PROJECTING: dict[str, Any] = dict.fromkeys(
    ("unidirectional", "do_rotary", "past_present_share_buffer"), FLAG
)


@kernel("Attention", domain=MICROSOFT, **_PROJECTING)
def projecting_attention(
    x: Array,
    weights: Array,
    bias: Array | None = None,
    mask_index: Array | None = None,
    past: Array | None = None,
    attention_bias: Array | None = None,
    past_sequence_length: Array | None = None,
    *,
    output_count: int,
    **attributes: Any,
) -> Projected:
    is_even = len(set(attributes.get("qkv_hidden_sizes", ()))) <= 1
    require(is_even or output_count == 1, "with a present state, K and V must have one size")
    projection = Product(biased(matmul(x, weights), bias), x, weights, bias)
    return _self_attention(
        projection, mask_index, past, attention_bias, past_sequence_length, **attributes
    )


@kernel("QAttention", domain=MICROSOFT, **_PROJECTING)
def quantized_attention(
    x: Array,
    weight: Array,
    bias: Array,
    input_scale: Array,
    weight_scale: Array,
    mask_index: Array | None = None,
    input_zero_point: Array | None = None,
    weight_zero_point: Array | None = None,
    past: Array | None = None,
    **attributes: Any,
) -> Projected:
    a = dequantized(x, input_scale, input_zero_point)
    b = per_column(weight, weight_scale, weight_zero_point, "weight")
    projection = Product(biased(matmul(a, b), bias), a, b, bias)
    return _self_attention(projection, mask_index, past, **attributes)


def _unpacked_heads(
    query: Array, key: Array | None, value: Array | None, bias: Array | None, heads: int
) -> list[Array]:
    """Q, K and V. Keys and values that are already split into heads have had their bias."""
    if key is None or value is None:
        require(value is None, "value needs key")
        packed, count, name = (query, 3, "query") if key is None else (key, 2, "key")
        require(packed.shape[2:-1] == (heads, count), f"{name} must pack {count} parts per head")
        parts = [*([] if key is None else [query]), *packed.transpose(3, 0, 2, 1, 4)]
    else:
        require(key.ndim == value.ndim, "key and value must have one rank")
        parts = [query, key, value]
    require(key is None or query.ndim == 3, "beside a key, query must have rank 3")
    parts = [split_heads(x, heads, name) for x, name in zip(parts, "QKV", strict=True)]
    if bias is None:
        return parts
    ends = np.cumsum([heads * x.shape[3] for x in parts])
    require_shape(bias, ends[-1:].tolist(), "bias")
    addends = np.split(bias, ends[:2])[: 1 if key is not None and key.ndim == 4 else 3]
    summed = [x + b.reshape(heads, 1, x.shape[3]) for x, b in zip(parts, addends, strict=False)]
    return summed + parts[len(summed) :]


def _from_beams(x: Array, cache_indirection: Array, used: int) -> Array:
    """With each past token taken from the beam that it came from."""
    require_rank(cache_indirection, 3, "cache_indirection")
    batch, beams, length = cache_indirection.shape
    require(batch * beams == len(x) and length >= used, "cache_indirection must cover the cache")
    sources = cache_indirection[..., :used]
    require(((sources >= 0) & (sources < beams)).all(), f"a beam must lie in [0, {beams})")
    rows = (sources + beams * np.arange(batch)[:, None, None]).reshape(len(x), 1, used, 1)
    return np.concatenate([np.take_along_axis(x[:, :, :used], rows, 0), x[:, :, used:]], axis=2)


class Attended(NamedTuple):
    """The outputs, and then what they came from."""

    y: Array
    present_key: Array
    present_value: Array
    scores: Array
    heads: Heads
    new_tokens: int


@kernel("MultiHeadAttention", domain=MICROSOFT, unidirectional=FLAG)
def multi_head_attention(
    query: Array,
    key: Array | None = None,
    value: Array | None = None,
    bias: Array | None = None,
    key_padding_mask: Array | None = None,
    attention_bias: Array | None = None,
    past_key: Array | None = None,
    past_value: Array | None = None,
    past_sequence_length: Array | None = None,
    cache_indirection: Array | None = None,
    *,
    num_heads: int,
    input_types: tuple[DataType, ...],
    **masking: Any,
) -> Attended:
    require((past_key is None) == (past_value is None), "past_key and past_value go together")
    q, k, v = _unpacked_heads(query, key, value, bias, num_heads)
    new_tokens, used = k.shape[2], None
    if masking["unidirectional"] and q.shape[2] not in (1, new_tokens):
        raise Unsupported("which keys precede a query is documented only for self-attention")
    if past_key is not None and past_sequence_length is not None:
        used = scalar(past_sequence_length, "past_sequence_length")
    (keys, k), (values, v) = _cached(past_key, k, used), _cached(past_value, v, used)
    if cache_indirection is not None and used is not None:
        k, v = (_from_beams(x, cache_indirection, used) for x in (k, v))
    mask = key_padding_mask
    if mask is not None and mask.ndim == 2 and mask.shape[1] == new_tokens:  # the past stays
        mask = np.pad(mask, [(0, 0), (k.shape[2] - new_tokens, 0)], constant_values=1)
    heads = _masked(q, k, v, mask, attention_bias, **masking)
    y, scores = heads.attend()
    if masking["unidirectional"]:
        scores = np.maximum(scores, float(input_types[0].float_info.min))
    return Attended(y, keys, values, round_to(scores, input_types[0]), heads, new_tokens)


def rotated(
    x: Array, cos: Array, sin: Array, positions: Array, interleaved: int, size: int
) -> Array:
    """The first `size` features of each head."""
    require((positions >= 0).all(), "a position must not be negative")
    require_rank(cos, 2, "cos_cache")
    require_shape(sin, cos.shape, "sin_cache, like cos_cache,")
    cos, sin = cos[:, : size // 2], sin[:, : size // 2]
    return rotary_embedding(
        x, cos, sin, positions, interleaved=interleaved, rotary_embedding_dim=size
    )


@kernel(
    "RotaryEmbedding",
    domain=MICROSOFT,
    interleaved=FLAG,
    is_packed_batching=FLAG,
    ignores=("scale",),
)
def rotary_embedding_from_position(
    x: Array,
    position_ids: Array,
    cos_cache: Array,
    sin_cache: Array,
    *,
    interleaved: int = 0,
    num_heads: int = 0,
    rotary_embedding_dim: int = 0,
) -> Array:
    """A single position is that of the first token."""
    require_rank(cos_cache, 2, "cos_cache")
    require(num_heads or not rotary_embedding_dim, "rotary_embedding_dim needs num_heads")
    if x.ndim == 3 and not rotary_embedding_dim:
        num_heads = x.shape[2] // max(2 * cos_cache.shape[1], 1)
    heads = split_heads(x, num_heads if x.ndim == 3 else None, "input")
    if position_ids.shape in ((), (1,)):
        position_ids = position_ids + np.arange(heads.shape[2])[None]
    size = rotary_embedding_dim or heads.shape[3]
    y = rotated(heads, cos_cache, sin_cache, position_ids, interleaved, size)
    return merge_heads(y) if x.ndim == 3 else y
