"""From a ``difficulty=`` argument to a function from rows to sigmas."""

from __future__ import annotations

from functools import partial
from typing import Any

import numpy as np
from sklearn.frozen import FrozenEstimator

from ..._inputs import floats, options
from ..._typing import Array
from ..wrapped.calls import call, check_row_by_row, snapshot, trained_copy
from ..wrapped.ensemble import Ensemble
from .neighbors import NeighborDifficulty
from .sigmas import Difficulty, floor_for, typical_rows

BUILT_IN = ("knn_distance", "knn_labels", "knn_residuals", "ensemble")
#: The share of rows whose mean error is the least that a learner may predict.
_EASIEST = 0.1


def trainee_of(difficulty: Any) -> Any:
    """Check a ``difficulty=`` argument, and return what it needs trained on rows, or None."""
    if isinstance(difficulty, str):
        options.choice(difficulty, "difficulty", BUILT_IN)
        measure: Any = difficulty.removeprefix("knn_")
        return None if difficulty == "ensemble" else NeighborDifficulty(measure)
    if isinstance(difficulty, type) or not (
        difficulty is None or callable(difficulty) or hasattr(difficulty, "predict")
    ):
        raise ValueError(
            f"difficulty must be a function of X, a regressor or one of {BUILT_IN}; "
            f"got {difficulty!r:.60}"
        )
    is_trainable = hasattr(difficulty, "fit") and not isinstance(difficulty, FrozenEstimator)
    return difficulty if is_trainable else None


def needs_residuals(trainee: Any) -> bool:
    """Say whether it learns from residuals, and not from labels or distances."""
    return not isinstance(trainee, NeighborDifficulty) or trainee.measure == "residuals"


def learnt_difficulty(trainee: Any, X: Any, y: Array, y_hat: Array | None) -> Difficulty:
    """Train on rows that will not calibrate, whose out-of-sample predictions are `y_hat`."""
    if y_hat is None or not needs_residuals(trainee):
        return Difficulty(trained_copy(trainee, X, y, {}).predict)
    errors = np.abs(y - y_hat)
    predict = trained_copy(trainee, X, errors, {}).predict
    # A stiff learner, such as a line fitted to a curve, predicts far too little for the rows that
    # it calls easiest, or below zero. Their mean error is the least sigma to allow.
    sigmas = floats.vector(predict(typical_rows(X)), "difficulty(X)")
    easiest = typical_rows(errors)[sigmas <= np.quantile(sigmas, _EASIEST)]
    return Difficulty(predict, max(floor_for(errors), float(easiest.mean())))


def ready_difficulty(difficulty: Any, model: Any, X: Any) -> Difficulty:
    """Take a difficulty that needs no labels: a function, a trained regressor or an ensemble's."""
    if isinstance(difficulty, str):
        ensemble = Ensemble(model)
        if not ensemble.has_members:
            raise ValueError(
                "difficulty='ensemble' needs a model with several members that each predict the "
                f"label, such as a random forest; got {type(ensemble.model).__name__}"
            )
        if ensemble.is_bagged and not ensemble.averages_members(X):
            raise ValueError(
                "difficulty='ensemble' needs a forest that predicts the mean of its members, and "
                f"this {type(ensemble.model).__name__} does not"
            )
        function: Any = ensemble.spread
    elif hasattr(difficulty, "predict"):
        function = partial(call, snapshot(difficulty), "predict")
    else:
        check_row_by_row(difficulty, X, "difficulty")
        return Difficulty(snapshot(difficulty))
    return Difficulty(function, floor_for(Difficulty(function, 0.0)(typical_rows(X))))
