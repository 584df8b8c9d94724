import pytest

from onnx_conformance.kernels.datatypes import DataType
from onnx_conformance.kernels.errors import InvalidInput
from onnx_conformance.kernels.sequence_descriptor import SequenceDescriptor as Descriptor
from onnx_conformance.kernels.value_types import OptionalType, SequenceType, TensorType

FLOAT, INT64 = DataType.FLOAT, DataType.INT64


def test_unknown_is_not_empty():
    assert Descriptor(FLOAT) != Descriptor(FLOAT, shapes=()) != Descriptor(None, shapes=())
    assert (Descriptor(FLOAT).length, Descriptor(FLOAT, shapes=()).length) == (None, 0)


def test_setting_the_shapes_sets_the_length():
    assert Descriptor(FLOAT, length="N").with_shapes([(2,), None]).length == 2
    with pytest.raises(InvalidInput, match="one shape per element"):
        Descriptor(FLOAT, ((2,),), 3)


def test_it_is_read_from_a_declared_type():
    declared = OptionalType(SequenceType(TensorType(FLOAT, (2, "N"))))
    assert Descriptor.from_declared(declared, "L") == Descriptor(FLOAT, None, "L")
    assert Descriptor.from_declared(declared, 1) == Descriptor(FLOAT, ((2, "N"),))


def test_it_follows_insertion_and_erasure():
    two = Descriptor(shapes=()).inserted(0, FLOAT, (1,)).inserted(0, FLOAT, (2,))
    assert two == Descriptor(FLOAT, ((2,), (1,)))
    assert two.erased(0).erased(0) == Descriptor(FLOAT, ())
    assert Descriptor(length=3).erased(0).length == 2
    assert Descriptor(length="N").erased(0).length is None
    with pytest.raises(InvalidInput, match="cannot hold a tensor of int64"):
        two.inserted(0, INT64, ())


def test_only_what_both_know_can_conflict():
    actual = Descriptor(FLOAT, ((2, 3),))
    assert Descriptor(None, (("N", 3),)).conflict(actual) is None
    assert Descriptor(INT64).conflict(actual)[0] == "type"
    assert Descriptor(length=2).conflict(actual)[0] == "shape"
    assert Descriptor(FLOAT, ((2, 4),)).conflict(actual)[0] == "shape"
