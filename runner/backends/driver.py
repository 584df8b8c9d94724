"""What a worker needs from a driver, and what the drivers share."""

import re
from collections.abc import Collection, Iterator, Mapping, Sequence
from contextlib import contextmanager
from typing import Any, Protocol

import onnx

from onnx_conformance.cases.case import Feeds
from onnx_conformance.cases.models.walking import fed_inputs
from onnx_conformance.kernels.errors import Unsupported
from onnx_conformance.kernels.native import from_native
from onnx_conformance.kernels.value_types import type_from_proto
from onnx_conformance.kernels.values import Value, to_value
from onnx_conformance.runner.backends.answer import NoOutputs, Outputs
from onnx_conformance.runner.backends.spec import BackendError


class Driver(Protocol):
    version: str

    def run(self, model: bytes, feeds: Feeds) -> Outputs:
        """Run each data set's inputs. NotImplementedError means that the backend declines."""


class CaseBreaksSpec(Exception):
    """Only the reference may say so."""


class LoweredRunFailed(Exception):
    """Labels its cause with the opset to which the model had been lowered."""

    def __init__(self, opset: int) -> None:
        self.opset = opset


class ProgramFailed(Exception):
    """An external program gave no answer, though the process that ran it lives on."""

    def __init__(self, failure: NoOutputs) -> None:
        self.failure = failure


def require_options(options: Mapping[str, str], known: Collection[str]) -> None:
    for name in options:
        if name not in known:
            raise BackendError(f"it has no option {name!r}; it has {', '.join(known) or 'none'}")


def choice(options: Mapping[str, str], name: str, values: Mapping[str, Any], default: str) -> Any:
    """What the option `name` selects from `values`."""
    chosen = options.get(name, default).lower()
    if chosen not in values:
        raise BackendError(f"{name} must be one of {', '.join(values)}, not {chosen!r}")
    return values[chosen]


@contextmanager
def declining(patterns: Collection[str]) -> Iterator[None]:
    """For a runtime whose messages alone tell declining from failing."""
    try:
        yield
    except Exception as error:
        lines = str(error).splitlines()
        for index, line in enumerate(lines):  # the reason may follow a long trace
            if any(re.search(pattern, line) for pattern in patterns):
                raise Unsupported(" ".join(" ".join(lines[index:]).split())) from None
        raise


def named_inputs(model: onnx.ModelProto, inputs: Sequence[Value]) -> dict[str, Value]:
    return dict(zip((info.name for info in fed_inputs(model)), inputs, strict=True))


def output_values(natives: Sequence[Any], model: onnx.ModelProto) -> tuple[Value, ...]:
    """A backend's outputs as they are, however many it gave."""
    declared = [type_from_proto(info.type) for info in model.graph.output]
    return tuple(
        to_value(from_native(native, declared[index] if index < len(declared) else None))
        for index, native in enumerate(natives)
    )
