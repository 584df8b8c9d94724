"""Sequences and optionals."""

from typing import TypeAlias

import numpy as np

from onnx_conformance.kernels.datatypes import Array, DataType
from onnx_conformance.kernels.errors import require
from onnx_conformance.kernels.evaluator import Subgraph
from onnx_conformance.kernels.ops.shape import concat, unsqueeze
from onnx_conformance.kernels.ops.slicing import split_into
from onnx_conformance.kernels.registry import kernel
from onnx_conformance.kernels.rules import FLAG, int_list, normalize_axis, scalar
from onnx_conformance.kernels.sequence_descriptor import SequenceDescriptor
from onnx_conformance.kernels.value_types import SequenceType, ValueType
from onnx_conformance.kernels.values import Operand, SequenceValue, describe, fits, sequence_of

Tensors: TypeAlias = SequenceValue[Array]

_ELEMENT_TYPES = tuple(each.value for each in DataType if each < DataType.BFLOAT16)


def _index(position: int, length: int, last: int) -> int:
    require(-length <= position <= last, f"position {position} is outside [{-length}, {last}]")
    return position + length if position < 0 else position


@kernel("SequenceEmpty", dtype=_ELEMENT_TYPES)
def sequence_empty(*, dtype: int = DataType.FLOAT) -> Tensors:
    return sequence_of((), DataType.from_code(dtype))


@kernel("SequenceConstruct", widen=False)
def sequence_construct(*inputs: Array) -> Tensors:
    return sequence_of(inputs)


@kernel("SequenceLength")
def sequence_length(sequence: Tensors) -> Array:
    return np.array(len(sequence.items), np.int64)


@kernel("SequenceAt")
def sequence_at(sequence: Tensors, position: Array) -> Array:
    length = len(sequence.items)
    return sequence.items[_index(scalar(position, "position"), length, length - 1)]


@kernel("SequenceInsert", widen=False)
def sequence_insert(sequence: Tensors, tensor: Array, position: Array | None = None) -> Tensors:
    items, length = sequence.items, len(sequence.items)
    index = _index(length if position is None else scalar(position, "position"), length, length)
    descriptor = sequence.descriptor.inserted(index, DataType.of(tensor), tensor.shape)
    return SequenceValue(descriptor, (*items[:index], tensor, *items[index:]))


@kernel("SequenceErase")
def sequence_erase(sequence: Tensors, position: Array | None = None) -> Tensors:
    items, length = sequence.items, len(sequence.items)
    require(items, "an empty sequence has nothing to erase")
    index = _index(-1 if position is None else scalar(position, "position"), length, length - 1)
    return SequenceValue(sequence.descriptor.erased(index), items[:index] + items[index + 1 :])


@kernel("SplitToSequence", widen=False, keepdims=FLAG)
def split_to_sequence(x: Array, split: Array | None = None, *, axis: int, keepdims: int) -> Tensors:
    axis = normalize_axis(axis, x.ndim)
    if split is None or split.ndim == 0:
        length, total = 1 if split is None else int(split), x.shape[axis]
        require(length > 0, f"a scalar split must be positive, not {length}")
        lengths = [min(length, total - start) for start in range(0, total, length)]
    else:
        lengths = int_list(split, "split")
    parts = split_into(x, lengths, axis)
    if split is None and not keepdims:
        parts = [part.squeeze(axis) for part in parts]
    return sequence_of(parts, DataType.of(x))


@kernel("ConcatFromSequence", new_axis=FLAG)
def concat_from_sequence(sequence: Tensors, *, axis: int, new_axis: int) -> Array:
    require(sequence.items, "an empty sequence has no shape to concatenate")
    return concat(*(unsqueeze(x, [axis]) if new_axis else x for x in sequence.items), axis=axis)


@kernel("SequenceMap", widen=False)
def sequence_map(first: Tensors, *others: Tensors | Array, body: Subgraph) -> list[Tensors]:
    length = len(first.items)
    columns = [x.items if isinstance(x, SequenceValue) else (x,) * length for x in (first, *others)]
    require(all(len(x) == length for x in columns), f"every sequence must have length {length}")
    if not length:
        body.checked_names(len(columns))
        declared = map(SequenceType, body.output_types)
        return [SequenceValue(SequenceDescriptor.from_declared(each, 0), ()) for each in declared]
    samples = [body(*inputs) for inputs in zip(*columns, strict=True)]
    are_tensors = all(isinstance(x, np.ndarray) for sample in samples for x in sample)
    require(are_tensors, "the body must return tensors")
    return [sequence_of(items) for items in zip(*samples, strict=True)]


@kernel("Optional", widen=False)
def optional(element: Operand = None, *, type: ValueType | None = None) -> Operand:
    if element is None:
        require(type is not None, "an empty optional needs the attribute type")
    else:
        is_of_type = fits(type, element, check_shape=False)
        require(is_of_type, f"the input is {describe(element)}, against the attribute type")
    return element


@kernel("OptionalHasElement", widen=False)
def optional_has_element(element: Operand = None) -> Array:
    return np.array(element is not None)


@kernel("OptionalGetElement", widen=False)
def optional_get_element(element: Operand) -> Operand:
    require(element is not None, "the optional is empty")
    return element
