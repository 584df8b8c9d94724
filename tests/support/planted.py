"""onnxruntime with a fault planted in one operator, for `locate` and `shrink` to find."""

import os

import numpy as np
import onnx
from onnx.helper import make_node

from onnx_conformance.cases.models.walking import graphs_of

os.environ["ORT_DISABLE_TELEMETRY"] = "1"
import onnxruntime


class Prepared:
    def __init__(self, model):
        options = onnxruntime.SessionOptions()
        options.intra_op_num_threads, options.log_severity_level = 1, 4
        self.session = onnxruntime.InferenceSession(model.SerializeToString(), options)

    def run(self, inputs):
        names = [each.name for each in self.session.get_inputs()]
        return self.session.run(None, dict(zip(names, inputs, strict=True)))


def prepare(model, device, op, name=None, after=None, **fault):
    """The fault is in each `op`, or only in the one of this `name` or right `after` an operator."""
    changed = onnx.ModelProto()
    changed.CopyFrom(model)
    for graph in graphs_of(changed):
        inputs = {x for node in graph.node if node.op_type == after for x in node.output}
        for index, node in reversed(list(enumerate(graph.node))):
            is_chosen = name in (None, node.name) and (not after or inputs & set(node.input))
            if node.op_type == op and is_chosen:
                plant(graph, index, **fault)
    return Prepared(changed)


def plant(graph, index, becomes=None, ignores=None, scales=None, output=0, type="float32"):
    """The node `becomes` another operator, `ignores` an attribute or `scales` an `output`."""
    node = graph.node[index]
    kept = [each for each in node.attribute if each.name != ignores]
    node.ClearField("attribute")
    node.attribute.extend(kept)
    node.op_type = becomes or node.op_type
    if scales and (result := node.output[int(output)]):
        node.output[int(output)], factor = f"{result}_right", f"{result}_factor"
        value = onnx.numpy_helper.from_array(np.array(float(scales), type))
        graph.node.insert(index + 1, make_node("Mul", [f"{result}_right", factor], [result]))
        graph.node.insert(index + 1, make_node("Constant", [], [factor], value=value))
