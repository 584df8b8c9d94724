"""Non-maximum suppression, and pooling over regions of interest."""

import math
from collections.abc import Iterator, Sequence
from functools import reduce

import numpy as np

from onnx_conformance.kernels.datatypes import Array
from onnx_conformance.kernels.errors import checked_shape, require
from onnx_conformance.kernels.registry import kernel
from onnx_conformance.kernels.rules import FLAG, require_rank, require_shape, scalar


def _survivors(low: Array, high: Array, ranked: Array, limit: int, iou: float) -> Iterator[int]:
    """Greedily, from the boxes in `ranked`. `low` and `high` are [axis, box]."""
    areas = (high - low).prod(axis=0)
    for _ in range(limit):
        if not ranked.size:
            return
        best, rest = ranked[0], ranked[1:]
        yield best
        top = np.minimum(high[:, rest], high[:, best, None])
        shared = np.maximum(top - np.maximum(low[:, rest], low[:, best, None]), 0).prod(axis=0)
        # In the threshold's type, or an overlap of 7/10 would exceed a threshold of 0.7.
        overlap = (shared / (areas[rest] + areas[best] - shared)).astype(np.float32)
        ranked = rest[~(overlap > iou)]


@kernel("NonMaxSuppression", center_point_box=FLAG)
def non_max_suppression(
    boxes: Array,
    scores: Array,
    max_output_boxes_per_class: Array | None = None,
    iou_threshold: Array | None = None,
    score_threshold: Array | None = None,
    *,
    center_point_box: int,
) -> Array:
    require_rank(scores, 3, "scores")
    require_shape(boxes, (len(scores), scores.shape[2], 4), "boxes")
    limit = 0
    if max_output_boxes_per_class is not None:
        limit = scalar(max_output_boxes_per_class, "max_output_boxes_per_class")
    iou = 0 if iou_threshold is None else scalar(iou_threshold, "iou_threshold")
    require(0 <= iou <= 1, f"iou_threshold {iou} is outside [0, 1]")
    lowest = -np.inf if score_threshold is None else scalar(score_threshold, "score_threshold")
    first, second = np.split(boxes.swapaxes(1, 2), 2, axis=1)
    if center_point_box:
        first, second = first - second / 2, first + second / 2
    low, high = np.minimum(first, second), np.maximum(first, second)
    selected = []
    for batch, category in np.argwhere((~(scores < lowest)).any(axis=2)):
        own = scores[batch, category]
        candidates = np.flatnonzero(~(own < lowest))
        ranked = candidates[np.argsort(-own[candidates], kind="stable")]
        for box in _survivors(low[batch], high[batch], ranked, limit, iou):
            selected.append((batch, category, box))
    return np.array(selected, np.int64).reshape(-1, 3)


def _pooled_zeros(x: Array, corners: Array, images: Array, bins: Sequence[int]) -> Array:
    """The output to fill in, once the regions have been checked."""
    require_rank(x, 4, "X")
    require(len(bins) == 2 and min(bins) >= 1, "the output needs a positive height and width")
    require(np.isfinite(corners).all(), "the regions' coordinates must be finite")
    inside = (images >= 0) & (images < len(x))
    require(inside.all(), f"a batch index is outside [0, {len(x) - 1}]")
    return np.zeros(checked_shape((len(corners), x.shape[1], *bins)))


def _neighbours(positions: Array, size: int) -> list[tuple[Array, Array]]:
    """The pixels on either side of each position, with their weights.

    Up to a pixel outside the image the border is repeated; beyond that there is nothing.
    """
    inside = (positions >= -1) & (positions <= size)
    clamped = np.clip(positions, 0, size - 1)
    before = clamped.astype(np.int64)
    fraction = clamped - before
    return [
        (before, inside * (1 - fraction)),
        (np.minimum(before + 1, size - 1), inside * fraction),
    ]


def _bilinear_terms(image: Array, ys: Array, xs: Array) -> Iterator[Array]:
    """The four weighted pixels around each point of a grid, as [channel, y, x]."""
    for rows, row_weights in _neighbours(ys, image.shape[1]):
        for columns, column_weights in _neighbours(xs, image.shape[2]):
            weights = row_weights[:, None] * column_weights
            yield np.where(weights > 0, image[:, rows[:, None], columns] * weights, 0)


@kernel("RoiAlign", until=15, mode=("avg", "max"))
@kernel(
    "RoiAlign",
    since=16,
    coordinate_transformation_mode=("half_pixel", "output_half_pixel"),
    mode=("avg", "max"),
)
def roi_align(
    x: Array,
    rois: Array,
    batch_indices: Array,
    *,
    mode: str,
    output_height: int,
    output_width: int,
    sampling_ratio: int,
    spatial_scale: float,
    coordinate_transformation_mode: str = "output_half_pixel",
    pools_terms: bool = False,
) -> Array:
    """`pools_terms` is no attribute, but the official case's reading of `max`."""
    require_rank(batch_indices, 1, "batch_indices")
    require_shape(rois, (len(batch_indices), 4), "rois")
    require(sampling_ratio >= 0, "sampling_ratio cannot be negative")
    corners, bins = rois[:, [1, 0, 3, 2]] * spatial_scale, (output_height, output_width)
    result = _pooled_zeros(x, corners, batch_indices, bins)
    starts, extents = corners[:, :2], corners[:, 2:] - corners[:, :2]
    if coordinate_transformation_mode == "half_pixel":
        starts = starts - 0.5
    else:
        extents = np.maximum(extents, 1)
    for index, (start, extent) in enumerate(zip(starts, extents, strict=True)):
        grid = [sampling_ratio or max(math.ceil(size), 0) for size in extent / bins]
        shape = checked_shape((x.shape[1], bins[0], grid[0], bins[1], grid[1]))
        if not (x.size and all(grid)):
            continue
        ys, xs = (
            start[axis] + (np.arange(count) + 0.5) * extent[axis] / count
            for axis, count in enumerate(np.multiply(bins, grid))
        )
        terms = _bilinear_terms(x[batch_indices[index]], ys, xs)
        samples = reduce(np.maximum if pools_terms else np.add, terms).reshape(shape)
        result[index] = samples.mean(axis=(2, 4)) if mode == "avg" else samples.max(axis=(2, 4))
    return result


def _bin_slices(first: int, last: int, bins: int) -> list[slice]:
    """The pixels that each bin touches, of those from `first` to `last`."""
    extent = max(last - first + 1, 1)
    return [
        slice(max(first + i * extent // bins, 0), max(first - (-(i + 1) * extent // bins), 0))
        for i in range(bins)
    ]


@kernel("MaxRoiPool")
def max_roi_pool(
    x: Array, rois: Array, *, pooled_shape: Sequence[int], spatial_scale: float
) -> Array:
    """As in Fast R-CNN: the corners are rounded to pixels, and both belong to the region."""
    require(rois.shape[1:] == (5,), f"rois must have shape [num_rois, 5], not {list(rois.shape)}")
    corners = rois[:, 1:] * spatial_scale
    result = _pooled_zeros(x, corners, rois[:, 0], pooled_shape)
    for index, pixels in enumerate(np.trunc(corners + np.copysign(0.5, corners))):
        left, top, right, bottom = map(int, pixels)
        all_columns = _bin_slices(left, right, pooled_shape[1])
        for i, rows in enumerate(_bin_slices(top, bottom, pooled_shape[0])):
            for j, columns in enumerate(all_columns):
                region = x[int(rois[index, 0]), :, rows, columns]
                if region.size:
                    result[index, :, i, j] = region.max(axis=(1, 2))
    return result
