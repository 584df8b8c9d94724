"""The types that a graph declares for its values. `None` stands for what is not declared."""

from dataclasses import dataclass
from typing import TypeAlias

import onnx

from onnx_conformance.kernels.datatypes import DataType

Dimension: TypeAlias = int | str | None
DeclaredShape: TypeAlias = tuple[Dimension, ...]


@dataclass(frozen=True, slots=True)
class TensorType:
    data_type: DataType | None
    shape: DeclaredShape | None = None
    sparse: bool = False


@dataclass(frozen=True, slots=True)
class SequenceType:
    element: "ValueType | None"


@dataclass(frozen=True, slots=True)
class OptionalType:
    element: "ValueType | None"


@dataclass(frozen=True, slots=True)
class MapType:
    key: DataType
    value: "ValueType | None"


ValueType: TypeAlias = TensorType | SequenceType | OptionalType | MapType


def without_optional(declared: ValueType | None) -> ValueType | None:
    return declared.element if isinstance(declared, OptionalType) else declared


def shape_fits(declared: DeclaredShape | None, shape: DeclaredShape | None) -> bool:
    """Whether the two agree in everything that both know."""
    if declared is None or shape is None:
        return True
    return len(declared) == len(shape) and all(
        a == b or not (isinstance(a, int) and isinstance(b, int))
        for a, b in zip(declared, shape, strict=True)
    )


def type_from_proto(proto: onnx.TypeProto) -> ValueType | None:
    match kind := proto.WhichOneof("value"):
        case "tensor_type" | "sparse_tensor_type":
            tensor = getattr(proto, kind)
            return TensorType(
                DataType.from_code(tensor.elem_type) if tensor.elem_type else None,
                tuple(map(_dimension, tensor.shape.dim)) if tensor.HasField("shape") else None,
                sparse=kind == "sparse_tensor_type",
            )
        case "sequence_type":
            return SequenceType(type_from_proto(proto.sequence_type.elem_type))
        case "optional_type":
            return OptionalType(type_from_proto(proto.optional_type.elem_type))
        case "map_type":
            key = DataType.from_code(proto.map_type.key_type)
            return MapType(key, type_from_proto(proto.map_type.value_type))
    return None


def _dimension(proto: onnx.TensorShapeProto.Dimension) -> Dimension:
    # Some exporters write -1 for a dimension that they do not know.
    if proto.HasField("dim_value") and proto.dim_value >= 0:
        return proto.dim_value
    return proto.dim_param or None


def type_to_proto(declared: ValueType | None) -> onnx.TypeProto:
    match declared:
        case TensorType(data_type, shape, True):
            return onnx.helper.make_sparse_tensor_type_proto(int(data_type or 0), shape)
        case TensorType(data_type, shape):
            return onnx.helper.make_tensor_type_proto(int(data_type or 0), shape)
        case SequenceType(element):
            return onnx.helper.make_sequence_type_proto(type_to_proto(element))
        case OptionalType(element):
            return onnx.helper.make_optional_type_proto(type_to_proto(element))
        case MapType(key, value):
            return onnx.helper.make_map_type_proto(key.value, type_to_proto(value))
    return onnx.TypeProto()
