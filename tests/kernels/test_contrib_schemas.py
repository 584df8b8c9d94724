import inspect

import numpy as np
import onnx
import onnx.parser
import pytest
from nodes import assert_same

from onnx_conformance.kernels.attribute import Attribute
from onnx_conformance.kernels.backend import run_model
from onnx_conformance.kernels.registry import builtin_registry
from onnx_conformance.kernels.schema import contrib_schemas, find_schema


@pytest.fixture(scope="module")
def registered():
    from onnxruntime.capi._pybind_state import get_all_operator_schema

    return {(s.domain, s.name): s for s in get_all_operator_schema() if s.since_version == 1}


def our_formals(formals):
    return [(p.name, p.type_parameter, p.optional, p.variadic, p.types) for p in formals]


def their_formals(schema, formals):
    """Only the copies between devices take sequences, which we leave out."""
    allowed = {
        each.type_param_str: {name for name in each.allowed_type_strs if "seq" not in name}
        for each in schema.type_constraints
    }
    return [
        (
            p.name,
            p.typeStr,
            p.option.name == "Optional",
            p.option.name == "Variadic",
            allowed.get(p.typeStr, {p.typeStr}),
        )
        for p in formals
    ]


def their_attribute(spec):
    default = onnx.AttributeProto.FromString(spec._default_value)
    return spec.type.name, spec.required, Attribute.from_proto(default) if default.type else None


@pytest.mark.parametrize("ours", contrib_schemas().values(), ids=lambda schema: schema.op)
def test_a_schema_is_the_one_that_onnxruntime_registers(ours, registered):
    theirs = registered[ours.domain, ours.op]
    assert our_formals(ours.inputs) == their_formals(theirs, theirs.inputs)
    assert our_formals(ours.outputs) == their_formals(theirs, theirs.outputs)
    assert ours.min_inputs == theirs.min_input
    assert {name: (x.kind.name, x.required, x.default) for name, x in ours.attributes.items()} == {
        name: their_attribute(spec) for name, spec in theirs.attributes.items()
    }


def test_each_schema_has_one_kernel_that_overlooks_no_attribute():
    for schema in contrib_schemas().values():
        (kernel,) = builtin_registry().candidates(schema)
        if all(p.kind is not inspect.Parameter.VAR_KEYWORD for p in kernel.parameters.values()):
            assert {*schema.attributes} <= {
                *kernel.parameters,
                *kernel.constraints,
                *kernel.ignores,
            }


def test_the_standard_takes_over_where_it_has_the_operator():
    versions = [find_schema("", "LayerNormalization", opset).version for opset in (11, 16, 17, 20)]
    assert versions == [1, 1, 17, 17]


def test_a_function_of_the_model_goes_before_a_kernel_of_that_name():
    model = onnx.parser.parse_model("""
        <ir_version: 10, opset_import: ["": 20, "com.microsoft": 1]>
        g (float[1] x) => (float[1] y) {y = com.microsoft.Gelu(x)}
        <domain: "com.microsoft", opset_import: ["": 20]> Gelu (x) => (y) {y = Neg(x)}""")
    assert_same(run_model(model, [np.float32([2])])[0], np.float32([-2]))
