"""Boosted trees for a shape that the terms cannot express."""

from __future__ import annotations

from dataclasses import replace
from typing import NamedTuple

import numpy as np
from sklearn.ensemble import HistGradientBoostingRegressor

from ..._trees import Trees, sklearn_nodes
from ..._typing import Array
from .logistic import Logistic, z_score
from .samples import Pooled

#: The evidence that the trees need after each fold. Most data need none, so they stop at the first.
_HURDLES = (1.0, 2.0, 3.0)
_LARGE = 2000


class Boosted(NamedTuple):
    """Trees whose sum adds to the log ratio, and that sum for each row, in and out of its fold."""

    trees: Trees
    fitted: Array
    held_out: Array


def boost(pooled: Pooled, values: Array, logits: Array, rng: np.random.Generator) -> Boosted | None:
    """Fit what is left after `logits` from (features, rows) values, if held-out rows confirm it.

    The trees fit residuals of probability, which vanish where one sample has no rows. So they do
    not sharpen a boundary between the samples, which would pile the weight on a few rows.
    """
    problem = Logistic(pooled.is_target, pooled.weights)
    residuals, _ = problem.residuals(logits)
    large = min(len(pooled.source.rows), len(pooled.target.rows)) > _LARGE
    features, folds = values.T, pooled.folds(len(_HURDLES), rng)
    # Normal scores need no search for quantiles: equal steps make good bins.
    steps = 8 if large else 4
    binned = (np.floor(features.clip(-4, 3.9) * steps) + 0.5) / steps
    held_out, nodes = np.zeros(len(logits)), []
    for fold, hurdle in enumerate(_HURDLES):
        inside = folds == fold
        if inside.all() or not inside.any():
            return None
        booster = HistGradientBoostingRegressor(
            learning_rate=0.3,
            max_iter=30 if large else 10,
            max_leaf_nodes=24 if large else 10,
            max_bins=8 * steps,
            l2_regularization=10.0,
            early_stopping=False,
            random_state=int(rng.integers(2**32)),
        ).fit(binned[~inside], residuals[~inside])
        own = [sklearn_nodes(tree) for (tree,) in booster._predictors]
        held_out[inside] = Trees.of(own).sums(features[inside])[:, 0]
        if z_score(held_out * residuals, pooled.clusters) < hurdle:
            return None
        if np.ptp(booster.predict(binned[:500]) - Trees.of(own).sums(binned[:500])[:, 0]) > 1e-9:
            raise RuntimeError("This version of scikit-learn stores its trees in an unknown way.")
        nodes += own

    design = np.array([np.ones(len(logits)), held_out])
    slope = problem.fit(design, np.array([1e-6, 1e-2]), np.zeros(2), logits)[1]
    trees = Trees.of(nodes)
    trees = replace(trees, values=trees.values * slope / len(_HURDLES))
    return Boosted(trees, trees.sums(features)[:, 0], slope * held_out)
