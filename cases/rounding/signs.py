"""Random directions, for the trials that move every element of a tensor."""

import math

import numpy as np

from onnx_conformance.kernels.datatypes import Array


def random_signs(rng: np.random.Generator, shape: tuple[int, ...]) -> Array:
    """Draw 1 and -1. numpy draws the same as bools, but takes several times as long for many."""
    count = math.prod(shape)
    words = rng.integers(2**32, size=-(-count // 32), dtype=np.uint32).astype("<u4", copy=False)
    bits = np.unpackbits(words.view(np.uint8), count=count, bitorder="little")
    return np.asarray(bits.view(np.int8) * 2 - 1).reshape(shape)
