"""onnxruntime with a fault planted in one operator, for `locate` and `shrink` to find."""

import os

import onnx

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


def prepare(model, device, op, becomes=None, ignores=None):
    """`op` either `becomes` another operator or `ignores` an attribute."""
    changed = onnx.ModelProto()
    changed.CopyFrom(model)
    for node in changed.graph.node:
        if node.op_type == op:
            kept = [each for each in node.attribute if each.name != ignores]
            node.ClearField("attribute")
            node.attribute.extend(kept)
            node.op_type = becomes or op
    return Prepared(changed)
