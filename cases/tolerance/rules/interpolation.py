"""Resizing and sampling, which round their coordinates as well as their sums."""

import math
from collections.abc import Sequence
from functools import reduce

import numpy as np

from onnx_conformance.cases.tolerance.error_model import Budget, Evaluation, Work, error_rule
from onnx_conformance.cases.tolerance.rules.reductions import share_of_ulp
from onnx_conformance.kernels.datatypes import Array, DataType
from onnx_conformance.kernels.ops.interpolation import RADIUS, as_inexact
from onnx_conformance.kernels.ops.resize import CROP, ROUNDINGS, Scaling, scalings_of
from onnx_conformance.kernels.ops.sampling import in_pixels

_WEIGHT_ROUNDINGS = {"linear": 2, "cubic": 24}  # a cubic's terms are far larger than its value
_SLOPE = {"linear": 2, "cubic": 4}  # the steepest change for each pixel, in peaks
_COORDINATE_ROUNDINGS = 4
_FAR_OUTSIDE = 8  # no filter reaches the image from this normalized position


def filter_roundings(mode: str, taps: Sequence[int]) -> int:
    """Of the weights and the sum, with this many `taps` on each axis."""
    return math.prod(taps) + len(taps) * _WEIGHT_ROUNDINGS[mode]


def plane_peaks(x: Array) -> Array:
    """The largest finite magnitude in each channel of each image."""
    return np.asarray(_sizes(x).max(axis=tuple(range(2, x.ndim)), keepdims=True, initial=0))


def is_coarse(values: Array, reach: float | Array, precision: DataType) -> Array:
    """Whether each has so few digits that its multiples and sums up to `reach` are exact."""
    spacing = np.ldexp(float(precision.float_info.eps), np.frexp(reach)[1] - 1)
    return np.asarray(values % spacing == 0)


def _resize_drift(scaling: Scaling, transformation: str, precision: DataType) -> Array:
    """How far rounding may move each coordinate, in pixels."""
    coordinates = scaling.coordinates(transformation)
    reach = scaling.size * max(1, *map(abs, scaling.roi))
    is_exact = bool(is_coarse(coordinates, 2 * reach, precision).all())
    if transformation not in ("align_corners", CROP):
        is_exact &= math.frexp(scaling.scale)[0] == 0.5
    if transformation == "half_pixel_symmetric":
        is_exact &= scaling.size * scaling.scale == scaling.length
    drift = np.full(scaling.length, 0.0 if is_exact else _coordinate_error(reach, precision))
    if transformation != "half_pixel_symmetric" and not coordinates[:1].any():
        drift[:1] = 0
    return drift


def may_jump(
    scaling: Scaling, transformation: str, rounding: str | None, precision: DataType
) -> Array:
    """Where drift may choose another nearest pixel, or the extrapolation value."""
    drift, last = _resize_drift(scaling, transformation, precision), scaling.size - 1
    ends = scaling.coordinates(transformation) + np.stack([-drift, drift])
    chosen = ROUNDINGS[rounding](ends).clip(0, last) if rounding else np.zeros(ends.shape)
    if transformation == CROP:
        chosen[(ends < 0) | (ends > last)] = -1
    return np.asarray(chosen[0] != chosen[1])


@error_rule("Resize", "Upsample", discrete=True)
def resizing(node: Evaluation) -> Work | Budget | None:
    """Scales are float32, so coordinates and weights may be too, whatever the image's type."""
    x, y, given = node.inputs[0], node.outputs[0], node.attributes
    if not y.size:
        return None
    mode = given["mode"].removeprefix("bi")
    transformation = given.get("coordinate_transformation_mode", "asymmetric")
    crops = transformation == CROP and node.inputs[1] is not None
    precision = _coarsest(DataType.FLOAT, node.input_type(1)) if crops else DataType.FLOAT
    jumps, drift, radii = np.zeros([1] * x.ndim, bool), 0.0, {}
    scalings = _scalings(node, crops)
    for axis, scaling in scalings.items():
        rounding = given.get("nearest_mode", "ceil" if scaling.scale < 1 else "floor")
        along = may_jump(
            scaling, transformation, rounding if mode == "nearest" else None, precision
        )
        if along.any():
            jumps = jumps | along.reshape(-1, *[1] * (x.ndim - 1 - axis))
        is_moved = not np.array_equal(scaling.coordinates(transformation), np.arange(scaling.size))
        if mode != "nearest" and is_moved:
            stretch = max(float(1 / scaling.scale), 1) if given.get("antialias") else 1
            radii[axis] = math.ceil(RADIUS[mode] * stretch)
            # Unlike a choice of pixel, a blend need not notice that a coordinate could be exact.
            least = _coordinate_error(scaling.size, DataType.FLOAT)
            drift += _resize_drift(scaling, transformation, precision).max(initial=least)
    leaps = _leaps(jumps, x, given.get("extrapolation_value", 0))
    if mode == "nearest":
        return Budget(leaps)
    peaks = _sizes(x)
    for axis, radius in radii.items():
        centres = np.rint(scalings[axis].coordinates(transformation)).clip(0, x.shape[axis] - 1)
        around = np.add.outer(np.arange(-radius, radius + 1), centres.astype(np.int64))
        peaks = reduce(np.maximum, (peaks.take(each, axis, mode="clip") for each in around))
    terms = filter_roundings(mode, [2 * radius for radius in radii.values()])
    shift = _SLOPE[mode] * drift * peaks + leaps
    return _interpolation(node, terms * peaks, shift, DataType.FLOAT)


def _scalings(node: Evaluation, crops: bool) -> dict[int, Scaling]:
    (x, *others), given = node.inputs, node.attributes
    if "nearest_mode" in given:
        roi, scales, sizes = others
        policy = given.get("keep_aspect_ratio_policy", "stretch")
        return scalings_of(
            x.shape, roi if crops else None, scales, sizes, given.get("axes"), policy
        )
    if "height_scale" in given:
        others = [(1, 1, given["height_scale"], given["width_scale"])]
    return scalings_of(x.shape, None, np.asarray(others[0] if others else given["scales"]))


@error_rule("GridSample", discrete=True)
def sampling(node: Evaluation) -> Work | Budget:
    (x, grid), given = node.inputs, node.attributes
    mode, image_type = given["mode"].removeprefix("bi"), node.input_type(0)
    precision = _coarsest(node.input_type(1), _working_type(image_type))
    if given["padding_mode"] != "reflection":
        grid = grid.clip(-_FAR_OUTSIDE, _FAR_OUTSIDE)
    jumps, drift = np.zeros((), bool), np.zeros(())
    for axis, size in enumerate(x.shape[2:]):
        normalized = grid[:, None, ..., -1 - axis]
        reach = (np.abs(normalized) + 1) * size + 1  # twice the coordinate, at most
        error = _coordinate_error(1, precision) * reach / 2
        error = np.where(is_coarse(normalized, reach, precision), 0, error)
        from_tie = np.abs(in_pixels(normalized, size, given["align_corners"]) % 1 - 0.5)
        jumps, drift = jumps | (from_tie < error), drift + error
    if mode == "nearest":
        return Budget(_leaps(jumps, x, 0))
    peaks, terms = plane_peaks(x), filter_roundings(mode, [2 * RADIUS[mode]] * (x.ndim - 2))
    return _interpolation(node, terms * peaks, _SLOPE[mode] * drift * peaks, precision)


@error_rule("AffineGrid")
def affine_grid(node: Evaluation) -> Work:
    """The function body counts out the positions in float32, one step after another."""
    theta, size = node.inputs
    rank = len(size) - 2
    steps = max(size[2:]) * share_of_ulp(DataType.FLOAT, node.input_type(0))
    magnitude = np.abs(theta).sum(axis=-1).reshape(len(theta), *[1] * rank, rank)
    return Work(rank + 1 + _COORDINATE_ROUNDINGS + steps, magnitude, precision=DataType.FLOAT)


def _interpolation(
    node: Evaluation, rounded: Array, shift: Array, precision: DataType
) -> Work | Budget:
    """`rounded` adds up the sizes of what is rounded; `shift` is an error from the coordinates."""
    data_type = node.input_type(0)
    unit = float(_coarsest(precision, _working_type(data_type)).float_info.eps) / 2
    if data_type.is_inexact:
        return Work(1, rounded + shift / unit, precision=precision)
    # How the result becomes a whole number is not stated.
    return Budget(np.floor(1 + unit * rounded + shift))


def _coordinate_error(reach: float, precision: DataType) -> float:
    return float(precision.float_info.eps) / 2 * _COORDINATE_ROUNDINGS * reach


def _working_type(data_type: DataType) -> DataType:
    return data_type if data_type.is_inexact else DataType.FLOAT


def _coarsest(*types: DataType) -> DataType:
    return max(types, key=lambda each: float(each.float_info.eps))


def _sizes(x: Array) -> Array:
    return np.asarray(np.nan_to_num(np.abs(as_inexact(x)), posinf=0))


def _leaps(jumps: Array, x: Array, fill: float) -> Array:
    """Where it `jumps`, the result may be any other element, or `fill`."""
    if not jumps.any() or DataType.of(x) is DataType.STRING:
        return jumps.astype(np.float64)
    return np.where(jumps, 2 * _sizes(x).max(initial=abs(fill)), 0)
