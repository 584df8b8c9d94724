import numpy as np
import onnx
import pytest
from hypothesis import given
from hypothesis import strategies as st
from nodes import assert_same, ref
from onnx.reference import ReferenceEvaluator

from onnx_conformance.kernels.datatypes import DataType
from onnx_conformance.kernels.errors import InvalidInput
from onnx_conformance.kernels.gguf_blocks import FORMATS

groupings = st.sampled_from([(2, 1), (8, 1), (256, 1), (3, 5), (10, 3), (2, 62), (3, 39), (255, 7)])


def packed_row(codes, radix, size, word_bits):
    width, starts = (radix**size - 1).bit_length(), range(0, len(codes), size)
    stream = sum(code * radix ** (i % size) << i // size * width for i, code in enumerate(codes))
    return [stream >> bit & 2**word_bits - 1 for bit in range(0, len(starts) * width, word_bits)]


@given(groupings, st.integers(0, 70), st.sampled_from([DataType.UINT8, DataType.UINT32]))
def test_pack_follows_the_spec_and_unpack_undoes_it(grouping, count, storage):
    radix, size = grouping
    x = np.random.default_rng(count).integers(0, radix, (count, 2), dtype=np.uint8)
    rows = [packed_row(row, radix, size, storage.bits) for row in x.T.tolist()]
    attributes = {"radix": radix, "group_size": size, "axis": 0}
    packed = ref("Pack", 29, [x], output_type=storage.value, **attributes)
    assert_same(packed, np.array(rows, storage.dtype).T)
    assert_same(ref("Unpack", 29, [packed, np.array(count)], **attributes), x)


@pytest.mark.parametrize("name", FORMATS)
def test_random_blocks_decode_as_in_onnx_reference(name):
    block = FORMATS[name]
    x = np.random.default_rng(0).integers(0, 256, 600 * block.layout.itemsize, dtype=np.uint8)
    attributes = {"format": name, "shape": [300, 2 * block.elements]}
    peer = ReferenceEvaluator(onnx.helper.make_node("DequantizePacked", ["x"], ["y"], **attributes))
    with np.errstate(all="ignore"):
        [expected] = peer.run(None, {"x": x})
    assert_same(ref("DequantizePacked", 29, [x], **attributes), expected)


def test_no_blocks_decode_to_an_empty_tensor():
    attributes = {"format": "gguf:q4_k", "shape": [0, 256], "output_dtype": 11}
    assert_same(ref("DequantizePacked", 29, [np.uint8([])], **attributes), np.zeros((0, 256)))


@pytest.mark.parametrize(
    ("op", "count", "attributes", "rule"),
    [
        ("Pack", None, {}, "either bits"),
        ("Pack", None, {"bits": 8, "radix": 3, "group_size": 5}, "either bits"),
        ("Pack", None, {"bits": 7}, "below 128"),
        ("Pack", None, {"radix": 257, "group_size": 1}, "radix 257"),
        ("Pack", None, {"radix": 256, "group_size": 2**40}, "does not fit in int64"),
        ("Unpack", 3, {"bits": 3}, "3 codes take 2 words"),
        ("Unpack", -1, {"bits": 3}, "negative"),
        ("Unpack", 5, {"radix": 3, "group_size": 5}, "below 243"),
        ("DequantizePacked", None, {"format": "gguf:q4_0", "shape": [32]}, r"shape \[18\]"),
        ("DequantizePacked", None, {"format": "gguf:q4_0", "shape": [0, 5]}, "multiple of 32"),
        ("DequantizePacked", None, {"format": "gguf:Q4_0", "shape": [32]}, "no kernel accepts"),
    ],
)
def test_invalid_packings_are_refused(op, count, attributes, rule):
    inputs = [np.uint8([250])] + ([] if count is None else [np.array(count)])
    with pytest.raises(InvalidInput, match=rule):
        ref(op, 29, inputs, **attributes)


def test_codes_of_the_highest_rank_are_packed_and_unpacked():
    codes = np.array([1, 2], np.uint8).reshape((1,) * 31 + (2,))
    words = ref("Pack", 29, [codes], axis=-1, bits=4)
    assert words.ravel().tolist() == [0x21]
    assert_same(ref("Unpack", 29, [words, np.array(2)], axis=-1, bits=4), codes)
