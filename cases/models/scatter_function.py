"""Our ScatterNd as a model-local function of standard operators, for every other backend."""

import onnx
import onnx.parser

from onnx_conformance.kernels.datatypes import DataType
from onnx_conformance.kernels.ops.scatter import ScatterNd
from onnx_conformance.kernels.schema import OWN

OPSET = 18
_FUNCTIONS_IR_VERSION = 8


def attach_lowering(model: onnx.ModelProto, descriptor: ScatterNd) -> onnx.ModelProto:
    reduction = {"update": "none", "sub": "add"}.get(descriptor.function, descriptor.function)
    # Subtracting from zero serves unsigned types too, which Neg does not.
    negated = "Sub(zero, updates)" if descriptor.function == "sub" else "Identity(updates)"
    start = "Identity(first)" if descriptor.input_enabled else "Expand(zero, shape)"
    shape = "" if descriptor.input_enabled else f"shape = Cast<to = {DataType.INT64.value}>(first)"
    function = onnx.parser.parse_function(f"""
        <domain: "{OWN}", opset_import: ["": {OPSET}]>
        ScatterNd <function, input_enabled, axis, axis_enabled> (first, indices, updates) => (y) {{
            integer_zero = Constant<value_int = 0>()
            zero = CastLike(integer_zero, updates)
            {shape}
            data = {start}
            positions = Cast<to = {DataType.INT64.value}>(indices)
            operands = {negated}
            y = ScatterND<reduction = "{reduction}">(data, positions, operands)
        }}""")
    model.functions.append(function)
    model.opset_import.add(domain="", version=OPSET)
    model.ir_version = max(model.ir_version, _FUNCTIONS_IR_VERSION)
    return model
