import ml_dtypes
import numpy as np
import pytest
from hypothesis import given
from hypothesis import strategies as st
from nodes import assert_like_onnxruntime, assert_same, normal, ref

from onnx_conformance.kernels.errors import InvalidInput
from onnx_conformance.kernels.ops.recurrent import ACTIVATIONS, DIRECTIONS

GATES = {"RNN": 1, "GRU": 3, "LSTM": 4}
ops, directions, seeds = (
    st.sampled_from(list(GATES)),
    st.sampled_from(DIRECTIONS),
    st.integers(0, 999),
)


def layer(op, direction="forward", seed=0, steps=4, batch=3):
    """Every input, with 5 features and 2 hidden units."""
    count, width = 1 + (direction == "bidirectional"), GATES[op] * 2
    shapes = [(steps, batch, 5), (count, width, 5), (count, width, 2), (count, 2 * width)]
    shapes += [(count, batch, 2), (count, batch, 2), (count, 6)][: 3 if op == "LSTM" else 1]
    inputs = [normal(seed + i, shape) / 2 for i, shape in enumerate(shapes)]
    inputs.insert(4, np.random.default_rng(seed).integers(0, steps + 1, batch, np.int32))
    return inputs


@given(ops, directions, st.sampled_from([7, 14, 22]), st.sets(st.integers(3, 7)), seeds)
def test_any_choice_of_inputs_matches_onnxruntime(op, direction, opset, omitted, seed):
    inputs = [None if i in omitted else x for i, x in enumerate(layer(op, direction, seed))]
    attributes = {
        "RNN": {"clip": 0.5},
        "GRU": {"clip": 0.75, "linear_before_reset": seed % 2},
        "LSTM": {"input_forget": seed % 2},
    }[op]
    attributes |= {"direction": direction, "hidden_size": 2}
    assert_like_onnxruntime(op, opset, inputs, outputs=2 + (op == "LSTM"), **attributes)


@pytest.mark.parametrize("name", ACTIVATIONS)
def test_each_activation_matches_onnxruntime(name):
    assert_like_onnxruntime(
        "GRU",
        14,
        layer("GRU", "bidirectional"),
        outputs=2,
        hidden_size=2,
        direction="bidirectional",
        activations=["Sigmoid", name, "HardSigmoid", name],
        activation_alpha=[0.3, 0.4, 0.6],
        activation_beta=[0.7, 0.2, 0.1],
    )


@given(ops, directions, seeds)
def test_batch_first_is_a_transposition(op, direction, seed):
    inputs = layer(op, direction, seed)
    y, y_h = ref(op, 14, inputs, outputs=2, direction=direction)
    swapped = [x.swapaxes(0, 1) if i in (0, 5, 6) else x for i, x in enumerate(inputs)]
    actual = ref(op, 14, swapped, outputs=2, direction=direction, layout=1)
    assert_same(actual[0], y.transpose(2, 0, 1, 3))
    assert_same(actual[1], y_h.swapaxes(0, 1))


@pytest.mark.parametrize("op", GATES)
@pytest.mark.parametrize("opset", [1, 3])
def test_the_first_versions_agree_with_the_later_ones(op, opset):
    old = ref(op, opset, layer(op), outputs=2, output_sequence=1)
    for actual, expected in zip(old, ref(op, 14, layer(op), outputs=2), strict=True):
        assert_same(actual, expected)


def test_narrow_types_are_rounded_once():
    x, w, r = (each.astype(ml_dtypes.bfloat16) for each in layer("LSTM", steps=30)[:3])
    exact = ref("LSTM", 22, [each.astype(np.float64) for each in (x, w, r)])
    assert_same(ref("LSTM", 22, [x, w, r]), exact.astype(ml_dtypes.bfloat16))


def test_clip_bounds_the_cell_where_it_enters_its_activation_but_not_as_a_state():
    zeros, state = np.zeros((1, 4, 1)), np.full((1, 1, 1), 10.0)
    inputs = [state, zeros, zeros, None, None, None, state]
    _, y_h, y_c = ref("LSTM", 14, inputs, outputs=3, clip=1.0)
    assert (y_h.item(), y_c.item()) == (0.5 * np.tanh(1), 5)


@pytest.mark.parametrize("op", GATES)
@pytest.mark.parametrize(("steps", "batch"), [(0, 3), (4, 0)])
def test_empty_inputs(op, steps, batch):
    y, y_h = ref(op, 14, layer(op, steps=steps, batch=batch), outputs=2)
    assert (y.shape, y_h.shape) == ((steps, 1, batch, 2), (1, batch, 2))


@pytest.mark.parametrize(
    ("replaced", "attributes", "rule"),
    [
        ({0: normal(0, (4, 5))}, {}, "X must have rank 3"),
        ({}, {"hidden_size": 3}, "W must have shape"),
        ({3: normal(0, (1, 8))}, {}, "B must have shape"),
        ({4: np.int32([1, 5, 1])}, {}, r"sequence_lens must lie in \[0, 4\]"),
        ({6: normal(0, (3, 1, 2))}, {}, "initial_c must have shape"),
        ({7: normal(0, (1, 8))}, {}, "P must have shape"),
        ({}, {"activations": ["Tanh"]}, "must be 3 activations"),
        ({}, {"activations": ["Tanh", "Tanh", "Gelu"]}, "'Gelu' is none of"),
        ({}, {"direction": "sideways"}, "direction=sideways"),
        ({}, {"clip": -1.0}, "clip must not be negative"),
    ],
)
def test_refusals(replaced, attributes, rule):
    inputs = [replaced.get(i, x) for i, x in enumerate(layer("LSTM"))]
    with pytest.raises(InvalidInput, match=rule):
        ref("LSTM", 14, inputs, **attributes)
