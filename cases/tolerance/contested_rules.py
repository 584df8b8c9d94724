"""The other reading of each rule that ONNX states twice, or not at all.

A reading gives None for a call in which its situation does not arise. docs/semantics.md lists them.
"""

import math
from collections.abc import Callable, Collection
from dataclasses import dataclass, replace
from functools import partial
from itertools import chain
from typing import Any, TypeAlias

import numpy as np

from onnx_conformance.cases.models.overlay import Call, Run
from onnx_conformance.kernels.datatypes import Array, DataType
from onnx_conformance.kernels.ops.activations import elu
from onnx_conformance.kernels.ops.casts import convert
from onnx_conformance.kernels.ops.resize import CROP, Scaling, resize, scalings_of
from onnx_conformance.kernels.ops.windows import extent, sliding_windows, split_padding
from onnx_conformance.kernels.rounding import round_to, widen

Restate: TypeAlias = Callable[[Call], Call | None]
Answer: TypeAlias = Callable[[Call, Run], Any]


@dataclass(frozen=True, slots=True)
class Reading:
    """It puts the call in other terms, or gives the answer itself."""

    ops: Collection[str]
    reason: str
    restate: Restate = lambda call: None
    answer: Answer = lambda call, run: None


READINGS: list[Reading] = []  # those of one operator apply in this order
_FAR_FROM_ZERO = 4  # of a mean, in deviations


def _restating(*ops: str, reason: str) -> Callable[[Restate], None]:
    return lambda restate: READINGS.append(Reading(ops, reason, restate=restate))


def _answering(*ops: str, reason: str) -> Callable[[Answer], None]:
    return lambda answer: READINGS.append(Reading(ops, reason, answer=answer))


@_answering("Celu", reason="Celu is alpha * Elu(x / alpha), as in its function body")
def _celu_by_elu(call: Call, run: Run) -> Array | None:
    """In opset 12 the body's alpha is a vector, which a scalar is broadcast to."""
    (x,), alpha = call.inputs, call.attributes["alpha"]
    is_broadcast = call.version == 12 and not x.ndim
    if alpha > 0 and not is_broadcast:
        return None
    return np.asarray(alpha * elu((np.atleast_1d(x) if is_broadcast else x) / alpha, alpha=1))


@_restating("Clip", reason="an omitted bound of Clip lets infinity pass, as in its function body")
def _clip_without_bound(call: Call) -> Call | None:
    x, low, high = map(call.input, range(3))
    if call.version < 13 or not DataType.of(x).is_float or not np.isinf(widen(x)).any():
        return None
    bounds = zip((low, high), (-math.inf, math.inf), strict=True)
    return call.having(x, *(np.array(end, x.dtype) if b is None else b for b, end in bounds))


@_restating("CastLike", reason="CastLike ignores round_mode, as its function body does")
def _cast_like_rounding_up(call: Call) -> Call | None:
    return call.having(round_mode="up") if call.attributes.get("round_mode", "up") != "up" else None


def _cast_target(call: Call) -> DataType:
    to = DataType.of(call.inputs[1]) if call.op == "CastLike" else call.attributes["to"]
    return DataType[to.upper()] if isinstance(to, str) else DataType.from_code(to)


@_restating(
    "Cast", "CastLike", reason="Cast saturates an infinity in the FNUZ types, as in official cases"
)
def _cast_saturating_infinity(call: Call) -> Call | None:
    """The table says NaN until opset 24, but the cases of those opsets stored the largest value."""
    x, is_saturating = call.inputs[0], call.version < 24 and call.attributes.get("saturate")
    if not (is_saturating and _cast_target(call).label.endswith("fnuz")):
        return None
    has_infinity = x.dtype == object or np.isinf(widen(x)).any()
    return replace(call, version=24) if has_infinity else None


@_restating("Cast", "CastLike", reason="Cast to a 16-bit float rounds to float32 first")
def _cast_through_float32(call: Call) -> Call | None:
    """The text prescribes a rounding only for the floats of 8 bits and fewer."""
    (x, *others), target = call.inputs, _cast_target(call)
    is_wide = x.dtype.kind in "fiu" and x.itemsize >= 4 and x.dtype != np.float32
    if not (is_wide and target.is_float and target.bits == 16):
        return None
    single = convert(x, DataType.FLOAT)
    is_same = convert(single, target).tobytes() == convert(x, target).tobytes()
    return None if is_same else call.having(single, *others)


@_restating("Cast", "CastLike", reason="Cast of a 64-bit integer to float rounds to double first")
def _cast_through_double(call: Call) -> Call | None:
    (x, *others), target = call.inputs, _cast_target(call)
    if not (x.dtype.kind in "iu" and target is DataType.FLOAT):
        return None
    double = convert(x, DataType.DOUBLE)
    is_same = np.array_equal(convert(double, target), convert(x, target))
    return None if is_same else call.having(double, *others)


def _cast_of_rounded(call: Call, rounded: Callable[[Array], Array]) -> Call | None:
    (x, *others), target = call.inputs, _cast_target(call)
    if not (target.is_integer and DataType.of(x).is_float):
        return None
    whole = np.asarray(rounded(exact := widen(x)))
    if np.array_equal(whole, np.trunc(exact), equal_nan=True):
        return None
    return call.having(round_to(whole, DataType.of(x)), *others)


@_restating("Cast", "CastLike", reason="Cast rounds to the nearest integer, with ties to even")
def _cast_ties_to_even(call: Call) -> Call | None:
    return _cast_of_rounded(call, np.rint)


@_restating("Cast", "CastLike", reason="Cast rounds to the nearest integer, with ties away from 0")
def _cast_ties_away(call: Call) -> Call | None:
    return _cast_of_rounded(call, lambda x: np.trunc(x) + np.trunc(2 * np.modf(x)[0]))


@_answering("Range", reason="the length of Range is worked out in float32, as in its function body")
def _range_counted_in_float(call: Call, run: Run) -> Array | None:
    start, limit, delta = (x.item() for x in call.inputs)
    exact, steps = run(call), np.float32(limit - start) / np.float32(delta)
    if not np.isfinite(steps) or abs((count := max(math.ceil(steps), 0)) - len(exact)) != 1:
        return None
    return np.append(exact, np.array(start + len(exact) * delta).astype(exact.dtype))[:count]


@_answering("ReduceL2", reason="ReduceL2 takes its root in float32, as in its function body")
def _root_in_float(call: Call, run: Run) -> Array | None:
    x, *others = call.inputs
    if call.version < 18 or DataType.of(x).bits < 32:
        return None
    squares = np.square(run(call.having(x.astype(np.float64), *others)))
    return np.asarray(np.sqrt(squares.astype(np.float32)).astype(x.dtype))


@_restating(
    "LayerNormalization",
    reason="the variance of LayerNormalization is E[x²] - E[x]², as in its function body",
)
def _variance_in_one_pass(call: Call) -> Call | None:
    """The values are the same, but a mean far from 0 cancels."""
    x = widen(call.inputs[0])
    if call.version < 17 or not x.size:
        return None
    axes = tuple(range(x.ndim)[call.attributes["axis"] :])
    cancels = (np.abs(x.mean(axes)) > _FAR_FROM_ZERO * x.std(axes)) & (x.std(axes) > 0)
    return call.having(one_pass=True) if cancels.any() else None


@_answering(
    "NegativeLogLikelihoodLoss",
    "SoftmaxCrossEntropyLoss",
    reason="the mean of a loss counts ignored samples, as its text says",
)
def _mean_over_all_samples(call: Call, run: Run) -> tuple[Array, ...] | None:
    (scores, labels), weights = call.inputs[:2], call.input(2)
    ignored = call.attributes.get("ignore_index")
    if call.attributes["reduction"] != "mean" or ignored is None or ignored not in labels:
        return None
    if weights is not None and not 0 <= ignored < scores.shape[1]:
        return None  # then they have no weight to count
    summed = run(call.having(reduction="sum"))
    total, *others = summed if isinstance(summed, tuple) else (summed,)
    return total / (labels.size if weights is None else weights[labels].sum()), *others


@_restating("ConvTranspose", reason="ConvTranspose-1 crops to output_shape as later versions do")
def _crop_as_in_opset_11(call: Call) -> Call | None:
    is_cropped = call.version == 1 and call.attributes.get("output_shape")
    return replace(call, version=11) if is_cropped else None


@_restating(
    "AveragePool",
    "LpPool",
    "MaxPool",
    reason="ceil_mode applies to VALID padding too, as in shape inference",
)
def _ceiling_without_padding(call: Call) -> Call | None:
    is_open = call.attributes.get("ceil_mode") and call.attributes["auto_pad"] == "VALID"
    return call.having(auto_pad="NOTSET") if is_open else None


def _geometry(call: Call) -> dict[str, Any]:
    names = ("kernel_shape", "strides", "dilations", "pads", "auto_pad", "ceil_mode")
    return {name: call.attributes[name] for name in names if name in call.attributes}


@_restating(
    "AveragePool",
    "LpPool",
    "MaxPool",
    reason="ceil_mode keeps a window that starts in the end padding, as the text's formula does",
)
def _window_in_end_padding(call: Call) -> Call | None:
    """From opset 22 the text drops it, except in LpPool."""
    if call.version >= 22 and call.op != "LpPool":
        return None
    if not call.attributes.get("ceil_mode") or call.attributes["auto_pad"] != "NOTSET":
        return None
    axes = sliding_windows(call.inputs[0].shape[2:], **_geometry(call)).axes
    ends, is_dropped = [], False
    for axis in axes:
        slack = axis.before + axis.size + axis.after - extent(axis.taps, axis.dilation)
        ends.append(axis.after + -slack % axis.stride)
        is_dropped |= -(-slack // axis.stride) >= axis.count
    pads = (*(axis.before for axis in axes), *ends)
    return call.having(pads=pads, ceil_mode=0) if is_dropped else None


@_restating(
    "Conv",
    "ConvTranspose",
    "LpPool",
    reason="SAME padding keeps the size whatever the stride, as the text says before opset 11",
)
def _same_size(call: Call) -> Call | None:
    given, sizes = call.attributes, call.inputs[0].shape[2:]
    is_strided = given["auto_pad"].startswith("SAME") and max(given.get("strides") or [1]) > 1
    if call.version >= 11 or not is_strided or given.get("output_shape") or 0 in sizes:
        return None
    if call.op == "ConvTranspose":
        return call.having(output_shape=sizes)
    taps = given.get("kernel_shape") or call.inputs[1].shape[2:]
    totals = (
        (axis.size - 1) * (axis.stride - 1) + extent(axis.taps, axis.dilation) - 1
        for axis in sliding_windows(sizes, **_geometry(call) | {"kernel_shape": taps}).axes
    )
    pairs = (split_padding(each, odd_at_end=given["auto_pad"] == "SAME_UPPER") for each in totals)
    return call.having(pads=tuple(chain(*zip(*pairs, strict=True))), auto_pad="NOTSET")


@_restating(
    "AveragePool", reason="SAME padding rounds the length down, as in AveragePool-11's text"
)
def _same_rounded_down(call: Call) -> Call | None:
    (x,), auto_pad = call.inputs, call.attributes["auto_pad"]
    if call.version != 11 or call.attributes["ceil_mode"] or not auto_pad.startswith("SAME"):
        return None
    axes = sliding_windows(x.shape[2:], **_geometry(call)).axes
    if not any(axis.size % axis.stride for axis in axes):
        return None
    spans = [(axis.size // axis.stride - 1) * axis.stride + axis.taps for axis in axes]
    pairs = (
        split_padding(span - axis.size, odd_at_end=auto_pad == "SAME_UPPER")
        for span, axis in zip(spans, axes, strict=True)
    )
    pads = tuple(chain(*zip(*pairs, strict=True)))
    return call.having(x[..., *map(slice, spans)], pads=pads, auto_pad="NOTSET")


@_restating(
    "AveragePool",
    reason="the overhang of a ceil_mode window counts as padding, as in an official case",
)
def _overhang_as_padding(call: Call) -> Call | None:
    given = call.attributes
    if not (given.get("count_include_pad") and given.get("ceil_mode")):
        return None
    if given["auto_pad"].startswith("SAME"):
        return None
    axes = sliding_windows(call.inputs[0].shape[2:], **_geometry(call)).axes
    ends = [max(axis.after, axis.padded_size - axis.before - axis.size) for axis in axes]
    if ends == [axis.after for axis in axes] and given["auto_pad"] == "NOTSET":
        return None
    return call.having(pads=(*(axis.before for axis in axes), *ends), auto_pad="NOTSET")


@_answering("MaxPool", reason="storage_order=1 makes the batch and the channels column-major too")
def _all_column_major(call: Call, run: Run) -> tuple[Array, Array] | None:
    if not call.attributes.get("storage_order"):
        return None
    shape, found = call.inputs[0].shape, run(call.having(storage_order=0))
    if not isinstance(found, tuple) or len(found) < 2 or math.prod(shape[:2]) < 2:
        return None
    places = np.unravel_index(found[1], shape)
    return found[0], np.asarray(np.ravel_multi_index(places, shape, order="F"))


def _transformation(call: Call) -> str | None:
    """None before opset 11."""
    return call.attributes.get("coordinate_transformation_mode")


def _scalings(call: Call) -> list[Scaling]:
    """Without `roi`."""
    x, _, scales, sizes = map(call.input, range(4))
    policy = call.attributes.get("keep_aspect_ratio_policy", "stretch")
    return [
        *scalings_of(x.shape, None, scales, sizes, call.attributes.get("axes"), policy).values()
    ]


def _has_scales(call: Call) -> bool:
    return call.input(2) is not None and bool(call.input(2).size)


def _to_lengths(call: Call) -> Call:
    sizes = np.array([each.length for each in _scalings(call)], np.int64)
    resized = call.having(call.input(0), call.input(1), np.zeros(0, np.float32), sizes)
    if "keep_aspect_ratio_policy" in call.attributes:
        return resized.having(keep_aspect_ratio_policy="stretch")
    return resized


@_restating("Resize", reason="Resize works out size * scale in float32, as shape inference does")
def _lengths_in_float(call: Call) -> Call | None:
    if not _has_scales(call):
        return None
    scalings, scales = _scalings(call), call.input(2)
    lengths = np.floor(np.array([each.size for each in scalings], np.float32) * scales)
    if not (is_longer := lengths > [each.length for each in scalings]).any():
        return None
    # The next float reaches the whole number that this one falls just short of.
    reaching = np.where(is_longer, np.nextafter(scales, np.float32(np.inf)), scales)
    return call.having(*call.inputs[:2], reaching)


@_restating("Resize", reason="roi takes no part in the lengths of Resize, as in shape inference")
def _lengths_without_roi(call: Call) -> Call | None:
    return _to_lengths(call) if _transformation(call) == CROP and _has_scales(call) else None


@_restating("Resize", reason="the scale of Resize is the ratio of the lengths, as its text says")
def _scale_from_lengths(call: Call) -> Call | None:
    """The formula of half_pixel_symmetric is spelled out for a length that is not whole."""
    if _transformation(call) in (None, CROP, "half_pixel_symmetric"):
        return None
    is_rounded = any(each.size * each.scale != each.length for each in _scalings(call))
    return _to_lengths(call) if is_rounded else None


@_restating("Resize", reason="tf_half_pixel_for_nn leaves an axis of scale 1 alone")
def _only_scaled_axes(call: Call) -> Call | None:
    """The formula would blend neighbouring images and channels."""
    if _transformation(call) != "tf_half_pixel_for_nn":
        return None
    axes = [axis for axis, each in enumerate(_scalings(call)) if each.scale != 1]
    if len(axes) == call.inputs[0].ndim:
        return None
    if not axes:
        return call.having(coordinate_transformation_mode="asymmetric")
    factors = (x if x is None or not x.size else x[axes] for x in call.inputs[2:])
    return call.having(*call.inputs[:2], *factors, axes=tuple(axes))


def _old_resize(call: Call, run: Run, *, mode: str, mapping: str, rounding: str) -> Array | None:
    """The official case decides `nearest` with whole scales."""
    x, given = call.inputs[0], call.attributes
    if call.version > 10 or not given["mode"].endswith(mode):
        return None
    listed = given.get("scales") or (1, 1, given.get("height_scale"), given.get("width_scale"))
    scales = np.array(listed if call.input(1) is None else call.input(1), np.float32)
    if mode == "nearest" and not (scales % 1).any():
        return None
    how: dict[str, Any] = {"coordinate_transformation_mode": mapping, "nearest_mode": rounding}
    return resize(x, None, scales, mode=mode, extrapolation_value=0, **how)


for _mode, _mapping, _rounding in (
    ("linear", "half_pixel", "floor"),
    ("linear", "align_corners", "floor"),
    ("nearest", "half_pixel", "round_prefer_ceil"),
    ("nearest", "asymmetric", "floor"),
):
    _answering("Resize", "Upsample", reason=f"{_mode} resizing before opset 11 is {_mapping}")(
        partial(_old_resize, mode=_mode, mapping=_mapping, rounding=_rounding)
    )


@_restating("Pad", reason="Pad-1 lists both pads of each axis together, as in its example")
def _paddings_by_axis(call: Call) -> Call | None:
    given = tuple(call.attributes.get("paddings", ()))
    return call.having(paddings=other) if (other := given[::2] + given[1::2]) != given else None


@_restating("Squeeze", reason="Squeeze takes an empty list of axes for an omitted one")
def _squeeze_all(call: Call) -> Call | None:
    x, axes = call.inputs[0], call.attributes.get("axes", call.input(1))
    is_open = axes is not None and not np.size(axes) and 1 in x.shape
    return replace(call, inputs=(x,), attributes={}) if is_open else None


@_answering(
    "BlackmanWindow",
    "HammingWindow",
    "HannWindow",
    reason="a window of integers is rounded to the nearest, as the Cast in its function body may",
)
def _rounded_window(call: Call, run: Run) -> Array | None:
    if not (target := DataType.from_code(call.attributes["output_datatype"])).is_integer:
        return None
    return convert(np.rint(run(call.having(output_datatype=DataType.DOUBLE))), target)


@_restating("SVMClassifier", "SVMRegressor", reason="an SVM subtracts rho, as LIBSVM does")
def _rho_subtracted(call: Call) -> Call | None:
    rho = call.attributes.get("rho", ())
    return call.having(rho=tuple(-each for each in rho)) if any(rho) else None


@_restating(
    "GRU", "LSTM", "RNN", reason="R is not transposed before opset 7, as in those equations"
)
def _untransposed_recurrence(call: Call) -> Call | None:
    x, w, r, *others = call.inputs
    if call.version >= 7 or r.ndim != 3 or not r.size or r.shape[1] % r.shape[2]:
        return None
    flipped = r.reshape(-1, r.shape[2], r.shape[2]).swapaxes(1, 2).reshape(r.shape)
    return None if np.array_equal(flipped, r) else call.having(x, w, flipped, *others)


@_restating("LSTM", reason="input_forget makes the input gate 1 minus the forget gate")
def _input_gate_from_forget_gate(call: Call) -> Call | None:
    """For Sigmoid that is the forget gate with its weights negated."""
    gates = {name.lower() for name in call.attributes.get("activations", ())[::3]}
    if not call.attributes["input_forget"] or gates - {"sigmoid"}:
        return None
    inputs = list(call.inputs)
    for position, count in ((1, 4), (2, 4), (3, 8), (7, 3)):  # W, R, B and P, each in the order iof
        if (weights := call.input(position)) is not None:
            parts = np.array_split(weights, count, axis=1)
            parts[::4] = [-each for each in parts[2::4]]
            inputs[position] = np.concatenate(parts, axis=1)
    return call.having(*inputs)


@_restating(
    "RoiAlign",
    reason="RoiAlign's max is that of the weighted corner terms, as in the official case",
)
def _largest_corner_term(call: Call) -> Call | None:
    return call.having(pools_terms=True) if call.attributes["mode"] == "max" else None


@_restating("LSTM", reason="LSTM's clip bounds the gates, and not the cell on its way into h")
def _clip_gates_only(call: Call) -> Call | None:
    return call.having(clips_cell=False) if "clip" in call.attributes else None


@_restating("Attention", reason="a mask of one column is broadcast over the keys, not padded")
def _broadcast_column(call: Call) -> Call | None:
    mask, past = call.input(3), call.input(4)
    if call.version < 24 or mask is None or mask.shape[-1:] != (1,):
        return None
    keys = call.inputs[1].shape[-2] + (0 if past is None else past.shape[-2])
    return call.having(*call.inputs[:3], mask.repeat(keys, -1), *call.inputs[4:])
