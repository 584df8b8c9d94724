"""onnxruntime's forms of Gelu."""

from onnx_conformance.kernels.contrib_signatures import MICROSOFT
from onnx_conformance.kernels.datatypes import Array
from onnx_conformance.kernels.ops.activations import gelu, swish
from onnx_conformance.kernels.registry import kernel
from onnx_conformance.kernels.rules import require_shape


def biased(x: Array, bias: Array | None) -> Array:
    """With a vector added along the last axis."""
    if bias is None:
        return x
    require_shape(bias, x.shape[-1:], "the bias")
    return x + bias


@kernel("Gelu", domain=MICROSOFT)
@kernel("BiasGelu", domain=MICROSOFT)
def bias_gelu(x: Array, bias: Array | None = None) -> Array:
    return gelu(biased(x, bias), approximate="none")


@kernel("FastGelu", domain=MICROSOFT)
def fast_gelu(x: Array, bias: Array | None = None) -> Array:
    return gelu(biased(x, bias), approximate="tanh")


@kernel("QuickGelu", domain=MICROSOFT)
def quick_gelu(x: Array, *, alpha: float) -> Array:
    return swish(x, alpha=alpha)
