import numpy as np
import pytest
from nodes import assert_same, ref

from onnx_conformance.kernels.errors import InvalidInput
from onnx_conformance.kernels.schema import TRAINING

MOMENTUM = {"alpha": 0.5, "beta": 0.25, "norm_coefficient": 0.5}
ADAM = {"alpha": 0.5, "beta": 0.75, "epsilon": 1, "norm_coefficient_post": 0.5}


@pytest.mark.parametrize(
    ("op", "updates", "given", "attributes", "expected"),
    [
        (
            "Adagrad",
            2,
            [4, 1, 7],
            {"decay_factor": 0.5, "epsilon": 2, "norm_coefficient": 0.5},
            [3.5, 16],
        ),
        ("Adam", 0, [9, 2, 4, 4], ADAM, [3.5, 3, 4]),
        ("Adam", 2, [9, 2, 4, 4], ADAM, [4.5 - 7**0.5 / 3, 3, 4]),
        ("Momentum", 0, [4, 2, 6], MOMENTUM | {"mode": "standard"}, [-10, 7]),
        ("Momentum", 1, [4, 2, 6], MOMENTUM | {"mode": "standard"}, [-4, 4]),
        ("Momentum", 1, [4, 2, 6], MOMENTUM | {"mode": "nesterov"}, [-8, 4]),
    ],
)
def test_a_step_of_two_tensors_follows_the_pseudo_code(op, updates, given, attributes, expected):
    def in_both_types(values):
        return [x for value in values for x in (np.float32([value] * 2), np.float64(value))]

    inputs = [np.float32(2), np.array(updates), *in_both_types(given)]
    actual = ref(op, 1, inputs, domain=TRAINING, outputs=2 * len(expected), **attributes)
    for ours, theirs in zip(actual, in_both_types(expected), strict=True):
        assert_same(ours, theirs, rtol=1e-15)


@pytest.mark.parametrize(
    ("sizes", "rule"), [([1, 1, 1, 1], "needs 3 inputs"), ([2, 3, 2], "do not broadcast")]
)
def test_tensors_that_do_not_pair_up_are_refused(sizes, rule):
    with pytest.raises(InvalidInput, match=rule):
        ref("Adagrad", 1, [np.array(1.0), np.array(0), *map(np.ones, sizes)], domain=TRAINING)
