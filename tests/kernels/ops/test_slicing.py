import numpy as np
import pytest
from hypothesis import given
from hypothesis import strategies as st
from hypothesis.extra.numpy import array_shapes
from nodes import assert_like_onnxruntime, assert_same, normal, ref

from onnx_conformance.kernels.datatypes import DataType
from onnx_conformance.kernels.errors import InvalidInput

shapes = array_shapes(min_dims=2, max_dims=3, max_side=4)
seeds = st.integers(0, 2**16)


@pytest.mark.parametrize("size", [0, 1, 3])
@pytest.mark.parametrize("step", [-(2**63), -2, -1, 1, 2])
def test_slice_clamps_as_the_spec_says(size, step):
    bounds = [-(2**63), -4, -3, -1, 0, 2, 3, 2**63 - 1]
    for start, end in ((start, end) for start in bounds for end in bounds):
        first, last = (x + size if x < 0 else x for x in (start, end))
        top = size if step > 0 else size - 1
        first, last = min(max(first, 0), top), min(max(last, 0 if step > 0 else -1), top)
        actual = ref(
            "Slice", 13, [np.arange(size), *(np.array([x]) for x in (start, end, 0, step))]
        )
        assert actual.tolist() == list(range(first, last, step))


@given(shapes, st.sampled_from(["constant", "edge", "reflect", "wrap"]), seeds)
def test_long_pads_match_numpy(shape, mode, seed):
    x, pads = normal(seed, shape), np.random.default_rng(seed).integers(9, size=(2, len(shape)))
    assert_same(ref("Pad", 21, [x, pads.ravel()], mode=mode), np.pad(x, pads.T, mode))


@given(shapes, seeds)
def test_crops_and_triangles_match_onnxruntime(shape, seed):
    rng, x = np.random.default_rng(seed), normal(seed, shape)
    pads = np.concatenate([rng.integers(np.subtract(1, shape), 3), rng.integers(3, size=x.ndim)])
    assert_like_onnxruntime("Pad", 21, [x, pads], mode=str(rng.choice(["constant", "edge"])))
    assert_like_onnxruntime("CenterCropPad", 18, [x, rng.integers(1, 7, 2)], axes=[-1, 0])
    assert_like_onnxruntime("Trilu", 14, [x, np.array(rng.integers(-5, 5))], upper=seed % 2)


@pytest.mark.parametrize("data_type", [each for each in DataType if each <= DataType.INT2], ids=str)
def test_pad_keeps_every_type(data_type):
    x = np.array(["a\0"], object) if data_type is DataType.STRING else np.ones(1, data_type.dtype)
    assert_same(ref("Pad", 25, [x, np.array([1, 1]), x.reshape(())]), x.repeat(3))


def test_the_signatures_of_opset_1():
    x = np.float32([1, 2, 3])
    assert_same(ref("Pad", 1, [x], paddings=[1, 0], value=7), np.float32([7, 1, 2, 3]))
    assert_same(ref("Split", 1, [x, np.float32([1, 2])], outputs=2), [x[:1], x[1:]])
    assert_same(ref("Split", 1, [x], outputs=2, split=[2, 1]), [x[:2], x[2:]])


@pytest.mark.parametrize(
    ("op", "others", "attributes", "rule"),
    [
        ("Split", [], {"outputs": 2}, "either split or num_outputs"),
        ("Split", [], {"outputs": 4, "num_outputs": 4}, "only the last smaller"),
        ("Split", [[2, 2]], {"outputs": 2}, "must sum to 5"),
        ("Split", [[6, -1]], {"outputs": 2}, "negative length"),
        ("Slice", [[0], [1], [0], [0]], {}, "step cannot be 0"),
        ("Slice", [[0], [1, 2]], {}, "one length"),
        ("Pad", [[1]], {}, "2 entries"),
        ("Pad", [[-3, -3]], {}, "negative dimension"),
        ("Pad", [[2**62, 2**62]], {}, "past the limit"),
        ("Pad", [[-5, 1]], {"mode": "edge"}, "no elements to pad with"),
        ("CenterCropPad", [[1, 1]], {}, "1 entries"),
        ("Trilu", [], {}, "rank 2 or more"),
    ],
)
def test_invalid_input_is_refused(op, others, attributes, rule):
    with pytest.raises(InvalidInput, match=rule):
        ref(op, 21, [np.ones(5), *map(np.array, others)], **attributes)
