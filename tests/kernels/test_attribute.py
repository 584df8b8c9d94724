import numpy as np
import onnx
import pytest
from onnx import helper, numpy_helper

from onnx_conformance.kernels.attribute import Attribute, AttributeKind

TENSOR = numpy_helper.from_array(np.float32([1, 2]), "t")
ITEMS = {
    "FLOAT": 0.1,
    "INT": -(2**63),
    "STRING": b"\xff not UTF-8\0",
    "TENSOR": TENSOR,
    "SPARSE_TENSOR": helper.make_sparse_tensor(
        TENSOR, numpy_helper.from_array(np.int64([0, 3])), [5]
    ),
    "GRAPH": onnx.parser.parse_graph("g (float[N] x) => (float[N] y) {y = Neg(x)}"),
    "TYPE_PROTO": helper.make_optional_type_proto(
        helper.make_sequence_type_proto(
            helper.make_map_type_proto(7, helper.make_tensor_type_proto(1, [2, "N", None]))
        )
    ),
}


def test_there_are_all_14_kinds():
    assert {kind.name: kind.value for kind in AttributeKind} == {
        name: code for name, code in onnx.AttributeProto.AttributeType.items() if code
    }


@pytest.mark.parametrize("kind", AttributeKind, ids=lambda kind: kind.name)
def test_every_kind_round_trips(kind):
    item = ITEMS[kind.item.name]
    for value in ([], [item, item]) if kind.is_list else [item]:
        proto = helper.make_attribute("a", value, attr_type=kind.value)
        attribute = Attribute.from_proto(proto)
        assert attribute.kind is kind
        assert attribute.to_proto() == proto
        assert Attribute.of("a", kind, attribute.value) == attribute


def test_an_accessor_answers_only_for_its_kind():
    def answers(value):
        attribute = Attribute.from_proto(helper.make_attribute("a", value))
        names = ("int", "float", "text", "bytes", "ints", "shape")
        given = {name: getattr(attribute, f"as_{name}")() for name in names}
        return {name: answer for name, answer in given.items() if answer is not None}

    assert answers(0) == {"int": 0}
    assert answers(0.5) == {"float": 0.5}
    assert answers("é") == {"text": "é", "bytes": "é".encode()}
    assert answers([2, 0]) == {"ints": (2, 0), "shape": (2, 0)}
    assert answers([2, -1]) == {"ints": (2, -1)}
    assert answers(TENSOR) == {}
