"""No runtime, but a model-to-model tool under test."""

import pkgutil
import re
import sys
from importlib.metadata import version
from pathlib import Path

import numpy as np
import onnx

from onnx_conformance.cases.case import Feeds
from onnx_conformance.cases.models.walking import nodes_of
from onnx_conformance.kernels.compiler import opsets_of
from onnx_conformance.kernels.schema import canonical_domain
from onnx_conformance.kernels.tensor import Tensor
from onnx_conformance.runner.backends.answer import Outputs
from onnx_conformance.runner.backends.built_in import TRANSFORMS
from onnx_conformance.runner.backends.drivers.transformation import apply_transform
from onnx_conformance.runner.backends.spec import BackendError, BackendSpec

_UNKNOWN_OPERATOR = re.compile(r"No Op registered for (\w+) with domain_version of (\d+)")


class Transform:
    def __init__(self, name: str) -> None:
        target = TRANSFORMS.get(name, name)
        sys.path.insert(0, str(Path.cwd()))
        try:
            self._function = pkgutil.resolve_name(target)
        except Exception as error:
            is_missing = isinstance(error, ModuleNotFoundError) and error.name == name
            advice = f"it needs the extra '{name}'. Run `pip install {name}`"
            raise BackendError(advice if is_missing else f"{target}: {error!r}") from None
        if not callable(self._function):
            raise BackendError(f"{target} is no function")
        package = sys.modules[target.partition(":")[0].partition(".")[0]]
        self.version = (
            version(name) if name in TRANSFORMS else str(getattr(package, "__version__", ""))
        )

    def run(self, model: bytes, feeds: Feeds) -> Outputs:
        """The one data set is answered with the new model, and with what is wrong with it."""
        try:
            result, problem = apply_transform(self._function, model)
        except Exception as error:
            cause = _first_cause(error)
            if _is_about_a_new_node(cause, model):
                raise RuntimeError(f"it refuses a node of its own making: {cause}") from None
            raise cause from None
        return Outputs([(_octets(result.SerializeToString()), _octets(problem.encode()))])


def _first_cause(error: BaseException) -> BaseException:
    """A pass manager's own error says only that some pass failed."""
    while error.__cause__ and not isinstance(error, NotImplementedError):
        error = error.__cause__
    return error


def _is_about_a_new_node(error: BaseException, original: bytes) -> bool:
    """A tool's checker misses an operator alike if it is too old, and if the tool went wrong."""
    if not (unknown := _UNKNOWN_OPERATOR.search(str(error))):
        return False
    model = onnx.ModelProto.FromString(original)
    nodes = [node for node in nodes_of(model) if node.op_type == unknown[1]]
    imports = [opsets_of(model), *map(opsets_of, model.functions)]
    versions = {opsets.get(canonical_domain(node.domain)) for node in nodes for opsets in imports}
    return int(unknown[2]) not in versions


def _octets(data: bytes) -> Tensor:
    return Tensor.from_numpy(np.frombuffer(data, np.uint8))


def start(spec: BackendSpec) -> Transform:
    return Transform(spec.name)
