"""Distributions of potential outcomes and of individual treatment effects."""

from __future__ import annotations

from typing import TYPE_CHECKING, Any, ClassVar, Literal, Self

import numpy as np
from sklearn.base import RegressorMixin
from sklearn.frozen import FrozenEstimator
from sklearn.metrics import r2_score
from sklearn.utils.validation import validate_data

from .._inputs import floats, options
from ..distributions.effects.bounds import EffectBounds
from ..distributions.effects.convolution import Convolution
from ..distributions.effects.observed import ObservedEffect
from ..evaluation.metrics import Evaluation, evaluate
from ._arms import POPULATIONS, Arms, population_weights, shifted
from ._base import ShiftEstimator
from ._data import (
    numeric_labels,
    predictions,
    require_y,
    row_count,
    take_fit_params,
    take_rows,
    trained_copy,
)
from ._propensity import ARMS, resolve_propensity
from ._rows import FittedRows, split_rows
from ._shift import resolve_shift
from .overlap import report_overlap

if TYPE_CHECKING:
    from numpy.typing import ArrayLike

    from .._inputs.options import RandomState
    from .._typing import Array, Floats, Indices
    from ..distributions.base import PredictiveDistribution
    from ..distributions.split import SplitDistribution

Population = Literal["all", "treated", "control"]


class TreatmentEffectRegressor(RegressorMixin, ShiftEstimator):
    """Predict distributions of a unit's outcome with and without treatment, and of the difference.

    A model of each arm's outcome is calibrated on held-out units of that arm, weighted by their
    propensities to resemble the population. Every guarantee is on average over studies and units,
    and assumes independent units and that X holds all that drives both treatment and outcome. With
    learnt propensities, it is off by at most half of the mean absolute error of the weights.

    Parameters
    ----------
    estimator : object, or a pair of them
        A regressor or a pipeline, copied for each arm; or the control arm's and the treated arm's.
    propensity : float, callable, classifier or LikelihoodRatioEstimator, optional
        The chance of treatment: a constant, as in a randomised trial; a function of X; or a frozen
        classifier. Otherwise it is learnt by cross-fitting this classifier, or the default model of
        `LikelihoodRatioEstimator`, unless `fit` is given ``propensities``.
    population : {"all", "treated", "control"}, default="all"
        The units that predictions are about.
    ratio : callable or LikelihoodRatioEstimator, optional
        For a target whose inputs differ from the whole study's, as in
        `WeightedConformalRegressor`. Its treated and control units are those that the study's
        propensity would choose.
    calibration : float or int, default=0.25
        The share, or the number, of each arm's units that calibrate.
    random_state : int, Generator or None, default=None

    Attributes
    ----------
    estimators_ : tuple
        The trained models of the control and the treated arm.
    overlap_ : OverlapReport
        How well each arm stands in for the population.

    Examples
    --------
    >>> import numpy as np
    >>> from sklearn.linear_model import Ridge
    >>> rng = np.random.default_rng(0)
    >>> X = rng.normal(size=(8000, 1))
    >>> treated = rng.random(8000) < 1 / (1 + np.exp(-X[:, 0]))
    >>> y = X[:, 0] + 10 * treated + rng.normal(size=8000)
    >>> model = TreatmentEffectRegressor(Ridge(), random_state=0).fit(X, y, treatment=treated)
    >>> model.predict_effect([[0.0]]).interval(0.9).round()
    array([[ 6., 14.]])
    """

    #: Set if a model was trained here.
    _fitted_rows: FittedRows | None = None
    __metadata_request__fit: ClassVar = {"treatment": True}
    __metadata_request__score: ClassVar = {"treatment": True}

    def __init__(
        self,
        estimator: Any,
        *,
        propensity: Any = None,
        population: Population = "all",
        ratio: Any = None,
        calibration: float = 0.25,
        random_state: RandomState = None,
    ) -> None:
        self.estimator = estimator
        self.propensity = propensity
        self.population = population
        self.ratio = ratio
        self.calibration = calibration
        self.random_state = random_state

    def fit(
        self,
        X: Any,
        y: ArrayLike,
        treatment: ArrayLike | None = None,
        *,
        propensities: ArrayLike | None = None,
        X_target: Any = None,
        likelihood_ratios: ArrayLike | None = None,
        **fit_params: Any,
    ) -> Self:
        """Train a model on a random part of each arm, and calibrate it on the rest.

        A `FrozenEstimator` is not trained, so its whole arm calibrates.

        Parameters
        ----------
        X : array-like of shape (n, d)
            What was known of each unit before treatment, in any form that the model takes.
        y : array-like of shape (n,)
            The observed outcomes.
        treatment : array-like of shape (n,)
            1 or True for the treated, and 0 or False for the controls. It is required.
        propensities : array-like of shape (n,), optional
            Each unit's known chance of treatment. Prediction then needs the test units' too.
        X_target, likelihood_ratios : optional
            A shift of the inputs, as in `WeightedConformalRegressor.fit`.
        **fit_params
            For the models' ``fit``. Those with a value for each unit are split with the units.

        Returns
        -------
        self

        Warns
        -----
        NoOverlapWarning
            If over 5% of the population has almost no counterpart in an arm.
        InsufficientCalibrationWarning
            If an arm is too small for any finite 90% interval.
        """
        with self._all_or_nothing():
            labels, arm_of, members = self._accept(X, y, treatment, reset=True)
            models, rng = self._models(), options.generator(self.random_state)
            splits = [self._split(models[arm], arm, members[arm], rng) for arm in (0, 1)]
            held_out = np.sort(np.concatenate([split[1] for split in splits]))
            odds = self._weigh(X, members, held_out, propensities, X_target, likelihood_ratios)
            for arm, (rows, _) in enumerate(splits):
                if len(rows):
                    params = take_fit_params(fit_params, rows, len(labels))
                    own = take_rows(X, rows), labels[rows]
                    models[arm] = trained_copy(models[arm], *own, params)
            self.estimators_ = tuple(models)
            trained = len(held_out) < len(labels)
            self._fitted_rows = FittedRows(X, labels, held_out) if trained else None
            self._calibrate(take_rows(X, held_out), labels[held_out], arm_of[held_out], odds)
        return self

    def calibrate(
        self,
        X: Any,
        y: ArrayLike,
        treatment: ArrayLike | None = None,
        *,
        propensities: ArrayLike | None = None,
        X_target: Any = None,
        likelihood_ratios: ArrayLike | None = None,
    ) -> Self:
        """Calibrate on units that the models were not trained on, in place of any earlier ones.

        It uses the models that `fit` trained, or else `estimator` as it stands. The arguments and
        the warnings are those of `fit`. Given the very units that `fit` had, in the same order, it
        leaves out those that trained the models.

        Returns
        -------
        self
        """
        with self._all_or_nothing():
            fitted = self._fitted_rows
            labels, arm_of, members = self._accept(X, y, treatment, reset=fitted is None)
            if fitted is None:
                self.estimators_ = tuple(self._models())
            rows = fitted.held_out if fitted and fitted.are(X, labels) else None
            odds = self._weigh(X, members, rows, propensities, X_target, likelihood_ratios)
            if rows is not None:
                X, labels, arm_of = take_rows(X, rows), labels[rows], arm_of[rows]
            self._calibrate(X, labels, arm_of, odds)
        return self

    def predict(self, X: Any) -> Array:
        """Give the treated model's prediction minus the control model's.

        Parameters
        ----------
        X : array-like of shape (m, d)

        Returns
        -------
        ndarray of shape (m,)
        """
        self._fitted_shift()
        return predictions(self.estimators_[1], X) - predictions(self.estimators_[0], X)

    def predict_outcome(
        self,
        X: Any,
        arm: int,
        *,
        population: Population | None = None,
        propensities: ArrayLike | None = None,
        likelihood_ratios: ArrayLike | None = None,
    ) -> SplitDistribution:
        """Give the distribution of the outcome that each unit would have in one arm.

        With the true propensity, its p-values are exactly uniform over the population.

        Parameters
        ----------
        X : array-like of shape (m, d)
        arm : {0, 1}
            1 for the outcome with treatment, and 0 for that without.
        population : {"all", "treated", "control"}, optional
            What the units are drawn from, if not the estimator's own `population`.
        propensities, likelihood_ratios : array-like of shape (m,), optional
            Each is needed if, and only if, `fit` was given it.

        Returns
        -------
        PredictiveDistribution
        """
        if np.ndim(arm) or arm not in (0, 1):
            raise ValueError(f"arm must be 0 (control) or 1 (treated), got {arm!r:.60}")
        chosen = self._chosen(population)
        return self._outcomes(X, (int(arm),), chosen, propensities, likelihood_ratios)[0]

    def predict_effect(
        self,
        X: Any,
        *,
        dependence: Literal["any", "independent"] = "any",
        y: ArrayLike | None = None,
        treatment: ArrayLike | None = None,
        population: Population | None = None,
        propensities: ArrayLike | None = None,
        likelihood_ratios: ArrayLike | None = None,
    ) -> PredictiveDistribution:
        """Give the distribution of each unit's effect, Y(1) - Y(0).

        No unit shows both outcomes, so no data can say how they depend on each other.

        - With `y` and `treatment`, only the other outcome is uncertain. The p-values are exactly
          uniform among the treated and among the controls, whatever the dependence. `dependence`
          and `population` play no part.
        - With ``dependence="any"``, intervals and quantile bounds hold whatever the dependence.
          ``cdf(d, 0)`` and ``cdf(d, 1)`` are the matching bounds, and p-values lean towards one
          half. The summaries are those of independence, which only `mean` does not rest on.
        - With ``dependence="independent"``, the two outcomes' distributions are convolved. This is
          narrower and has no guarantee: it needs the two models' errors to be independent, and
          they are not if both have a bias that varies with X.

        Parameters
        ----------
        X : array-like of shape (m, d)
        dependence : {"any", "independent"}, default="any"
        y, treatment : array-like of shape (m,), optional
            Each unit's observed outcome and its arm.
        population : {"all", "treated", "control"}, optional
            What the units are drawn from, if not the estimator's own `population`.
        propensities, likelihood_ratios : array-like of shape (m,), optional
            Each is needed if, and only if, `fit` was given it.

        Returns
        -------
        PredictiveDistribution

        Notes
        -----
        For a new unit, `crps` is exact up to 2**20 pairs of calibration scores. Past that, it first
        merges neighbouring scores in each arm. `expect` refuses more than 100 million pairs.
        """
        options.choice(dependence, "dependence", ("any", "independent"))
        chosen = self._chosen(population)
        if (y is None) != (treatment is None):
            raise ValueError("y and treatment describe what was observed: give both or neither")
        if y is not None:
            return self._observed_effect(X, y, treatment, propensities, likelihood_ratios)
        treated, control = self._outcomes(X, (1, 0), chosen, propensities, likelihood_ratios)
        effect = Convolution(self._arms.difference(chosen), treated, control)
        return effect if dependence == "independent" else EffectBounds(effect)

    def evaluate(
        self,
        X: Any,
        y: ArrayLike,
        treatment: ArrayLike | None = None,
        *,
        confidence: float = 0.9,
        likelihood_ratios: ArrayLike | None = None,
    ) -> Evaluation:
        """Score the distributions of the outcomes that held-out units showed, each in its own arm.

        That is all that data can check: it says nothing of the propensities or of confounding. In a
        simulation, give any predicted distribution and its truth to `shiftcps.evaluate`.

        Parameters
        ----------
        X : array-like of shape (m, d)
        y, treatment : array-like of shape (m,)
        confidence : float, default=0.9
        likelihood_ratios : array-like of shape (m,), optional
            Needed if, and only if, `fit` was given them.

        Returns
        -------
        Evaluation
        """
        ratios, arm_of = self._test_ratios(X, likelihood_ratios), _arm_of(treatment, row_count(X))
        y_hat = self._predict_in(X, arm_of)
        distribution = self._arms.factual.predict(y_hat, likelihood_ratios=ratios, bins=arm_of)
        return evaluate(distribution, y, confidence=confidence, random_state=self.random_state)

    def score(self, X: Any, y: ArrayLike, treatment: ArrayLike | None = None) -> float:
        """Give the R-squared of the observed outcomes, each predicted by its own arm's model.

        Parameters
        ----------
        X : array-like of shape (m, d)
        y, treatment : array-like of shape (m,)

        Returns
        -------
        float
        """
        self._fitted_shift()
        y_hat = self._predict_in(X, _arm_of(treatment, row_count(X)))
        return float(r2_score(numeric_labels(y, len(y_hat)), y_hat))

    def _accept(
        self, X: Any, y: Any, treatment: Any, *, reset: bool
    ) -> tuple[Array, np.ndarray[Any, Any], list[Indices]]:
        """Check a study, and return its outcomes, each unit's arm and each arm's positions."""
        options.choice(self.population, "population", POPULATIONS)
        require_y(y, self)
        labels, arm_of = numeric_labels(y, row_count(X)), _arm_of(treatment, row_count(X))
        members = [np.flatnonzero(arm_of == arm) for arm in (0, 1)]
        for arm, positions in enumerate(members):
            if not len(positions):
                raise ValueError(
                    f"the {ARMS[arm]} arm is empty: with n_samples={len(labels)}, no unit has "
                    f"treatment {arm}"
                )
        validate_data(self, X, reset=reset, skip_check_array=True)
        return labels, arm_of, members

    def _models(self) -> list[Any]:
        given = self.estimator
        models = list(given) if isinstance(given, list | tuple) else [given, given]
        if len(models) != 2:
            raise ValueError(f"estimator must be one model or a pair, but has {len(models)}")
        return models

    def _split(
        self, model: Any, arm: int, members: Indices, rng: np.random.Generator
    ) -> tuple[Indices, Indices]:
        """Return the positions of an arm's units that train, and of those that calibrate."""
        if isinstance(model, FrozenEstimator):
            return members[:0], members
        if isinstance(self.calibration, str):
            raise ValueError(
                f"calibration must be a share or a number of units, got {self.calibration!r}"
            )
        try:
            training, held_out = split_rows(len(members), self.calibration, rng)
        except ValueError as error:
            raise ValueError(f"the {ARMS[arm]} arm cannot be split: {error}") from None
        return members[training], members[held_out]

    def _weigh(
        self,
        X: Any,
        members: list[Indices],
        rows: Indices | None,
        propensities: Any,
        X_target: Any,
        likelihood_ratios: Any,
    ) -> list[Array]:
        """Settle the shift and the propensity, and return the odds of the calibration `rows`."""
        seed = self.random_state
        self.shift_ = resolve_shift(
            X,
            rows,
            ratio=self.ratio,
            X_target=X_target,
            likelihood_ratios=likelihood_ratios,
            random_state=seed,
        )
        self._propensity = resolve_propensity(self.propensity, propensities, X, members, seed)
        odds = self._propensity.odds(X, propensities, (0, 1))
        chosen = slice(None) if rows is None else rows
        return [np.broadcast_to(each, row_count(X))[chosen] for each in odds]

    def _calibrate(self, X: Any, labels: Array, arm_of: Any, odds: list[Array]) -> None:
        residuals = labels - self._predict_in(X, arm_of)
        self._arms = Arms(arm_of, residuals, odds, self.shift_.calibration_ratios)
        self.overlap_ = report_overlap(self._arms, self.population)

    def _chosen(self, population: str | None) -> str:
        chosen = self.population if population is None else population
        options.choice(chosen, "population", POPULATIONS)
        return chosen

    def _test_ratios(self, X: Any, likelihood_ratios: Any) -> Floats | None:
        given = self._fitted_shift().test_ratios(X, likelihood_ratios)
        if given is None:
            return None
        return floats.column(given, "likelihood_ratios", floats.RATIO, row_count(X))

    def _predict_in(self, X: Any, arm_of: Any) -> Array:
        """Predict each unit's outcome in the arm given for it."""
        y_hat = np.empty(len(arm_of))
        for arm, model in enumerate(self.estimators_):
            rows = np.flatnonzero(arm_of == arm)
            if len(rows) == len(y_hat):
                return predictions(model, X)
            if len(rows):
                y_hat[rows] = predictions(model, take_rows(X, rows))
        return y_hat

    def _outcomes(
        self, X: Any, arms: tuple[int, ...], population: str, propensities: Any, given_ratios: Any
    ) -> list[SplitDistribution]:
        ratios = self._test_ratios(X, given_ratios)
        return [
            self._arms.outcome(arm, population).predict(
                predictions(self.estimators_[arm], X),
                likelihood_ratios=shifted(population_weights(odds, arm, population), ratios),
            )
            for arm, odds in zip(arms, self._propensity.odds(X, propensities, arms), strict=True)
        ]

    def _observed_effect(
        self, X: Any, y: Any, treatment: Any, propensities: Any, given_ratios: Any
    ) -> ObservedEffect:
        ratios, rows = self._test_ratios(X, given_ratios), row_count(X)
        observed, unseen_arm = floats.vector(y, "y", rows=rows), 1 - _arm_of(treatment, rows)
        odds = self._propensity.odds(X, propensities, (0, 1))
        signs = 2.0 * unseen_arm - 1
        missing = self._arms.counterfactual.predict(
            signs * self._predict_in(X, unseen_arm),
            likelihood_ratios=shifted(np.where(unseen_arm, odds[1], odds[0]), ratios),
            bins=unseen_arm,
        )
        return ObservedEffect(missing, -signs * observed)


def _arm_of(treatment: Any, rows: int) -> np.ndarray[Any, np.dtype[np.int8]]:
    """Check `treatment`, and return 0 or 1 for each unit."""
    expected = "1 or True for the treated, and 0 or False for the controls"
    if treatment is None:
        raise ValueError(f"treatment is required: {expected}")
    values = floats.vector(treatment, "treatment", rows=rows)
    if (other := (values != 0) & (values != 1)).any():
        position = other.argmax()
        raise ValueError(
            f"treatment must be {expected}, but position {position} is {values[position]:g}"
        )
    return values.astype(np.int8)
