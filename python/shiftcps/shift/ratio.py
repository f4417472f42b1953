"""Learn the likelihood ratio of a covariate shift from unlabelled rows."""

from __future__ import annotations

from collections.abc import Collection, Hashable
from typing import Any, Self

import numpy as np
from sklearn.base import BaseEstimator, clone
from sklearn.exceptions import NotFittedError

from .._inputs import caller, options
from .._inputs.tags import AnyTableMixin
from .._typing import Array
from .report import Reference, ShiftReport, diagnose, no_overlap_message
from .train.learnt import MAX_ROWS, LearntRatio, Options, learn_ratio
from .train.samples import MIN_ROWS, CannotLearnError, Rows

__all__ = ["MIN_ROWS", "CannotLearnError", "LikelihoodRatioEstimator", "NoOverlapWarning"]


class NoOverlapWarning(UserWarning):
    """Much of the target lies where the source has no rows, so weighting cannot correct it."""


class LikelihoodRatioEstimator(AnyTableMixin, BaseEstimator):
    """Learn the ratio of the target's density to the source's, from unlabelled rows.

    A classifier learns to tell target rows from source rows, and its odds give the ratio. `predict`
    is one fixed function of a row, for calibration and test rows alike. With the default model it
    holds no row and no cell's text.

    Parameters
    ----------
    classifier : object with `fit` and `predict_proba`, optional
        It gets the rows in the form that they were given, so it may be a pipeline for text, and
        is cross-fitted. The default is logistic regression on selected linear, spline and product
        terms, with boosted trees where held-out rows call for them. It takes numbers on any scale,
        categories, dates, text, missing values and sparse matrices as they are.
    clip : float or (float, float), optional
        An upper limit, or both limits, on the ratio, whose mean over the source is about one.
        Clipping trades coverage for finite intervals. Diagnostics are computed before it.
    ignore : collection of column names or positions, default=()
        Columns for the default model to leave out, such as identifiers and timestamps.
    max_rows : int, default=20_000
        The most rows of each sample to train on. A larger sample is subsampled.
    random_state : int or Generator, optional
        Seeds the folds, the subsample and any part of `classifier` that has no seed.

    Attributes
    ----------
    model_ : str
        What was fitted. "constant" means that no shift was found.
    ratio_ : callable
        The ratio before clipping.
    clip_ : (float, float)
    n_features_in_ : int

    Examples
    --------
    >>> import numpy as np
    >>> from shiftcps import LikelihoodRatioEstimator
    >>> source, target = np.random.default_rng(0).normal(size=(2, 1000, 2))
    >>> target[:, 0] += 1
    >>> ratio = LikelihoodRatioEstimator(random_state=0).fit(source, target)
    >>> low, high = ratio.predict([[-1.0, 0.0], [2.0, 0.0]])
    >>> bool(low < 0.5 and high > 2)
    True
    """

    def __init__(
        self,
        classifier: Any = None,
        *,
        clip: float | tuple[float, float] | None = None,
        ignore: Collection[Hashable] = (),
        max_rows: int = MAX_ROWS,
        random_state: int | np.random.Generator | None = None,
    ) -> None:
        self.classifier = classifier
        self.clip = clip
        self.ignore = ignore
        self.max_rows = max_rows
        self.random_state = random_state

    def fit(
        self,
        X_source: Any,
        X_target: Any,
        *,
        groups: Any = None,
        target_groups: Any = None,
        source_weight: Any = None,
        target_weight: Any = None,
    ) -> Self:
        """Learn the ratio from at least ten rows of each population.

        Parameters
        ----------
        X_source : array, data frame, sparse matrix or list, of shape (n, d)
        X_target : array, data frame, sparse matrix or list, of shape (m, d)
            The same columns, matched by name where both are frames.
        groups, target_groups : array-like of shape (n,) and (m,), optional
            The patient or site of each row. A group counts once, and its rows are not independent
            evidence. If only one is given, the other sample is taken to be clustered alike.
        source_weight, target_weight : array-like of shape (n,) and (m,), optional
            How many units each sampled row stands for. The ratio is that of the two populations.

        Warns
        -----
        NoOverlapWarning
            If much of the target lies where the source has no rows.
        """
        rng = options.generator(self.random_state)
        limits = _clip_limits(self.clip)
        source = Rows(X_source, groups, source_weight)
        target = Rows(X_target, target_groups, target_weight)
        learnt = learn_ratio(source, target, self._options(), rng)
        if share := learnt.share_without_overlap:
            advice = " diagnose(X_target) shows which features moved."
            caller.warn(no_overlap_message(share) + advice, NoOverlapWarning)
        self.ratio_, self.clip_ = learnt, limits
        self.model_ = learnt.description
        self.n_features_in_ = learnt.schema.width
        return self

    def predict(self, X: Any) -> Array:
        """Return the ratio of each row of `X`: finite, non-negative and of shape (m,).

        A row far outside the source's range, or of a new category under the default model, gets a
        ratio of up to 1e12, which makes its interval unbounded.
        """
        ratios = self.predict_unclipped(X)
        return ratios if self.clip_ == (0, np.inf) else ratios.clip(*self.clip_)

    def predict_unclipped(self, X: Any) -> Array:
        """Return the ratio of each row of `X` before `clip`, of shape (m,)."""
        return self._fitted()(X)

    def diagnose(
        self, X_calibration: Any, X_target: Any, *, groups: Any = None, target_groups: Any = None
    ) -> ShiftReport:
        """Report on how well these ratios carry the calibration rows over to the target.

        Parameters
        ----------
        X_calibration : table of shape (n, d)
            The source rows that will be weighted.
        X_target : table of shape (m, d)
            The target given to `fit`, or another, to see whether the ratios still suit it.
        groups, target_groups : array-like of shape (n,) and (m,), optional
        """
        learnt = self._fitted()
        ratios = learnt.unfenced()(X_calibration, "X_calibration")
        return diagnose(
            Reference.of(X_calibration, ratios, groups),
            X_target,
            calibration_ratios=ratios,
            target_ratios=learnt(X_target, "X_target"),
            learner=self,
            target_groups=target_groups,
        )

    def __sklearn_is_fitted__(self) -> bool:
        return hasattr(self, "ratio_")

    def _fitted(self) -> LearntRatio:
        if not self.__sklearn_is_fitted__():
            raise NotFittedError("Call fit(X_source, X_target) on this estimator first.")
        return self.ratio_

    def _options(self) -> Options:
        classifier, ignore = self.classifier, self.ignore
        if classifier is not None and not hasattr(classifier, "predict_proba"):
            raise TypeError(
                f"classifier must have predict_proba, and {type(classifier).__name__} does not. "
                "CalibratedClassifierCV adds one."
            )
        if isinstance(ignore, str) or not isinstance(ignore, Collection):
            raise ValueError(f"ignore must be a list of columns, got {ignore!r}.")
        if classifier is not None and len(ignore):
            raise ValueError(
                "ignore is for the default model. Drop the columns in your classifier."
            )
        max_rows = options.count(self.max_rows, "max_rows", MIN_ROWS)
        return Options(clone(classifier, safe=False), tuple(ignore), max_rows)


def _clip_limits(clip: Any) -> tuple[float, float]:
    match np.asarray(np.inf if clip is None else clip).tolist():
        case int(high) | float(high) if high > 0:
            return 0.0, float(high)
        case [int(low) | float(low), int(high) | float(high)] if 0 <= low < high:
            return float(low), float(high)
    raise ValueError(f"clip must be a positive number, or (low, high) in order; got {clip!r}.")
