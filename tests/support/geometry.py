"""Random window attributes, and the windows that they mean, worked out by a plain loop."""

import numpy as np
from hypothesis import strategies as st

generators = st.integers(0, 2**16).map(np.random.default_rng)


def random_geometry(rng, rank=None):
    """An image's sizes, and attributes with which every window holds an element of it."""
    rank = rank or rng.integers(1, 4)
    kernel = rng.integers(1, 4, rank)
    attributes = {
        "kernel_shape": kernel,
        "strides": rng.integers(1, 4, rank),
        "dilations": rng.integers(1, 3, rank),
        "pads": rng.integers(np.tile(kernel, 2)),
    }
    return rng.integers(5, 8, rank).tolist(), {k: v.tolist() for k, v in attributes.items()}


def taps_inside(sizes, counts, *, kernel_shape, strides, dilations, pads):
    """Each window's index, with each of its taps and the pixel that the tap falls on."""
    for window in np.ndindex(*counts):
        for tap in np.ndindex(*kernel_shape):
            pixel = np.multiply(window, strides) + np.multiply(tap, dilations) - pads[: len(sizes)]
            if ((pixel >= 0) & (pixel < sizes)).all():
                yield window, tap, tuple(pixel)
