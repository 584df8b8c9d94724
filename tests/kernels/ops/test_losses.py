import math

import numpy as np
import pytest
from hypothesis import given
from hypothesis import strategies as st
from hypothesis.extra.numpy import array_shapes
from nodes import assert_like_onnxruntime, assert_same, normal, ref

from onnx_conformance.kernels.errors import InvalidInput

OPS = ["NegativeLogLikelihoodLoss", "SoftmaxCrossEntropyLoss"]


@pytest.mark.parametrize("op", OPS)
@given(array_shapes(min_dims=2), st.sampled_from(["none", "sum", "mean"]), st.integers(0, 2**16))
def test_losses_match_onnxruntime(op, shape, reduction, seed):
    labels = np.random.default_rng(seed).integers(-1, shape[1], (shape[0], *shape[2:]))
    inputs = [normal(seed, shape), labels, abs(normal(seed, shape[1]))][: 2 + seed % 2]
    assert_like_onnxruntime(op, 13, inputs, reduction=reduction, ignore_index=-1, atol=1e-5)


def test_a_tiny_loss_keeps_its_digits():
    loss = ref("SoftmaxCrossEntropyLoss", 13, [np.float64([[90, 10]]), np.array([0])])
    assert_same(loss, np.array(math.exp(-80)), rtol=1e-15)


@pytest.mark.parametrize("op", OPS)
@pytest.mark.parametrize(
    ("shape", "rest", "rule"),
    [
        ((1, 3), [np.array([3])], "class 3 is outside"),
        ((1, 3), [np.array([-1])], "class -1 is outside"),
        ((1, 3), [np.array([0, 0])], "target must have shape"),
        ((1, 3), [np.array([0]), normal(0, 2)], "weights must have shape"),
        ((3,), [np.array(0)], "rank 2 or more"),
    ],
)
def test_refusals(op, shape, rest, rule):
    with pytest.raises(InvalidInput, match=rule):
        ref(op, 13, [normal(0, shape), *rest])
