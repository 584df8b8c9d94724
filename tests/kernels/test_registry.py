import inspect
import subprocess
import sys

import numpy as np
import onnx
import pytest
from nodes import ref

from onnx_conformance.kernels.datatypes import DataType
from onnx_conformance.kernels.errors import InvalidInput
from onnx_conformance.kernels.registry import (
    NEWEST_READ_OPSET,
    AmbiguousKernel,
    KernelDef,
    Registry,
    builtin_registry,
)
from onnx_conformance.kernels.schema import find_schema

SCHEMAS = [
    find_schema(each.domain, each.name, each.since_version)
    for each in onnx.defs.get_all_schemas_with_history()
    if each.since_version <= NEWEST_READ_OPSET.get(each.domain, 0)
]


def test_every_version_but_gradient_has_a_kernel():
    missing = [str(each) for each in SCHEMAS if not builtin_registry().candidates(each)]
    assert (len(SCHEMAS), missing) == (675, ["Gradient-1"])


def test_no_kernel_overlooks_an_attribute():
    overlooked = [
        f"{schema} {name}"
        for schema in SCHEMAS
        for kernel in builtin_registry().candidates(schema)
        if all(p.kind is not inspect.Parameter.VAR_KEYWORD for p in kernel.parameters.values())
        for name in schema.attributes
        # consumed_inputs was a hint for memory reuse.
        if name not in (*kernel.parameters, *kernel.constraints, *kernel.ignores, "consumed_inputs")
    ]
    assert overlooked == []


def test_constraints_choose_exactly_one_kernel():
    def define(name, **constraints):
        def function():
            pass

        function.__name__ = name
        registry.add(KernelDef("", "Pad", 1, 29, constraints, function))

    registry, schema = Registry(), find_schema("", "Pad", 21)
    define("first", mode=("edge", "wrap"), T=(DataType.FLOAT,))
    define("second", mode=("wrap",))
    chosen = registry.select(schema, {"mode": "wrap", "T": DataType.INT8})
    assert chosen.function.__name__ == "second"
    assert registry.allowed_values(schema) == {"mode": ("edge", "wrap")}
    with pytest.raises(AmbiguousKernel, match=r"first .*; second"):
        registry.select(schema, {"mode": "wrap", "T": DataType.FLOAT})
    with pytest.raises(InvalidInput) as miss:
        registry.select(schema, {"mode": "edge", "T": DataType.INT8})
    assert str(miss.value) == (
        "no kernel accepts T=int8, mode=edge: "
        "first allows mode in [edge, wrap] and T in [float]; second allows mode in [wrap]"
    )


def test_types_come_from_the_schema():
    with pytest.raises(InvalidInput, match=r"Relu-13: X is tensor\(int32\), but must be one of"):
        ref("Relu", 13, [np.int32([1])])
    with pytest.raises(InvalidInput, match="T cannot be both"):
        ref("Add", 14, [np.float32([1]), np.float64([1])])


NEWER_ONNX = """
import numpy, onnx, onnx.parser
from onnx.defs import OpSchema
from onnx_conformance.kernels import backend

def run():
    text = '<ir_version: 10, opset_import: ["": 30]> g (float x) => (float y) {y = Relu(x)}'
    try:
        backend.prepare(onnx.parser.parse_model(text)).run([numpy.float32(1)])
    except backend.Unsupported as error:
        print(error)

run()
onnx.defs.C.set_domain_to_version("", 1, 30)
x, y = (OpSchema.FormalParameter(name, "tensor(float)") for name in "xy")
onnx.defs.register_schema(OpSchema("Relu", "", 30, inputs=[x], outputs=[y]))
run()
"""


def test_a_version_that_nobody_has_read_is_unsupported():
    output = subprocess.check_output([sys.executable, "-c", NEWER_ONNX], text=True).splitlines()
    assert "opset 30 of ai.onnx is newer than onnx" in output[0]
    assert output[1] == "Relu-30: the reference has no kernel for this version"
