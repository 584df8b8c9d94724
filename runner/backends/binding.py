"""The limits of a Python binding that carries only tensors, and only of some types."""

from collections.abc import Collection, Iterable, Sequence

import onnx

from onnx_conformance.cases.models.walking import fed_inputs
from onnx_conformance.kernels.datatypes import DataType
from onnx_conformance.kernels.errors import Unsupported
from onnx_conformance.kernels.tensor import Tensor
from onnx_conformance.kernels.value_types import TensorType, type_from_proto
from onnx_conformance.kernels.values import Value, describe
from onnx_conformance.runner.backends.driver import named_inputs

# The booleans, integers and real floats that numpy has without ml_dtypes.
PLAIN_TYPES = frozenset(each for each in DataType if each <= DataType.UINT64) - {DataType.STRING}


def require_carried(infos: Iterable[onnx.ValueInfoProto], carried: Collection[DataType]) -> None:
    """Decline a model that declares a value which cannot cross the binding."""
    for info in infos:
        declared = type_from_proto(info.type)
        if declared is None:
            continue
        if not isinstance(declared, TensorType) or declared.sparse:
            kind = str(info.type.WhichOneof("value")).removesuffix("_type").replace("_", " ")
            raise Unsupported(f"its Python binding carries no {kind} values")
        if declared.data_type and declared.data_type not in carried:
            raise Unsupported(f"its Python binding carries no {declared.data_type} tensors")


def named_tensors(
    model: onnx.ModelProto, inputs: Sequence[Value], carried: Collection[DataType]
) -> dict[str, Tensor]:
    require_carried(fed_inputs(model), carried)
    tensors = {}
    for name, value in named_inputs(model, inputs).items():
        if not isinstance(value, Tensor) or value.data_type not in carried:
            raise Unsupported(f"its Python binding cannot carry the input {describe(value)}")
        tensors[name] = value
    return tensors
