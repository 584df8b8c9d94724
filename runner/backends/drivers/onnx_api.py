"""A user's backend with the `onnx.backend` API: a module, `module:attribute` or an entry point."""

import pkgutil
import sys
import unittest
from collections.abc import Mapping
from importlib.metadata import entry_points
from pathlib import Path
from typing import Any

import onnx

from onnx_conformance.cases.case import Feeds
from onnx_conformance.kernels.errors import Unsupported
from onnx_conformance.kernels.native import from_native, to_native
from onnx_conformance.kernels.value_types import type_from_proto
from onnx_conformance.kernels.values import Value, to_operand, to_value
from onnx_conformance.runner.backends.answer import Outputs
from onnx_conformance.runner.backends.built_in import BUILT_IN
from onnx_conformance.runner.backends.spec import ENTRY_POINT_GROUP, BackendError, BackendSpec


class OnnxApi:
    def __init__(self, backend: Any, version: str, options: Mapping[str, str]) -> None:
        self.version = version
        self._backend = backend
        self._options = dict(options)
        # As in onnx's own runner, the device is passed by position.
        self._device = self._options.pop("device", "CPU")
        if hasattr(backend, "supports_device") and not backend.supports_device(self._device):
            raise BackendError(f"it does not support the device {self._device}; set device=NAME")

    def run(self, model: bytes, feeds: Feeds) -> Outputs:
        # The backend gets a model of its own, which it may change.
        declared, given = onnx.ModelProto.FromString(model), onnx.ModelProto.FromString(model)
        try:
            if hasattr(self._backend, "is_compatible") and not self._backend.is_compatible(given):
                raise Unsupported("is_compatible() declines the model")
            prepared = self._backend.prepare(given, self._device, **self._options)
            outputs = []
            for inputs in feeds:
                natives = prepared.run([to_native(to_operand(value)) for value in inputs])
                outputs.append(_output_values(_listed(natives, declared), declared))
        except unittest.SkipTest as skip:  # onnx's BackendIsNotSupposedToImplementIt is one
            raise Unsupported(str(skip)) from None
        return Outputs(outputs)


def _listed(outputs: Any, model: onnx.ModelProto) -> list[Any]:
    if isinstance(outputs, Mapping):
        names = [info.name for info in model.graph.output]
        known = [outputs[name] for name in names if name in outputs]
        extra = [name for name in outputs if name not in names]
        if extra and len(known) < len(names):  # or it would take the place of the missing one
            raise ValueError(f"the model has no output {extra[0]!r}; it has {', '.join(names)}")
        return known + [outputs[name] for name in extra]
    if not isinstance(outputs, list | tuple):
        raise TypeError(f"run() must return a list of outputs, not a {type(outputs).__name__}")
    return list(outputs)


def _output_values(natives: list[Any], model: onnx.ModelProto) -> tuple[Value, ...]:
    """A backend's outputs as they are, however many it gave."""
    declared = [type_from_proto(info.type) for info in model.graph.output]
    return tuple(
        to_value(from_native(native, declared[index] if index < len(declared) else None))
        for index, native in enumerate(natives)
    )


def start(spec: BackendSpec) -> OnnxApi:
    sys.path.insert(0, str(Path.cwd()))
    registered = entry_points(group=ENTRY_POINT_GROUP)
    if spec.target in registered.names:
        point = registered[spec.target]
        backend, version = point.load(), point.dist.version if point.dist else ""
    else:
        backend = _import(spec.target, sorted(registered.names))
        package = sys.modules[spec.target.replace(":", ".").partition(".")[0]]
        version = str(getattr(backend, "__version__", getattr(package, "__version__", "")))
    if not hasattr(backend, "prepare"):
        raise BackendError("it has no prepare(); name what has one, as in module:attribute")
    return OnnxApi(backend, version, spec.options)


def _import(target: str, registered: list[str]) -> Any:
    module = target.partition(":")[0]
    if all(part.isidentifier() for part in target.replace(":", ".", 1).split(".")):
        try:
            return pkgutil.resolve_name(target if ":" in target else f"{target}:")
        except ModuleNotFoundError as error:
            if not f"{module}.".startswith(f"{error.name}."):
                raise  # the module is there, and something that it imports is not
    raise BackendError(
        f"unknown backend. Available: {', '.join([*BUILT_IN, *registered])}, any importable "
        "module or module:attribute with the onnx.backend API, server:PROGRAM and command:PROGRAM"
    )
