"""If, Loop and Scan."""

import math
from collections.abc import Callable, Sequence
from contextlib import suppress
from functools import partial

import numpy as np

from onnx_conformance.kernels.datatypes import Array, DataType
from onnx_conformance.kernels.errors import InvalidInput, checked_shape, require
from onnx_conformance.kernels.evaluator import Subgraph
from onnx_conformance.kernels.ops.constants import zero_of
from onnx_conformance.kernels.ops.gather import require_sequence_lens
from onnx_conformance.kernels.registry import kernel
from onnx_conformance.kernels.rules import FLAG, normalize_axis, scalar
from onnx_conformance.kernels.value_types import TensorType, ValueType
from onnx_conformance.kernels.values import Operand, describe


@kernel("If", widen=False)
def if_(cond: Array, *, then_branch: Subgraph, else_branch: Subgraph) -> list[Operand]:
    counts = len(then_branch.output_types), len(else_branch.output_types)
    require(counts[0] == counts[1], f"the branches have {counts[0]} and {counts[1]} outputs")
    return then_branch() if scalar(cond, "cond") else else_branch()


@kernel("Loop", widen=False)
def loop(
    trip_count: Array | None = None, cond: Array | None = None, *initial: Operand, body: Subgraph
) -> list[Operand]:
    require(trip_count is not None or cond is not None, "without M and cond it never ends")
    limit = math.inf if trip_count is None else scalar(trip_count, "M")
    count = 1 + len(initial)
    require(len(body.output_types) >= count, f"the body must have at least {count} outputs")
    carried = [_scalar_input(True, body, 1) if cond is None else cond, *initial]
    rows: list[list[Operand]] = []
    while len(rows) < limit and (cond is None or _holds(carried[0])):
        results = body(_scalar_input(len(rows), body, 0), *carried)
        carried = results[:count]
        rows.append(results[count:])
    if rows:
        return [*carried[1:], *map(_stacked, zip(*rows, strict=True))]
    trial = partial(body.probe, _scalar_input(0, body, 0), *carried)
    return [*initial, *_empty_scan_outputs(body, count, trial)]


def _scalar_input(value: int, body: Subgraph, position: int) -> Array:
    """Some exporters declare the iteration number and the condition with the shape [1]."""
    match body.input_types[position : position + 1]:
        case [TensorType(shape=(_,))]:
            return np.array([value])
    return np.array(value)


def _holds(condition: Operand) -> bool:
    if isinstance(condition, np.ndarray) and condition.dtype == bool:
        return bool(scalar(condition, "the condition"))
    raise InvalidInput(f"the condition must be a bool, not {describe(condition)}")


def _alike(values: Sequence[Operand], name: str) -> list[Array]:
    tensors = [x for x in values if isinstance(x, np.ndarray)]
    require(len(tensors) == len(values), f"{name} must be a tensor")
    for x in tensors:
        if (x.dtype, x.shape) != (tensors[0].dtype, tensors[0].shape):
            raise InvalidInput(f"{name} changes from {describe(tensors[0])} to {describe(x)}")
    return tensors


def _stacked(values: Sequence[Operand]) -> Array:
    tensors = _alike(values, "a scan output")
    checked_shape((len(tensors), *tensors[0].shape))
    return np.stack(tensors)


def _empty_scan_outputs(
    body: Subgraph, first: int, trial: Callable[[], list[Operand]]
) -> list[Array]:
    """The outputs from `first` on, after no iteration.

    What the body does not declare of their types and shapes is learnt from a trial run.
    """
    declared = body.output_types[first:]
    if not all(map(_is_static, declared)):
        # The iteration that was not asked for may well be an invalid one.
        with suppress(InvalidInput):
            return [_stacked([x])[:0] for x in trial()[first:]]
    return list(map(_empty_stack, declared))


def _is_static(declared: ValueType | None) -> bool:
    match declared:
        case TensorType(DataType(), tuple(shape)):
            return all(isinstance(dim, int) for dim in shape)
    return False


def _empty_stack(declared: ValueType | None) -> Array:
    match declared:
        case TensorType(DataType() as data_type, shape):
            dims = (dim if isinstance(dim, int) else 0 for dim in shape or ())
            return np.empty(checked_shape((0, *dims)), data_type.dtype)
    raise InvalidInput("with no iteration, a scan output must be declared as a typed tensor")


def _one_each(given: Sequence[int] | None, count: int, name: str) -> Sequence[int]:
    require(given is None or len(given) == count, f"{name} must have {count} entries")
    return given or [0] * count


def _state_count(inputs: Sequence[Array], num_scan_inputs: int, body: Subgraph) -> int:
    require(1 <= num_scan_inputs <= len(inputs), f"num_scan_inputs must lie in [1, {len(inputs)}]")
    count = len(inputs) - num_scan_inputs
    require(len(body.output_types) >= count, f"the body must have at least {count} outputs")
    return count


def _scan_rows(
    body: Subgraph, states: Sequence[Array], scanned: Sequence[Array], backward: Sequence[int]
) -> tuple[Sequence[Array], list[Array]]:
    """The final states and the scan outputs, with every scan along axis 0."""
    lengths = sorted({len(x) for x in scanned})
    require(len(lengths) == 1, f"the scan inputs must have one length, not {lengths}")
    count = len(states)
    if lengths == [0]:
        blanks = (np.broadcast_to(zero_of(x), x.shape[1:]) for x in scanned)
        return states, _empty_scan_outputs(body, count, partial(body.probe, *states, *blanks))
    scanned = [x[::-1] if flag else x for x, flag in zip(scanned, backward, strict=True)]
    rows: list[list[Operand]] = []
    for step in range(lengths[0]):
        results = body(*states, *(x[step, ...] for x in scanned))
        # Only what the body returns must keep its shape: an initial state may differ.
        pairs = zip(states if rows else results, results[:count], strict=False)
        states = [_alike(pair, "a state")[1] for pair in pairs]
        rows.append(results[count:])
    return states, list(map(_stacked, zip(*rows, strict=True)))


@kernel("Scan", since=9, widen=False, scan_input_directions=FLAG, scan_output_directions=FLAG)
def scan(
    *inputs: Array,
    body: Subgraph,
    num_scan_inputs: int,
    scan_input_axes: Sequence[int] | None = None,
    scan_input_directions: Sequence[int] | None = None,
    scan_output_axes: Sequence[int] | None = None,
    scan_output_directions: Sequence[int] | None = None,
) -> list[Array]:
    count = _state_count(inputs, num_scan_inputs, body)
    output_count = len(body.output_types) - count
    input_axes = _one_each(scan_input_axes, num_scan_inputs, "scan_input_axes")
    backward = _one_each(scan_input_directions, num_scan_inputs, "scan_input_directions")
    output_axes = _one_each(scan_output_axes, output_count, "scan_output_axes")
    prepending = _one_each(scan_output_directions, output_count, "scan_output_directions")
    scanned = [
        np.moveaxis(x, normalize_axis(axis, x.ndim), 0)
        for x, axis in zip(inputs[count:], input_axes, strict=True)
    ]
    states, outputs = _scan_rows(body, inputs[:count], scanned, backward)
    return [
        *states,
        *(
            np.moveaxis(y[::-1] if flag else y, 0, normalize_axis(axis, y.ndim))
            for y, axis, flag in zip(outputs, output_axes, prepending, strict=True)
        ),
    ]


@kernel("Scan", until=8, widen=False, directions=FLAG)
def scan_batches(
    sequence_lens: Array | None,
    *inputs: Array,
    body: Subgraph,
    num_scan_inputs: int,
    directions: Sequence[int] | None = None,
) -> list[Array]:
    """In opset 8, axis 0 of everything is a batch, and each of its rows has its own length."""
    count = _state_count(inputs, num_scan_inputs, body)
    backward = _one_each(directions, num_scan_inputs, "directions")
    initial, scanned = inputs[:count], inputs[count:]
    leading = scanned[0].shape[:2]
    require(
        len(leading) == 2 and all(x.shape[:2] == leading for x in scanned),
        "the scan inputs must share a batch axis and a sequence axis",
    )
    batch, steps = leading
    require(all(x.shape[:1] == (batch,) for x in initial), f"each state needs a batch of {batch}")
    lengths = np.full(batch, steps) if sequence_lens is None else sequence_lens
    require_sequence_lens(lengths, batch, steps)
    if not batch:
        blanks = [np.broadcast_to(zero_of(x), x.shape[1:]) for x in inputs]
        _, empty = _scan_rows(body, blanks[:count], [x[:0] for x in blanks[count:]], backward)
        return [*initial, *(y.reshape(0, steps, *y.shape[1:]) for y in empty)]
    rows = [
        _scan_rows(body, [x[i, ...] for x in initial], [x[i, :length] for x in scanned], backward)
        for i, length in enumerate(lengths)
    ]
    states, outputs = (zip(*side, strict=True) for side in zip(*rows, strict=True))
    return [*map(_stacked, states), *(_padded_batch(each, steps) for each in outputs)]


def _padded_batch(rows: Sequence[Array], steps: int) -> Array:
    sample = _alike([row[0, ...] for row in rows if len(row)], "a scan output")
    shape = sample[0].shape if sample else rows[0].shape[1:]
    result = np.full(checked_shape((len(rows), steps, *shape)), zero_of(max(rows, key=len)))
    for index, row in enumerate(rows):
        if len(row):
            result[index, : len(row)] = row
    return result
