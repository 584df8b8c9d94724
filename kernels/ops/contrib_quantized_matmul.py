"""onnxruntime's products of 8-bit codes that are scaled back to floats."""

from typing import NamedTuple

import numpy as np

from onnx_conformance.kernels.contrib_signatures import MICROSOFT
from onnx_conformance.kernels.datatypes import Array
from onnx_conformance.kernels.errors import InvalidInput
from onnx_conformance.kernels.ops.contrib_activations import biased
from onnx_conformance.kernels.ops.contrib_qlinear import Quantized, dequantized, quantized
from onnx_conformance.kernels.ops.linear_algebra import matmul, product_shape
from onnx_conformance.kernels.ops.quantization import dynamic_quantize_linear
from onnx_conformance.kernels.registry import kernel
from onnx_conformance.kernels.rules import FLAG, require_broadcasts_to, require_rank, scalar


class Product(NamedTuple):
    """The output, and then its factors, dequantised, and what was added to their product."""

    y: Array
    a: Array
    b: Array
    addend: Array | None


class QuantizedProduct(NamedTuple):
    """The output, and then the two stages that it came from."""

    codes: Array
    product: Product
    quantized: Quantized


def per_column(x: Array, scale: Array, zero_point: Array | None, name: str) -> Array:
    """`x` dequantised, with parameters for all of it or for each of its columns."""

    def aligned(parameter: Array) -> Array:
        if parameter.size == 1:
            return parameter.reshape(())
        columns = (*x.shape[:-2], 1, *x.shape[-1:])
        require_broadcasts_to(parameter, columns[-x.ndim :], f"a scale or zero point of {name}")
        return parameter

    centered = x.astype(np.float64) - (0 if zero_point is None else aligned(zero_point))
    return np.asarray(centered * aligned(scale))


def dynamically_quantized(x: Array) -> Array:
    """The values that DynamicQuantizeLinear's codes stand for."""
    return dequantized(*dynamic_quantize_linear(x.astype(np.float32), version=11))


@kernel("DynamicQuantizeMatMul", domain=MICROSOFT)
def dynamic_quantize_matmul(
    a: Array, b: Array, b_scale: Array, b_zero_point: Array | None = None, bias: Array | None = None
) -> Product:
    a, b = dynamically_quantized(a), per_column(b, b_scale, b_zero_point, "B")
    return Product(biased(matmul(a, b), bias), a, b, bias)


@kernel("MatMulIntegerToFloat", domain=MICROSOFT)
def matmul_integer_to_float(
    a: Array,
    b: Array,
    a_scale: Array,
    b_scale: Array,
    a_zero_point: Array | None = None,
    b_zero_point: Array | None = None,
    bias: Array | None = None,
) -> Product:
    """The optimiser takes over whatever scaled the product: each row, or the scales swapped."""
    product_shape(a, b)
    one = np.ones(())
    b = per_column(b, b_scale, b_zero_point, "B")
    if b.ndim > 1 and a_scale.shape == b.shape[-1:]:
        b, a_scale = b * a_scale, one
    elif a_scale.size > 1 and a_scale.shape[-1] == 1:
        require_broadcasts_to(a_scale, a.shape, "a_scale")
        a, a_scale, a_zero_point = per_column(a, one, a_zero_point, "A") * a_scale, one, None
    a = per_column(a, a_scale, a_zero_point, "A")
    return Product(biased(matmul(a, b), bias), a, b, bias)


@kernel("QGemm", domain=MICROSOFT, transA=FLAG, transB=FLAG)
def quantized_gemm(
    a: Array,
    a_scale: Array,
    a_zero_point: Array,
    b: Array,
    b_scale: Array,
    b_zero_point: Array,
    c: Array | None = None,
    y_scale: Array | None = None,
    y_zero_point: Array | None = None,
    *,
    alpha: float,
    transA: int,
    transB: int,
) -> Product | QuantizedProduct:
    require_rank(a, 2, "A")
    require_rank(b, 2, "B")
    a = alpha * dequantized(a.T if transA else a, a_scale, a_zero_point)
    b = per_column(b.T if transB else b, b_scale, b_zero_point, "B")
    y = matmul(a, b)
    if c is not None:
        require_broadcasts_to(c, y.shape, "C")
        c = c * (alpha * scalar(a_scale, "a_scale") * b_scale.ravel())
        y += c
    if y_scale is None and y_zero_point is None:
        return Product(y.astype(np.float32), a, b, c)
    if y_scale is None or y_zero_point is None:
        raise InvalidInput("y_scale and y_zero_point go together")
    rounded = quantized(y, y_scale, y_zero_point, like=y_zero_point)
    return QuantizedProduct(rounded.codes, Product(y, a, b, c), rounded)
