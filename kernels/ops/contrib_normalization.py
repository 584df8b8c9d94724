"""onnxruntime's layer normalisations: simplified, after a skip connection, and of embeddings."""

from typing import NamedTuple

import numpy as np

from onnx_conformance.kernels.contrib_signatures import MICROSOFT
from onnx_conformance.kernels.datatypes import Array, DataType
from onnx_conformance.kernels.errors import require
from onnx_conformance.kernels.ops.contrib_activations import biased
from onnx_conformance.kernels.ops.contrib_qlinear import dequantized
from onnx_conformance.kernels.ops.gather import gather
from onnx_conformance.kernels.ops.normalization import (
    WIDE_STASH_TYPES,
    layer_normalization,
    rms_normalization,
)
from onnx_conformance.kernels.ops.reductions import reduce_mean
from onnx_conformance.kernels.registry import kernel
from onnx_conformance.kernels.rounding import round_to, widen
from onnx_conformance.kernels.rules import (
    FLAG,
    normalize_axis,
    require_broadcasts_to,
    require_rank,
    require_shape,
)


@kernel("SimplifiedLayerNormalization", stash_type=WIDE_STASH_TYPES)
def simplified_layer_normalization(
    x: Array, scale: Array, *, axis: int, epsilon: float, stash_type: int
) -> tuple[Array, Array]:
    y = rms_normalization(x, scale, axis=axis, epsilon=epsilon)
    mean_square = reduce_mean(x * x, tuple(range(normalize_axis(axis, x.ndim), x.ndim)))
    return y, round_to((mean_square + epsilon) ** -0.5, DataType.from_code(stash_type))


def _normalized(x: Array, gamma: Array, beta: Array | None, epsilon: float) -> tuple[Array, ...]:
    for name, parameter in ("gamma", gamma), ("beta", beta):
        if parameter is not None:
            require_shape(parameter, x.shape[-1:], name)
    return layer_normalization(x, gamma, beta, axis=-1, epsilon=epsilon, stash_type=DataType.DOUBLE)


def _with_skip(x: Array, skip: Array, bias: Array | None) -> Array:
    require(x.ndim in (2, 3), f"input must have rank 2 or 3, not shape {list(x.shape)}")
    require_broadcasts_to(skip, x.shape, "skip")
    require_shape(skip, skip.shape[:-2] + x.shape[-2:], "skip")
    return biased(x + skip, bias)


@kernel("SkipLayerNormalization", domain=MICROSOFT)
def skip_layer_normalization(
    x: Array,
    skip: Array,
    gamma: Array,
    beta: Array | None = None,
    bias: Array | None = None,
    *,
    epsilon: float,
) -> tuple[Array, ...]:
    total = _with_skip(x, skip, bias)
    return *_normalized(total, gamma, beta, epsilon), total


@kernel("SkipSimplifiedLayerNormalization", domain=MICROSOFT)
def skip_simplified_layer_normalization(
    x: Array, skip: Array, gamma: Array, bias: Array | None = None, *, epsilon: float
) -> tuple[Array, ...]:
    """It subtracts no mean, and gives that as 0."""
    total = _with_skip(x, skip, bias)
    require_shape(gamma, x.shape[-1:], "gamma")
    y, inverse_root = simplified_layer_normalization(
        total, gamma, axis=-1, epsilon=epsilon, stash_type=DataType.DOUBLE
    )
    return y, np.zeros(inverse_root.shape), inverse_root, total


class Embedded(NamedTuple):
    """The outputs, and then the rows that were added up and what scaled and shifted them."""

    y: Array
    mask_index: Array
    total: Array
    rows: list[Array]
    gamma: Array
    beta: Array


def _looked_up(
    input_ids: Array,
    segment_ids: Array | None,
    position_ids: Array | None,
    *tables: Array | None,
) -> list[Array]:
    """The rows of the words, the positions and, if there are any, the segments."""
    require_rank(input_ids, 2, "input_ids")
    require((segment_ids is None) == (tables[2] is None), "segment_ids need segment_embedding")
    positions = np.arange(input_ids.shape[1])[None] if position_ids is None else position_ids
    rows: list[Array] = []
    for name, ids, table in zip(
        ("word", "position", "segment"), (input_ids, positions, segment_ids), tables, strict=True
    ):
        if ids is not None and table is not None:
            require_rank(table, 2, f"{name}_embedding")
            require_broadcasts_to(ids, input_ids.shape, f"the {name} ids")
            require((ids >= 0).all(), f"the {name} ids must not be negative")
            rows.append(gather(table, ids, axis=0))
    require(len({each.shape[-1] for each in rows}) == 1, "the embeddings differ in their width")
    return rows


def _embedded(
    rows: list[Array], gamma: Array, beta: Array, mask: Array | None, epsilon: float
) -> Embedded:
    total = sum(rows[1:], rows[0])
    mask = np.zeros(total.shape[:2], np.int32) if mask is None else mask
    require_shape(mask, total.shape[:2], "mask")
    y = _normalized(total, gamma, beta, epsilon)[0]
    return Embedded(y, (mask == 1).sum(axis=1), total, rows, gamma, beta)


@kernel("EmbedLayerNormalization", domain=MICROSOFT, widen=False, mask_index_type=FLAG)
def embed_layer_normalization(
    input_ids: Array,
    segment_ids: Array | None,
    words: Array,
    positions: Array,
    segments: Array | None,
    gamma: Array,
    beta: Array,
    mask: Array | None = None,
    position_ids: Array | None = None,
    *,
    epsilon: float,
) -> Embedded:
    rows = _looked_up(input_ids, segment_ids, position_ids, words, positions, segments)
    return _embedded(list(map(widen, rows)), widen(gamma), widen(beta), mask, epsilon)


@kernel("QEmbedLayerNormalization", domain=MICROSOFT)
def quantized_embed_layer_normalization(
    input_ids: Array,
    segment_ids: Array | None,
    words: Array,
    positions: Array,
    segments: Array | None,
    gamma: Array,
    beta: Array,
    mask: Array | None,
    *parameters: Array,
    epsilon: float,
) -> Embedded:
    """`parameters` are five scales and then five zero points."""
    pairs = list(zip(parameters[:5], parameters[5:], strict=True))
    is_paired = all((each is None) == (segments is None) for each in pairs[2])
    require(is_paired, "segment_embedding goes together with its scale and zero point")
    codes = _looked_up(input_ids, segment_ids, None, words, positions, segments)
    rows = [dequantized(each, *pair) for each, pair in zip(codes, pairs, strict=False)]
    gamma, beta = dequantized(gamma, *pairs[3]), dequantized(beta, *pairs[4])
    return _embedded(rows, gamma, beta, mask, epsilon)
