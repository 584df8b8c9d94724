import mpmath
import numpy as np
import pytest
from hypothesis import given
from hypothesis import strategies as st
from hypothesis.extra.numpy import array_shapes, arrays
from nodes import assert_like_onnxruntime, assert_same, normal, ref

from onnx_conformance.kernels.errors import InvalidInput

OPS = ["Softmax", "LogSoftmax", "Hardmax"]


@pytest.mark.parametrize("op", OPS)
@given(array_shapes(max_dims=4), st.sampled_from([1, 11, 13]), st.integers(0, 2**16))
def test_every_version_matches_onnxruntime(op, shape, opset, seed):
    axis = seed % (2 * len(shape)) - len(shape)
    assert_like_onnxruntime(op, opset, [normal(seed, shape).round()], axis=axis)


@given(arrays(np.float64, 4, elements=st.integers(-300, 300)))
def test_log_softmax_keeps_relative_accuracy(x):
    with mpmath.workdps(300):
        total = mpmath.log(sum(map(mpmath.exp, x)))
        expected = np.float64([mpmath.mpf(each) - total for each in x])
    assert_same(ref("LogSoftmax", 13, [x]), expected, rtol=1e-15)


@pytest.mark.parametrize("op", OPS)
@pytest.mark.parametrize("opset", [11, 13])
def test_empty_inputs_pass_and_a_bad_axis_is_refused(op, opset):
    x = normal(0, (2, 0))
    assert_same(ref(op, opset, [x]), x)
    with pytest.raises(InvalidInput, match="axis 2 is outside"):
        ref(op, opset, [x], axis=2)


@pytest.mark.parametrize("offset", [0, -400, -740, -1e4, 400, 709, 1e4])
def test_softmax_rounds_once_wherever_the_peak_lies(offset):
    x = normal(0, (5, 40)) * 20 + np.float32(offset)
    x[0, :3] = -np.inf
    exact = ref("Softmax", 13, [x.astype(np.float64)])
    assert_same(ref("Softmax", 13, [x]), exact.astype(np.float32))
