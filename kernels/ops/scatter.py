"""ScatterND, ScatterElements, Scatter and our own ScatterNd, on one core."""

import math
from dataclasses import dataclass

import numpy as np

from onnx_conformance.kernels.attribute import Attribute, AttributeKind
from onnx_conformance.kernels.blocks import BLOCK_ELEMENTS, row_blocks, tiles
from onnx_conformance.kernels.datatypes import Array, DataType
from onnx_conformance.kernels.errors import checked_shape, require
from onnx_conformance.kernels.registry import kernel
from onnx_conformance.kernels.rounding import round_into, round_to, widen
from onnx_conformance.kernels.rules import (
    FLAG,
    int_list,
    normalize_axis,
    normalize_indices,
    require_rank,
    require_shape,
)
from onnx_conformance.kernels.schema import OWN, OWN_SCHEMAS, AttributeSpec, Parameter, Schema

FUNCTIONS = ("update", "add", "sub", "max", "min", "mul")
_UFUNCS: dict[str, np.ufunc] = {
    "add": np.add,
    "sub": np.subtract,
    "max": np.maximum,
    "min": np.minimum,
    "mul": np.multiply,
}


def scatter_rows(data: Array, rows: Array, updates: Array, function: str) -> Array:
    """Combine `updates[i]` into `data[rows[i]]`. Repeated rows accumulate."""
    return round_to(_unrounded_rows(data, rows, updates, function), DataType.of(data))


def _unrounded_rows(data: Array, rows: Array, updates: Array, function: str) -> Array:
    if function in ("none", "update"):
        written = np.zeros(len(data), bool)
        written[rows] = True
        distinct = np.count_nonzero(written) == len(rows) or not updates.size
        require(distinct, "without a reduction, no two indices may name the same element")
        result = data.copy()
        result[rows] = updates
        return result
    data_type = DataType.of(data)
    is_ordered = data_type.family != "complex" or function not in ("max", "min")
    require(data_type is not DataType.STRING and is_ordered, f"{data_type} has no {function}")
    has_mean = data_type.is_float or data_type.is_integer
    require(function != "mean" or has_mean, f"{data_type} has no mean")
    if function != "mean" and _has_long_rounds(rows, updates):
        return _combined_in_rounds(_UFUNCS[function], data, rows, updates)
    result, width = data.astype(widen(data[:0]).dtype, order="C").ravel(), data.shape[1]
    if function == "mean":
        result = _means(result, _flat_targets(rows, width), widen(updates).ravel())
    else:
        for block in row_blocks(updates):
            targets = _flat_targets(rows[block], width)
            _UFUNCS[function].at(result, targets, widen(updates[block]).ravel())
    return result.reshape(data.shape)


def _grouped(rows: Array) -> tuple[Array, Array, Array]:
    """The stable order that sorts `rows`, their distinct values, and how often each occurs."""
    # Sorting each row with its position in the low bits is much faster than a stable argsort.
    bits = len(rows).bit_length()
    keys = rows << bits
    keys |= np.arange(len(rows))
    keys.sort()
    ascending = keys >> bits
    starts = np.flatnonzero(np.append(True, ascending[1:] != ascending[:-1]))
    keys &= (1 << bits) - 1
    return keys, ascending[starts], np.diff(starts, append=len(rows))


def _has_long_rounds(rows: Array, updates: Array) -> bool:
    is_wide = updates.shape[1] >= 8 and updates.size > 0
    return is_wide and updates.size >= 1024 * int(np.bincount(rows).max())


def _combined_in_rounds(ufunc: np.ufunc, data: Array, rows: Array, updates: Array) -> Array:
    """Round k gives each target its k-th update, so whole rows are combined at once."""
    order, targets, counts = _grouped(rows)
    result = data.copy()
    busiest = np.argsort(-counts)
    starts = (np.cumsum(counts) - counts)[busiest]
    targets, counts = targets[busiest], counts[busiest]
    for (block,) in tiles(targets.shape, BLOCK_ELEMENTS // updates.shape[1]):
        totals = widen(result.take(targets[block], 0))
        for k in range(counts[block][0]):
            pending = starts[block][counts[block] > k]
            some = totals[: len(pending)]
            ufunc(some, widen(updates.take(order[pending + k], 0)), out=some)
        result[targets[block]] = round_to(totals, DataType.of(result))
    return result


def _flat_targets(rows: Array, width: int) -> Array:
    """`ufunc.at` is fast only on flat arrays."""
    return rows if width == 1 else (rows[:, None] * width + np.arange(width)).ravel()


def _means(data: Array, targets: Array, values: Array) -> Array:
    """Dividing before adding keeps sums from overflowing. Integers round down."""
    counts = np.bincount(targets, minlength=data.size) + 1
    if data.dtype.kind == "f":
        total: Array = data.copy()
        np.add.at(total, targets, values)
        shares: Array = data / counts
        np.add.at(shares, targets, values / counts[targets])
        return np.where(np.isfinite(total), total / counts, shares)
    counts = counts.astype(np.uint64 if data.dtype.kind == "u" else np.int64)
    quotients, remainders = np.divmod(data, counts)
    np.add.at(quotients, targets, values // counts[targets])
    np.add.at(remainders, targets, values % counts[targets])
    return np.asarray(quotients + remainders // counts)


@kernel("ScatterND", until=15, widen=False)
@kernel("ScatterND", since=16, until=17, widen=False, reduction=("none", "add", "mul"))
@kernel(
    "ScatterND", since=18, until=28, widen=False, reduction=("none", "add", "mul", "max", "min")
)
@kernel("ScatterND", since=29, widen=False, reduction=("none", "add", "mul", "max", "min", "mean"))
def scatter_nd(data: Array, indices: Array, updates: Array, *, reduction: str = "none") -> Array:
    require(data.ndim >= 1 and indices.ndim >= 1, "data and indices must have rank 1 or more")
    depth = indices.shape[-1]
    require(depth <= data.ndim, f"index tuples of {depth} do not fit data of rank {data.ndim}")
    require_shape(updates, indices.shape[:-1] + data.shape[depth:], "updates")
    rows = np.zeros(indices.shape[:-1], np.int64)
    for axis, size in enumerate(data.shape[:depth]):
        rows = rows * size + normalize_indices(indices[..., axis], size)
    height, width = math.prod(data.shape[:depth]), math.prod(data.shape[depth:])
    slices = updates.reshape(rows.size, width)
    result = scatter_rows(data.reshape(height, width), rows.ravel(), slices, reduction)
    return result.reshape(data.shape)


@kernel("Scatter", widen=False)
@kernel("ScatterElements", until=15, widen=False)
@kernel("ScatterElements", since=16, until=17, widen=False, reduction=("none", "add", "mul"))
@kernel(
    "ScatterElements",
    since=18,
    until=28,
    widen=False,
    reduction=("none", "add", "mul", "max", "min"),
)
@kernel(
    "ScatterElements", since=29, widen=False, reduction=("none", "add", "mul", "max", "min", "mean")
)
def scatter_elements(
    data: Array, indices: Array, updates: Array, *, axis: int, reduction: str = "none"
) -> Array:
    axis = normalize_axis(axis, data.ndim)
    require_rank(indices, data.ndim, "indices")
    require_shape(updates, indices.shape, "updates")
    require(
        all(indices.shape[i] <= data.shape[i] for i in range(data.ndim) if i != axis),
        f"indices {list(indices.shape)} exceed data {list(data.shape)} off the axis",
    )
    strides = [math.prod(data.shape[i + 1 :]) for i in range(data.ndim)]

    def scattered(block: slice) -> Array:
        part, chosen = data[block], indices[block]
        rows = normalize_indices(chosen, data.shape[axis]) * strides[axis]
        for other, position in enumerate(np.ix_(*map(np.arange, chosen.shape))):
            if other != axis:
                rows += position * strides[other]
        flat = part.reshape(-1, 1), rows.ravel(), updates[block].reshape(-1, 1)
        return _unrounded_rows(*flat, reduction).reshape(part.shape)

    if axis == 0:
        return round_to(scattered(slice(None)), DataType.of(data))
    result = np.empty(data.shape, data.dtype)
    for (block,) in tiles(data.shape[:1], 4 * BLOCK_ELEMENTS // max(strides[0], 1)):
        round_into(result[block], scattered(block))
    return result


@dataclass(frozen=True, slots=True)
class ScatterNd:
    """Arm NN's descriptor. Unlike there, repeated indices accumulate, as in ONNX."""

    function: str = "update"
    input_enabled: bool = True
    axis: int = 0
    axis_enabled: bool = False

    def __post_init__(self) -> None:
        require(self.function in FUNCTIONS, f"function must be one of {', '.join(FUNCTIONS)}")
        require(not self.axis_enabled, "scattering along an axis is not supported")

    def __call__(self, first: Array, indices: Array, updates: Array) -> Array:
        """With the input disabled, `first` is a shape and the data starts at zero."""
        if self.input_enabled:
            require(first.dtype == updates.dtype, "the input and the updates must have one type")
        else:
            require(DataType.of(first).is_integer, "the shape must hold integers")
            first = np.zeros(checked_shape(int_list(first, "the shape")), updates.dtype)
        return scatter_nd(first, indices, updates, reduction=self.function)


@kernel(
    "ScatterNd", domain=OWN, widen=False, function=FUNCTIONS, input_enabled=FLAG, axis_enabled=(0,)
)
def scatter_nd_by_descriptor(
    first: Array, indices: Array, updates: Array, *, function: str, input_enabled: int, axis: int
) -> Array:
    return ScatterNd(function, bool(input_enabled), axis)(first, indices, updates)


def _own_schema() -> Schema:
    numbers = frozenset(
        each.type_string
        for each in DataType
        if each <= DataType.BFLOAT16 and (each.is_float or each.is_integer)
    )
    indices = frozenset({DataType.INT32.type_string, DataType.INT64.type_string})
    defaults = (
        Attribute.of("function", AttributeKind.STRING, "update"),
        Attribute.of("input_enabled", AttributeKind.INT, 1),
        Attribute.of("axis", AttributeKind.INT, 0),
        Attribute.of("axis_enabled", AttributeKind.INT, 0),
    )
    inputs = (
        Parameter("data_or_shape", "D", numbers),
        Parameter("indices", "Tind", indices),
        Parameter("updates", "T", numbers),
    )
    attributes = {default.name: AttributeSpec(default.kind, default) for default in defaults}
    return Schema(OWN, "ScatterNd", 1, inputs, (Parameter("output", "T", numbers),), attributes, 3)


OWN_SCHEMAS["ScatterNd"] = _own_schema()
