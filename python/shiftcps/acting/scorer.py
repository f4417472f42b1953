"""A scorer with which scikit-learn's searches choose the model that is best on the target."""

from __future__ import annotations

from dataclasses import dataclass, field
from typing import TYPE_CHECKING, Any

import numpy as np
from scipy.special import softmax
from sklearn.base import clone, is_classifier, is_regressor

from .._inputs import floats
from .._inputs.labels import Labels, label_vector
from .._inputs.rows import row_count
from ..shift.ratio import LikelihoodRatioEstimator
from .estimation import capped_shares
from .metrics import (
    CLASS_METRICS,
    SHARES,
    Answers,
    check_metric,
    class_metric,
    positive_column,
    row_losses,
)

if TYPE_CHECKING:
    from collections.abc import Callable

    from numpy.typing import ArrayLike

    from .._inputs.options import RandomState
    from .._typing import Array, Vector
    from .metrics import Metric


@dataclass(frozen=True)
class TargetScorer:
    """Weighs labelled source rows so that their score is the target's; see `target_scorer`."""

    metric: Metric
    ratio: Callable[[Any], Any] = field(repr=False)
    pos_label: Any = None

    def __call__(self, estimator: Any, X: Any, y: ArrayLike) -> float:
        """Score a trained estimator on source rows that it never saw. Higher is better."""
        metric, rows = self.metric, row_count(X)
        ratios = floats.vector(self.ratio(X), "ratio(X)", floats.RATIO, rows=rows)
        if not ratios.any():
            raise ValueError("the ratios of these rows are all zero: none resembles the target")
        shares, labels = capped_shares(ratios), label_vector(y, "y", rows)
        if hasattr(estimator, "__sklearn_tags__") and (
            is_classifier(estimator) or is_regressor(estimator)
        ):
            check_metric(metric, is_classifier(estimator))
        if metric in CLASS_METRICS:
            value = self._class_score(estimator, X, labels, shares)
        elif metric == "crps":
            if not hasattr(estimator, "predict_distribution"):
                raise ValueError("'crps' needs an estimator with predict_distribution; use 'mae'")
            value = float(shares @ estimator.predict_distribution(X).quiet().crps(labels))
        else:
            predictions = label_vector(estimator.predict(X), "the model's prediction", rows)
            if not callable(metric):
                labels = floats.vector(labels, "y")
            value = float(shares @ row_losses(metric, labels, predictions))
        value = np.sqrt(value) if metric == "rmse" else value
        return float(value if metric in SHARES else -value)

    def _class_score(self, estimator: Any, X: Any, labels: Vector, shares: Array) -> float:
        rows, known = len(labels), np.asarray(estimator.classes_)
        numbering = Labels(known.tolist())
        columns, others = numbering.encode(labels, "y")  # training may have met no row of a class
        masses = np.zeros((rows, len(known) + len(others)))
        masses[np.arange(rows), columns] = shares
        probabilities, predicted = np.zeros(masses.shape), np.zeros(rows, np.int64)
        if self.metric not in ("roc_auc", "log_loss", "brier"):
            given = label_vector(estimator.predict(X), "the model's prediction", rows)
            predicted[:] = numbering.encode(given, "the model's prediction")[0]
        elif hasattr(estimator, "predict_proba") or self.metric != "roc_auc":
            probabilities[:, : len(known)] = estimator.predict_proba(X)
        else:
            margins = np.asarray(estimator.decision_function(X))
            both = (
                np.column_stack([-margins, margins]) if margins.ndim == 1 else softmax(margins, 1)
            )
            probabilities[:, : len(known)] = both
        classes = np.array([*known.tolist(), *others], object)
        answers = Answers(
            probabilities, predicted, classes, positive_column(classes, self.pos_label)
        )
        return class_metric(self.metric, masses, answers).value


def target_scorer(
    metric: Metric,
    X_source: Any,
    X_target: Any,
    *,
    ratio: Any = None,
    groups: ArrayLike | None = None,
    target_groups: ArrayLike | None = None,
    pos_label: Any = None,
    random_state: RandomState = None,
) -> TargetScorer:
    """Make a ``scoring=`` argument that scores any estimator on the target, without its labels.

    It learns the likelihood ratio once, and weights each fold's rows by it. No row weighs more
    than the square root of their number times the mean. Higher is better, so losses are negated.

    Parameters
    ----------
    metric : str or callable
        ``"accuracy"``, ``"precision"``, ``"recall"``, ``"f1"``, ``"roc_auc"``, ``"log_loss"``,
        ``"brier"``, ``"mae"``, ``"rmse"``, ``"crps"``, or a function of the labels and the
        predictions that gives each row's loss.
    X_source : array-like of shape (n, d)
        The rows that the search will be given.
    X_target : array-like of shape (m, d)
    ratio : callable or LikelihoodRatioEstimator, optional
        A known ratio, as a function of the rows, or the settings with which to learn it.
    groups, target_groups : array-like of shape (n,) and (m,), optional
        Labels that dependent rows share. Give the search a splitter by group too.
    pos_label : object, optional
        The class that precision, recall, F1 and ROC AUC are of. The default is the second of two,
        and the mean over more.
    random_state : int, Generator or None, default=None
        For the learnt ratio.

    Returns
    -------
    callable
        ``scorer(estimator, X, y)``

    Examples
    --------
    >>> import numpy as np
    >>> from sklearn.dummy import DummyRegressor
    >>> from sklearn.model_selection import GridSearchCV
    >>> X, X_target = np.random.default_rng(0).normal([[[0]], [[1]]], size=(2, 1000, 1))
    >>> scorer = target_scorer("mae", X, X_target, random_state=0)
    >>> model, grid = DummyRegressor(strategy="constant"), {"constant": [0, 1, 2]}
    >>> GridSearchCV(model, grid, scoring=scorer).fit(X, X[:, 0]).best_params_
    {'constant': 1}
    """
    check_metric(metric, None)
    if callable(ratio):
        return TargetScorer(metric, ratio, pos_label)
    if ratio is not None and not isinstance(ratio, LikelihoodRatioEstimator):
        raise ValueError(
            f"ratio must be a function of X or a LikelihoodRatioEstimator, got {ratio!r:.80}"
        )
    learner = LikelihoodRatioEstimator() if ratio is None else clone(ratio)
    if learner.random_state is None:
        learner.set_params(random_state=random_state)
    learner.fit(X_source, X_target, groups=groups, target_groups=target_groups)
    return TargetScorer(metric, learner.predict, pos_label)
