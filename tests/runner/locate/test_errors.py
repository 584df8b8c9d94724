"""The error of a large tensor is that of all its blocks together."""

import math

import numpy as np
import pytest
from nodes import normal

from onnx_conformance.runner.locate.errors import relative_error

LOWEST = np.finfo(np.float32).min


def test_one_wrong_element_counts_wherever_it_is():
    y = np.ones((300, 1000), np.float32)
    for position in (0, 150_000, y.size - 1):
        x = y.copy()
        x.flat[position] = 4
        assert relative_error(x, y) == pytest.approx(3 / math.sqrt(y.size))
        x.flat[position] = np.nan
        assert relative_error(x, y) == math.inf


def test_a_mask_in_one_block_hides_no_error_in_the_others():
    y = normal(0, (300, 1000))
    x = y * np.float32(1.02)
    y[-1, -5:], x[-1, -5:] = LOWEST, -np.inf
    assert relative_error(x, y) == pytest.approx(0.02, rel=1e-4)


def test_empty_tensors_have_no_error():
    assert relative_error(np.zeros((0, 3)), np.zeros((0, 3))) == 0
