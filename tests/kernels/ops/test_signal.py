import numpy as np
import pytest
from hypothesis import given
from hypothesis import strategies as st
from nodes import assert_like_onnxruntime, assert_same, normal, ref
from scipy.signal import get_window

from onnx_conformance.kernels.errors import InvalidInput

seeds, flags = st.integers(0, 2**16), st.integers(0, 1)


@given(seeds, st.sampled_from([0, 1, -2, -3]), st.integers(1, 7), flags, st.integers(1, 2))
def test_dft_is_the_sum_in_the_spec(seed, axis, length, inverse, parts):
    x = normal(seed, (3, 5, parts), np.float64)
    signal = np.moveaxis(x, axis, -2)[:, :length] @ np.array([1, 1j])[:parts]
    turns = np.outer(range(signal.shape[1]), range(length)) / length
    y = signal @ (np.exp(2j * np.pi * turns) / length if inverse else np.exp(-2j * np.pi * turns))
    expected = np.moveaxis(np.stack([y.real, y.imag], -1), -2, axis)
    assert_same(
        ref("DFT", 17, [x, np.int32(length)], axis=axis, inverse=inverse), expected, atol=1e-12
    )
    inputs = [x, np.array(length), np.array(axis)]
    assert_same(ref("DFT", 20, inputs, inverse=inverse), expected, atol=1e-12)


@pytest.mark.parametrize(("samples", "length"), [(6, None), (7, np.array(7))])
def test_the_one_sided_inverse_undoes_the_one_sided_transform(samples, length):
    x = normal(0, (2, samples, 1), np.float64)
    spectrum = ref("DFT", 20, [x], onesided=1)
    assert_same(ref("DFT", 20, [spectrum, length], onesided=1, inverse=1), x, atol=1e-12)


@given(seeds, st.integers(1, 5), st.integers(1, 9), flags, st.booleans())
def test_stft_matches_onnxruntime(seed, step, length, onesided, windowed):
    window = normal(seed + 1, length) if windowed else None
    inputs = [normal(seed, (2, 11, 1)), np.array(step), window, np.array(length)]
    assert_like_onnxruntime("STFT", 17, inputs, atol=1e-4, onesided=onesided)


@given(st.integers(2, 40), flags)
def test_windows_match_scipy(size, periodic):
    for op, opset, name, attributes in [
        ("HannWindow", 17, "hann", {}),
        ("BlackmanWindow", 17, "blackman", {}),
        ("HammingWindow", 17, ("general_hamming", 25 / 46), {}),
        ("HammingWindow", 29, ("general_hamming", 0.75), {"alpha": 0.75, "beta": 0.25}),
    ]:
        actual = ref(
            op, opset, [np.array(size)], periodic=periodic, output_datatype=11, **attributes
        )
        assert_same(actual, get_window(name, size, fftbins=bool(periodic)), atol=1e-14)


@pytest.mark.parametrize("op", ["HannWindow", "HammingWindow", "BlackmanWindow"])
def test_an_integer_window_keeps_its_peak(op):
    assert_same(ref(op, 17, [np.array(4)], output_datatype=3), np.int8([0, 0, 1, 0]))


@given(st.integers(1, 40), st.integers(2, 512), st.integers(0, 999), st.integers(1000, 8000))
def test_mel_weights_match_onnxruntime(bands, length, lower, upper):
    inputs = [*map(np.array, (bands, length, 16001)), np.float32(lower), np.float32(upper)]
    assert_like_onnxruntime("MelWeightMatrix", 17, inputs)


@pytest.mark.parametrize(
    ("op", "inputs", "attributes", "rule"),
    [
        ("DFT", [np.ones((4, 3))], {}, "a last one of 1 or 2"),
        ("DFT", [np.ones((4, 2)), None, -1], {}, "real and imaginary parts"),
        ("DFT", [np.ones((4, 2))], {"onesided": 1}, "needs real input"),
        ("DFT", [np.ones((4, 1)), 0], {}, "must be positive"),
        ("DFT", [np.ones((4, 1)), 2**40], {}, "past the limit"),
        ("STFT", [np.ones((1, 4, 1)), 0], {}, "frame_step must be positive"),
        ("STFT", [np.ones((1, 4, 1)), 1, np.ones(2), 3], {}, r"window must have shape \[3\]"),
        ("HannWindow", [-1], {}, "negative"),
        ("MelWeightMatrix", [2, 8, 100, 0.0, 90.0], {}, "within the spectrum"),
    ],
)
def test_invalid_input_is_refused(op, inputs, attributes, rule):
    with pytest.raises(InvalidInput, match=rule):
        ref(op, 20, [x if x is None else np.array(x) for x in inputs], **attributes)
