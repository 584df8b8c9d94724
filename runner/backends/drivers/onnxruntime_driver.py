"""onnxruntime, around the faults of its Python binding."""

import ctypes
import os
import re
from collections.abc import Sequence
from typing import Any

import onnx

from onnx_conformance.cases.case import Feeds
from onnx_conformance.cases.models.lowering import lowerings, means_the_same, opset_before
from onnx_conformance.kernels.compiler import opsets_of
from onnx_conformance.kernels.datatypes import BY_TYPE_STRING, DataType
from onnx_conformance.kernels.errors import Unsupported
from onnx_conformance.kernels.native import to_native
from onnx_conformance.kernels.tensor import Tensor
from onnx_conformance.kernels.values import MapValue, Value, tensors_in, to_operand
from onnx_conformance.runner.backends.answer import Outputs
from onnx_conformance.runner.backends.driver import (
    LoweredRunFailed,
    choice,
    declining,
    named_inputs,
    output_values,
    require_options,
)
from onnx_conformance.runner.backends.spec import BackendError, BackendSpec

os.environ["ORT_DISABLE_TELEMETRY"] = "1"
import onnxruntime

_CPU = "CPUExecutionProvider"
_LEVELS = {
    "none": "DISABLE_ALL",
    "basic": "ENABLE_BASIC",
    "extended": "ENABLE_EXTENDED",
    "all": "ENABLE_ALL",
}
_OLDEST_OPSET = 7  # onnxruntime promises nothing before it

# Its exception classes do not tell declining from failing, so its messages have to.
_DECLINES = (
    "Could not find an implementation",
    "Failed to find kernel",
    "is till opset",
    "Unsupported model IR version",
    "is not a registered function/op",
    "not currently registered or supported",
    "No Op registered",
    "fallback to CPU EP has been explicitly disabled",
    "Failed to construct locale",  # this machine's lack, not the runtime's fault
    "Numpy_type",
    "No corresponding Numpy type",
    "Unable to handle object",
)
_NEWEST_OPSET = re.compile(r"ai\.onnx is till opset (\d+)")
_MISSING_KERNEL = re.compile(r"(?:an implementation for|find kernel for) (\w+)\(")


class OnnxRuntime:
    def __init__(self, spec: BackendSpec) -> None:
        require_options(spec.options, ("provider", "optimization", "lower"))
        self.version: str = onnxruntime.__version__
        self._provider = _provider(spec.options.get("provider", _CPU))
        self._may_lower = choice(spec.options, "lower", {"on": True, "off": False}, "on")
        level = choice(spec.options, "optimization", _LEVELS, "all")
        settings = self._settings = onnxruntime.SessionOptions()
        settings.graph_optimization_level = getattr(
            onnxruntime.GraphOptimizationLevel, f"ORT_{level}"
        )
        settings.intra_op_num_threads = settings.inter_op_num_threads = 1
        settings.log_severity_level = 4
        onnxruntime.set_default_logger_severity(4)
        if self._provider != _CPU:
            settings.add_session_config_entry("session.disable_cpu_ep_fallback", "1")
            settings.add_session_config_entry(
                "optimization.disable_specified_optimizers", "ConstantFolding"
            )

    def run(self, model: bytes, feeds: Feeds) -> Outputs:
        original = onnx.ModelProto.FromString(model)
        try:
            session = self._session(original)
        except Unsupported as refusal:
            if self._may_lower and (answer := self._run_lowered(original, feeds, str(refusal))):
                return answer
            raise
        return Outputs([_run(session, original, inputs) for inputs in feeds])

    def _run_lowered(self, model: onnx.ModelProto, feeds: Feeds, refusal: str) -> Outputs | None:
        newest, missing = _NEWEST_OPSET.search(refusal), _MISSING_KERNEL.search(refusal)
        opset = int(newest[1]) if newest else opset_before(model, missing[1] if missing else "")
        if not _OLDEST_OPSET <= opset < opsets_of(model).get("", 0):
            return None
        same = (each for each in lowerings(model, opset) if means_the_same(model, each, feeds))
        if (lowered := next(same, None)) is None:
            return None
        try:
            session = self._session(lowered)
            return Outputs([_run(session, lowered, inputs) for inputs in feeds], opset)
        except Unsupported as again:
            return self._run_lowered(lowered, feeds, str(again))
        except Exception as error:
            raise LoweredRunFailed(opset) from error

    def _session(self, model: onnx.ModelProto) -> Any:
        with declining(_DECLINES):
            session = onnxruntime.InferenceSession(
                model.SerializeToString(), self._settings, [self._provider], enable_fallback=False
            )
        if self._provider != _CPU:
            if session.get_providers()[0] != self._provider:
                raise Unsupported(f"{self._provider} did not start, and the CPU would have run it")
            if all(node.op_type == "Constant" for node in model.graph.node):
                raise Unsupported(f"there is no node for {self._provider} to run")
        return session


def _provider(name: str) -> str:
    available: list[str] = onnxruntime.get_available_providers()
    for provider in available:
        if provider.lower() in (name.lower(), f"{name.lower()}executionprovider"):
            return provider
    raise BackendError(f"there is no provider {name!r}; this build has {', '.join(available)}")


def _run(session: Any, model: onnx.ModelProto, inputs: Sequence[Value]) -> tuple[Value, ...]:
    if any(isinstance(x, MapValue) and x.values.data_type is not DataType.FLOAT for x in inputs):
        raise Unsupported("its Python binding carries only maps of floats")
    named = named_inputs(model, inputs)
    given: list[Tensor] = [tensor for value in inputs for tensor in tensors_in(value)]
    returned = [output.type for output in session.get_outputs()]
    narrow = (each.type_string for each in DataType if each >= DataType.BFLOAT16)
    has_narrow = any(tensor.data_type >= DataType.BFLOAT16 for tensor in given) or any(
        name in output for name in narrow for output in returned
    )
    if not has_narrow:
        if not all(_is_utf8(raw) for tensor in given for raw in tensor.strings):
            raise Unsupported("its Python binding carries only UTF-8 strings")
        natives = {name: to_native(to_operand(value)) for name, value in named.items()}
        with declining(_DECLINES):
            return output_values(session.run(None, natives), model)
    # `run` corrupts the narrow types, and OrtValues carry nothing but numeric tensors.
    numeric = {name for name, each in BY_TYPE_STRING.items() if each is not DataType.STRING}
    tensors = {name: x for name, x in named.items() if isinstance(x, Tensor) and not x.strings}
    if len(tensors) < len(named) or not numeric.issuperset(returned):
        raise Unsupported(
            "its Python binding cannot carry narrow types beside strings or sequences"
        )
    with declining(_DECLINES):
        values = {name: _to_ort_value(tensor) for name, tensor in tensors.items()}
        return tuple(map(_from_ort_value, session.run_with_ort_values(None, values)))


def _is_utf8(raw: bytes) -> bool:
    return raw.decode("utf-8", "ignore").encode() == raw


def _to_ort_value(tensor: Tensor) -> Any:
    value = onnxruntime.OrtValue.ortvalue_from_shape_and_type(tensor.shape, tensor.data_type.value)
    if value.tensor_size_in_bytes() != tensor.byte_size:
        raise Unsupported(f"its Python binding does not lay out {tensor.data_type} as ONNX does")
    ctypes.memmove(value.data_ptr(), bytes(tensor.data), tensor.byte_size)
    return value


def _from_ort_value(value: Any) -> Tensor:
    size = value.tensor_size_in_bytes()
    data = ctypes.string_at(value.data_ptr(), size) if size else b""
    return Tensor.from_bytes(DataType.from_code(value.element_type()), value.shape(), data)


def start(spec: BackendSpec) -> OnnxRuntime:
    return OnnxRuntime(spec)
