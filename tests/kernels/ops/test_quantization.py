import numpy as np
import pytest
from hypothesis import given
from hypothesis import strategies as st
from hypothesis.extra.numpy import array_shapes
from nodes import assert_like_onnxruntime, assert_same, normal, ref

from onnx_conformance.kernels.datatypes import DataType
from onnx_conformance.kernels.errors import InvalidInput

seeds = st.integers(0, 2**16)
TARGETS = [DataType[name].dtype for name in ("INT4", "UINT4", "INT8", "UINT8", "INT16", "UINT16")]


@given(array_shapes(min_dims=2, max_side=5), st.sampled_from(TARGETS), st.integers(0, 3), seeds)
def test_axes_and_blocks_match_onnxruntime(shape, dtype, block_size, seed):
    rng = np.random.default_rng(seed)
    axis = int(rng.integers(-len(shape), len(shape)))
    scale_shape = [shape[axis]]
    if block_size:
        scale_shape = list(shape)
        scale_shape[axis] = -(-shape[axis] // block_size)
    scale = rng.uniform(0.01, 1, scale_shape).astype(np.float32)
    inputs = [normal(seed, shape), scale, rng.integers(0, 8, scale_shape).astype(dtype)]
    attributes = {"axis": axis, "block_size": block_size}
    assert_like_onnxruntime("QuantizeLinear", 21, inputs, **attributes)
    inputs[0] = ref("QuantizeLinear", 21, inputs, **attributes)
    assert_like_onnxruntime("DequantizeLinear", 21, inputs, rtol=0, atol=0, **attributes)


@given(seeds, st.sampled_from([-5, 0, 5]))
def test_dynamic_quantization_matches_onnxruntime(seed, offset):
    x = normal(seed, (3, 9)) + offset
    assert_like_onnxruntime("DynamicQuantizeLinear", 11, [x], outputs=3, rtol=0, atol=0)


@pytest.mark.parametrize("size", [0, 3])
def test_an_empty_range_has_the_scale_one(size):
    y, scale, zero_point = ref("DynamicQuantizeLinear", 11, [np.zeros(size, np.float32)], outputs=3)
    assert (y.tolist(), scale, zero_point) == ([0] * size, 1, 0)


@pytest.mark.parametrize(("opset", "expected"), [(21, 3413), (23, 3414)])
def test_the_scale_sets_the_precision_from_opset_23(opset, expected):
    inputs = [np.float16([10240]), np.array(3, np.float16)]
    assert_same(ref("QuantizeLinear", opset, inputs, output_dtype=5), np.int16([expected]))


@pytest.mark.parametrize("scale_type", [DataType.INT32, DataType.FLOAT8E8M0], ids=str)
def test_scales_that_cannot_hold_a_quotient_divide_exactly(scale_type):
    inputs = [np.int32([6, 10, 23]), np.array(4, scale_type.dtype)]
    assert_same(ref("QuantizeLinear", 24, inputs), np.uint8([2, 2, 6]))


@pytest.mark.parametrize(
    ("opset", "scale_shape", "zero_shape", "attributes", "rule"),
    [
        (10, 4, 4, {}, "must be a scalar"),
        (13, 2, 2, {}, r"scale must have shape \[4\]"),
        (13, 4, 2, {}, "zero point must have shape"),
        (13, 4, 4, {"axis": 2}, "axis 2 is outside"),
        (21, (2, 2), (2, 2), {"block_size": 4}, r"scale must have shape \[2, 1\]"),
        (21, (), (), {"block_size": -1}, "must not be negative"),
        (21, (), (), {"output_dtype": 3}, "int8 is not uint8"),
        (23, (), (), {"precision": 6}, "must be a float type"),
    ],
)
def test_invalid_parameters_are_refused(opset, scale_shape, zero_shape, attributes, rule):
    inputs = [normal(0, (2, 4)), np.ones(scale_shape, np.float32), np.zeros(zero_shape, np.uint8)]
    with pytest.raises(InvalidInput, match=rule):
        ref("QuantizeLinear", opset, inputs, **attributes)
