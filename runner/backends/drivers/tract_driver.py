"""tract, through its Python binding."""

import os
import tempfile
from collections.abc import Mapping
from importlib.metadata import version
from pathlib import Path
from typing import Any

import onnx
import tract

from onnx_conformance.cases.case import Feeds
from onnx_conformance.cases.models.walking import fed_inputs
from onnx_conformance.kernels.datatypes import DataType
from onnx_conformance.kernels.tensor import Tensor
from onnx_conformance.kernels.values import Value
from onnx_conformance.runner.backends.answer import Outputs
from onnx_conformance.runner.backends.binding import PLAIN_TYPES, named_tensors, require_carried
from onnx_conformance.runner.backends.driver import declining, output_values, require_options
from onnx_conformance.runner.backends.spec import BackendSpec

_DECLINES = (r"Unimplemented\(\w+\)", "is not supported", "does not support", r"\bUnsupported ")


class Tract:
    def __init__(self) -> None:
        self.version = version("tract")
        self._loader = tract.onnx()

    def run(self, model: bytes, feeds: Feeds) -> Outputs:
        proto = onnx.ModelProto.FromString(model)
        require_carried(proto.graph.output, PLAIN_TYPES)
        named = [named_tensors(proto, inputs, PLAIN_TYPES) for inputs in feeds]
        with tempfile.TemporaryDirectory() as folder, declining(_DECLINES):
            path = Path(folder, "model.onnx")  # it loads from nothing but a file
            path.write_bytes(model)
            return Outputs([_run(self._loader.load(path), proto, tensors) for tensors in named])


def _run(loaded: Any, model: onnx.ModelProto, tensors: Mapping[str, Tensor]) -> tuple[Value, ...]:
    # The binding would pass a null pointer for each input that is missing.
    if loaded.input_count() != len(tensors):
        raise ValueError(f"it wants {loaded.input_count()} inputs, not {len(tensors)}")
    for index, (info, tensor) in enumerate(zip(fed_inputs(model), tensors.values(), strict=True)):
        if fact := _fact(info, tensor):
            loaded.set_input_fact(index, fact)
    runnable = loaded.into_model().into_runnable()
    outputs = runnable.run([tensor.numpy() for tensor in tensors.values()])
    return output_values(list(map(_array, outputs)), model)


def _fact(info: onnx.ValueInfoProto, tensor: Tensor) -> str | None:
    """It needs a number or a symbol for each dimension, and reads the model's symbols itself."""
    dims = info.type.tensor_type.shape.dim
    symbols = {axis: dim.dim_param for axis, dim in enumerate(dims) if dim.dim_param}
    if symbols and all(dim.dim_param or dim.dim_value > 0 for dim in dims):
        return None
    data_type = tensor.data_type
    name = "bool" if data_type is DataType.BOOL else f"{data_type.family[0]}{data_type.bits}"
    return ",".join([*(symbols.get(axis, str(n)) for axis, n in enumerate(tensor.shape)), name])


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
