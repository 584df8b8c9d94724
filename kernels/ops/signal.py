"""Fourier transforms, their windows and the mel filter bank."""

import numpy as np
from numpy.lib.stride_tricks import sliding_window_view

from onnx_conformance.kernels.datatypes import Array, DataType
from onnx_conformance.kernels.errors import checked_shape, require
from onnx_conformance.kernels.registry import kernel
from onnx_conformance.kernels.rounding import round_to
from onnx_conformance.kernels.rules import (
    FLAG,
    normalize_axis,
    require_rank,
    require_shape,
    scalar,
)

OUTPUT_TYPES = tuple(
    int(each)
    for each in DataType
    if each <= DataType.BFLOAT16 and (each.is_float or each.is_integer)
)


def _signal(x: Array) -> Array:
    """Real or complex numbers from the last axis of 1 or 2."""
    require(
        x.ndim >= 2 and x.shape[-1] in (1, 2),
        f"the signal must have an axis of samples and a last one of 1 or 2, not {list(x.shape)}",
    )
    return (np.ascontiguousarray(x).view(np.complex128) if x.shape[-1] == 2 else x)[..., 0]


def _transform(signal: Array, length: int, axis: int, inverse: int, onesided: int) -> Array:
    require(length >= 1, f"the length of the transform must be positive, not {length}")
    checked_shape((*signal.shape[:axis], length, *signal.shape[axis + 1 :], 2))
    if onesided and inverse:
        require(np.iscomplexobj(signal), "a one-sided inverse transform needs complex input")
        return np.fft.irfft(signal, length, axis)[..., None]
    if onesided:
        require(np.isrealobj(signal), "a one-sided transform needs real input")
        spectrum = np.fft.rfft(signal, length, axis)
    else:
        spectrum = (np.fft.ifft if inverse else np.fft.fft)(signal, length, axis)
    return np.stack([spectrum.real, spectrum.imag], axis=-1)


@kernel("DFT", inverse=FLAG, onesided=FLAG)
def dft(
    x: Array,
    dft_length: Array | None = None,
    axis: Array | int | None = None,
    *,
    inverse: int,
    onesided: int,
) -> Array:
    signal = _signal(x)
    along = normalize_axis(-2 if axis is None else scalar(np.asarray(axis), "axis"), x.ndim)
    require(along < signal.ndim, "the last axis holds the real and imaginary parts, not samples")
    if dft_length is not None:
        length = scalar(dft_length, "dft_length")
    else:
        length = 2 * (x.shape[along] - 1) if onesided and inverse else x.shape[along]
    return _transform(signal, length, along, inverse, onesided)


@kernel("STFT", onesided=FLAG)
def stft(
    signal: Array,
    frame_step: Array,
    window: Array | None = None,
    frame_length: Array | None = None,
    *,
    onesided: int,
) -> Array:
    if signal.ndim == 2:  # as PyTorch exports a real signal
        signal = signal[..., None]
    require_rank(signal, 3, "signal")
    batch, samples, parts = signal.shape
    length = samples if window is None else window.size
    if frame_length is not None:
        length = scalar(frame_length, "frame_length")
    step = scalar(frame_step, "frame_step")
    require(step >= 1, f"frame_step must be positive, not {step}")
    require(1 <= length <= samples, f"a frame of {length} does not fit a signal of {samples}")
    checked_shape((batch, (samples - length) // step + 1, length, parts))
    frames = sliding_window_view(signal, length, axis=1)[:, ::step].swapaxes(2, 3)
    if window is not None:
        require_shape(window, [length], "window")
        frames = frames * window[:, None]
    return _transform(_signal(frames), length, 2, 0, onesided)


def _cast(values: Array, output_datatype: int) -> Array:
    target = DataType.from_code(output_datatype)
    return round_to(np.nan_to_num(values).astype(np.int64) if target.is_integer else values, target)


def _hann(size: Array, periodic: int) -> Array:
    """(1 - cos(2 pi n / D)) / 2. Windows built on it are exact at their ends and their peak."""
    [length] = checked_shape([scalar(size, "size")])
    period, n = length if periodic else length - 1, np.arange(length)
    return np.asarray(np.sin(np.pi * (np.minimum(n, period - n) / period)) ** 2)


@kernel("HannWindow", output_datatype=OUTPUT_TYPES, periodic=FLAG)
def hann_window(size: Array, *, output_datatype: int, periodic: int) -> Array:
    return _cast(_hann(size, periodic), output_datatype)


@kernel("HammingWindow", output_datatype=OUTPUT_TYPES, periodic=FLAG)
def hamming_window(
    size: Array,
    *,
    output_datatype: int,
    periodic: int,
    version: int,
    alpha: float = 25 / 46,
    beta: float = 21 / 46,
) -> Array:
    """The defaults are the fixed coefficients of version 17."""
    require(version < 29 or scalar(size, "size") > 0, "size must be positive")
    return _cast(alpha + beta * (2 * _hann(size, periodic) - 1), output_datatype)


@kernel("BlackmanWindow", output_datatype=OUTPUT_TYPES, periodic=FLAG)
def blackman_window(size: Array, *, output_datatype: int, periodic: int) -> Array:
    """0.42 - 0.5 cos(t) + 0.08 cos(2t), without the cancellation."""
    hann = _hann(size, periodic)
    return _cast(hann * (0.36 + 0.64 * hann), output_datatype)


def mel_corners(bands: int, lower: float, upper: float) -> Array:
    """In hertz. Even steps in mel(f) = 2595 log10(1 + f / 700) are even ratios in 700 + f."""
    ratios = ((700 + upper) / (700 + lower)) ** (np.arange(bands + 2) / (bands + 2))
    return np.asarray(lower + (700 + lower) * (ratios - 1))


@kernel("MelWeightMatrix", output_datatype=OUTPUT_TYPES)
def mel_weight_matrix(
    num_mel_bins: Array,
    dft_length: Array,
    sample_rate: Array,
    lower_edge_hertz: Array,
    upper_edge_hertz: Array,
    *,
    output_datatype: int,
) -> Array:
    """The text does not place the triangles. As in runtimes, their corners snap to whole bins."""
    length, rate = scalar(dft_length, "dft_length"), scalar(sample_rate, "sample_rate")
    require(length >= 1 and rate >= 1, "dft_length and sample_rate must be positive")
    bins, bands = checked_shape((length // 2 + 1, scalar(num_mel_bins, "num_mel_bins")))
    lower = scalar(lower_edge_hertz, "lower_edge_hertz")
    upper = scalar(upper_edge_hertz, "upper_edge_hertz")
    require(
        0 <= lower <= upper < bins * rate / (length + 1) or 0 <= lower <= upper == rate / 2,
        f"the edges {lower} and {upper} must ascend within the spectrum, 0 to {rate / 2} Hz",
    )
    corners = np.floor(mel_corners(bands, lower, upper) * (length + 1) / rate)
    left, peak, right = corners[:-2], corners[1:-1], corners[2:]
    at = np.arange(bins)[:, None]
    slopes = np.where(at < peak, (at - left) / (peak - left), (right - at) / (right - peak))
    return _cast(np.where(at == peak, 1.0, np.where(slopes > 0, slopes, 0.0)), output_datatype)
