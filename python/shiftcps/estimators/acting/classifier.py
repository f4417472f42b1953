"""Flags and label-free scores, for every classifier."""

from __future__ import annotations

from typing import TYPE_CHECKING, Any

import numpy as np

from ..._inputs import floats
from ...acting import flagging
from ...acting.metrics import Answers, check_metric, positive_column
from ..base import ShiftEstimator
from ..fitting.source import Target
from ..models.multilabel import truth_of
from .assured import RATE, draw, row_weights, uncapped, warn_of_safe_answers
from .estimates import Question, class_score

if TYPE_CHECKING:
    from numpy.typing import ArrayLike

    from ..._typing import Array, Mask
    from ...acting.estimation import ScoreEstimate
    from ...acting.metrics import Metric
    from ..fitting.fitted import Fitted
    from .assured import Draw


class ActingClassifier(ShiftEstimator):
    """A classifier whose held-out rows tell which target rows to flag, and how good it is there."""

    def flag(
        self,
        X: Any,
        *,
        miss_rate: float | None = None,
        precision: float | None = None,
        delta: float | None = None,
        pos_label: Any = None,
        ratio_bound: float | None = None,
        likelihood_ratios: ArrayLike | None = None,
    ) -> Mask:
        """Flag the rows of a class, or each row's labels, with a known error rate in the target.

        Give either `miss_rate` or `precision`. Both are over the whole target, not each bin.

        Parameters
        ----------
        X : array-like of shape (m, d)
        miss_rate : float, optional
            The most that may go unflagged, on average, of the class's rows. With several labels,
            it is the share of a row's true labels, among rows that have any.
        precision : float, optional
            The least share of flags that must be right. With several labels, it holds for each.
        delta : float, optional
            The chance that this calibration set breaks the promise. For `precision` the default is
            0.1. Without it, `miss_rate` holds on average over calibration sets.
        pos_label : object, optional
            The class to flag. The default is the second of two, in the order of ``classes_``.
        ratio_bound : float, optional
            As for `predict_set`. Rows above it get the safe answer.
        likelihood_ratios : array-like of shape (m,), optional
            Needed if, and only if, calibration was given them for a covariate shift.

        Returns
        -------
        ndarray of bool, of shape (m,), or (m, k) for k labels

        Warns
        -----
        InsufficientCalibrationWarning
            If some rows get the safe answer whatever their probability: flagged for `miss_rate`,
            and not flagged for `precision`.

        Examples
        --------
        >>> import numpy as np
        >>> from sklearn.linear_model import LogisticRegression
        >>> from shiftcps import WeightedConformalClassifier
        >>> x, noise = np.random.default_rng(0).normal(size=(2, 2000))
        >>> model = WeightedConformalClassifier(LogisticRegression(), random_state=0)
        >>> model = model.fit(x[:, None], x + noise > 0)
        >>> model.flag([[-2.0], [0.0], [2.0]], miss_rate=0.05)
        array([False,  True,  True])
        >>> model.flag([[-2.0], [0.0], [2.0]], precision=0.8)
        array([False, False,  True])
        """
        fitted = uncapped(self._fitted())
        if (miss_rate is None) == (precision is None):
            raise ValueError("give exactly one of miss_rate and precision")
        name, level = ("miss_rate", miss_rate) if precision is None else ("precision", precision)
        level = floats.scalar(level, name, RATE)
        delta = 0.1 if delta is None and precision is not None else delta
        sample = draw(fitted, delta, ratio_bound, self.random_state)
        held, rows = fitted.calibration, fitted.test_rows(X, likelihood_ratios)
        assert held is not None
        columns = _flagged_columns(fitted.models[0], held.rows.y.ndim > 1, pos_label)
        own, its = held.outputs.values[:, columns], rows.outputs.values[:, columns]
        truth, ratios = truth_of(fitted.models[0], held.rows.y)[:, columns], row_weights(rows)
        if precision is None:
            if fitted.ratio.kind == "class":  # the rows that can be missed are of this class
                ratios *= np.nan_to_num(fitted.ratio.by_class)[columns] * fitted.ratio.scale  # type: ignore[arg-type]
            thresholds = _miss_rate(fitted, own, truth, ratios, level, sample)[:, None]
            answer, remedy = "are flagged whatever their probability", "a higher miss_rate"
        else:
            assert sample is not None
            if getattr(self, "shift", None) == "label":
                sample, ratios = _by_class(fitted, sample), np.zeros(len(its))
            thresholds = _precision(own, truth, ratios, level, sample)
            answer, remedy = (
                "cannot be flagged whatever their probability",
                "a precision that the model can reach",
            )
        warn_of_safe_answers(np.isinf(thresholds).any(axis=1), answer, remedy)
        return np.asarray(its >= thresholds)[:, slice(None) if held.rows.y.ndim > 1 else 0]

    def estimate_score(
        self,
        X_target: Any,
        metric: Metric = "accuracy",
        *,
        confidence: float = 0.95,
        pos_label: Any = None,
        likelihood_ratios: ArrayLike | None = None,
        target_groups: ArrayLike | None = None,
        target_weight: ArrayLike | None = None,
    ) -> ScoreEstimate:
        """Estimate the score of `predict` or `predict_proba` on target rows, without their labels.

        It assumes that the class depends on the inputs as in the source. The rows may be of any
        target: unless the ratio is known, it is learnt for them. A saved estimator needs
        ``keep_rows=True``.

        Parameters
        ----------
        X_target : array-like of shape (m, d)
        metric : str or callable, default="accuracy"
            ``"accuracy"``, ``"precision"``, ``"recall"``, ``"f1"``, ``"roc_auc"``, ``"log_loss"``,
            ``"brier"``, or a function of the true and predicted classes that gives each row's loss.
        confidence : float, default=0.95
            Of the interval.
        pos_label : object, optional
            The class that precision, recall, F1 and ROC AUC are of. The default is the second of
            two, and the mean over more.
        likelihood_ratios : array-like of shape (m,), optional
            Needed if, and only if, calibration was given them.
        target_groups, target_weight : array-like of shape (m,), optional
            As in `fit`.

        Returns
        -------
        ScoreEstimate

        Warns
        -----
        NoOverlapWarning, InsufficientCalibrationWarning
            If the source cannot tell.

        Examples
        --------
        >>> import numpy as np
        >>> from sklearn.linear_model import LogisticRegression
        >>> from shiftcps import WeightedConformalClassifier
        >>> x, noise = np.random.default_rng(0).normal(size=(2, 4000))
        >>> model = WeightedConformalClassifier(LogisticRegression(), random_state=0)
        >>> model = model.fit(x[:, None], x + noise / 3 > 0)
        >>> score = model.estimate_score(np.linspace(-0.5, 0.5, 500)[:, None])
        >>> bool(score.low < 0.75 < score.high < score.source)
        True
        """
        check_metric(metric, classifies=True)
        fitted = uncapped(self._fitted())
        target = Target(X_target, None, target_groups, target_weight, None, likelihood_ratios)
        question, model = Question.of(self._recipe(), fitted, target, confidence), fitted.models[0]
        held, X = question.held, question.target.X
        if getattr(self, "shift", None) == "label" or held.rows.y.ndim > 1:
            raise ValueError("estimate_score is for one class a row, under a shift of the inputs")
        classes: Any = model.labels  # type: ignore[attr-defined]
        probabilities = np.vstack([held.outputs.values, model.outputs(X).values])
        predicted = probabilities.argmax(axis=1)
        # A model may have a rule of its own, such as a tuned threshold.
        said = model.columns(model.predict(X))  # type: ignore[attr-defined]
        if (said != predicted[len(held) :]).any():
            predicted = np.append(model.columns(model.predict(held.rows.X)), said)  # type: ignore[attr-defined]
        answers = Answers(probabilities, predicted, classes, positive_column(classes, pos_label))
        return class_score(question, metric, truth_of(model, held.rows.y), answers)


def _flagged_columns(model: Any, has_several: bool, pos_label: Any) -> slice:
    if has_several:
        if pos_label is not None:
            raise ValueError("pos_label is for one class a row; several labels are all flagged")
        return slice(None)
    if (column := positive_column(model.labels, pos_label)) is None:
        raise ValueError(f"say with pos_label which of {model.labels.tolist()!r:.80} to flag")
    return slice(column, column + 1)


def _miss_rate(
    fitted: Fitted, own: Array, truth: Mask, ratios: Array, level: float, sample: Draw | None
) -> Array:
    if sample is None:
        weights = np.ones(len(own)) if fitted.weights is None else fitted.weights
        return flagging.miss_rate_thresholds(own, truth, weights, ratios, level)
    rows, own_ratios, bound, delta, rng = sample
    return flagging.sure_miss_rate_thresholds(
        own[rows], truth[rows], own_ratios, ratios, level, delta, bound, rng
    )


def _precision(own: Array, truth: Mask, ratios: Array, level: float, sample: Draw) -> Array:
    rows, own_ratios, bound, delta, rng = sample
    each = [
        flagging.precision_thresholds(
            p, true, own_ratios, ratios, level, delta / own.shape[1], bound, rng
        )
        for p, true in zip(own[rows].T, truth[rows].T, strict=True)
    ]
    return np.column_stack(each)


def _by_class(fitted: Fitted, sample: Draw) -> Draw:
    """Weigh each row by its class, even where the sets are calibrated within classes."""
    by_class, held = fitted.ratio.by_class, fitted.calibration
    if by_class is None or np.isnan(by_class).any():
        raise ValueError(
            "under a label shift, precision depends on every class's ratio. Give them as ratio, or "
            "give X_target without class_conditional."
        )
    if fitted.ratio.kind == "class":
        return sample
    assert held is not None
    ratios = sample.ratios * (truth_of(fitted.models[0], held.rows.y)[sample.rows] @ by_class)
    return sample._replace(ratios=ratios, bound=float(ratios.max()))
