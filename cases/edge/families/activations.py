"""Functions of one tensor, where a naive formula overflows, cancels or loses a sign."""

import math
from collections.abc import Iterator

from onnx_conformance.cases.case import Tolerance
from onnx_conformance.cases.edge.notation import (
    EXACT,
    INF,
    NAN,
    EdgeCase,
    f32,
    f64,
    graph_case,
    i32,
    node_case,
)

RELATIVE = Tolerance(1e-3, 0)

# Arguments whose exponential or square overflows float32, and their finite results.
_LARGE = {
    "Softplus": ([200, -200, 1e30], [200, 0, 1e30]),
    "Mish": ([200, -200, 1e30], [200, 0, 1e30]),
    "Sigmoid": ([200, -200, INF, -INF], [1, 0, 1, 0]),
    "Tanh": ([200, -200, INF, -INF], [1, -1, 1, -1]),
    "Erf": ([1e30, -1e30, INF, -INF], [1, -1, 1, -1]),
    "Elu": ([200, -200, INF, -INF], [200, -1, INF, -1]),
    "Celu": ([200, -200, INF, -INF], [200, -1, INF, -1]),
    "Gelu": ([1e30, -200], [1e30, 0]),
    "Asinh": ([1e30, -1e30], [math.log(2e30), -math.log(2e30)]),
    "Acosh": ([1e30], [math.log(2e30)]),
    "Cosh": ([89, -89], [math.exp(89) / 2] * 2),
    "Sinh": ([89, -89], [math.exp(89) / 2, -math.exp(89) / 2]),
}


def _large_argument_cases() -> Iterator[EdgeCase]:
    rule = "The result is defined even where a step of the textbook formula overflows."
    for op, (x, y) in _LARGE.items():
        yield node_case(f"{op.lower()}_large_arguments", rule, op, 22, [f32(x)], [f32(y)])


def _negative_zero_cases() -> Iterator[EdgeCase]:
    for op, opset in {"Ceil": 13, "Floor": 13, "Round": 22, "Expm1": 29, "Log1p": 29}.items():
        yield graph_case(
            f"{op.lower()}_keeps_sign_of_zero",
            "Each zero is returned as it is, which its reciprocal shows.",
            opset,
            f"g (float[2] x) => (float[2] z) {{ y = {op}(x) z = Reciprocal(y) }}",
            [f32([0.0, -0.0])],
            [f32([INF, -INF])],
        )


CASES = [
    *_large_argument_cases(),
    *_negative_zero_cases(),
    node_case(
        "expm1_tiny_and_special",
        "Results must survive where exp(x) rounds to 1.",
        "Expm1",
        29,
        [f32([1e-20, -1e-10, -INF, 100])],
        [f32([1e-20, -1e-10, -1, INF])],
        tolerance=RELATIVE,
    ),
    node_case(
        "log1p_tiny_and_special",
        "Results must survive where 1 + x rounds to 1.",
        "Log1p",
        29,
        [f32([1e-20, -1e-10, -1, -2, INF])],
        [f32([1e-20, -1e-10, -INF, NAN, INF])],
        tolerance=RELATIVE,
    ),
    node_case(
        "round_next_to_halves",
        "Adding 0.5 and rounding down is wrong just below a half, on ties and on large odd values.",
        "Round",
        22,
        [f32([0.5 - 2**-25, 2.5, -3.5, 2**23 + 1, 1e30])],
        [f32([0, 2, -4, 2**23 + 1, 1e30])],
        tolerance=EXACT,
    ),
    node_case(
        "prelu_slope_only_touches_negatives",
        "A non-negative input passes unchanged, even where its product with the slope is NaN.",
        "PRelu",
        16,
        [f32([INF, 0, 3, -INF, -2]), f32([0, INF, -INF, 0.5, -3])],
        [f32([INF, 0, 3, -INF, 6])],
    ),
    node_case(
        "prelu_7_slope_on_last_axis",
        "From opset 7 a 1-D slope broadcasts along the last axis, not the channels.",
        "PRelu",
        7,
        [f32([[[-1, -1], [-2, -2]]]), f32([3, 5])],
        [f32([[[-3, -5], [-6, -10]]])],
    ),
    node_case(
        "leakyrelu_alpha_above_one",
        "The sign of x picks the branch; max(x, alpha * x) is right only for alpha up to 1.",
        "LeakyRelu",
        16,
        [f32([2, -2, INF, -INF])],
        [f32([2, -6, INF, -INF])],
        alpha=3.0,
    ),
    node_case(
        "celu_alpha_divides_the_exponent",
        "Unlike Elu, Celu divides x by alpha inside the exponential.",
        "Celu",
        12,
        [f32([-4, 4])],
        [f32([2 * math.expm1(-2), 4])],
        alpha=2.0,
    ),
    node_case(
        "selu_double_at_infinities",
        "Selu tends to -gamma * alpha below, and is gamma * x above.",
        "Selu",
        22,
        [f64([-INF, INF, 2])],
        [f64([-6, INF, 6])],
        alpha=2.0,
        gamma=3.0,
    ),
    node_case(
        "thresholdedrelu_at_threshold",
        "Only values strictly above alpha pass; everything else is 0.",
        "ThresholdedRelu",
        22,
        [f32([-1, -0.5, -INF, INF])],
        [f32([0, -0.5, 0, INF])],
        alpha=-1.0,
    ),
    node_case(
        "shrink_int32_exact",
        "Integers beyond 2**24 move by exactly the bias, and those at the threshold become 0.",
        "Shrink",
        9,
        [i32([2**24 + 3, -(2**24) - 3, 3, -3])],
        [i32([2**24 + 1, -(2**24) - 1, 0, 0])],
        bias=2.0,
        lambd=3.0,
    ),
]
