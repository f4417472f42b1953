"""Selection and label-free scores, for every regressor that holds rows out."""

from __future__ import annotations

from typing import TYPE_CHECKING, Any

import numpy as np

from ..._inputs import floats
from ...acting import selection
from ...acting.metrics import check_metric, row_losses
from ...distributions import row_uniforms
from ..base import ShiftEstimator
from ..fitting.fitted import AskedRows
from ..fitting.source import Target, checked_rows
from ..joint import Joint
from .assured import RATE, uncapped, warn_of_safe_answers
from .estimates import Question, mean_loss

if TYPE_CHECKING:
    from numpy.typing import ArrayLike

    from ..._inputs.options import RandomState
    from ..._typing import Array, Mask
    from ...acting.estimation import ScoreEstimate
    from ...acting.metrics import Metric
    from ...distributions import PredictiveDistribution
    from ..fitting.fitted import Fitted
    from ..fitting.records import HeldOut


class ActingRegressor(ShiftEstimator):
    """A regressor whose held-out rows tell which target rows to select, and its error there."""

    def select(
        self,
        X: Any,
        *,
        above: float | None = None,
        below: float | None = None,
        fdr: float = 0.1,
        likelihood_ratios: ArrayLike | None = None,
        random_state: RandomState = None,
    ) -> Mask:
        """Select rows whose label is above a value, or below one, with few false discoveries.

        The expected share of the selected rows whose label is not so is at most `fdr`. The promise
        is about the batch, so here alone a row's answer depends on the others. Equal weights give
        the Benjamini-Hochberg rule. A saved estimator needs ``keep_rows=True``.

        Parameters
        ----------
        X : array-like of shape (m, d)
            A sample of the target, not chosen by its predictions.
        above, below : float
            Give one. A label equal to it is a false discovery.
        fdr : float, default=0.1
        likelihood_ratios : array-like of shape (m,), optional
            Needed if, and only if, calibration was given them.
        random_state : int, Generator or None, default=None
            For the one random number that the rule takes. The default is the estimator's.

        Returns
        -------
        ndarray of bool, of shape (m,)

        Warns
        -----
        InsufficientCalibrationWarning
            If calibration rows are too few for some rows to be selected, whatever their prediction.

        Examples
        --------
        >>> import numpy as np
        >>> from sklearn.linear_model import Ridge
        >>> from shiftcps import WeightedConformalRegressor
        >>> x, noise = np.random.default_rng(0).normal(size=(2, 1000))
        >>> model = WeightedConformalRegressor(Ridge(), random_state=0)
        >>> model = model.fit(x[:, None], x + noise / 4)
        >>> model.select([[-1.0], [0.0], [2.0]], above=1.0)
        array([False, False,  True])
        """
        fitted, fdr = uncapped(self._fitted()), floats.scalar(fdr, "fdr", RATE)
        if (above is None) == (below is None):
            raise ValueError("give exactly one of above and below")
        sign, name, limit = (1, "above", above) if below is None else (-1, "below", below)
        held, limit = self._held_out(fitted, "select"), floats.scalar(limit, name)
        if fitted.is_split:  # by how far out the limit lies in each row's own distribution
            _, outputs, ratios, _ = fitted.test_rows(X, likelihood_ratios)
            own, scores = (sign * fitted.scores(each, limit) for each in (held.outputs, outputs))
        else:
            X = checked_rows(fitted.schema, X)
            own, scores = -sign * held.outputs.values, -sign * self._centres(fitted, X)
            ratios = fitted.ratio.weights(X, likelihood_ratios)
        # From a seed it follows the batch, or one seed would give every batch the same luck.
        seed = self.random_state if random_state is None else random_state
        uniform = row_uniforms(seed, np.array([[scores.max(initial=0), scores.min(initial=0)]]))
        found = selection.select(
            own,
            held.rows.y <= limit if below is None else held.rows.y >= limit,
            np.ones(len(held)) if fitted.weights is None else fitted.weights,
            scores,
            np.broadcast_to(1.0 if ratios is None else ratios, len(scores)),
            fdr,
            float(uniform[0]),
        )
        warn_of_safe_answers(found.out_of_reach, "cannot be selected", "a higher fdr")
        return found.selected

    def estimate_score(
        self,
        X_target: Any,
        metric: Metric = "mae",
        *,
        confidence: float = 0.95,
        likelihood_ratios: ArrayLike | None = None,
        target_groups: ArrayLike | None = None,
        target_weight: ArrayLike | None = None,
    ) -> ScoreEstimate:
        """Estimate this model's error on target rows, without their labels.

        It assumes that the label depends on the inputs as in the source. The rows may be of any
        target: unless the ratio is known, it is learnt for them. A saved estimator needs
        ``keep_rows=True``.

        Parameters
        ----------
        X_target : array-like of shape (m, d)
        metric : {"mae", "rmse", "crps"} or callable, default="mae"
            A function takes the labels and the predictions, and gives each row's loss.
        confidence : float, default=0.95
            Of the interval.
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
        >>> from sklearn.linear_model import Ridge
        >>> from shiftcps import WeightedConformalRegressor
        >>> x, noise = np.random.default_rng(0).uniform(0, 1, size=(2, 4000))
        >>> model = WeightedConformalRegressor(Ridge(), random_state=0)
        >>> model = model.fit(x[:, None], x * np.sign(noise - 0.5))
        >>> score = model.estimate_score(np.linspace(0.6, 1, 500)[:, None], "mae")
        >>> round(score.source, 1), round(score.value, 1)
        (0.5, 0.8)
        """
        check_metric(metric, classifies=False)
        self._held_out(fitted := uncapped(self._fitted()), "estimate_score")
        target = Target(X_target, None, target_groups, target_weight, None, likelihood_ratios)
        question = Question.of(self._recipe(), fitted, target, confidence)
        held, X = question.held, question.target.X
        scored = fitted.with_rows("estimate_score")
        own, its = (
            scored.models[0].centres_and_spreads(scored.held.outputs)[0],
            self._centres(fitted, X),
        )
        if metric == "crps":
            self._check_split(fitted, "the metric 'crps'")
            bins = fitted.bins_of(held.rows.X, held.outputs)
            weights = None if fitted.weights is None else np.zeros(len(held))
            rows = AskedRows(held.rows.X, held.outputs, weights, bins)
            losses = self._answer(fitted, rows).within(*fitted.y_range).quiet().crps(held.rows.y)
        else:
            low, high = fitted.y_range
            clipped = own.clip(-np.inf if low is None else low, high)
            losses = row_losses(metric, held.rows.y, clipped)
        return mean_loss(question, metric, losses, own[None], its[None])

    def _centres(self, fitted: Fitted, X: Any) -> Array:
        """Give checked rows' point predictions, before the labels' range."""
        model = fitted.models[0]
        return model.centres_and_spreads(model.outputs(X))[0]

    def _answer(self, fitted: Fitted, rows: AskedRows) -> PredictiveDistribution:
        """Give the distributions of a split system, from the model's outputs."""
        values, sigmas = rows.outputs
        given = {"likelihood_ratios": rows.weights, "bins": rows.bins}
        given |= {} if sigmas is None else {"sigmas": sigmas}
        distribution: PredictiveDistribution = fitted.system.predict(values, **given)
        return distribution

    def _held_out(self, fitted: Fitted, need: str) -> HeldOut:
        if isinstance(fitted.system, Joint):
            raise ValueError(f"{need} is for one output, and this estimator has several")
        if fitted.models[0].estimator is None:
            raise ValueError(f"{need} needs held-out rows, and {type(self).__name__} has none")
        fitted.with_rows(need)
        assert fitted.calibration is not None
        return fitted.calibration

    def _check_split(self, fitted: Fitted, need: str) -> None:
        if not fitted.is_split:
            raise ValueError(
                f"{need} needs one model of one output: use ShiftRegressor, "
                "WeightedConformalRegressor or WeightedConformalQuantileRegressor"
            )
