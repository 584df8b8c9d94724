"""Runs a whole model on our own kernels."""

import onnx

from onnx_conformance.cases.case import Feeds
from onnx_conformance.kernels.compiler import compile_model
from onnx_conformance.kernels.registry import Registry
from onnx_conformance.kernels.values import Value, to_value


def run_reference(
    model: onnx.ModelProto, feeds: Feeds, registry: Registry | None = None
) -> list[tuple[Value, ...]]:
    plan = compile_model(model, registry=registry)
    return [tuple(map(to_value, plan.run(plan.bind(inputs)))) for inputs in feeds]
