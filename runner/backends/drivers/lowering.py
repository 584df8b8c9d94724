"""No runtime, but the step that moves a model to an older opset.

It needs a worker too: onnx's converter may crash on a model, and the reference may not end.
"""

import numpy as np
import onnx

from onnx_conformance.cases.case import Feeds
from onnx_conformance.cases.models.lowering import first_lowering
from onnx_conformance.kernels.tensor import Tensor
from onnx_conformance.runner.backends.answer import Outputs
from onnx_conformance.runner.backends.spec import BackendSpec


class Lowering:
    version = ""

    def run(self, model: bytes, feeds: Feeds) -> Outputs:
        """The first data set lists the opsets to try, and gets the model's bytes, if any."""
        (opsets,), *data_sets = feeds
        assert isinstance(opsets, Tensor)
        lowered = first_lowering(
            onnx.ModelProto.FromString(model), opsets.numpy().tolist(), data_sets
        )
        octets = np.frombuffer(lowered.SerializeToString() if lowered else b"", np.uint8)
        return Outputs([(Tensor.from_numpy(octets),), *[()] * len(data_sets)])


def start(_: BackendSpec) -> Lowering:
    return Lowering()
