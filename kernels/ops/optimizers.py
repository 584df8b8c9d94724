"""One step of Adagrad, Adam or Momentum."""

from collections.abc import Callable, Sequence

import numpy as np

from onnx_conformance.kernels.datatypes import Array, DataType
from onnx_conformance.kernels.errors import require
from onnx_conformance.kernels.registry import kernel
from onnx_conformance.kernels.rounding import round_to
from onnx_conformance.kernels.rules import broadcast_shape, scalar
from onnx_conformance.kernels.schema import TRAINING


def _update_each(
    step: Callable[..., tuple[Array, ...]],
    inputs: Sequence[Array],
    input_types: Sequence[DataType],
    states: int,
) -> list[Array]:
    """The inputs are all tensors, all gradients, then all of each state; the outputs lack the
    gradients, and each has the type of the input that it replaces."""
    count, extra = divmod(len(inputs), 2 + states)
    require(count and not extra, f"each optimized tensor needs {2 + states} inputs after R and T")
    updated = []
    for index in range(count):
        broadcast_shape(*(x.shape for x in inputs[index::count]))
        updated.append(step(*inputs[index::count]))
    outputs = [x for role in zip(*updated, strict=True) for x in role]
    types = (*input_types[2 : 2 + count], *input_types[2 + 2 * count :])
    return [round_to(np.asarray(x), target) for x, target in zip(outputs, types, strict=True)]


@kernel("Adagrad", domain=TRAINING)
def adagrad(
    r: Array,
    t: Array,
    *inputs: Array,
    input_types: Sequence[DataType],
    decay_factor: float,
    epsilon: float,
    norm_coefficient: float,
) -> list[Array]:
    rate = np.divide(scalar(r, "R"), 1 + scalar(t, "T") * decay_factor)

    def step(x: Array, g: Array, h: Array) -> tuple[Array, ...]:
        g = norm_coefficient * x + g
        h = h + g * g
        return x - rate * g / (np.sqrt(h) + epsilon), h

    return _update_each(step, inputs, input_types, states=1)


@kernel("Adam", domain=TRAINING)
def adam(
    r: Array,
    t: Array,
    *inputs: Array,
    input_types: Sequence[DataType],
    alpha: float,
    beta: float,
    epsilon: float,
    norm_coefficient: float,
    norm_coefficient_post: float,
) -> list[Array]:
    rate, updates = scalar(r, "R"), scalar(t, "T")
    if updates > 0:
        rate *= np.sqrt(1 - np.power(beta, updates)) / (1 - np.power(alpha, updates))

    def step(x: Array, g: Array, v: Array, h: Array) -> tuple[Array, ...]:
        g = norm_coefficient * x + g
        v = alpha * v + (1 - alpha) * g
        h = beta * h + (1 - beta) * g * g
        return (1 - norm_coefficient_post) * (x - rate * v / (np.sqrt(h) + epsilon)), v, h

    return _update_each(step, inputs, input_types, states=2)


@kernel("Momentum", domain=TRAINING, mode=("standard", "nesterov"))
def momentum(
    r: Array,
    t: Array,
    *inputs: Array,
    input_types: Sequence[DataType],
    alpha: float,
    beta: float,
    mode: str,
    norm_coefficient: float,
) -> list[Array]:
    rate, gradient_share = scalar(r, "R"), beta if scalar(t, "T") > 0 else 1

    def step(x: Array, g: Array, v: Array) -> tuple[Array, ...]:
        g = norm_coefficient * x + g
        v = alpha * v + gradient_share * g
        return x - rate * (g + alpha * v if mode == "nesterov" else v), v

    return _update_each(step, inputs, input_types, states=1)
