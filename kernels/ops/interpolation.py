"""Reading an image between its pixels, for Resize, GridSample and DeformConv."""

import math
from collections.abc import Callable, Sequence

import numpy as np

from onnx_conformance.kernels.datatypes import Array, DataType
from onnx_conformance.kernels.errors import checked_shape, require
from onnx_conformance.kernels.rounding import truncate_to, widen

RADIUS = {"linear": 1, "cubic": 2}


def filter_taps(
    coordinates: Array, mode: str, *, a: float = -0.75, stretch: float = 1.0
) -> tuple[Array, Array]:
    """The pixels around each coordinate, and their weights, both as [taps, coordinates]."""
    reach = math.ceil(RADIUS[mode] * stretch)
    checked_shape((2 * reach, coordinates.size))
    pixels = np.arange(1 - reach, reach + 1)[:, None] + np.floor(coordinates).astype(np.int64)
    distance = np.abs(pixels - coordinates) / stretch
    if mode == "linear":
        return pixels, np.maximum(1 - distance, 0)
    # Keys' cubic convolution, factored so that it is exactly 0 at the other pixels.
    near = (distance - 1) * ((a + 2) * distance**2 - distance - 1)
    far = a * (distance - 1) * (distance - 2) ** 2
    return pixels, np.where(distance <= 1, near, np.where(distance < 2, far, 0))


def blender(indices: Array, weights: Array, size: int) -> Callable[[Array], Array]:
    """A function of `size` rows, whose row `i` sums `weights[t, i] * rows[indices[t, i]]`."""
    from scipy.sparse import csr_array

    taps, count = weights.shape
    starts = np.arange(count + 1) * taps
    matrix = csr_array((weights.T.flatten(), indices.T.flatten(), starts), (count, size))
    matrix.eliminate_zeros()  # an infinity that has no weight must not turn the sum into NaN
    return lambda rows: matrix @ rows


def as_inexact(x: Array) -> Array:
    data_type = DataType.of(x)
    require(data_type is not DataType.STRING, "strings can only be sampled in the mode nearest")
    return widen(x) if data_type.is_inexact else x.astype(np.float64)


def saturated(whole: Array, data_type: DataType) -> Array:
    """Whole float64 numbers in an integer type or as booleans. Cubic filters overshoot."""
    return whole > 0 if data_type is DataType.BOOL else truncate_to(whole, data_type)


def interpolate(x: Array, coordinates: Sequence[Array], mode: str, padding: str) -> Array:
    """Sample [N, C, D1, ..., Dr] at r arrays [N, ...] of pixel coordinates, giving [N, C, ...].

    `padding` is "zeros", "border", or a mirror: "reflect" at the centres of the outer pixels and
    "symmetric" at their edges.
    """
    (batch, channels), points = x.shape[:2], coordinates[0].shape
    shape = checked_shape((*points, channels))
    zero = "" if DataType.of(x) is DataType.STRING else 0
    if not x.size:
        require(padding == "zeros" or not math.prod(shape), "an empty image has no border")
        return np.moveaxis(np.full(shape, zero, x.dtype), -1, 1)
    indices = np.repeat(np.arange(batch), math.prod(points[1:]))[None]
    weights, undefined = np.ones(indices.shape), np.zeros(indices.size, bool)
    for size, along in zip(x.shape[2:], coordinates, strict=True):
        along = _brought_near(along.ravel(), size, padding)
        undefined |= np.isnan(along)
        pixels, factors = _padded_taps(np.nan_to_num(along), size, mode, padding)
        combined = checked_shape((len(indices) * len(pixels), along.size))
        indices = (indices[:, None] * size + pixels).reshape(combined)
        weights = (weights[:, None] * factors).reshape(combined)
    rows = np.moveaxis(x, 1, -1).reshape(-1, channels)
    if mode == "nearest":
        samples = rows[indices[0]]
        samples[weights[0] == 0] = zero
    else:
        samples = blender(indices, weights, len(rows))(rows)
    if undefined.any():
        require(DataType.of(samples).is_inexact, "a sampling location is not a number")
        samples[undefined] = np.nan
    return np.ascontiguousarray(np.moveaxis(samples.reshape(shape), -1, 1))


def _brought_near(coordinates: Array, size: int, padding: str) -> Array:
    """Coordinates that read the same values, and are small enough to be indices."""
    if padding in ("zeros", "border"):
        return np.clip(coordinates, -3, size + 2)
    return _mirrored(coordinates, size, padding)


def _mirrored(coordinates: Array, size: int, padding: str) -> Array:
    low, span = (0.0, size - 1) if padding == "reflect" else (-0.5, size)
    if not span:
        return coordinates * 0.0
    phase = np.abs(coordinates - low) % (2 * span)
    inside = (coordinates >= low) & (coordinates <= low + span)
    return np.where(inside, coordinates, low + np.minimum(phase, 2 * span - phase))


def _padded_taps(coordinates: Array, size: int, mode: str, padding: str) -> tuple[Array, Array]:
    if mode == "nearest":
        pixels, weights = np.rint(coordinates)[None], np.ones((1, coordinates.size))
    else:
        pixels, weights = filter_taps(coordinates, mode)
    if padding == "zeros":
        weights *= (pixels >= 0) & (pixels < size)
    elif padding != "border":
        pixels = _mirrored(pixels, size, padding)
    return np.clip(pixels, 0, size - 1).astype(np.int64, copy=False), weights
