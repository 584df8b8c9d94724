"""A node's attribute, of any of the 14 kinds."""

from collections.abc import Callable
from dataclasses import dataclass, field
from enum import IntEnum
from pathlib import Path
from typing import Any, NamedTuple, Self

import numpy as np
import onnx

from onnx_conformance.kernels.errors import InvalidInput, blaming, checked_shape, require
from onnx_conformance.kernels.tensor import SparseTensor, Tensor, to_bytes, to_text
from onnx_conformance.kernels.value_types import type_from_proto, type_to_proto


class AttributeKind(IntEnum):
    """Numbered as in `AttributeProto.AttributeType`."""

    FLOAT = 1
    INT = 2
    STRING = 3
    TENSOR = 4
    GRAPH = 5
    FLOATS = 6
    INTS = 7
    STRINGS = 8
    TENSORS = 9
    GRAPHS = 10
    SPARSE_TENSOR = 11
    SPARSE_TENSORS = 12
    TYPE_PROTO = 13
    TYPE_PROTOS = 14

    @property
    def is_list(self) -> bool:
        return self.name.endswith("S")

    @property
    def item(self) -> "AttributeKind":
        """The kind itself, or that of a list's items."""
        return AttributeKind[self.name.removesuffix("S")]


@dataclass(frozen=True, slots=True)
class Graph:
    """A graph in serialised form, which only the compiler opens."""

    serialized: bytes = field(repr=False)

    @classmethod
    def from_proto(cls, proto: onnx.GraphProto) -> Self:
        return cls(proto.SerializeToString())

    def to_proto(self) -> onnx.GraphProto:
        return onnx.GraphProto.FromString(self.serialized)


class _Codec(NamedTuple):
    single_field: str
    list_field: str
    read: Callable[[Any, Path | None], Any]
    write: Callable[[Any], Any]


_CODECS = {
    AttributeKind.FLOAT: _Codec("f", "floats", lambda item, _: item, float),
    AttributeKind.INT: _Codec("i", "ints", lambda item, _: item, int),
    AttributeKind.STRING: _Codec("s", "strings", lambda item, _: item, bytes),
    AttributeKind.TENSOR: _Codec("t", "tensors", Tensor.from_proto, Tensor.to_proto),
    AttributeKind.GRAPH: _Codec("g", "graphs", lambda g, _: Graph.from_proto(g), Graph.to_proto),
    AttributeKind.SPARSE_TENSOR: _Codec(
        "sparse_tensor", "sparse_tensors", SparseTensor.from_proto, SparseTensor.to_proto
    ),
    AttributeKind.TYPE_PROTO: _Codec(
        "tp", "type_protos", lambda item, _: type_from_proto(item), type_to_proto
    ),
}


@dataclass(frozen=True, slots=True)
class Attribute:
    """`value` is a float, int, bytes, Tensor, SparseTensor, Graph or ValueType, or a tuple."""

    name: str
    kind: AttributeKind
    value: Any

    @classmethod
    def of(cls, name: str, kind: AttributeKind, value: Any) -> Self:
        """From everyday values: `str` for strings, arrays for tensors, any iterable for lists."""
        items = tuple(_stored(kind.item, item) for item in (value if kind.is_list else [value]))
        return cls(name, kind, items if kind.is_list else items[0])

    @classmethod
    def from_proto(cls, proto: onnx.AttributeProto, folder: Path | None = None) -> Self:
        with blaming(f"attribute {proto.name!r}"):
            require(proto.type, "it does not say which kind it is")
            kind = AttributeKind(proto.type)
            codec = _CODECS[kind.item]
            if kind.is_list:
                items = tuple(codec.read(item, folder) for item in getattr(proto, codec.list_field))
                return cls(proto.name, kind, items)
            return cls(proto.name, kind, codec.read(getattr(proto, codec.single_field), folder))

    def to_proto(self) -> onnx.AttributeProto:
        codec = _CODECS[self.kind.item]
        fields: dict[str, Any] = {"name": self.name, "type": self.kind.value}
        if self.kind.is_list:
            fields[codec.list_field] = [codec.write(item) for item in self.value]
        else:
            fields[codec.single_field] = codec.write(self.value)
        return onnx.AttributeProto(**fields)

    def as_int(self) -> int | None:
        return self.value if self.kind is AttributeKind.INT else None

    def as_float(self) -> float | None:
        return self.value if self.kind is AttributeKind.FLOAT else None

    def as_bytes(self) -> bytes | None:
        return self.value if self.kind is AttributeKind.STRING else None

    def as_text(self) -> str | None:
        raw = self.as_bytes()
        return None if raw is None else to_text(raw)

    def as_ints(self) -> tuple[int, ...] | None:
        return self.value if self.kind is AttributeKind.INTS else None

    def as_shape(self) -> tuple[int, ...] | None:
        """The ints, if they are all valid dimensions."""
        dims = self.as_ints()
        try:
            return None if dims is None else checked_shape(dims)
        except InvalidInput:
            return None

    def argument(self) -> Any:
        """The value as a kernel takes it, with `str` for strings and arrays for tensors."""
        match self.kind:
            case AttributeKind.STRING:
                return self.as_text()
            case AttributeKind.STRINGS:
                return tuple(map(to_text, self.value))
            case AttributeKind.TENSOR | AttributeKind.SPARSE_TENSOR:
                return self.value.numpy()
            case AttributeKind.TENSORS | AttributeKind.SPARSE_TENSORS:
                return tuple(item.numpy() for item in self.value)
        return self.value


def _stored(kind: AttributeKind, item: Any) -> Any:
    match kind:
        case AttributeKind.FLOAT:
            return float(np.float32(item))
        case AttributeKind.INT:
            return int(item)
        case AttributeKind.STRING:
            return to_bytes(item)
        case AttributeKind.TENSOR if not isinstance(item, Tensor):
            return Tensor.from_numpy(item)
        case AttributeKind.GRAPH if not isinstance(item, Graph):
            return Graph.from_proto(item)
    return item
