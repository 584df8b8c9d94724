"""The attention operators, RotaryEmbedding and CausalConvWithState."""

import numpy as np

from onnx_conformance.cases.tolerance.error_model import FEW_ULPS, Evaluation, Work, error_rule
from onnx_conformance.kernels.datatypes import Array, DataType
from onnx_conformance.kernels.ops.attention import grouped_product, merge_heads, split_heads
from onnx_conformance.kernels.ops.softmax import softmax
from onnx_conformance.kernels.schema import PREVIEW


def _rounding(*types: DataType) -> float:
    """The relative error of one rounding in the coarsest of these types."""
    return max(float(each.float_info.eps) for each in types) / 2


def _within(error: Array, output_type: DataType) -> Work:
    return Work(1, error / _rounding(output_type))


def _softmax_types(node: Evaluation) -> tuple[DataType, ...]:
    own = node.input_type(0)
    asked = DataType.from_code(node.attributes.get("softmax_precision") or own)
    return own, node.input_type(2), asked


def _score_sizes(node: Evaluation, q: Array, k: Array) -> Array:
    scale = abs(node.attributes.get("scale", max(q.shape[3], 1) ** -0.5))
    return np.asarray(scale * grouped_product(np.abs(q), np.abs(k).swapaxes(2, 3)))


def _product_rounding(q: Array, own: DataType) -> float:
    """Each of Q and K may be multiplied by the root of the scale, which is a float at best."""
    return _rounding(own) * (int(q.shape[3]) + 2) + 4 * _rounding(own, DataType.FLOAT)


def _weights(node: Evaluation, scores: Array, error: Array) -> tuple[Array, Array]:
    """The softmax of scores that have this error, and its own error."""
    types = _softmax_types(node)
    rounding, weights = _rounding(*types), np.nan_to_num(softmax(scores, axis=-1))
    top = scores.max(-1, keepdims=True, initial=-np.inf)
    shift = np.where(weights > 0, error + rounding * (np.abs(scores) + 2 * (top - scores)), 0)
    shift += (weights * shift).sum(-1, keepdims=True)
    relative = np.expm1(shift) + rounding * (scores.shape[-1] + 2 * FEW_ULPS)
    flushed = np.minimum(weights, max(float(each.float_info.smallest_normal) for each in types))
    return weights, np.where(weights > 0, np.minimum(weights * relative, 1) + flushed, 0)


def _weighted_error(node: Evaluation, weights: Array, error: Array, v: Array) -> Array:
    own = _rounding(node.input_type(0), node.input_type(2)) * (v.shape[2] + 1)
    return grouped_product(error + own * weights, np.abs(v))


@error_rule("Attention")
def attention(node: Evaluation) -> list[Work | None]:
    query, own = node.inputs[0], node.input_type(0)
    _, k, v, biased = node.rerun(*node.inputs, qk_matmul_output_mode=2)
    q = split_heads(query, node.attributes.get("q_num_heads"), "Q")
    sizes = _score_sizes(node, q, k)
    rounded, of_product = _rounding(own) * sizes, _product_rounding(q, own) * sizes
    of_capped = of_product + bool(node.attributes["softcap"]) * (2 * FEW_ULPS + 2) * rounded
    of_biased = of_capped + rounded + 2 * _rounding(own) * np.abs(biased)
    weights, of_weights = _weights(node, biased, of_biased)
    of_y = _weighted_error(node, weights, of_weights, v)
    stages = of_product, of_capped, of_biased, of_weights
    return [
        _within(merge_heads(of_y) if query.ndim == 3 else of_y, own),
        None,
        None,
        _within(stages[node.attributes["qk_matmul_output_mode"]], own),
    ]


@error_rule("FlexAttention", domain=PREVIEW)
def flex_attention(node: Evaluation) -> Work:
    (q, k, v), own = node.inputs, node.input_type(0)
    sizes = _score_sizes(node, q, k)
    error = _product_rounding(q, own) * sizes
    if not {"score_mod", "prob_mod"} & node.attributes.keys():
        scale = node.attributes.get("scale", max(q.shape[3], 1) ** -0.5)
        scores = scale * grouped_product(q, k.swapaxes(2, 3))
        return _within(_weighted_error(node, *_weights(node, scores, error), v), own)
    # A rule cannot run subgraphs. They are taken to round a few times and to magnify little,
    # and any key may get all the weight.
    rounding = _rounding(*_softmax_types(node))
    shift = (error + rounding * FEW_ULPS * (sizes + 1)).max(-1, keepdims=True, initial=0)
    largest = np.abs(v).max(2, keepdims=True, initial=0)
    relative = 2 * shift + 2 * rounding * (k.shape[2] + FEW_ULPS)
    error = np.maximum(grouped_product(relative, largest), relative * np.abs(node.outputs[0]))
    return _within(error, own)


@error_rule("RotaryEmbedding")
def rotation(node: Evaluation) -> Work:
    x, cos, sin = map(np.abs, node.inputs[:3])
    # One sign of the sine adds up the terms of the real half, the other of the imaginary half.
    halves = (node.rerun(x, cos, signed, node.inputs[3])[0] for signed in (sin, -sin))
    return Work(3, np.maximum(*halves), ulps=0)


@error_rule("CausalConvWithState")
def causal_convolution(node: Evaluation) -> list[Work | None]:
    terms = node.inputs[1].shape[2] + 1 + (node.attributes["activation"] != "none") * FEW_ULPS
    return [Work(terms, node.on_magnitudes(0, 1, 2, 3, activation="none")), None]


@error_rule("LinearAttention")
def linear_attention(node: Evaluation) -> list[Work]:
    """Follows the norm of each column of the state, which the delta rule does not enlarge."""
    query, key, value, past, decay, beta = node.inputs
    attributes, rule = node.attributes, node.attributes["update_rule"]
    heads = attributes.get("v_num_heads") or attributes["kv_num_heads"]
    q = split_heads(query, attributes["q_num_heads"], "query")
    k, v = split_heads(key, attributes["kv_num_heads"], "key"), split_heads(value, heads, "value")
    d_k, readers = q.shape[3], max(heads, q.shape[1])
    q_norm = np.linalg.norm(q, axis=3, keepdims=True).repeat(readers // q.shape[1], 1)
    k_norm = np.linalg.norm(k, axis=3, keepdims=True).repeat(heads // k.shape[1], 1)
    gain, terms = np.ones(k_norm.shape), np.full(k_norm.shape, 2.0)
    added = k_norm * np.abs(v)
    if "gated" in rule:
        logs = split_heads(decay, heads, "decay")
        gain = np.exp(logs.max(3, keepdims=True))
        terms += 2 * FEW_ULPS + np.abs(np.log(np.where(gain > 0, gain, 1)))
    if "delta" in rule:
        rate = beta.swapaxes(1, 2)[..., None]
        recalled = rate * np.square(k_norm)
        gain, added = gain * np.maximum(1, np.abs(1 - recalled)), added * np.abs(rate)
        terms += 2 + (d_k + 3) * np.abs(recalled)

    size = np.zeros((*v.shape[:2], v.shape[3])) if past is None else np.linalg.norm(past, axis=2)
    error, errors, sizes = np.zeros(size.shape), np.empty(v.shape), np.empty(v.shape)
    for t in range(v.shape[2]):
        size = sizes[:, :, t] = gain[:, :, t] * size + added[:, :, t]
        error = errors[:, :, t] = gain[:, :, t] * error + terms[:, :, t] * size
    read = (errors + (d_k + 3) * sizes).repeat(readers // heads, 1)
    of_output = merge_heads(abs(attributes["scale"] or d_k**-0.5) * q_norm * read)

    own, kept = node.input_type(0), node.input_type(0 if past is None else 3)
    rounding = _rounding(own, kept) if node.schema.version < 29 else _rounding(DataType.FLOAT)
    return [
        _within(rounding * of_output, own),
        _within(rounding * error[:, :, None], kept),
        _within(rounding * errors.swapaxes(1, 2)[:, :, :, None], kept),
    ]
