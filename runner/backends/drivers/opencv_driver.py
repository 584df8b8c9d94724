"""OpenCV's dnn module."""

from collections.abc import Mapping
from typing import Any

import cv2
import numpy as np
import onnx

from onnx_conformance.cases.case import Feeds
from onnx_conformance.kernels.datatypes import DataType
from onnx_conformance.kernels.errors import Unsupported
from onnx_conformance.kernels.tensor import Tensor
from onnx_conformance.kernels.values import Value
from onnx_conformance.runner.backends.answer import Outputs
from onnx_conformance.runner.backends.binding import PLAIN_TYPES, named_tensors, require_carried
from onnx_conformance.runner.backends.driver import declining, output_values, require_options
from onnx_conformance.runner.backends.spec import BackendError, BackendSpec

# It takes these narrow types, but hands back every narrow type as a wider one.
_INPUT_TYPES = PLAIN_TYPES | {DataType.BFLOAT16, DataType.FLOAT8E4M3FN, DataType.FLOAT8E4M3FNUZ}
_DECLINES = (
    "Unsupported operations:",
    "The function/feature is not implemented",
    "is not supported",
    r"<= \(size_t\)MAX_DIMS",  # the highest rank that a Mat can have
)


class OpenCv:
    version: str = cv2.__version__

    def run(self, model: bytes, feeds: Feeds) -> Outputs:
        proto = onnx.ModelProto.FromString(model)
        require_carried(proto.graph.output, PLAIN_TYPES)
        named = [named_tensors(proto, inputs, _INPUT_TYPES) for inputs in feeds]
        with declining(_DECLINES):
            # By default a build may hand the model to onnxruntime.
            net = cv2.dnn.readNetFromONNX(np.frombuffer(model, np.uint8), cv2.dnn.ENGINE_OPENCV)
            return Outputs([_run(net, proto, tensors) for tensors in named])


def _run(net: Any, model: onnx.ModelProto, tensors: Mapping[str, Tensor]) -> tuple[Value, ...]:
    if net.empty() and not tensors:  # only setInput tells why a model did not load
        net.setInput(np.zeros(1, np.float32))
    for name, tensor in tensors.items():
        # A plain array's last axis may be taken for the channels of an image.
        net.setInput(cv2.Mat(tensor.numpy().copy(), wrap_channels=False), name)
    outputs = net.forward([info.name for info in model.graph.output])
    for output, info in zip(outputs, model.graph.output, strict=False):
        dims = info.type.tensor_type.shape.dim
        if output is None and any(dim.HasField("dim_value") and not dim.dim_value for dim in dims):
            raise Unsupported("its Python binding gives None for an empty tensor")
    return output_values(outputs, model)


def start(spec: BackendSpec) -> OpenCv:
    require_options(spec.options, ())
    if not hasattr(cv2.dnn, "ENGINE_OPENCV"):
        raise BackendError(f"it needs OpenCV 5.1 or later, not {cv2.__version__}")
    cv2.setNumThreads(1)
    return OpenCv()
