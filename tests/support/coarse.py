"""A backend whose products have bfloat16 factors, or are zero: always, or beside other nodes."""

import ml_dtypes
from onnx.reference import ReferenceEvaluator
from onnx.reference.op_run import OpRun


class Prepared:
    def __init__(self, model, products):
        class MatMul(OpRun):
            def _run(self, a, b):
                if products == "zero" or (products == "fused" and len(model.graph.node) > 1):
                    return (a @ b * 0,)
                if products == "fused":
                    return (a @ b,)
                a16, b16 = (x.astype(ml_dtypes.bfloat16).astype(a.dtype) for x in (a, b))
                return (a16 @ b16,)

        self.evaluator = ReferenceEvaluator(model, new_ops=[MatMul])

    def run(self, inputs):
        return self.evaluator.run(None, dict(zip(self.evaluator.input_names, inputs, strict=True)))


def prepare(model, device, products="bfloat16"):
    return Prepared(model, products)
