"""MatMulInteger and QLinearMatMul."""

import numpy as np

from onnx_conformance.kernels.datatypes import Array, DataType
from onnx_conformance.kernels.errors import require
from onnx_conformance.kernels.ops.casts import convert
from onnx_conformance.kernels.ops.linear_algebra import matmul, product_shape
from onnx_conformance.kernels.registry import kernel
from onnx_conformance.kernels.rounding import widen
from onnx_conformance.kernels.rules import require_broadcasts_to

_ROWS, _COLUMNS = -2, -1


def _per_line(parameter: Array, matrix: Array, lines: int, name: str) -> Array:
    """A scale or zero point of the whole matrix, or of each of its rows or columns."""
    if parameter.size == 1:
        return parameter.reshape(())
    if parameter.ndim == 1 and lines == _ROWS:
        parameter = parameter[:, None]
    shape = list(matrix.shape)
    shape[_COLUMNS if lines == _ROWS else _ROWS] = 1
    require_broadcasts_to(parameter, shape, name)
    return parameter


def _as_matrices(a: Array, b: Array) -> tuple[Array, Array]:
    return np.atleast_2d(a), b[:, None] if b.ndim == 1 else b


def _centered(x: Array, zero_point: Array | None, lines: int, name: str) -> Array:
    x = x.astype(np.int16) if DataType.of(x).is_integer else widen(x)
    return x if zero_point is None else x - _per_line(widen(zero_point), x, lines, name)


@kernel("MatMulInteger")
def centered_product(
    a: Array, b: Array, a_zero_point: Array | None = None, b_zero_point: Array | None = None
) -> Array:
    """Integers accumulate in 32 bits. QLinearMatMul brings float8 factors too."""
    shape = product_shape(a, b)
    a, b = _as_matrices(a, b)
    a = _centered(a, a_zero_point, _ROWS, "a_zero_point")
    b = _centered(b, b_zero_point, _COLUMNS, "b_zero_point")
    if "f" in (a.dtype.kind, b.dtype.kind):
        return matmul(a.astype(np.float64), b.astype(np.float64)).reshape(shape)
    return matmul(a, b).astype(np.int32).reshape(shape)


@kernel("QLinearMatMul", widen=False)
def qlinear_matmul(
    a: Array,
    a_scale: Array,
    a_zero_point: Array,
    b: Array,
    b_scale: Array,
    b_zero_point: Array,
    y_scale: Array,
    y_zero_point: Array,
) -> Array:
    shape = product_shape(a, b)
    pairs = (a_scale, a_zero_point), (b_scale, b_zero_point), (y_scale, y_zero_point)
    for name, (scale, zero_point) in zip("aby", pairs, strict=True):
        require(
            scale.shape == zero_point.shape or scale.size == zero_point.size == 1,
            f"{name}_scale and {name}_zero_point must have the same shape",
        )
    a, b = _as_matrices(a, b)
    scale = _per_line(widen(a_scale), a, _ROWS, "a_scale")
    product = centered_product(a, b, a_zero_point, b_zero_point)
    product = product * (scale * _per_line(widen(b_scale), b, _COLUMNS, "b_scale"))
    if y_scale.size == 1:
        y_scale, y_zero_point = y_scale.reshape(()), y_zero_point.reshape(())
    require_broadcasts_to(y_scale, product.shape, "y_scale")
    target = DataType.of(y_zero_point)
    steps = product / widen(y_scale)
    steps = steps if target.is_float else np.rint(np.nan_to_num(steps))
    return convert(steps + widen(y_zero_point), target).reshape(shape)
