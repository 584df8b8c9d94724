"""Nodes that break the spec in a way that numpy would not notice."""

import numpy as np
import onnx
import pytest
from nodes import assert_same, normal, ref

from onnx_conformance.kernels.backend import InvalidInput, run_node
from onnx_conformance.kernels.datatypes import DataType
from onnx_conformance.kernels.schema import ML
from onnx_conformance.kernels.values import sequence_of

X = normal(0, (1, 2, 4))
W = normal(1, (2, 2, 3))


def graph(text):
    return onnx.parser.parse_graph(text)


@pytest.mark.parametrize("outputs", [["values"], ["values", ""], ["", "indices"]])
def test_a_required_output_cannot_be_left_out(outputs):
    node = onnx.helper.make_node("TopK", ["x", "k"], outputs)
    with pytest.raises(InvalidInput, match=r"the output \w+ is required"):
        run_node(node, [X, np.array([1])])


def test_the_last_variadic_input_cannot_be_left_out():
    with pytest.raises(InvalidInput, match="none of inputs can be left unnamed"):
        ref("Concat", 13, [X, None], axis=0)


def test_a_node_takes_every_output_of_its_subgraph():
    branch = graph("g () => (a, b) { a = Constant<value_int=1>() b = Identity(a) }")
    with pytest.raises(InvalidInput, match="it has 2 outputs here, not 1"):
        ref("If", 21, [np.array(True)], then_branch=branch, else_branch=branch)


def test_an_unnamed_last_part_still_counts_in_a_split():
    node = onnx.helper.make_node("Split", ["x"], ["first", ""], axis=2)
    [first] = run_node(node, [X], opset_version=13)
    assert_same(first, X[..., :2])


def test_the_body_must_fit_even_an_empty_sequence():
    body = graph("g (float a, float b) => (float c) { c = Add(a, b) }")
    with pytest.raises(InvalidInput, match="its graph takes 2 inputs, not 1"):
        ref("SequenceMap", 17, [sequence_of([], DataType.FLOAT)], body=body)


@pytest.mark.parametrize(
    ("op", "name"),
    [
        *(("Conv", name) for name in ("strides", "dilations", "pads", "kernel_shape")),
        *(("ConvTranspose", name) for name in ("output_padding", "output_shape")),
    ],
)
def test_an_empty_list_is_not_an_absent_one(op, name):
    with pytest.raises(InvalidInput, match=name):
        ref(op, 22, [X, W], **{name: []})


def test_parameters_are_per_element_without_spatial():
    with pytest.raises(InvalidInput, match=r"scale must have shape \[2, 4\]"):
        ref("BatchNormalization", 7, [X, *[np.ones(2, np.float32)] * 4], spatial=0)


def test_the_two_rotary_caches_have_one_shape():
    inputs = [X, normal(1, (3, 2)), normal(2, (4, 2)), np.array([[0, 1]])]
    with pytest.raises(InvalidInput, match="sin_cache, like cos_cache"):
        ref("RotaryEmbedding", 23, inputs, num_heads=1)


def test_there_is_no_default_pattern():
    with pytest.raises(InvalidInput, match="pattern must be given"):
        ref("RegexFullMatch", 20, [np.array([""], object)])


@pytest.mark.parametrize("name", ["nodes_modes", "nodes_splits", "leaf_weights"])
def test_the_tensors_of_a_tree_are_vectors(name):
    stump = {
        "tree_roots": [0],
        "nodes_featureids": [0],
        "nodes_modes": np.zeros(1, np.uint8),
        "nodes_splits": np.zeros(1, np.float32),
        "nodes_truenodeids": [0],
        "nodes_trueleafs": [1],
        "nodes_falsenodeids": [1],
        "nodes_falseleafs": [1],
        "leaf_targetids": [0, 0],
        "leaf_weights": np.ones(2, np.float32),
    }
    with pytest.raises(InvalidInput, match=f"{name} must (be 1-D|have rank 1)"):
        ref("TreeEnsemble", 5, [X[0]], domain=ML, **stump | {name: stump[name][None]})
