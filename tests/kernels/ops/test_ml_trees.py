import operator

import numpy as np
import pytest
from hypothesis import given
from hypothesis import strategies as st
from nodes import assert_like_onnxruntime, assert_same, ref

from onnx_conformance.kernels.errors import InvalidInput
from onnx_conformance.kernels.schema import ML

MODES = {
    "BRANCH_LEQ": operator.le,
    "BRANCH_LT": operator.lt,
    "BRANCH_GTE": operator.ge,
    "BRANCH_GT": operator.gt,
    "BRANCH_EQ": operator.eq,
    "BRANCH_NEQ": operator.ne,
}
NODE_COLUMNS = [
    "treeids",
    "nodeids",
    "modes",
    "featureids",
    "values",
    "truenodeids",
    "falsenodeids",
]
AGGREGATES = {"SUM": sum, "MIN": min, "MAX": max, "AVERAGE": lambda votes: sum(votes) / 4}
seeds = st.integers(0, 2**16)


def random_forest(rng, trees=4):
    """The nodes and the votes, as tuples. Some trees are a single leaf."""
    nodes, votes = [], []
    for tree in range(trees):
        branches = int(rng.integers(6))
        for node in range(2 * branches + 1):
            mode = str(rng.choice(list(MODES))) if node < branches else "LEAF"
            feature, threshold, missing = rng.integers([3, 4, 2]).tolist()
            nodes.append(
                (tree, node, mode, feature, threshold, 2 * node + 1, 2 * node + 2, missing)
            )
            if mode == "LEAF":
                targets = rng.permutation(3)[: rng.integers(1, 4)]
                votes += [(tree, node, int(each), int(rng.integers(-9, 9))) for each in targets]
    return nodes, votes


def encoded(nodes, votes, prefix="target"):
    names = [f"nodes_{name}" for name in (*NODE_COLUMNS, "missing_value_tracks_true")]
    names += [f"{prefix}_{name}" for name in ("treeids", "nodeids", "ids", "weights")]
    return dict(zip(names, [*zip(*nodes, strict=True), *zip(*votes, strict=True)], strict=True))


def walked(nodes, votes, row, aggregate):
    by_id, reached = {node[:2]: node[2:] for node in nodes}, set()
    for tree in {node[0] for node in nodes}:
        at = 0
        while by_id[tree, at][0] != "LEAF":
            mode, feature, threshold, if_true, if_false, missing = by_id[tree, at]
            holds = missing if np.isnan(row[feature]) else MODES[mode](row[feature], threshold)
            at = if_true if holds else if_false
        reached.add((tree, at))
    cast = [[v[3] for v in votes if v[:2] in reached and v[2] == target] for target in range(3)]
    return [AGGREGATES[aggregate](each) if each else 0 for each in cast]


@given(seeds, st.sampled_from(list(AGGREGATES)))
def test_shuffled_trees_match_a_plain_walk(seed, aggregate):
    rng = np.random.default_rng(seed)
    nodes, votes = random_forest(rng)
    rng.shuffle(nodes)
    rng.shuffle(votes)
    x = rng.choice([0, 1, 2, 3, np.nan, np.inf], (9, 3))
    attributes = encoded(nodes, votes) | {"n_targets": 3, "aggregate_function": aggregate}
    actual = ref("TreeEnsembleRegressor", 3, [x], domain=ML, **attributes)
    assert_same(actual, np.float32([walked(nodes, votes, row, aggregate) for row in x]))


def test_a_large_batch_gives_what_its_rows_give():
    rng = np.random.default_rng(1)
    nodes, votes = random_forest(rng)
    x = rng.integers(4, size=(7, 3))
    attributes = encoded(nodes, votes) | {"aggregate_function": "MAX"}
    actual = ref("TreeEnsembleRegressor", 1, [np.tile(x, (2000, 1))], domain=ML, **attributes)
    assert_same(actual, np.float32([walked(nodes, votes, row, "MAX") for row in x] * 2000))


@given(seeds, st.sampled_from(["NONE", "SOFTMAX", "LOGISTIC", "SOFTMAX_ZERO"]))
def test_classifiers_match_onnxruntime(seed, post_transform):
    rng = np.random.default_rng(seed)
    assert_like_onnxruntime(
        "TreeEnsembleClassifier",
        3,
        [np.float32(rng.integers(4, size=(9, 3)))],
        outputs=2,
        domain=ML,
        classlabels_strings=["c", "a", "b"],
        base_values=[0.5, -0.25, 0],
        post_transform=post_transform,
        **encoded(*random_forest(rng), "class"),
    )


@given(seeds, st.integers(0, 3), st.sampled_from([np.float32, np.float64]))
def test_tree_ensemble_matches_onnxruntime(seed, aggregate, dtype):
    rng = np.random.default_rng(seed)
    modes = rng.integers(7, size=9)
    sets = [[*rng.permutation(4)[:2], np.nan] for _ in range(np.sum(modes == 6))]
    assert_like_onnxruntime(
        "TreeEnsemble",
        5,
        [dtype(rng.integers(4, size=(9, 3)))],
        domain=ML,
        n_targets=2,
        aggregate_function=aggregate,
        tree_roots=[0, 3, 6],
        nodes_modes=np.uint8(modes),
        nodes_featureids=rng.integers(3, size=9),
        nodes_splits=dtype(rng.integers(4, size=9)),
        membership_values=dtype(sets).ravel() if sets else None,
        nodes_trueleafs=[0, 1, 1] * 3,
        nodes_falseleafs=[0, 1, 1] * 3,
        nodes_truenodeids=[1, 0, 1, 4, 2, 3, 7, 4, 5],
        nodes_falsenodeids=[2, 6, 7, 5, 8, 9, 8, 10, 11],
        leaf_targetids=rng.integers(2, size=12),
        leaf_weights=dtype(rng.normal(size=12)),
    )


def stump(prefix="target", weights=(1, 2), threshold=0):
    leaves = [(0, node, "LEAF", 0, 0, 0, 0, 0) for node in (1, 2)]
    votes = [(0, 1, 0, weights[0]), (0, 2, 0, weights[1])]
    return encoded([(0, 0, "BRANCH_LEQ", 0, threshold, 1, 2, 0), *leaves], votes, prefix)


def test_int64_features_are_compared_exactly():
    x = np.array([[2**60 - 1], [2**60], [2**60 + 1]])
    actual = ref("TreeEnsembleRegressor", 3, [x], domain=ML, **stump(threshold=2**60))
    assert_same(actual, np.float32([[1], [1], [2]]))


@pytest.mark.parametrize(("mode", "leaf"), [(mode, 2 - (mode == "BRANCH_NEQ")) for mode in MODES])
def test_only_inequality_holds_for_a_threshold_of_nan(mode, leaf):
    attributes = stump(threshold=np.nan) | {"nodes_modes": [mode, "LEAF", "LEAF"]}
    actual = ref("TreeEnsembleRegressor", 3, [np.ones((1, 1))], domain=ML, **attributes)
    assert_same(actual, np.float32([[leaf]]))


@pytest.mark.parametrize(
    ("weights", "post_transform"), [((0.25, 1), "NONE"), ((-1, 2), "NONE"), ((-1, 2), "LOGISTIC")]
)
def test_a_binary_classifier_with_one_score_matches_onnxruntime(weights, post_transform):
    attributes = stump("class", weights) | {"post_transform": post_transform}
    inputs = [np.float32([[-1], [1]])]
    assert_like_onnxruntime(
        "TreeEnsembleClassifier",
        1,
        inputs,
        outputs=2,
        domain=ML,
        classlabels_int64s=[5, 7],
        **attributes,
    )


@pytest.mark.parametrize(
    ("change", "rule"),
    [
        ({"nodes_truenodeids": [0, 0, 0]}, "cycle"),
        (
            {
                "nodes_modes": ["BRANCH_LT", "BRANCH_LT", "LEAF"],
                "nodes_truenodeids": [1, 1, 0],
                "nodes_falsenodeids": [2, 2, 0],
            },
            "cycle",
        ),
        ({"nodes_truenodeids": [7, 0, 0]}, "names a node that its tree does not have"),
        ({"nodes_nodeids": [0, 1, 1]}, "only once"),
        ({"nodes_featureids": [1, 0, 0]}, r"feature ids must lie in \[0, 0\]"),
        ({"nodes_values": [0]}, "nodes_values must hold 3 values"),
        ({"target_ids": [0, -1]}, "target and class ids"),
        ({"base_values": [1, 2]}, "base_values must hold 1"),
        ({"n_targets": 2**40}, "past the limit"),
    ],
)
def test_broken_trees_are_refused(change, rule):
    with pytest.raises(InvalidInput, match=rule):
        ref("TreeEnsembleRegressor", 3, [np.ones((1, 1))], domain=ML, **stump() | change)
