"""Matrix products and determinants."""

import numpy as np

from onnx_conformance.cases.tolerance.error_model import (
    FEW_ULPS,
    Budget,
    Evaluation,
    Work,
    error_rule,
    exact,
)
from onnx_conformance.kernels.datatypes import Array, DataType
from onnx_conformance.kernels.ops.casts import convert
from onnx_conformance.kernels.rounding import round_to, widen

exact("MatMulInteger")

_LARGEST_EXPANDED = 4  # up to this order, determinants are commonly expanded by cofactors


@error_rule("MatMul")
def product(node: Evaluation) -> Work:
    return Work(node.inputs[0].shape[-1], node.on_magnitudes(0, 1))


@error_rule("Gemm")
def scaled_product(node: Evaluation) -> Work:
    depth = node.inputs[1].shape[1 if node.attributes["transB"] else 0]
    weights = {name: abs(node.attributes[name]) for name in ("alpha", "beta")}
    return Work(depth + 3, node.on_magnitudes(0, 1, 2, **weights))


@error_rule("GroupedMatMul")
def grouped_product(node: Evaluation) -> Work:
    return Work(node.inputs[0].shape[-1] + 1, node.on_magnitudes(0, 1, 3))


@error_rule("Einsum")
def contraction(node: Evaluation) -> Work:
    products = node.rerun(*(np.ones(x.shape) for x in node.inputs))[0]
    return Work(products + len(node.inputs), node.on_magnitudes(*range(len(node.inputs))))


@error_rule("Det")
def determinant(node: Evaluation) -> Work:
    x = np.nan_to_num(node.inputs[0], posinf=0, neginf=0)
    order = x.shape[-1]
    # The pivots may be multiplied as a sum of logarithms.
    ulps = FEW_ULPS + np.abs(np.nan_to_num(np.log(np.abs(node.outputs[0])), neginf=0))
    if order <= _LARGEST_EXPANDED:
        rows, columns = (np.linalg.norm(x, axis=axis).prod(-1) for axis in (-1, -2))
        magnitude = order * np.maximum(rows, columns)
    else:
        # Elimination is exact for a matrix nearby, and the adjugate says how much that matters.
        singular = np.linalg.svd(x, compute_uv=False)
        magnitude = singular[..., 0] * singular[..., :-1].prod(-1)
    return Work(1, 2 * (order * magnitude + ulps * np.abs(node.outputs[0])), ulps=0)


@error_rule("QLinearMatMul", discrete=True)
def requantized_product(node: Evaluation) -> Budget:
    a, a_scale, a_zero, b, b_scale, b_zero, y_scale, y_zero = node.inputs
    target, scale_type = node.input_type(7), node.input_type(1)
    # With a float64 zero point, the kernel neither rounds nor saturates.
    offset = y_zero if target.is_float else np.zeros(y_zero.shape)
    steps = node.rerun(*node.inputs[:7], offset)[0]
    spans = (_span(a, a_scale, a_zero), _span(b, b_scale, b_zero))
    magnitude = node.rerun(*spans[0], *spans[1], np.abs(y_scale), np.abs(offset))[0]
    has_floats = "f" in (a.dtype.kind, b.dtype.kind)
    terms = FEW_ULPS + has_floats * a.shape[-1]
    error = float(DataType.FLOAT.float_info.eps) / 2 * terms * magnitude
    error = error + float(scale_type.float_info.eps) * FEW_ULPS * np.abs(steps)
    if all((np.frexp(scale)[0] == 0.5).all() for scale in (a_scale, b_scale, y_scale)):
        # Powers of two scale without rounding, so even a tie is decided.
        is_exact = widen(round_to(steps, scale_type)) == steps
        error = np.where(is_exact & (not has_floats or steps == np.rint(steps)), 0, error)
    if target.is_float:
        low, high = (widen(convert(np.asarray(steps + e), target)) for e in (-error, error))
    else:
        low, high = (np.rint(np.clip(steps + e, -255, 255)) for e in (-error, error))
    return Budget(np.nan_to_num(high - low))


def _span(x: Array, scale: Array, zero_point: Array) -> tuple[Array, Array, Array]:
    """A factor whose elements add their zero point's magnitude to their own."""
    return np.abs(x.astype(np.float64)), np.abs(scale), -np.abs(zero_point.astype(np.float64))
