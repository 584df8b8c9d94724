"""Decision trees as flat arrays, walked for all examples and all trees at once."""

from dataclasses import dataclass, field

import numpy as np

from onnx_conformance.kernels.datatypes import Array
from onnx_conformance.kernels.errors import checked_shape, require
from onnx_conformance.kernels.ops.ml_rules import excess_over, positions_in

# Whether each comparison holds below, at and above the threshold, in TreeEnsemble's numbering.
COMPARISONS = {
    "BRANCH_LEQ": (True, True, False),
    "BRANCH_LT": (True, False, False),
    "BRANCH_GTE": (False, True, True),
    "BRANCH_GT": (False, False, True),
    "BRANCH_EQ": (False, True, False),
    "BRANCH_NEQ": (True, False, True),
}
MEMBER = len(COMPARISONS)
AGGREGATES = ("AVERAGE", "SUM", "MIN", "MAX")

_HOLDS = np.array([*COMPARISONS.values(), (False, False, False)])
_VOTES_PER_BATCH = 2**16  # bounds the memory of a walk, and keeps it in the cache


def require_indices(indices: Array, size: int, name: str) -> None:
    require(((indices >= 0) & (indices < size)).all(), f"{name} must lie in [0, {size - 1}]")


@dataclass(frozen=True)
class Votes:
    """What the leaves give to the targets. A leaf may have any number of votes."""

    leaves: Array
    targets: Array
    weights: Array


@dataclass(frozen=True)
class Forest:
    """The branches are numbered from 0, and the leaves after them."""

    roots: Array
    modes: Array
    features: Array
    thresholds: Array
    missing_is_true: Array
    children: Array  # [branch, (if false, if true)]
    leaf_count: int
    votes: Votes
    # The sets of the BRANCH_MEMBER nodes, as pairs of a branch and a value.
    member_branches: Array = field(default_factory=lambda: np.zeros(0, np.int64))
    member_values: Array = field(default_factory=lambda: np.zeros(0))

    def scores(self, rows: Array, targets: int, aggregate: str) -> Array:
        """[example, target]. A target for which no leaf votes is 0."""
        scores = np.zeros(checked_shape((len(rows), targets)))
        require_indices(self.features, rows.shape[1], "feature ids")
        require_indices(self.votes.targets, targets, "target and class ids")
        self._require_no_cycle()
        by_leaf = np.argsort(self.votes.leaves, kind="stable")
        counts = np.bincount(self.votes.leaves, minlength=self.leaf_count)
        starts = np.cumsum(counts) - counts
        trees = max(len(self.roots), 1)
        step = max(_VOTES_PER_BATCH // (trees * int(counts.max(initial=1))), 1)
        for first in range(0, len(rows), step):
            leaves = self._leaves_reached(rows[first : first + step])
            cast = counts[leaves]
            visits = np.repeat(np.arange(len(leaves)), cast)
            skipped = starts[leaves] - (np.cumsum(cast) - cast)
            votes = by_leaf[np.arange(len(visits)) + skipped[visits]]
            cells = (first + visits // trees) * targets + self.votes.targets[votes]
            _aggregate_into(scores.reshape(-1), cells, self.votes.weights[votes], aggregate)
        return scores / trees if aggregate == "AVERAGE" else scores

    def _leaves_reached(self, rows: Array) -> Array:
        """For each example and then each tree."""
        branches = len(self.modes)
        nodes = np.tile(self.roots, len(rows))
        walking = np.flatnonzero(nodes < branches)
        while walking.size:
            at = nodes[walking]
            holds = self._test(at, rows[walking // len(self.roots), self.features[at]])
            nodes[walking] = following = self.children[at, holds.view(np.uint8)]
            walking = walking[following < branches]
        return np.asarray(nodes - branches)

    def _test(self, at: Array, values: Array) -> Array:
        excess = excess_over(values, self.thresholds[at])
        holds = _HOLDS[self.modes[at], np.add(excess >= 0, excess > 0, dtype=np.uint8)]
        if self.member_values.size:
            size = len(self.member_values)
            known = positions_in(self.member_values, self.member_values)
            asked = positions_in(self.member_values, values)
            holds |= (asked >= 0) & np.isin(at * size + asked, self.member_branches * size + known)
        # Only BRANCH_NEQ holds for a threshold of NaN.
        unordered = np.flatnonzero(np.isnan(excess) & (self.modes[at] != MEMBER))
        holds[unordered] &= _HOLDS[self.modes[at[unordered]], 2]
        return np.where(np.isnan(values), self.missing_is_true[at], holds)

    def _require_no_cycle(self) -> None:
        parents, sides = np.nonzero(self.children < len(self.modes))
        children = self.children[parents, sides]
        if (children > parents).all():
            return
        from scipy.sparse import csr_array
        from scipy.sparse.csgraph import connected_components

        links = csr_array((np.ones(len(parents)), (parents, children)), (len(self.modes),) * 2)
        components, _ = connected_components(links, connection="strong")
        is_acyclic = components == len(self.modes) and (children != parents).all()
        require(is_acyclic, "the nodes form a cycle, not a tree")


def _aggregate_into(scores: Array, cells: Array, weights: Array, aggregate: str) -> None:
    if aggregate in ("MIN", "MAX"):
        scores[cells] = weights  # start from a vote, not from 0
        (np.minimum if aggregate == "MIN" else np.maximum).at(scores, cells, weights)
    else:
        np.add.at(scores, cells, weights)
