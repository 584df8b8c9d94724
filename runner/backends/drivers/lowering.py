"""No runtime, but the step that moves a model to an older opset.

It needs a worker too: onnx's converter may crash on a model, and the reference may not end.
"""

import numpy as np
import onnx

from onnx_conformance.cases.case import Feeds
from onnx_conformance.cases.models.lowering import lowerings, means_the_same
from onnx_conformance.kernels.tensor import Tensor
from onnx_conformance.runner.backends.answer import Outputs
from onnx_conformance.runner.backends.spec import BackendSpec


class Lowering:
    version = ""

    def run(self, model: bytes, feeds: Feeds) -> Outputs:
        """The first data set lists the opsets to try, and is answered with the model's bytes."""
        (opsets,), *data_sets = feeds
        assert isinstance(opsets, Tensor)
        original = onnx.ModelProto.FromString(model)
        for opset in opsets.numpy().tolist():
            for lowered in lowerings(original, opset):
                if means_the_same(original, lowered, data_sets):
                    octets = np.frombuffer(lowered.SerializeToString(), np.uint8)
                    return Outputs([(Tensor.from_numpy(octets),), *[()] * len(data_sets)])
        return Outputs([()] * len(feeds))


def start(_: BackendSpec) -> Lowering:
    return Lowering()
