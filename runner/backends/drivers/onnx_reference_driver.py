"""The evaluator that ships with onnx, as a runtime like any other."""

from typing import Any

import onnx
from onnx.reference import ReferenceEvaluator

from onnx_conformance.cases.case import Feeds
from onnx_conformance.kernels.native import to_native
from onnx_conformance.kernels.values import to_operand
from onnx_conformance.runner.backends.answer import Outputs
from onnx_conformance.runner.backends.driver import named_inputs, output_values, require_options
from onnx_conformance.runner.backends.spec import BackendSpec


class OnnxReference:
    version = onnx.__version__

    def run(self, model: bytes, feeds: Feeds) -> Outputs:
        proto = onnx.ModelProto.FromString(model)
        evaluator = ReferenceEvaluator(proto)
        outputs = []
        for inputs in feeds:
            named = named_inputs(proto, inputs)
            natives = evaluator.run(None, {n: to_native(to_operand(x)) for n, x in named.items()})
            pairs = zip(natives, proto.graph.output, strict=True)
            outputs.append(output_values([_unboxed(*pair) for pair in pairs], proto))
        return Outputs(outputs)


def _unboxed(native: Any, info: onnx.ValueInfoProto) -> Any:
    """It hands back an optional that it made as a list of one, and one that it was given bare."""
    if not (info.type.HasField("optional_type") and isinstance(native, list) and len(native) == 1):
        return native
    holds_sequence = info.type.optional_type.elem_type.HasField("sequence_type")
    return native if holds_sequence and not isinstance(native[0], list | None) else native[0]


def start(spec: BackendSpec) -> OnnxReference:
    require_options(spec.options, ())
    return OnnxReference()
