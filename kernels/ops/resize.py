"""Resize and Upsample, one axis at a time."""

import math
from collections.abc import Callable, Mapping, Sequence
from dataclasses import dataclass
from fractions import Fraction
from functools import partial
from typing import Any

import numpy as np

from onnx_conformance.kernels.blocks import map_rows
from onnx_conformance.kernels.datatypes import Array, DataType
from onnx_conformance.kernels.errors import checked_shape, require
from onnx_conformance.kernels.ops.interpolation import as_inexact, blender, filter_taps, saturated
from onnx_conformance.kernels.registry import kernel
from onnx_conformance.kernels.rounding import round_to, widen
from onnx_conformance.kernels.rules import FLAG, normalize_axes, require_rank, require_shape

CROP = "tf_crop_and_resize"
_TRANSFORMATIONS = ("half_pixel", "pytorch_half_pixel", "align_corners", "asymmetric", CROP)
ROUNDINGS: dict[str, Callable[[Array], Array]] = {
    "round_prefer_floor": lambda x: np.ceil(x - 0.5),
    "round_prefer_ceil": lambda x: np.floor(x + 0.5),
    "floor": np.floor,
    "ceil": np.ceil,
}
_resize_kernel = partial(
    kernel,
    "Resize",
    widen=False,
    mode=("nearest", "linear", "cubic"),
    nearest_mode=tuple(ROUNDINGS),
    exclude_outside=FLAG,
    antialias=FLAG,
    keep_aspect_ratio_policy=("stretch", "not_larger", "not_smaller"),
)


@dataclass(frozen=True, slots=True)
class Scaling:
    """One axis of `size` elements, resized to `length`."""

    size: int
    length: int
    scale: Fraction
    roi: Sequence[float] = (0.0, 1.0)

    def coordinates(self, transformation: str) -> Array:
        """`x_original` for each `x_resized`. Dividing only once keeps ties and pixels exact."""
        x, last = np.arange(self.length, dtype=np.float64), self.length - 1
        up, down = map(float, self.scale.as_integer_ratio())
        start, end = self.roi
        match transformation:
            case "asymmetric":
                return x * down / up
            case "tf_half_pixel_for_nn":
                return (x + 0.5) * down / up
            case "half_pixel_symmetric":
                return (x - last / 2) * down / up + (self.size - 1) / 2
            case "align_corners":
                return x * (self.size - 1) / max(last, 1)
            case "tf_crop_and_resize" if last:
                return (start * (last - x) + end * x) * (self.size - 1) / last
            case "tf_crop_and_resize":
                return x + 0.5 * (start + end) * (self.size - 1)
            case "pytorch_half_pixel" if not last:
                return x
        return (x + 0.5) * down / up - 0.5


@_resize_kernel(
    since=11, until=12, coordinate_transformation_mode=(*_TRANSFORMATIONS, "tf_half_pixel_for_nn")
)
@_resize_kernel(since=13, until=18, coordinate_transformation_mode=_TRANSFORMATIONS)
@_resize_kernel(
    since=19, coordinate_transformation_mode=(*_TRANSFORMATIONS, "half_pixel_symmetric")
)
def resize(
    x: Array,
    roi: Array | None = None,
    scales: Array | None = None,
    sizes: Array | None = None,
    *,
    coordinate_transformation_mode: str,
    extrapolation_value: float,
    axes: Sequence[int] | None = None,
    keep_aspect_ratio_policy: str = "stretch",
    **filtering: Any,
) -> Array:
    crops = coordinate_transformation_mode == CROP
    roi = roi if crops else None
    by_axis = scalings_of(x.shape, roi, scales, sizes, axes, keep_aspect_ratio_policy)
    y = _resample(x, by_axis, coordinate_transformation_mode, **filtering)
    return _extrapolated(y, by_axis, extrapolation_value) if crops else y


@kernel("Resize", until=10, widen=False, mode=("nearest", "linear"))
def resize_asymmetric(x: Array, scales: Array, *, mode: str) -> Array:
    """The text names no coordinate mapping. This is the one that opset 10's own cases hold."""
    scalings = scalings_of(x.shape, None, scales)
    if mode == "linear":
        return _resample(x, scalings, "asymmetric", mode=mode)
    shrinking = {axis: each for axis, each in scalings.items() if each.scale < 1}
    growing = {axis: each for axis, each in scalings.items() if each.scale > 1}
    x = _resample(x, shrinking, "asymmetric", mode=mode, nearest_mode="ceil")
    return _resample(x, growing, "asymmetric", mode=mode, nearest_mode="floor")


@kernel("Upsample", since=7, widen=False, mode=("nearest", "linear"))
def upsample(x: Array, scales: Sequence[float] | Array, *, mode: str) -> Array:
    scales = np.asarray(scales)
    require((scales >= 1).all(), f"scales must be at least 1, not {scales.tolist()}")
    return resize_asymmetric(x, scales, mode=mode)


@kernel("Upsample", until=6, widen=False, mode=("nearest", "bilinear"))
def upsample_2d(x: Array, *, height_scale: float, width_scale: float, mode: str) -> Array:
    require_rank(x, 4, "X")
    return upsample(x, (1, 1, height_scale, width_scale), mode=mode.removeprefix("bi"))


def scalings_of(
    shape: Sequence[int],
    roi: Array | None,
    scales: Array | None,
    sizes: Array | None = None,
    axes: Sequence[int] | None = None,
    policy: str = "stretch",
) -> dict[int, Scaling]:
    """For each resizable axis. An empty tensor stands for an omitted one."""
    axes = normalize_axes(axes or range(len(shape)), len(shape))
    extents, rois = [shape[axis] for axis in axes], _rois(roi, len(axes))
    if sizes is not None and sizes.size:
        require(scales is None or not scales.size, "only one of scales and sizes may be given")
        scalings = _to_sizes(extents, sizes, rois, policy)
    else:
        scales = np.zeros(0) if scales is None else scales
        require(scales.size or not axes, "one of scales and sizes must be given")
        scalings = _by_scales(extents, scales, rois)
    return dict(zip(axes, scalings, strict=True))


def _rois(roi: Array | None, count: int) -> list[list[float]]:
    if roi is None or not roi.size:
        return [[0.0, 1.0]] * count
    require_shape(roi, (2 * count,), "roi")
    require(np.isfinite(roi).all(), f"roi must be finite, not {roi.tolist()}")
    return list(widen(roi).reshape(2, count).T.tolist())


def _by_scales(extents: Sequence[int], scales: Array, rois: list[list[float]]) -> list[Scaling]:
    require_shape(scales, (len(extents),), "scales")
    valid = np.isfinite(scales) & (scales > 0)
    require(valid.all(), f"scales must be finite and greater than 0, not {scales.tolist()}")
    return [
        Scaling(size, math.floor(size * (Fraction(roi[1]) - Fraction(roi[0])) * scale), scale, roi)
        for size, scale, roi in zip(extents, map(Fraction, scales.tolist()), rois, strict=True)
    ]


def _to_sizes(
    extents: Sequence[int], sizes: Array, rois: list[list[float]], policy: str
) -> list[Scaling]:
    require_shape(sizes, (len(extents),), "sizes")
    require((sizes >= 0).all(), f"sizes must not be negative, not {sizes.tolist()}")
    lengths = sizes.tolist()
    scales = [Fraction(length, size or 1) for length, size in zip(lengths, extents, strict=True)]
    if policy != "stretch":
        require(all(extents), "an empty axis has no aspect ratio to keep")
        scale = min(scales) if policy == "not_larger" else max(scales)
        scales = [scale] * len(scales)
        lengths = [math.floor(scale * size + Fraction(1, 2)) for size in extents]
    return list(map(Scaling, extents, lengths, scales, rois))


def _resample(
    x: Array,
    scalings: Mapping[int, Scaling],
    transformation: str,
    *,
    mode: str,
    nearest_mode: str = "floor",
    cubic_coeff_a: float = -0.75,
    exclude_outside: int = 0,
    antialias: int = 0,
) -> Array:
    shape = checked_shape(scalings[i].length if i in scalings else n for i, n in enumerate(x.shape))
    if not math.prod(shape):
        return np.empty(shape, x.dtype)
    require(x.size, f"an empty input has no values for an output of shape {list(shape)}")
    y, blends = x, {}
    # Shrinking first keeps every intermediate result small.
    for axis in sorted(scalings, key=lambda axis: (shape[axis] / x.shape[axis], -axis)):
        size, scale = x.shape[axis], scalings[axis].scale
        coordinates = scalings[axis].coordinates(transformation)
        if transformation == CROP:
            coordinates = coordinates.clip(0, size - 1)  # the rest is overwritten afterwards
        stretch = float(1 / scale) if antialias and scale < 1 else 1.0
        if stretch == 1 and np.array_equal(coordinates, np.arange(size)):
            continue
        if mode == "nearest":
            nearest = ROUNDINGS[nearest_mode](coordinates).clip(0, size - 1)
            y = y.take(nearest.astype(np.int64), axis)
        else:
            pixels, weights = filter_taps(coordinates, mode, a=cubic_coeff_a, stretch=stretch)
            if exclude_outside:
                weights *= (pixels >= 0) & (pixels < size)
            blends[axis] = blender(pixels.clip(0, size - 1), weights / weights.sum(axis=0), size)
    return _blended(x, blends).reshape(shape) if blends else y


def _blended(x: Array, blends: Mapping[int, Callable[[Array], Array]]) -> Array:
    """The axes before the first that changes become one, which numbers the images."""
    first, data_type = min(blends), DataType.of(x)

    def blend_images(images: Array) -> Array:
        y = as_inexact(images)
        for axis, blend in blends.items():
            rows = y.swapaxes(0, axis - first + 1)
            blended = blend(rows.reshape(len(rows), -1))
            y = blended.reshape(-1, *rows.shape[1:]).swapaxes(0, axis - first + 1)
        return y if data_type.is_inexact else _stored(y, data_type)

    return map_rows(blend_images, x.reshape(-1, *x.shape[first:]), data_type)


def _stored(y: Array, data_type: DataType) -> Array:
    if data_type.is_inexact:
        return round_to(y, data_type)
    return saturated(np.rint(y), data_type)


def _extrapolated(y: Array, scalings: Mapping[int, Scaling], value: float) -> Array:
    data_type = DataType.of(y)
    for axis, scaling in scalings.items():
        coordinates = scaling.coordinates(CROP)
        outside = (coordinates < 0) | (coordinates > scaling.size - 1)
        if y.size and outside.any():
            require(data_type is not DataType.STRING, "extrapolation_value cannot be a string")
            outside = outside.reshape(-1, *[1] * (y.ndim - 1 - axis))
            y = np.where(outside, _stored(np.array([value]), data_type), y)
    return y
