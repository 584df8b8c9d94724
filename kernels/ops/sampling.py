"""GridSample, and AffineGrid, which makes grids for it."""

import numpy as np

from onnx_conformance.kernels.datatypes import Array, DataType
from onnx_conformance.kernels.errors import checked_shape, require
from onnx_conformance.kernels.ops.interpolation import as_inexact, interpolate, saturated
from onnx_conformance.kernels.ops.windows import spatial_shape
from onnx_conformance.kernels.registry import kernel
from onnx_conformance.kernels.rules import FLAG, int_list, require_rank, require_shape

_PADDING_MODES = ("zeros", "border", "reflection")


@kernel(
    "GridSample",
    until=19,
    mode=("bilinear", "nearest", "bicubic"),
    padding_mode=_PADDING_MODES,
    align_corners=FLAG,
)
def grid_sample_2d(
    x: Array, grid: Array, *, mode: str, padding_mode: str, align_corners: int
) -> Array:
    require_rank(x, 4, "X")
    return grid_sample(
        x,
        grid,
        mode=mode.removeprefix("bi"),
        padding_mode=padding_mode,
        align_corners=align_corners,
    )


@kernel(
    "GridSample",
    since=20,
    mode=("linear", "nearest", "cubic"),
    padding_mode=_PADDING_MODES,
    align_corners=FLAG,
)
def grid_sample(
    x: Array, grid: Array, *, mode: str, padding_mode: str, align_corners: int
) -> Array:
    sizes = spatial_shape(x)
    require_rank(grid, x.ndim, "grid")
    require_shape(grid, (len(x), *grid.shape[1:-1], len(sizes)), "grid")
    # The grid lists the innermost axis first.
    coordinates = [
        in_pixels(grid[..., -1 - axis], size, align_corners) for axis, size in enumerate(sizes)
    ]
    if padding_mode == "reflection":
        padding_mode = "reflect" if align_corners else "symmetric"
    if mode == "nearest":
        return interpolate(x, coordinates, mode, padding_mode)
    y = interpolate(as_inexact(x), coordinates, mode, padding_mode)
    return y if DataType.of(x).is_inexact else saturated(_truncated(y), DataType.of(x))


@kernel("AffineGrid", align_corners=FLAG)
def affine_grid(theta: Array, size: Array, *, align_corners: int) -> Array:
    shape = int_list(size, "size")
    require(len(shape) in (4, 5), f"size must be (N, C, H, W) or (N, C, D, H, W), not {shape}")
    batch, _, *sizes = shape
    rank = len(sizes)
    require_shape(theta, (batch, rank, rank + 1), "theta")
    grid = np.zeros(checked_shape((batch, *sizes, rank)))
    columns = np.moveaxis(theta, -1, 0).reshape(rank + 1, batch, *[1] * rank, rank)
    for inner_axes, length in enumerate(reversed(sizes)):
        # With align_corners, the function body puts a lone pixel at -1.
        span = max(length - align_corners, 1)
        centres = (2 * np.arange(length) + 1 - align_corners - span) / span
        grid += columns[inner_axes] * centres.reshape(length, *[1] * (inner_axes + 1))
    return np.asarray(grid + columns[rank])


def in_pixels(normalized: Array, size: int, align_corners: int) -> Array:
    if align_corners and size == 1:
        return np.where(np.isnan(normalized), np.nan, 0)
    return normalized * ((size - align_corners) / 2) + (size - 1) / 2


def _truncated(y: Array) -> Array:
    """As Cast does, except that a whole number that was missed by rounding errors stays whole."""
    whole = np.rint(y)
    return np.where(np.isclose(y, whole, rtol=1e-14, atol=1e-13), whole, np.trunc(y))
