import numpy as np
import pytest
from hypothesis import given
from hypothesis import strategies as st
from hypothesis.extra.numpy import array_shapes
from nodes import assert_like_onnxruntime, normal, ref

from onnx_conformance.kernels.datatypes import DataType
from onnx_conformance.kernels.errors import InvalidInput
from onnx_conformance.kernels.ops.sequences import (
    sequence_empty,
    sequence_erase,
    sequence_insert,
    split_to_sequence,
)
from onnx_conformance.kernels.sequence_descriptor import SequenceDescriptor
from onnx_conformance.kernels.value_types import TensorType
from onnx_conformance.kernels.values import sequence_of

ONE = np.ones(1)
EMPTY = sequence_of([], DataType.DOUBLE)


@given(st.lists(st.tuples(st.booleans(), st.integers(-4, 4)), max_size=12))
def test_the_descriptor_follows_insertions_and_erasures(edits):
    sequence, shapes = sequence_empty(dtype=DataType.INT8), []
    for size, (inserts, position) in enumerate(edits):
        if inserts and abs(position) <= len(shapes):
            sequence = sequence_insert(sequence, np.ones(size, np.int8), np.array(position))
            shapes.insert(position, (size,))
        elif -len(shapes) <= position < len(shapes):
            sequence = sequence_erase(sequence, np.array(position))
            del shapes[position]
    assert sequence.descriptor == SequenceDescriptor(DataType.INT8, tuple(shapes))
    assert [item.shape for item in sequence.items] == shapes


def test_splitting_an_empty_axis_keeps_the_element_type():
    sequence = split_to_sequence(np.ones((0, 2), np.int8), axis=0, keepdims=1)
    assert sequence.descriptor == SequenceDescriptor(DataType.INT8, ())


@given(array_shapes(max_dims=3, max_side=4), st.integers(0, 2**16))
def test_splitting_and_joining_match_onnxruntime(shape, seed):
    rng, x = np.random.default_rng(seed), normal(seed, shape)
    axis = rng.integers(-x.ndim, x.ndim)
    assert_like_onnxruntime("SplitToSequence", 11, [x], axis=axis, keepdims=seed % 2)
    assert_like_onnxruntime("SplitToSequence", 11, [x, np.array(rng.integers(1, 6))], axis=axis)
    assert_like_onnxruntime("ConcatFromSequence", 11, [[x, -x]], axis=axis, new_axis=seed % 2)


@pytest.mark.parametrize(
    ("op", "inputs", "attributes", "rule"),
    [
        ("SequenceAt", [[ONE], np.array(1)], {}, r"outside \[-1, 0\]"),
        ("SequenceInsert", [[ONE], ONE, np.array(-2)], {}, r"outside \[-1, 1\]"),
        ("SequenceInsert", [EMPTY, np.array(1)], {}, "double cannot hold a tensor of int64"),
        ("SequenceErase", [EMPTY], {}, "nothing to erase"),
        ("ConcatFromSequence", [EMPTY], {"axis": 0}, "no shape"),
        ("SplitToSequence", [ONE, np.array(0)], {}, "must be positive"),
        ("Optional", [], {}, "needs the attribute type"),
        ("Optional", [ONE], {"type": TensorType(DataType.INT8)}, "against the attribute type"),
    ],
)
def test_invalid_input_is_refused(op, inputs, attributes, rule):
    with pytest.raises(InvalidInput, match=rule):
        ref(op, 18, inputs, **attributes)
