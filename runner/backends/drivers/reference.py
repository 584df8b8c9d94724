"""Our own kernels."""

from importlib.metadata import version

import onnx

from onnx_conformance.cases.case import Feeds
from onnx_conformance.cases.models.reference import run_reference
from onnx_conformance.kernels.errors import InvalidInput
from onnx_conformance.kernels.registry import builtin_registry
from onnx_conformance.runner.backends.answer import Outputs
from onnx_conformance.runner.backends.driver import CaseBreaksSpec
from onnx_conformance.runner.backends.spec import BackendSpec


class Reference:
    def __init__(self) -> None:
        self.version = version("onnx-conformance")
        builtin_registry()

    def run(self, model: bytes, feeds: Feeds) -> Outputs:
        try:
            return Outputs(run_reference(onnx.ModelProto.FromString(model), feeds))
        except InvalidInput as error:
            raise CaseBreaksSpec(str(error)) from None


def start(_: BackendSpec) -> Reference:
    return Reference()
