"""Operators that make, move or choose elements. Only Range computes any."""

import numpy as np

from onnx_conformance.cases.tolerance.error_model import Evaluation, Work, error_rule, exact
from onnx_conformance.kernels.datatypes import DataType

exact("Constant", "ConstantOfShape", "EyeLike", "Identity", "Shape", "Size")
exact("Reshape", "Flatten", "Squeeze", "Unsqueeze", "Transpose", "Expand", "Tile", "Concat")
exact("DepthToSpace", "SpaceToDepth", "Split", "Slice", "Pad", "CenterCropPad", "Trilu")
exact("Gather", "GatherElements", "GatherND", "Compress", "NonZero", "OneHot", "Unique")
exact("ReverseSequence", "TensorScatter")
exact("SequenceAt", "SequenceConstruct", "SequenceEmpty", "SequenceErase", "SequenceInsert")
exact("SequenceLength", "SplitToSequence", "ConcatFromSequence")
exact("Optional", "OptionalGetElement", "OptionalHasElement")
# These add no error of their own to that of their bodies.
exact("If", "Loop", "Scan", "SequenceMap")


@error_rule("Range")
def range_(node: Evaluation) -> Work:
    """The text multiplies, but the function body keeps a running sum, in the stash type."""
    start, _, delta = node.inputs
    steps = np.arange(node.outputs[0].size)
    own = node.input_type(0)
    is_stashed = own.bits == 16 and node.attributes["stash_type"] == DataType.FLOAT
    share = float(DataType.FLOAT.float_info.eps) / float(own.float_info.eps) if is_stashed else 1
    return Work(3 + share * steps, np.abs(start) + steps * np.abs(delta), ulps=0)
