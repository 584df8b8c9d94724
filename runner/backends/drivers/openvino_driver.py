"""OpenVINO, asked for accuracy rather than speed."""

import sys
from collections.abc import Mapping
from typing import Any

import numpy as np
import onnx

from onnx_conformance.cases.case import Feeds
from onnx_conformance.kernels.datatypes import DataType
from onnx_conformance.kernels.errors import Unsupported
from onnx_conformance.kernels.tensor import Tensor
from onnx_conformance.kernels.values import Value
from onnx_conformance.runner.backends.answer import Outputs
from onnx_conformance.runner.backends.binding import named_tensors, require_carried
from onnx_conformance.runner.backends.driver import declining, require_options
from onnx_conformance.runner.backends.spec import BackendSpec

# Importing openvino sends an event if this module can be imported; None forbids that.
sys.modules["openvino_telemetry"] = None  # type: ignore[assignment]
import openvino  # noqa: E402

_TYPES = {
    DataType.BOOL: "boolean",
    DataType.STRING: "string",
    DataType.FLOAT16: "f16",
    DataType.FLOAT: "f32",
    DataType.DOUBLE: "f64",
    DataType.BFLOAT16: "bf16",
    DataType.FLOAT8E4M3FN: "f8e4m3",
    DataType.FLOAT8E5M2: "f8e5m2",
    DataType.FLOAT8E8M0: "f8e8m0",
    DataType.FLOAT4E2M1: "f4e2m1",
    **{t: f"{t.family[0]}{t.bits}" for t in DataType if t.is_integer and t.bits >= 4},
}
_ELEMENT_TYPES = {ours: getattr(openvino.Type, name) for ours, name in _TYPES.items()}
_SETTINGS = {
    "INFERENCE_PRECISION_HINT": "f32",
    "EXECUTION_MODE_HINT": "ACCURACY",
    "INFERENCE_NUM_THREADS": 1,
}
_DECLINES = (
    "No conversion rule found for operations",
    "is not supported",
    "is only supported for",
    "plug-in doesn't support",
    r"\b[Uu]nsupported ",
)


class OpenVino:
    def __init__(self) -> None:
        self.version: str = openvino.__version__
        self._core = openvino.Core()

    def run(self, model: bytes, feeds: Feeds) -> Outputs:
        proto = onnx.ModelProto.FromString(model)
        require_carried(proto.graph.output, _TYPES)
        named = [named_tensors(proto, inputs, _TYPES) for inputs in feeds]
        with declining(_DECLINES):
            compiled = self._core.compile_model(self._core.read_model(model), "CPU", _SETTINGS)
            return Outputs([_run(compiled, tensors) for tensors in named])


def _run(compiled: Any, tensors: Mapping[str, Tensor]) -> tuple[Value, ...]:
    request = compiled.create_infer_request()
    for index, name in enumerate(_input_names(compiled, list(tensors))):
        request.set_input_tensor(index, _to_openvino(tensors[name]))
    request.infer(share_outputs=True)
    return tuple(_from_openvino(request.get_output_tensor(i)) for i in range(len(compiled.outputs)))


def _input_names(compiled: Any, names: list[str]) -> list[str]:
    """It drops inputs that it does not use, and renames one that it passes on as an output."""
    if len(compiled.inputs) == len(names):
        return names
    found = []
    for port in compiled.inputs:
        known = port.get_names() | {port.get_node().get_friendly_name()}
        matches = [name for name in names if name in known]
        if len(matches) != 1:
            raise Unsupported(f"its binding does not tell which input it calls {min(known)!r}")
        found += matches
    return found


def _to_openvino(tensor: Tensor) -> Any:
    if tensor.data_type is DataType.STRING:
        if any(b"\0" in raw for raw in tensor.strings):
            raise Unsupported("its Python binding cuts strings at a NUL")
        return openvino.Tensor(np.array(tensor.strings, np.bytes_).reshape(tensor.shape))
    made = openvino.Tensor(_ELEMENT_TYPES[tensor.data_type], openvino.Shape(tensor.shape))
    if tensor.byte_size:
        _octets(made)[:] = np.frombuffer(tensor.data, np.uint8)
    return made


def _from_openvino(made: Any) -> Tensor:
    """By its bytes, since the arrays that it hands out have the wrong dtype for narrow types."""
    data_type = next((t for t, its in _ELEMENT_TYPES.items() if its == made.element_type), None)
    if data_type is None:
        raise TypeError(f"it returned {made.element_type}, which is no type of the model")
    if data_type is DataType.STRING:
        return Tensor.from_numpy(made.bytes_data.reshape(tuple(made.shape)))
    return Tensor.from_bytes(data_type, made.shape, _octets(made).tobytes() if made.size else b"")


def _octets(made: Any) -> Any:
    return made.data.reshape(-1).view(np.uint8)


def start(spec: BackendSpec) -> OpenVino:
    require_options(spec.options, ())
    return OpenVino()
