"""How elementwise operators line up their operands, before and after numpy's rules came in."""

from onnx_conformance.kernels.datatypes import Array
from onnx_conformance.kernels.errors import require
from onnx_conformance.kernels.rules import (
    broadcast_shape,
    normalize_axis,
    require_broadcasts_to,
    require_shape,
)


def aligned(b: Array, a: Array, broadcast: int | None = None, axis: int | None = None) -> Array:
    """`b`, ready for numpy to combine with `a`. Only opsets 1 to 6 have the two attributes."""
    if broadcast is None:
        if a.shape != b.shape:
            broadcast_shape(a.shape, b.shape)
        return b
    # ONNX 1.13 expanded Softplus-1 into an Add of a scalar, without the attribute.
    if not broadcast and b.ndim:
        require_shape(b, a.shape, "without broadcast=1, the second input")
        return b
    if axis is not None and b.size != 1:
        trailing = a.ndim - normalize_axis(axis, a.ndim) - b.ndim
        require(trailing >= 0, f"{list(b.shape)} does not fit in {list(a.shape)} from axis {axis}")
        b = b.reshape(b.shape + (1,) * trailing)
    # The text says that dimensions of 1 do not expand "yet", but exporters relied on it.
    require_broadcasts_to(b, a.shape, "the second input")
    return b


def require_variadic_shapes(inputs: tuple[Array, ...], version: int) -> None:
    """Max, Mean, Min and Sum broadcast from opset 8 on."""
    shapes = list(dict.fromkeys(x.shape for x in inputs))
    if len(shapes) > 1:
        listed = " and ".join(str(list(shape)) for shape in shapes)
        require(version >= 8, f"before opset 8 the inputs must have one shape, not {listed}")
        broadcast_shape(*shapes)
