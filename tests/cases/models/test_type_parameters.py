import pytest
from locating import parsed

from onnx_conformance.cases.case import Subject
from onnx_conformance.cases.models.type_parameters import bound_types, main_parameters, schema_of
from onnx_conformance.cases.selection import find_entry


@pytest.mark.parametrize(
    ("graph", "bound", "main"),
    [
        ("(bool[2] x, int64[1] a) => (bool[1] y) {y = ReduceMax(x, a)}", {"T": ["bool"]}, "T"),
        (
            "(int32[2] x, float16[2] r, float[1] s) => (int32[4] y) {y = Resize(x, r, s)}",
            {"T1": ["int32"], "T2": ["float16"]},
            "T1",
        ),
        (
            '(int32[2] x, float[1] s) => (int32[4] y) {y = Resize(x, "", s)}',
            {"T1": ["int32"]},
            "T1",
        ),
        (
            "(float[2] x) => (int32[2] y) {y = Cast<to = 6>(x)}",
            {"T1": ["float"], "T2": ["int32"]},
            "T1 T2",
        ),
        (
            "(bool[2] c, int8[2] x) => (int8[2] y) <int8 z = {0}> {y = Where(c, x, z)}",
            {"T": ["int8"]},
            "T",
        ),
        (
            "(float[2] x) => (float[2] y) {p = Constant<value = int64 {2}>()  y = Pow(x, p)}",
            {"T": ["float"], "T1": ["int64"]},
            "T",
        ),
        ("(seq(double[2]) x) => (int64 y) {y = SequenceLength(x)}", {"S": ["double"]}, "S"),
        ("(bool[2] x) => (bool[2] y) {y = Not(x)}", {"T": ["bool"]}, "T"),
    ],
)
def test_each_parameter_has_the_types_of_its_own_arguments(graph, bound, main):
    model = parsed(graph)
    schema = schema_of(Subject.of(model))
    assert (bound_types(model, schema), main_parameters(schema)) == (bound, main.split())


def test_an_expanded_twin_binds_nothing():
    entry = find_entry("node/test_softsign_expanded_ver18")
    assert bound_types(entry.load().model, schema_of(entry.subject)) is None
