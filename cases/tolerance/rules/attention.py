"""Attention, FlexAttention and RotaryEmbedding."""

import numpy as np

from onnx_conformance.cases.tolerance.rules import FEW_ULPS, Node, Work, error_rule
from onnx_conformance.kernels.datatypes import Array, DataType
from onnx_conformance.kernels.ops.attention import grouped_product, merge_heads, split_heads
from onnx_conformance.kernels.ops.softmax import softmax
from onnx_conformance.kernels.schema import PREVIEW


def roundoff(*types: DataType) -> float:
    """The relative error of one rounding in the coarsest of these types."""
    return max(float(each.float_info.eps) for each in types) / 2


def within(error: Array, output_type: DataType) -> Work:
    return Work(1, error / roundoff(output_type))


def _softmax_types(node: Node) -> tuple[DataType, ...]:
    own = node.input_type(0)
    asked = DataType.from_code(node.attributes.get("softmax_precision") or own)
    return own, node.input_type(2), asked


def _score_sizes(node: Node, q: Array, k: Array) -> Array:
    scale = abs(node.attributes.get("scale", max(q.shape[3], 1) ** -0.5))
    return np.asarray(scale * grouped_product(np.abs(q), np.abs(k).swapaxes(2, 3)))


def _product_rounding(q: Array, own: DataType) -> float:
    """Each of Q and K may be multiplied by the root of the scale, which is a float at best."""
    return roundoff(own) * (int(q.shape[3]) + 2) + 4 * roundoff(own, DataType.FLOAT)


def _weights(node: Node, scores: Array, error: Array) -> tuple[Array, Array]:
    """The softmax of scores that have this error, and its own error."""
    types = _softmax_types(node)
    rounding, weights = roundoff(*types), np.nan_to_num(softmax(scores, axis=-1))
    top = scores.max(-1, keepdims=True, initial=-np.inf)
    shift = np.where(weights > 0, error + rounding * (np.abs(scores) + 2 * (top - scores)), 0)
    shift += (weights * shift).sum(-1, keepdims=True)
    relative = np.expm1(shift) + rounding * (scores.shape[-1] + 2 * FEW_ULPS)
    flushed = np.minimum(weights, max(float(each.float_info.smallest_normal) for each in types))
    return weights, np.where(weights > 0, np.minimum(weights * relative, 1) + flushed, 0)


def _weighted_error(node: Node, weights: Array, error: Array, v: Array) -> Array:
    own = roundoff(node.input_type(0), node.input_type(2)) * (v.shape[2] + 1)
    return grouped_product(error + own * weights, np.abs(v))


@error_rule("Attention")
def attention(node: Node) -> list[Work | None]:
    query, own = node.inputs[0], node.input_type(0)
    _, k, v, biased = node.rerun(*node.inputs, qk_matmul_output_mode=2)
    q = split_heads(query, node.attributes.get("q_num_heads"), "Q")
    sizes = _score_sizes(node, q, k)
    rounded, of_product = roundoff(own) * sizes, _product_rounding(q, own) * sizes
    of_capped = of_product + bool(node.attributes["softcap"]) * (2 * FEW_ULPS + 2) * rounded
    of_biased = of_capped + rounded + 2 * roundoff(own) * np.abs(biased)
    weights, of_weights = _weights(node, biased, of_biased)
    of_y = _weighted_error(node, weights, of_weights, v)
    stages = of_product, of_capped, of_biased, of_weights
    return [
        within(merge_heads(of_y) if query.ndim == 3 else of_y, own),
        None,
        None,
        within(stages[node.attributes["qk_matmul_output_mode"]], own),
    ]


@error_rule("FlexAttention", domain=PREVIEW)
def flex_attention(node: Node) -> Work:
    (q, k, v), own = node.inputs, node.input_type(0)
    sizes = _score_sizes(node, q, k)
    error = _product_rounding(q, own) * sizes
    if not {"score_mod", "prob_mod"} & node.attributes.keys():
        scale = node.attributes.get("scale", max(q.shape[3], 1) ** -0.5)
        scores = scale * grouped_product(q, k.swapaxes(2, 3))
        return within(_weighted_error(node, *_weights(node, scores, error), v), own)
    # A rule cannot run subgraphs. They are taken to round a few times and to magnify little,
    # and any key may get all the weight.
    rounding = roundoff(*_softmax_types(node))
    shift = (error + rounding * FEW_ULPS * (sizes + 1)).max(-1, keepdims=True, initial=0)
    largest = np.abs(v).max(2, keepdims=True, initial=0)
    relative = 2 * shift + 2 * rounding * (k.shape[2] + FEW_ULPS)
    error = np.maximum(grouped_product(relative, largest), relative * np.abs(node.outputs[0]))
    return within(error, own)


@error_rule("RotaryEmbedding")
def rotation(node: Node) -> Work:
    x, cos, sin = map(np.abs, node.inputs[:3])
    # One sign of the sine adds up the terms of the real half, the other of the imaginary half.
    halves = (node.rerun(x, cos, signed, node.inputs[3])[0] for signed in (sin, -sin))
    return Work(3, np.maximum(*halves), ulps=0)
