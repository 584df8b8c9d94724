"""Activation functions."""

import math

import numpy as np

from onnx_conformance.cases.facts import Bounds, RangedNode, facts
from onnx_conformance.cases.notation import edge, invalid, unary
from onnx_conformance.cases.notation.arrays import BIG, INF, f32, f64, i32, i64
from onnx_conformance.cases.notation.broadcasting import PAIRS, floats, has_operands, is_telling
from onnx_conformance.cases.notation.changes import shorter, stacked
from onnx_conformance.cases.notation.generators import Choice, Draw, Sample, Shape, generator
from onnx_conformance.cases.operators.elementwise import large_argument_case
from onnx_conformance.kernels.datatypes import Array

facts("Shrink ThresholdedRelu", jump="decision")
facts("Elu HardSigmoid HardSwish LeakyRelu PRelu Relu Selu", has_kink=True)
facts("Celu GeGLU", rounds_intermediates=True)
facts("Relu", takes="infinity")
facts("PRelu Shrink", may_overflow=True)
facts("LeakyRelu Relu Sigmoid", is_often_rewritten=True)
facts("Sigmoid", special_arguments=(-INF, INF))
facts("HardSigmoid HardSwish LeakyRelu Sigmoid Softsign", takes_any_size=True)
facts("HardSigmoid Sigmoid", result_range=(0, 1))
facts("Relu Softplus", result_range=(0, INF))
facts("Softsign", result_range=(-1, 1))
facts("ThresholdedRelu", result_range=lambda node: (min(node.attributes["alpha"], 0), INF))
# The least values of these, rounded down.
facts("Gelu", result_range=(-0.171, INF))
facts("HardSwish", result_range=(-0.375, INF))
facts("Mish", result_range=(-0.31, INF))


def _exponential_unit_range(node: RangedNode) -> Bounds:
    alpha, gamma = node.attributes["alpha"], node.attributes.get("gamma", 1)
    return -alpha * gamma if alpha > 0 < gamma else -INF, INF


def swish_range(node: RangedNode) -> Bounds:
    alpha = node.attributes["alpha"]
    return -0.28 / alpha if alpha > 0 else -INF, INF


facts("Celu Elu Selu", result_range=_exponential_unit_range)
facts("Swish", result_range=swish_range)

unary.functions("Gelu", "HardSwish", "Mish", "Sigmoid", "Softplus", "Softsign")
unary.functions("Elu", "LeakyRelu", attributes={"alpha": (1.7, None, -0.5, 0.0)})
unary.functions("Celu", "Swish", attributes={"alpha": (1.25, None, -1.0)})
unary.functions("Selu", attributes={"alpha": (2.5, None), "gamma": (0.7, None, -1.5)})
unary.functions("HardSigmoid", attributes={"alpha": (0.3, None, -0.5), "beta": (0.6, None)})
unary.exact("Relu")(unary.sign_based)


@unary.rounded("GeGLU")
@unary.rounded("SwiGLU", attributes={"alpha": (1.25, None, -1.0)})
def gated(draw: Draw, inputs: str) -> Sample:
    return Sample(unary.argument(draw, inputs), draw.numbers(0, unary.SHAPES[inputs]))


@unary.exact("ThresholdedRelu", attributes={"alpha": (0.75, None, -1.5, 0.0)})
def thresholded_relu(draw: Draw, alpha: float, inputs: str) -> Sample:
    x = draw.anything(0, unary.SHAPES[inputs], nan=False, subnormal=False)
    return Sample(unary.including(draw, x, (alpha, alpha + 0.125, alpha - 0.125, 0)))


def _shrinks_within_type(choice: Choice) -> bool:
    family, bias = choice.type().family, choice["bias"]
    if family == "uint" and not 0 <= bias <= choice["lambd"] + 0.5:
        return False
    return family == "float" or bias % 1 == 0


@unary.exact(
    "Shrink",
    attributes={"lambd": (3.0, None, 1.5), "bias": (2.0, None, -1.0, 0.3)},
    where=_shrinks_within_type,
)
def shrink(draw: Draw, lambd: float, inputs: str) -> Sample:
    data_type, shape = draw.type(), unary.SHAPES[inputs]
    if data_type.is_float:
        return Sample(unary.including(draw, draw.numbers(0, shape, -6, 6), (lambd, -lambd, 0)))
    low, high = data_type.integer_range
    x = draw.integers(0, shape, low // 2, high // 2)
    return Sample(unary.including(draw, x, np.arange(max(low, -4), 5)))


def _sloped(draw: Draw, first: Shape, second: Shape) -> tuple[Array, Array]:
    if draw.type().is_float:
        return floats(draw, first, second)
    bound = draw.type().integer_range[1] // 4
    return draw.integers(0, first, -bound, bound), draw.numbers(0, second)


@generator(
    "PRelu",
    operands=("alike", "extremes", "scalar_second", "channels", "suffix", "scalars", "empty"),
    where=lambda choice: (
        is_telling(choice)
        and has_operands(choice)
        and (choice.version >= 7 or choice["operands"] in ("alike", "scalar_second"))
    ),
)
def prelu(draw: Draw, operands: str) -> Sample:
    return Sample(*_sloped(draw, *PAIRS[operands]))


# Edge cases, where a naive formula overflows or takes the wrong branch.

# Arguments whose exponential or square overflows float32, and their finite results.
_LARGE = {
    "Softplus": ([200, -200, 1e30], [200, 0, 1e30]),
    "Mish": ([200, -200, 1e30], [200, 0, 1e30]),
    "Sigmoid": ([200, -200, INF, -INF], [1, 0, 1, 0]),
    "Elu": ([200, -200, INF, -INF], [200, -1, INF, -1]),
    "Celu": ([200, -200, INF, -INF], [200, -1, INF, -1]),
    "Gelu": ([1e30, -200], [1e30, 0]),
}

for op, (x, y) in _LARGE.items():
    large_argument_case(op, x, y)
edge.all_bits("Relu", 14, [edge.INTEGERS], i64([2**31, 3 * 2**32, 0, 0, BIG, 0]))
edge.node(
    "prelu_slope_only_touches_negatives",
    "A non-negative input passes unchanged, even where its product with the slope is NaN.",
    "PRelu-16",
    [f32([INF, 0, 3, -INF, -2]), f32([0, INF, -INF, 0.5, -3])],
    [f32([INF, 0, 3, -INF, 6])],
)
edge.node(
    "prelu_7_slope_on_last_axis",
    "From opset 7 a 1-D slope broadcasts along the last axis, not the channels.",
    "PRelu-7",
    [f32([[[-1, -1], [-2, -2]]]), f32([3, 5])],
    [f32([[[-3, -5], [-6, -10]]])],
)
edge.node(
    "leakyrelu_alpha_above_one",
    "The sign of x picks the branch; max(x, alpha * x) is right only for alpha up to 1.",
    "LeakyRelu-16",
    [f32([2, -2, INF, -INF])],
    [f32([2, -6, INF, -INF])],
    alpha=3.0,
)
edge.node(
    "celu_alpha_divides_the_exponent",
    "Unlike Elu, Celu divides x by alpha inside the exponential.",
    "Celu-12",
    [f32([-4, 4])],
    [f32([2 * math.expm1(-2), 4])],
    alpha=2.0,
)
edge.node(
    "selu_double_at_infinities",
    "Selu tends to -gamma * alpha below, and is gamma * x above.",
    "Selu-22",
    [f64([-INF, INF, 2])],
    [f64([-6, INF, 6])],
    alpha=2.0,
    gamma=3.0,
)
edge.node(
    "thresholdedrelu_at_threshold",
    "Only values strictly above alpha pass; everything else is 0.",
    "ThresholdedRelu-22",
    [f32([-1, -0.5, -INF, INF])],
    [f32([0, -0.5, 0, INF])],
    alpha=-1.0,
)
edge.node(
    "shrink_int32_exact",
    "Integers beyond 2**24 move by exactly the bias, and those at the threshold become 0.",
    "Shrink-9",
    [i32([2**24 + 3, -(2**24) - 3, 3, -3])],
    [i32([2**24 + 1, -(2**24) - 1, 0, 0])],
    bias=2.0,
    lambd=3.0,
)

invalid.rule(
    "PRelu", "slope: broadcastable", slope_too_short=shorter(1), slope_larger_than_x=stacked(1)
)
invalid.rule(
    "GeGLU SwiGLU",
    "identical shapes",
    second_too_short=shorter(1),
    second_would_broadcast=shorter(1, 0),
)
invalid.listed("GeGLU", "approximate")
