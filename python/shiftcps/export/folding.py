"""Folds a pipeline's features into its model, so that the result reads cells."""

from dataclasses import replace

import numpy as np

from .._trees import Trees
from .._typing import Array, Indices, Mask
from ..serving.learner import Learner, Lookup
from .features import Feature, UnsupportedError

#: A set that no category is in.
_NO_CELL = np.array([np.inf])


def linear_over_cells(
    features: list[Feature], weights: Array, intercept: Array, cells: Array, takes_nan: bool
) -> Learner:
    """Fold (features, outputs) weights. The result has no answer where the pipeline has none."""
    terms = []
    tables: dict[tuple[int, bytes], Array] = {}
    for feature, own in zip(features, weights, strict=True):
        if feature.levels is not None:
            table = np.nan_to_num(feature.table()) if takes_nan else feature.table()
            table[-2:][list(feature.refuses)] = np.nan
            key = feature.column, feature.levels.tobytes()
            tables[key] = tables.get(key, 0.0) + table[:, None] * own
        elif not takes_nan:
            # Counting from a typical cell keeps the digits of a column such as a timestamp.
            column = cells[:, feature.column]
            centre = float(f"{np.nan_to_num(np.nanmean(column)):.6g}")
            usual, missing = feature.value(np.array([centre, np.nan]))
            fill = centre + (missing - usual) / feature.slope
            terms.append([feature.column, centre, fill, *(feature.slope * own)])
            intercept = intercept + usual * own
    lookups = tuple(
        Lookup(column, np.frombuffer(levels), table)
        for (column, levels), table in tables.items()
        if table.any()
    )
    rows = np.reshape(terms, (-1, 3 + len(intercept)))
    return Learner(
        intercept, rows[:, 0].astype(np.int64), rows[:, 1], rows[:, 2], rows[:, 3:], lookups
    )


def trees_over_cells(trees: Trees, features: list[Feature]) -> Trees:
    """Turn each split on a feature into one on its column, which sends every row the same way."""
    threshold, missing_left = trees.threshold.copy(), trees.missing_left.copy()
    left, right = trees.left.copy(), trees.right.copy()
    sets = np.split(trees.categories, trees.category_counts.cumsum())[:-1]

    def goes_left(split: int, values: Array) -> Mask:
        own = sets[split]
        known = np.isin(values, own) if len(own) else values <= threshold[split]
        return np.where(np.isnan(values), missing_left[split], known)

    for at in trees.columns:
        feature, splits = features[at], np.flatnonzero(trees.feature == at).tolist()
        table = feature.table()
        if feature.levels is not None:
            for split in splits:
                ways = goes_left(split, table)
                if ways[-2]:  # Only the right can take unknown cells.
                    left[split], right[split], ways = right[split], left[split], ~ways
                listed = feature.levels[ways[:-2]]
                sets[split], missing_left[split] = listed if len(listed) else _NO_CELL, ways[-1]
        elif feature.value is not np.asarray:
            if feature.slope != 1 and trees.category_counts[splits].any():
                raise UnsupportedError("it takes a scaled column as a category")
            missing_left[splits] = [goes_left(split, table[-1:])[0] for split in splits]
            threshold[splits] = _last_cells(feature, threshold[splits])
    return replace(
        trees,
        feature=np.array([feature.column for feature in features])[trees.feature],
        threshold=threshold,
        left=left,
        right=right,
        missing_left=missing_left,
        category_counts=np.array([len(own) for own in sets]),
        categories=np.concatenate([[], *sets]),
    )


@np.errstate(over="ignore")
def _last_cells(feature: Feature, thresholds: Array) -> Array:
    """Bisect the floats for the last cell whose value is at most each threshold, exactly."""

    def cells(ranks: Indices) -> Array:
        return np.asarray(np.copysign(np.abs(ranks).view(float), ranks))

    top = np.float64(np.inf).view(np.int64)
    low, high = np.full(len(thresholds), -top), np.full(len(thresholds), top + 1)
    for _ in range(64):
        middle = (low >> 1) + (high >> 1) + (low & high & 1)
        within = feature.value(cells(middle)) <= thresholds
        low, high = np.where(within, middle, low), np.where(within, high, middle)
    return cells(low)
