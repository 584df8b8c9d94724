"""The reference, with a fault that only a size, an earlier run or threads bring out."""

from onnx_conformance.kernels import backend


class Prepared:
    def __init__(self, model, fault, threads):
        self.prepared, self.fault, self.threads = backend.prepare(model), fault, int(threads)
        self.sizes = []

    def run(self, inputs):
        [y] = self.prepared.run(inputs)
        y = y.copy()
        has_grown = bool(self.sizes) and y.size > self.sizes[0]
        self.sizes.append(y.size)
        if self.fault == "long" and inputs[0].shape[-1] >= 300:
            y.flat[-1] += 1
        elif self.fault == "buffer" and has_grown:
            y.flat[self.sizes[0] :] = 0
        elif self.fault == "raises" and has_grown:
            raise RuntimeError("the buffer is too small")
        elif self.fault == "race" and self.threads > 1 and len(self.sizes) == 3:
            y.flat[0] += 1
        return [y]


def prepare(model, device, fault, threads=1):
    return Prepared(model, fault, threads)
