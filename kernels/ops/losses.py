"""NegativeLogLikelihoodLoss and SoftmaxCrossEntropyLoss."""

import numpy as np

from onnx_conformance.kernels.datatypes import Array
from onnx_conformance.kernels.errors import require
from onnx_conformance.kernels.ops.softmax import log_softmax
from onnx_conformance.kernels.registry import kernel
from onnx_conformance.kernels.rules import require_shape

_REDUCTIONS = ("none", "sum", "mean")


@kernel("NegativeLogLikelihoodLoss", reduction=_REDUCTIONS)
def negative_log_likelihood_loss(
    log_prob: Array,
    target: Array,
    weight: Array | None = None,
    *,
    reduction: str,
    ignore_index: int | None = None,
) -> Array:
    require(log_prob.ndim >= 2, f"the input must have rank 2 or more, not {log_prob.ndim}")
    batch, classes, *others = log_prob.shape
    require_shape(target, (batch, *others), "the target")
    weight = np.ones(classes) if weight is None else weight
    require_shape(weight, [classes], "the weights")
    counted = np.full(target.shape, True) if ignore_index is None else target != ignore_index
    labels = target[counted]
    for label in (labels.min(), labels.max()) if labels.size else ():
        require(0 <= label < classes, f"class {label} is outside [0, {classes - 1}]")
    samples, *positions = np.nonzero(counted)
    weights = weight[labels]
    loss = np.zeros(target.shape)
    loss[counted] = -log_prob[samples, labels, *positions] * weights
    if reduction == "none":
        return loss
    return np.asarray(loss.sum() if reduction == "sum" else loss.sum() / weights.sum())


@kernel("SoftmaxCrossEntropyLoss", reduction=_REDUCTIONS)
def softmax_cross_entropy_loss(
    scores: Array,
    labels: Array,
    weights: Array | None = None,
    *,
    reduction: str,
    ignore_index: int | None = None,
) -> tuple[Array, Array]:
    require(scores.ndim >= 2, f"the scores must have rank 2 or more, not {scores.ndim}")
    log_prob = log_softmax(scores, axis=1)
    loss = negative_log_likelihood_loss(
        log_prob, labels, weights, reduction=reduction, ignore_index=ignore_index
    )
    return loss, log_prob
