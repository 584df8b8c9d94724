"""tract, through its Python binding."""

import os
import tempfile
from collections.abc import Mapping
from importlib.metadata import version
from pathlib import Path
from typing import Any

import onnx
import tract

from onnx_conformance.kernels.tensor import Tensor
from onnx_conformance.kernels.values import Value
from onnx_conformance.runner.backends.adapter import (
    Feeds,
    declining,
    output_values,
    require_options,
)
from onnx_conformance.runner.backends.binding import PLAIN_TYPES, named_tensors, require_carried
from onnx_conformance.runner.backends.spec import BackendSpec
from onnx_conformance.runner.outcome import Answer

_DECLINES = (
    r"Unimplemented\(\w+\)",
    "is not supported",
    "does not support",
    r"\bUnsupported ",
)


class Tract:
    def __init__(self) -> None:
        self.version = version("tract")
        self._loader = tract.onnx()

    def run(self, model: bytes, feeds: Feeds) -> Answer:
        proto = onnx.ModelProto.FromString(model)
        require_carried(proto.graph.output, PLAIN_TYPES)
        named = [named_tensors(proto, inputs, PLAIN_TYPES) for inputs in feeds]
        with tempfile.TemporaryDirectory() as folder, declining(_DECLINES):
            path = Path(folder, "model.onnx")  # it loads from nothing but a file
            path.write_bytes(model)
            runnable = self._loader.load(path).into_model().into_runnable()
            return Answer([_run(runnable, proto, tensors) for tensors in named])


def _run(runnable: Any, model: onnx.ModelProto, tensors: Mapping[str, Tensor]) -> tuple[Value, ...]:
    # The binding would pass a null pointer for each input that is missing.
    if runnable.input_count() != len(tensors):
        raise ValueError(f"it wants {runnable.input_count()} inputs, not {len(tensors)}")
    outputs = runnable.run([tensor.numpy() for tensor in tensors.values()])
    return output_values(list(map(_array, outputs)), model)


def _array(output: Any) -> Any:
    try:
        return output.to_numpy()
    except tract.TractError as error:
        if "TDim" not in str(error):
            raise
    # TDim is what tract calls an int64 that may be a dimension.
    return output.convert_to(tract.DatumType.I64).to_numpy()


def start(spec: BackendSpec) -> Tract:
    require_options(spec.options, ())
    os.environ["RUST_BACKTRACE"] = "0"  # or every message ends in one, which is slow to make
    return Tract()
