"""Softmax, LogSoftmax and the losses."""

import math

import numpy as np

from onnx_conformance.cases.generated.choice import Choice
from onnx_conformance.cases.generated.draw import WIDE, Draw, Shape
from onnx_conformance.cases.generated.nodes.ranking import fits_axis
from onnx_conformance.cases.generated.record import Sample, generator
from onnx_conformance.kernels.datatypes import Array

_RANGES = {"high": (96, 104), "low": (-124, -116), "spread": (-70, 70)}


def _scores(draw: Draw, shape: Shape, values: str, axis: int) -> Array:
    x = draw.numbers(0, shape, *_RANGES.get(values, (-4, 4)))
    if values in ("masked", "lowest"):
        # The last score of each row stays, and half the type's range leaves room to subtract it.
        mask = -math.inf if values == "masked" else float(draw.type().float_info.min) / 2
        np.moveaxis(x, axis, 0)[:-1:2] = mask
    return x


def _is_in_range(choice: Choice) -> bool:
    """From opset 13, the function bodies subtract the peak, so no exponential overflows."""
    return fits_axis(choice) and (choice.version >= 13 or choice["values"] == "ordinary")


@generator(
    "Softmax",
    "LogSoftmax",
    attributes={"axis": (None, 0, 1, -1, -2)},
    shape=((2, 3, 4), (2, WIDE), (5,), (2, 1, 3, 1), (2, 0, 3)),
    values=("ordinary", *_RANGES, "masked", "lowest"),
    where=_is_in_range,
)
def softmax(draw: Draw, shape: Shape, values: str, axis: int) -> Sample:
    return Sample(_scores(draw, shape, values, axis))


def _has_stated_divisor(choice: Choice) -> bool:
    """The texts count ignored samples in a mean, unless they have no weight to look up."""
    if choice["reduction"] != "mean":
        return True
    ignored = choice["ignore_index"]
    has_no_weight = ignored is None or (ignored in (-1, 100) and not choice["unweighted"])
    return has_no_weight and all(choice["shape"])


_IGNORED = {"ignore_index": (None, 0, 2, -1, 100)}
_SHAPES = ((3, 4, 2), (5, 3), (3, WIDE), (2, 3, 2, 1, 3), (0, 3))
_WEIGHING = [("reduction", "ignore_index", "unweighted")]


@generator(
    "NegativeLogLikelihoodLoss",
    attributes=_IGNORED,
    shape=_SHAPES,
    unweighted=(False, True),
    crossed=_WEIGHING,
    where=_has_stated_divisor,
)
@generator(
    "SoftmaxCrossEntropyLoss",
    attributes=_IGNORED,
    shape=_SHAPES,
    unweighted=(False, True),
    values=("ordinary", "high"),
    loss_only=(False, True),
    crossed=_WEIGHING,
    where=_has_stated_divisor,
)
def loss(draw: Draw, shape: Shape, ignore_index: int | None, unweighted: bool) -> Sample:
    batch, classes, *others = shape
    labels = draw.integers(1, (batch, *others), 0, classes - 1)
    if ignore_index is not None:
        labels.reshape(-1)[1::3] = ignore_index
    weights = None if unweighted else draw.numbers(0, (classes,), 0.25, 2)
    if draw.op == "NegativeLogLikelihoodLoss":
        return Sample(draw.numbers(0, shape, -6, 0), labels, weights)
    scores = _scores(draw, shape, draw["values"], 1)
    return Sample(scores, labels, weights, outputs=1 if draw["loss_only"] else 2)
