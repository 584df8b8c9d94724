"""onnxruntime's products with a transposition, a scale or an activation fused in."""

from collections.abc import Callable, Sequence
from functools import partial
from typing import Any, NamedTuple

import numpy as np

from onnx_conformance.kernels.contrib_signatures import MICROSOFT
from onnx_conformance.kernels.datatypes import Array
from onnx_conformance.kernels.errors import require
from onnx_conformance.kernels.ops import activations
from onnx_conformance.kernels.ops.convolution import conv
from onnx_conformance.kernels.ops.linear_algebra import gemm, matmul
from onnx_conformance.kernels.ops.recurrent import Activation
from onnx_conformance.kernels.ops.windows import AUTO_PADS
from onnx_conformance.kernels.registry import kernel
from onnx_conformance.kernels.rules import FLAG, require_rank, require_shape

# Each function, and the parameters that it takes, in order.
ACTIVATIONS: dict[str, tuple[Callable[..., Array], tuple[str, ...]]] = {
    "Relu": (activations.relu, ()),
    "Tanh": (np.tanh, ()),
    "Sigmoid": (activations.sigmoid, ()),
    "LeakyRelu": (activations.leaky_relu, ("alpha",)),
    "HardSigmoid": (activations.hard_sigmoid, ("alpha", "beta")),
    "HardSwish": (activations.hard_swish, ()),
    "Clip": (lambda x, low, high: np.clip(x, low, high), ("low", "high")),
    "Elu": (activations.elu, ("alpha",)),
    "Selu": (activations.selu, ("alpha", "gamma")),
    "Celu": (activations.celu, ("alpha",)),
    "Softplus": (activations.softplus, ()),
    "Softsign": (activations.softsign, ()),
    "ThresholdedRelu": (activations.thresholded_relu, ("alpha",)),
    "ScaledTanh": (lambda x, alpha, beta: alpha * np.tanh(beta * x), ("alpha", "beta")),
    "ParametricSoftplus": (
        lambda x, alpha, beta: alpha * activations.softplus(beta * x),
        ("alpha", "beta"),
    ),
}
_OF_CONV = ("Relu", "Tanh", "Sigmoid", "LeakyRelu", "HardSigmoid", "HardSwish", "Clip")
_OF_GEMM = tuple(name for name in ACTIVATIONS if name not in ("HardSwish", "Clip"))


class Activated(NamedTuple):
    """The output, and then the sums and the function that it came from."""

    y: Array
    sums: Array
    function: Activation


def _activated(sums: Array, name: str | None, values: Sequence[float | None]) -> Activated:
    function, parameters = ACTIVATIONS[name] if name else (np.asarray, ())
    is_complete = len(values) >= len(parameters) and None not in values[: len(parameters)]
    require(is_complete, f"{name} needs a value for {' and '.join(parameters)}")
    bound = partial(function, **dict(zip(parameters, values, strict=False)))
    return Activated(bound(sums), sums, bound)


def transposed(x: Array, last_two: int, batch: int) -> Array:
    """`batch` moves the first axis to where the rows are."""
    if batch:
        require(x.ndim >= 3, f"transBatch needs rank 3 or more, not shape {list(x.shape)}")
        x = np.moveaxis(x, 0, -2)
    return x.swapaxes(-1, -2) if last_two and x.ndim > 1 else x


@kernel(
    "FusedMatMul", domain=MICROSOFT, transA=FLAG, transB=FLAG, transBatchA=FLAG, transBatchB=FLAG
)
def fused_matmul(
    a: Array,
    b: Array,
    *,
    alpha: float,
    transA: int,
    transB: int,
    transBatchA: int,
    transBatchB: int,
) -> Array:
    return alpha * matmul(transposed(a, transA, transBatchA), transposed(b, transB, transBatchB))


@kernel("FusedGemm", domain=MICROSOFT, activation=_OF_GEMM)
def fused_gemm(
    a: Array,
    b: Array,
    c: Array | None = None,
    *,
    activation: str | None = None,
    activation_alpha: float | None = None,
    activation_beta: float | None = None,
    activation_gamma: float | None = None,
    **attributes: Any,
) -> Activated:
    require_rank(a, 2, "A")
    sums = gemm(a, b, c, **attributes)
    if a.dtype.kind != "f":
        require(activation in (None, "Relu"), f"{activation} is not defined on integers")
        sums = sums.astype(a.dtype)
    second = activation_gamma if activation == "Selu" else activation_beta
    return _activated(sums, activation, (activation_alpha, second))


@kernel("FusedConv", domain=MICROSOFT, auto_pad=AUTO_PADS, activation=_OF_CONV)
def fused_conv(
    x: Array,
    w: Array,
    b: Array | None = None,
    z: Array | None = None,
    *,
    activation: str | None = None,
    activation_params: Sequence[float] = (),
    **attributes: Any,
) -> Activated:
    """Z is added before the activation."""
    sums = conv(x, w, b, **attributes)
    if z is not None:
        require_shape(z, sums.shape, "Z")
        sums = sums + z
    return _activated(sums, activation, activation_params)
