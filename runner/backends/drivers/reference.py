"""Our own kernels."""

from importlib.metadata import version

import onnx

from onnx_conformance.kernels.compiler import compile_model
from onnx_conformance.kernels.errors import InvalidInput
from onnx_conformance.kernels.registry import Registry, builtin_registry
from onnx_conformance.kernels.values import Value, to_value
from onnx_conformance.runner.backends.answer import Answer
from onnx_conformance.runner.backends.driver import CaseBreaksSpec, Feeds, require_options
from onnx_conformance.runner.backends.spec import BackendSpec


def run_reference(
    model: onnx.ModelProto, feeds: Feeds, registry: Registry | None = None
) -> list[tuple[Value, ...]]:
    plan = compile_model(model, registry=registry)
    return [tuple(map(to_value, plan.run(plan.bind(inputs)))) for inputs in feeds]


class Reference:
    def __init__(self) -> None:
        self.version = version("onnx-conformance")
        builtin_registry()

    def run(self, model: bytes, feeds: Feeds) -> Answer:
        try:
            return Answer(run_reference(onnx.ModelProto.FromString(model), feeds))
        except InvalidInput as error:
            raise CaseBreaksSpec(str(error)) from None


def start(spec: BackendSpec) -> Reference:
    require_options(spec.options, ())
    return Reference()
