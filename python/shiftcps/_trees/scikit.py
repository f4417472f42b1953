"""Copies of scikit-learn's trees. It reads their arrays, and imports nothing of scikit-learn."""

from collections.abc import Mapping, Sequence
from typing import Any

import numpy as np

from .._typing import Array, Indices, Vector
from .ensemble import Nodes


def sklearn_nodes(
    tree: Any,
    values: Vector | None = None,
    columns: Indices | Sequence[int] | None = None,
    categories: Mapping[int, Array] | None = None,
) -> Nodes:
    """Copy a decision tree's ``tree_``, or one of a histogram booster's predictors.

    `values` replaces the nodes' own, and `columns` gives the cell column of each of its features.
    For each of a booster's categorical features, `categories` gives the cell that each code stands
    for; any other cell goes as a missing one does.
    """
    boosted = hasattr(tree, "raw_left_cat_bitsets")
    nodes = _from_predictor(tree, categories or {}) if boosted else _from_tree(tree)
    feature = np.maximum(nodes.feature, 0)
    return nodes._replace(
        feature=feature if columns is None else np.asarray(columns)[feature],
        values=nodes.values if values is None else values,
    )


@np.errstate(over="ignore", invalid="ignore")
def float32_thresholds(thresholds: Vector) -> Array:
    """Return the largest float64 cells that are at most `thresholds` once rounded to float32."""
    nearest = thresholds.astype(np.float32)
    below = np.where(nearest > thresholds, np.nextafter(nearest, np.float32(-np.inf)), nearest)
    middle = (below.astype(float) + np.nextafter(below, np.float32(np.inf))) / 2
    edge = np.where(middle.astype(np.float32) > below, np.nextafter(middle, -np.inf), middle)
    return np.asarray(edge, np.float64)


def _from_tree(tree: Any) -> Nodes:
    return Nodes(
        tree.feature,
        float32_thresholds(tree.threshold),
        tree.children_left,
        tree.children_right,
        tree.missing_go_to_left,
        tree.value,
    )


def _from_predictor(predictor: Any, known: Mapping[int, Array]) -> Nodes:
    nodes = predictor.nodes
    inner = nodes["is_leaf"] == 0
    left, right = (np.where(inner, nodes[side].astype(int), -1) for side in ("left", "right"))
    missing_left, categories = nodes["missing_go_to_left"] != 0, {}
    for node in np.flatnonzero(inner & (nodes["is_categorical"] != 0)).tolist():
        bitset = predictor.raw_left_cat_bitsets[nodes["bitset_idx"][node]]
        listed = np.unpackbits(bitset.astype("<u4").view(np.uint8), bitorder="little") != 0
        if missing_left[node]:  # Unlisted cells go right, so that must be the way of missing ones.
            left[node], right[node], missing_left[node] = right[node], left[node], False
            listed = ~listed
        cells = known[int(nodes["feature_idx"][node])]
        categories[node] = cells[listed[: len(cells)]]
    feature, threshold = nodes["feature_idx"], nodes["num_threshold"]
    return Nodes(feature, threshold, left, right, missing_left, nodes["value"], categories)
