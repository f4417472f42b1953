"""Forests that answer for their own training rows without those rows' units."""

from __future__ import annotations

from dataclasses import dataclass
from typing import Any, NamedTuple

import numpy as np
from scipy import sparse
from sklearn import config_context
from sklearn.tree import DecisionTreeRegressor, ExtraTreeRegressor

from .._trees import Nodes, sklearn_nodes
from .._typing import Array, Indices, Mask

#: The engine walks trees of this size many times faster than larger ones.
_MOST_LEAVES = 64


class Tree(NamedTuple):
    """scikit-learn's nodes, the rows that chose its splits, and the node that each row reaches."""

    nodes: Any
    bag: Mask
    reached: Indices


@dataclass(frozen=True)
class Forest:
    """Pairs of trees, grown on the two halves of the units. So a row is out of half the bags."""

    trees: list[Tree]
    units: Indices

    def filled(self, values: Array) -> list[Nodes]:
        """Return trees that sum to the forest's mean of (n, w) values, in bag and out alike."""
        filled = []
        for nodes, _, reached in self.trees:
            counts = np.bincount(reached, None, nodes.node_count).clip(1) * len(self.trees)
            means = sums_by(reached, values, nodes.node_count) / counts[:, None]
            filled.append(sklearn_nodes(nodes, means))
        return filled

    def out_of_bag(self, values: Array) -> Array:
        """Return each row's mean, from the trees that it did not shape and without its unit."""
        counted = np.column_stack([values, np.ones(len(values))])
        is_alone, totals = np.bincount(self.units).max() == 1, np.zeros(values.shape)
        for nodes, bag, reached in self.trees:
            out = np.flatnonzero(~bag)
            own = counted[out]
            if not is_alone:
                pairs = self.units[out] * nodes.node_count + reached[out]
                codes = np.unique(pairs, return_inverse=True)[1]
                own = sums_by(codes, own)[codes]
            others = sums_by(reached, counted)[reached[out]] - own
            totals[out] += others[:, :-1] / others[:, -1:]
        return totals / (len(self.trees) // 2)


def grow(
    features: Array,
    targets: Array,
    units: Indices,
    rng: np.random.Generator,
    *,
    pairs: int = 12,
    leaf: int = 20,
    best_splits: bool = False,
    weights: Array | None = None,
) -> Forest:
    """Grow trees on (n, d) finite features to separate (n, t) targets, from two or more units.

    A leaf holds at least `leaf` rows of its bag. Thresholds are random, which is quick and gives
    smooth averages, unless `best_splits`, which finds sharp edges.
    """
    features, units = features.astype(np.float32), np.unique(units, return_inverse=True)[1]
    kind, tried = (DecisionTreeRegressor, 0.5) if best_splits else (ExtraTreeRegressor, 1.0)
    state, trees = np.random.RandomState(rng.integers(2**32)), []
    with config_context(skip_parameter_validation=True):
        for _ in range(pairs):
            half = rng.permutation(units.max() + 1)[units] % 2 == 0
            for bag in (half, ~half):
                tree = kind(
                    min_samples_leaf=leaf,
                    max_leaf_nodes=_MOST_LEAVES,
                    max_features=tried,
                    random_state=state,
                )
                bag_weights = None if weights is None else weights[bag]
                tree.fit(features[bag], targets[bag], bag_weights, check_input=False)
                trees.append(Tree(tree.tree_, bag, tree.tree_.apply(features)))
    return Forest(trees, units)


def sums_by(codes: Indices, values: Array, count: int | None = None) -> Array:
    """Sum the rows of (n, w) values that share each code."""
    rows, count = len(codes), count or codes.max() + 1
    members = sparse.csc_array((np.ones(rows), codes, np.arange(rows + 1)), (count, rows))
    return np.asarray(members @ values)
