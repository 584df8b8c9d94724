"""Values as the `onnx.backend` API passes them: arrays, lists, dicts and None."""

from collections.abc import Iterable, Iterator
from typing import Any

import numpy as np
import onnx

from onnx_conformance.kernels.datatypes import Array, DataType
from onnx_conformance.kernels.errors import InvalidInput
from onnx_conformance.kernels.tensor import Tensor
from onnx_conformance.kernels.value_types import (
    MapType,
    SequenceType,
    TensorType,
    ValueType,
    without_optional,
)
from onnx_conformance.kernels.values import (
    MapValue,
    Operand,
    SequenceValue,
    sequence_of,
    tensors_in,
)


def to_native(operand: Operand) -> Any:
    """A copy that the receiver may keep and change."""
    if isinstance(operand, SequenceValue):
        return [to_native(item) for item in operand.items]
    if isinstance(operand, MapValue):
        return dict(zip(operand.keys.tolist(), operand.values.tolist(), strict=True))
    return None if operand is None else np.array(operand, order="C")


def handed_over(outputs: Iterable[Operand], inputs: Iterable[Operand]) -> Iterator[Any]:
    """`to_native` of a run's outputs, without copying what the run itself has made."""
    taken = [x for value in inputs for x in tensors_in(value)]
    for x in outputs:
        if isinstance(x, np.ndarray) and _is_spare(x, taken):
            taken.append(own := x.view())
            own.flags.writeable = True
            yield own
        else:
            yield to_native(x)


def _is_spare(x: Array, taken: Iterable[Array]) -> bool:
    """What a model keeps from run to run, such as its weights, is read-only down to its base."""
    base = x.base
    return (
        isinstance(base, np.ndarray)
        and base.flags.owndata
        and base.flags.writeable
        and base.nbytes == x.nbytes
        and x.flags.c_contiguous
        and not any(np.may_share_memory(x, other) for other in taken)
    )


def from_native(native: Any, declared: ValueType | None) -> Operand:
    """Nothing is converted to fit: `declared` only gives the types that lists and dicts lack."""
    declared = without_optional(declared)
    if native is None:
        return None
    if isinstance(native, list | tuple):
        element = declared.element if isinstance(declared, SequenceType) else None
        data_type = element.data_type if isinstance(element, TensorType) and not native else None
        return sequence_of((from_native(item, element) for item in native), data_type)
    if isinstance(native, dict):
        key, value = (
            (declared.key, declared.value) if isinstance(declared, MapType) else (None,) * 2
        )
        value_type = value.data_type if isinstance(value, TensorType) else None
        return MapValue(_column(list(native), key), _column(list(native.values()), value_type))
    if isinstance(native, onnx.TensorProto):
        return Tensor.from_proto(native).numpy()
    return _array(native)


def _array(native: Any) -> Array:
    array = np.asarray(native)
    if array.dtype.kind == "O" and array.ndim == 0 and not isinstance(array.item(), str | bytes):
        raise InvalidInput(f"a {type(array.item()).__name__} is not an ONNX value")
    if array.dtype.kind in "OUST" or not array.dtype.isnative:
        return Tensor.from_numpy(array).numpy()
    view = array.view()
    view.flags.writeable = False
    return view


def _column(items: list[Any], declared: DataType | None) -> Array:
    is_text = any(isinstance(item, str | bytes) for item in items)
    column = _array(np.array(items, object if is_text else None))
    if declared and (not items or (declared.is_float and DataType.of(column).is_float)):
        return column.astype(declared.dtype)
    return column
