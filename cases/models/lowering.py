"""The same model at older opsets, for a runtime that declines it at its own."""

from collections.abc import Iterator
from contextlib import suppress

import numpy as np
import onnx
import onnx.version_converter

from onnx_conformance.cases.case import Feeds
from onnx_conformance.cases.models.reference import run_reference
from onnx_conformance.kernels.compiler import opsets_of
from onnx_conformance.kernels.errors import InvalidInput, Unsupported
from onnx_conformance.kernels.rounding import widen
from onnx_conformance.kernels.schema import canonical_domain, standard_versions
from onnx_conformance.kernels.values import Value, describe, tensors_in


def opset_before(model: onnx.ModelProto, op: str) -> int:
    """The last opset of the version of `op` before the model's; 0 if there is none."""
    later_versions = standard_versions().get(("", op), [])[1:]
    return max((v - 1 for v in later_versions if v <= opsets_of(model).get("", 0)), default=0)


def lowerings(model: onnx.ModelProto, opset: int) -> Iterator[onnx.ModelProto]:
    """Candidates only: either may mean something else. See `means_the_same`."""
    standard = {node.op_type for node in model.graph.node if not canonical_domain(node.domain)}
    if any(standard_versions().get(("", op), [0])[0] > opset for op in standard):
        return  # the converter takes long to find that an operator did not exist yet
    restamped = onnx.ModelProto()
    restamped.CopyFrom(model)
    yield _stamped(restamped, opset)
    # The converter raises these where it has no rule for an operator or a type.
    with suppress(
        RuntimeError, onnx.version_converter.ConvertError, onnx.shape_inference.InferenceError
    ):
        yield _stamped(onnx.version_converter.convert_version(model, opset), opset)


def _stamped(model: onnx.ModelProto, opset: int) -> onnx.ModelProto:
    imports = (entry for function in model.functions for entry in function.opset_import)
    for entry in (*model.opset_import, *imports):
        if not canonical_domain(entry.domain):
            entry.version = min(entry.version, opset)
    return model


def means_the_same(model: onnx.ModelProto, lowered: onnx.ModelProto, feeds: Feeds) -> bool:
    """Whether the reference accepts both, and gives exactly the same outputs for them."""
    try:
        pairs = zip(run_reference(lowered, feeds), run_reference(model, feeds), strict=True)
    except (InvalidInput, Unsupported):
        return False
    return all(len(ours) == len(its) and all(map(_is_same, ours, its)) for ours, its in pairs)


def _is_same(first: Value, second: Value) -> bool:
    return describe(first) == describe(second) and all(
        np.array_equal(widen(a.numpy()), widen(b.numpy()), equal_nan=a.data_type.is_inexact)
        for a, b in zip(tensors_in(first), tensors_in(second), strict=True)
    )
