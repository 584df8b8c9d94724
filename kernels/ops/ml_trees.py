"""TreeEnsemble and its two forerunners: their encodings, read into one `Forest`."""

from collections.abc import Mapping, Sequence
from typing import Any

import numpy as np

from onnx_conformance.kernels.datatypes import Array
from onnx_conformance.kernels.errors import require
from onnx_conformance.kernels.ops.ml_forest import (
    AGGREGATES,
    COMPARISONS,
    MEMBER,
    Forest,
    Votes,
    require_indices,
)
from onnx_conformance.kernels.ops.ml_rules import (
    POST_TRANSFORMS,
    Strings,
    as_rows,
    class_labels,
    classified,
    positions_in,
)
from onnx_conformance.kernels.registry import kernel
from onnx_conformance.kernels.rules import require_rank
from onnx_conformance.kernels.schema import ML

NODE_MODES = (*COMPARISONS, "LEAF")


class _Table:
    """The attributes that share a prefix, as columns of one length."""

    def __init__(self, attributes: Mapping[str, Any], prefix: str, first_column: str) -> None:
        self._attributes, self._prefix = attributes, prefix
        self.length = np.size(attributes.get(f"{prefix}_{first_column}", ()))

    def ints(self, name: str) -> Array:
        name = f"{self._prefix}_{name}"
        return self._checked(name, np.array(self._attributes.get(name, ()), np.int64))

    def floats(self, name: str) -> Array:
        name = f"{self._prefix}_{name}"
        return self._checked(name, _floats(self._attributes, name))

    def flags(self, name: str) -> Array:
        """All false if the attribute is left out."""
        is_set = self._attributes.get(f"{self._prefix}_{name}")
        return self.ints(name) != 0 if is_set else np.zeros(self.length, bool)

    def _checked(self, name: str, column: Array) -> Array:
        require_rank(column, 1, name)
        require(
            column.size == self.length, f"{name} must hold {self.length} values, not {column.size}"
        )
        return column


def _floats(attributes: Mapping[str, Any], name: str) -> Array:
    """An attribute, or its twin of doubles."""
    forms = (np.asarray(attributes.get(each, ())) for each in (name, f"{name}_as_tensor"))
    given = [form for form in forms if form.size]
    require(len(given) <= 1, f"only one of {name} and {name}_as_tensor may be set")
    require(all(form.dtype.kind == "f" for form in given), f"{name} must hold floats")
    require(all(form.ndim == 1 for form in given), f"{name} must be 1-D")
    return given[0].astype(np.float64) if given else np.zeros(0)


def _member_sets(values: Array, modes: Array) -> tuple[Array, Array]:
    """The branch and the value of each member. The last set need not end in NaN."""
    branches, ends = np.flatnonzero(modes == MEMBER), np.isnan(values)
    sets = int(ends.sum()) + int(values.size and not ends[-1])
    require(sets == len(branches), f"membership_values has {sets} sets, not {len(branches)}")
    return branches[np.cumsum(ends)[~ends]], values[~ends]


@kernel(
    "TreeEnsemble",
    domain=ML,
    aggregate_function=range(len(AGGREGATES)),
    post_transform=range(len(POST_TRANSFORMS)),
)
def tree_ensemble(
    x: Array,
    *,
    aggregate_function: int,
    post_transform: int,
    tree_roots: Sequence[int],
    n_targets: int | None = None,
    **attributes: Any,
) -> Array:
    nodes, leaves = _Table(attributes, "nodes", "modes"), _Table(attributes, "leaf", "targetids")

    def children(side: str) -> Array:
        ids, is_leaf = nodes.ints(f"{side}nodeids"), nodes.ints(f"{side}leafs") != 0
        require_indices(ids[is_leaf], leaves.length, f"the leaves in nodes_{side}nodeids")
        require_indices(ids[~is_leaf], nodes.length, f"the nodes in nodes_{side}nodeids")
        return np.where(is_leaf, ids + nodes.length, ids)

    require(attributes["nodes_modes"].dtype == np.uint8, "nodes_modes must be uint8")
    roots, modes = np.array(tree_roots, np.int64), nodes.ints("modes")
    require_indices(roots, nodes.length, "tree_roots")
    require_indices(modes, MEMBER + 1, "nodes_modes")
    votes = Votes(np.arange(leaves.length), leaves.ints("targetids"), leaves.floats("weights"))
    forest = Forest(
        roots,
        modes,
        nodes.ints("featureids"),
        nodes.floats("splits"),
        nodes.flags("missing_value_tracks_true"),
        np.stack([children("false"), children("true")], axis=1),
        leaves.length,
        votes,
        *_member_sets(_floats(attributes, "membership_values"), modes),
    )
    scores = forest.scores(
        as_rows(x), _target_count(n_targets, votes), AGGREGATES[aggregate_function]
    )
    return list(POST_TRANSFORMS.values())[post_transform](scores)


def _target_count(n_targets: int | None, votes: Votes) -> int:
    return int(votes.targets.max(initial=0)) + 1 if n_targets is None else n_targets


def _forest_by_ids(attributes: Mapping[str, Any], vote_prefix: str) -> Forest:
    """The older encoding, in which a tree id and a node id name each branch and leaf."""
    nodes, votes = _Table(attributes, "nodes", "nodeids"), _Table(attributes, vote_prefix, "ids")
    names = np.array(attributes.get("nodes_modes", ()), object)
    require(len(names) == nodes.length, f"nodes_modes must hold {nodes.length} values")
    modes = positions_in(np.array(list(COMPARISONS), object), names)
    is_branch = modes >= 0
    branches = int(is_branch.sum())
    numbers = np.where(is_branch, np.cumsum(is_branch), branches + np.cumsum(~is_branch)) - 1
    trees, ids = nodes.ints("treeids"), nodes.ints("nodeids")

    def key(tree: Array, node: Array) -> Array:
        tree, node = positions_in(trees, tree), positions_in(ids, node)
        return np.where((tree >= 0) & (node >= 0), tree * nodes.length + node, -1)

    keys = key(trees, ids)
    require(len(np.unique(keys)) == nodes.length, "a node id may appear only once in each tree")

    def number_of(tree: Array, node: Array, name: str) -> Array:
        positions = positions_in(keys, key(tree, node))
        require((positions >= 0).all(), f"{name} names a node that its tree does not have")
        return np.asarray(numbers[positions])

    sides = [
        number_of(trees[is_branch], nodes.ints(side)[is_branch], f"nodes_{side}")
        for side in ("falsenodeids", "truenodeids")
    ]
    children = np.stack(sides, axis=1)
    orphans = np.flatnonzero(~np.isin(numbers, children))
    rooted, first = np.unique(trees[orphans], return_index=True)
    require(len(rooted) == len(np.unique(trees)), "the nodes form a cycle, not a tree")
    voters = number_of(votes.ints("treeids"), votes.ints("nodeids"), f"{vote_prefix}_nodeids")
    at_leaf = voters >= branches
    return Forest(
        numbers[orphans[first]],
        modes[is_branch],
        nodes.ints("featureids")[is_branch],
        nodes.floats("values")[is_branch],
        nodes.flags("missing_value_tracks_true")[is_branch],
        children,
        nodes.length - branches,
        Votes(
            voters[at_leaf] - branches, votes.ints("ids")[at_leaf], votes.floats("weights")[at_leaf]
        ),
    )


def _plus_base(scores: Array, base: Array) -> Array:
    require(len(base) in (0, scores.shape[1]), f"base_values must hold {scores.shape[1]} values")
    return scores + base if len(base) else scores


@kernel(
    "TreeEnsembleRegressor",
    domain=ML,
    aggregate_function=AGGREGATES,
    nodes_modes=NODE_MODES,
    post_transform=POST_TRANSFORMS,
)
def tree_ensemble_regressor(
    x: Array,
    *,
    aggregate_function: str,
    post_transform: str,
    n_targets: int | None = None,
    **attributes: Any,
) -> Array:
    forest = _forest_by_ids(attributes, "target")
    scores = forest.scores(as_rows(x), _target_count(n_targets, forest.votes), aggregate_function)
    return POST_TRANSFORMS[post_transform](_plus_base(scores, _floats(attributes, "base_values")))


@kernel("TreeEnsembleClassifier", domain=ML, nodes_modes=NODE_MODES, post_transform=POST_TRANSFORMS)
def tree_ensemble_classifier(
    x: Array,
    *,
    post_transform: str,
    classlabels_int64s: Sequence[int] | None = None,
    classlabels_strings: Strings | None = None,
    **attributes: Any,
) -> tuple[Array, Array]:
    labels = class_labels(
        classlabels_int64s=classlabels_int64s, classlabels_strings=classlabels_strings
    )
    forest, base = _forest_by_ids(attributes, "class"), _floats(attributes, "base_values")
    # Exporters write a binary model as the second class's score alone, under class id 0.
    has_one_score = len(labels) == 2 and len(base) < 2 and not forest.votes.targets.any()
    scores = _plus_base(forest.scores(as_rows(x), 1 if has_one_score else len(labels), "SUM"), base)
    if has_one_score:
        is_probability = post_transform in ("NONE", "PROBIT") and (forest.votes.weights >= 0).all()
        scores = np.hstack([1 - scores if is_probability else -scores, scores])
    return classified(labels, scores, post_transform)
