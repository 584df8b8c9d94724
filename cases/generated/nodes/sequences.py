"""Sequences and optionals."""

from typing import Any

from onnx_conformance.cases.generated.choice import Choice
from onnx_conformance.cases.generated.draw import Draw, Shape
from onnx_conformance.cases.generated.nodes.shape import parts, resized
from onnx_conformance.cases.generated.record import Sample, generator
from onnx_conformance.cases.models.building import Typed, declared_type
from onnx_conformance.kernels.datatypes import Array, DataType
from onnx_conformance.kernels.value_types import OptionalType, without_optional
from onnx_conformance.kernels.values import SequenceValue, sequence_of

_ITEMS = {
    "ragged": ((2, 3), (1, 3), (3, 2)),
    "alike": ((2, 3),) * 3,
    "ranks": ((), (2, 0), (3,), (1, 2, 2)),
    "one": ((3,),),
    "none": (),
}


def sequence(draw: Draw, items: str, of: str = "S") -> SequenceValue[Array]:
    return sequence_of([draw.anything(of, shape) for shape in _ITEMS[items]], draw.type(of))


def _is_valid(choice: Choice) -> bool:
    """The tensor has the sequence's element type, and the position names an item or a gap."""
    if choice.has("T") and choice.type("T") is not choice.type("S"):
        return False
    if choice["position"] is None:
        return choice["items"] != "none" or choice.op == "SequenceInsert"
    length = len(_ITEMS[choice["items"]])
    return bool(-length <= choice["position"] < length + (choice.op == "SequenceInsert"))


@generator(
    "SequenceEmpty",
    dtype=("given", "omitted"),
    where=lambda choice: choice["dtype"] == "given" or choice.type("S") is DataType.FLOAT,
    moves_data=True,
)
def sequence_empty(draw: Draw, dtype: str) -> Sample:
    return Sample(dtype=draw.type("S").value if dtype == "given" else None)


@generator("SequenceConstruct", items=tuple(_ITEMS), where=_is_valid, moves_data=True)
def sequence_construct(draw: Draw, items: str) -> Sample:
    return Sample(*sequence(draw, items).items)


@generator("SequenceLength", items=tuple(_ITEMS), moves_data=True)
def sequence_length(draw: Draw, items: str) -> Sample:
    return Sample(sequence(draw, items))


_POSITIONS = (1, 0, 2, 3, -1, -3)


@generator("SequenceAt", items=tuple(_ITEMS), position=_POSITIONS, where=_is_valid, moves_data=True)
@generator(
    "SequenceErase",
    "SequenceInsert",
    items=tuple(_ITEMS),
    position=(*_POSITIONS, None),
    where=_is_valid,
    moves_data=True,
)
def at_position(draw: Draw, items: str, position: int | None) -> Sample:
    tensor = draw.anything("S", (2, 3)) if draw.op == "SequenceInsert" else None
    return Sample(sequence(draw, items), tensor=tensor, position=position)


@generator(
    "SplitToSequence",
    attributes={"axis": (1, None, -1, -3)},
    split=((2, 1, 3), None, 1, 2, 4, 9, (6,), (1,) * 6),
    where=_is_valid,
    moves_data=True,
)
def split_to_sequence(draw: Draw, axis: int, split: int | Shape | None) -> Sample:
    return Sample(draw.anything(0, resized((2, 1, 3), axis, 6)), split=split)


def _can_concatenate(choice: Choice) -> bool:
    axis, rank = choice["axis"], len(choice["shape"]) + choice["new_axis"]
    return (
        _is_valid(choice)
        and max(axis, ~axis) < rank
        and (not choice["new_axis"] or len(set(choice["lengths"])) == 1)
    )


@generator(
    "ConcatFromSequence",
    attributes={"axis": (1, 0, 2, -1, -2, -3)},
    lengths=((2, 1, 3), (2, 2, 2), (2,), (2, 0)),
    shape=((2, 3), (), (0, 2)),
    where=_can_concatenate,
    moves_data=True,
)
def concat_from_sequence(draw: Draw, shape: Shape, axis: int, lengths: Shape) -> Sample:
    if draw["new_axis"]:
        return Sample([draw.anything(0, shape) for _ in lengths])
    return Sample(parts(draw, shape, axis, lengths))


def is_optional(choice: Choice, of: str | int) -> bool:
    return choice.type_string(of).startswith("optional")


def emptied(value: Any) -> Typed:
    return Typed(None, declared_type(value))


@generator(
    "Optional",
    given=("input", "type", "both"),
    shape=((3, 5), (), (0,)),
    where=lambda choice: choice["O"] == f"optional({choice['V']})",
    moves_data=True,
)
def optional(draw: Draw, given: str, shape: Shape) -> Sample:
    element = draw.value("V", shape)
    return Sample(
        None if given == "type" else element,
        type=None if given == "input" else declared_type(element),
        outputs=[OptionalType(declared_type(element))],
    )


@generator(
    "OptionalGetElement",
    shape=((3, 5), (), (0,)),
    where=lambda choice: choice["O"] in (choice["V"], f"optional({choice['V']})"),
    moves_data=True,
)
def optional_get_element(draw: Draw, shape: Shape) -> Sample:
    value = draw.value(0, shape)
    return Sample(value, outputs=[without_optional(declared_type(value)) or True])


def _can_hold(choice: Choice) -> bool:
    if choice["holds"] == "omitted":
        return choice.version >= 18
    return choice["holds"] != "nothing" or is_optional(choice, 0)


@generator(
    "OptionalHasElement",
    holds=("elements", "no_elements", "nothing", "omitted"),
    where=_can_hold,
    moves_data=True,
)
def optional_has_element(draw: Draw, holds: str) -> Sample:
    value = draw.value(0, (0,) if holds == "no_elements" else (3,))
    return Sample({"nothing": emptied(value), "omitted": None}.get(holds, value))


@generator(
    "Identity",
    since=16,
    name="empty",
    where=lambda choice: is_optional(choice, 0) and choice.type() is DataType.FLOAT,
    moves_data=True,
)
def identity_of_nothing(draw: Draw) -> Sample:
    nothing = emptied(draw.value(0, (3,)))
    return Sample(nothing, outputs=[nothing.declared])
