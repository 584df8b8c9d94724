"""What is known about a sequence, apart from its values."""

from collections.abc import Iterable
from dataclasses import dataclass, replace
from typing import Literal, Self

from onnx_conformance.kernels.datatypes import DataType
from onnx_conformance.kernels.errors import require
from onnx_conformance.kernels.value_types import (
    DeclaredShape,
    SequenceType,
    TensorType,
    ValueType,
    shape_fits,
    without_optional,
)


@dataclass(frozen=True, slots=True)
class SequenceDescriptor:
    """`None` means unknown, which is not the same as empty. A `str` length is a symbol."""

    element_type: DataType | None = None
    shapes: tuple[DeclaredShape | None, ...] | None = None
    length: int | str | None = None

    def __post_init__(self) -> None:
        if self.shapes is not None:
            require(self.length in (None, len(self.shapes)), "there must be one shape per element")
            object.__setattr__(self, "length", len(self.shapes))
        require(not isinstance(self.length, int) or self.length >= 0, "a length cannot be negative")

    @classmethod
    def from_declared(cls, declared: ValueType | None, length: int | str | None = None) -> Self:
        """A declared type has one shape for all elements, so the shapes need a known length."""
        declared = without_optional(declared)
        element = declared.element if isinstance(declared, SequenceType) else None
        if not isinstance(element, TensorType):
            return cls(length=length)
        shapes = (element.shape,) * length if isinstance(length, int) else None
        return cls(element.data_type, shapes, length)

    def with_shapes(self, shapes: Iterable[DeclaredShape | None]) -> Self:
        return replace(self, shapes=tuple(shapes), length=None)

    def inserted(self, position: int, element_type: DataType, shape: DeclaredShape) -> Self:
        require(
            self.element_type in (None, element_type),
            f"a sequence of {self.element_type} cannot hold a tensor of {element_type}",
        )
        return replace(self._spliced(position, 0, (shape,)), element_type=element_type)

    def erased(self, position: int) -> Self:
        return self._spliced(position, 1, ())

    def _spliced(self, position: int, removed: int, added: tuple[DeclaredShape, ...]) -> Self:
        if self.shapes is not None:
            before, after = self.shapes[:position], self.shapes[position + removed :]
            return self.with_shapes(before + added + after)
        length = self.length - removed + len(added) if isinstance(self.length, int) else None
        return replace(self, length=length)

    def conflict(self, actual: Self) -> tuple[Literal["type", "shape"], str] | None:
        """How `actual` contradicts this, if it does."""
        types = (self.element_type, actual.element_type)
        if None not in types and types[0] != types[1]:
            return "type", f"a sequence of {types[1]}, expected one of {types[0]}"
        lengths = (self.length, actual.length)
        if all(isinstance(length, int) for length in lengths) and lengths[0] != lengths[1]:
            return "shape", f"a sequence of length {lengths[1]}, expected {lengths[0]}"
        pairs = zip(self.shapes or (), actual.shapes or (), strict=False)
        for index, (wanted, got) in enumerate(pairs):
            if not shape_fits(wanted, got):
                shapes = f"{list(got or ())}, expected {list(wanted or ())}"
                return "shape", f"element {index} has shape {shapes}"
        return None
