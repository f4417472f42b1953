"""Distributions of potential outcomes and of individual treatment effects."""

from __future__ import annotations

from functools import partial
from typing import TYPE_CHECKING, Any, ClassVar, Literal, Self

import numpy as np
from sklearn.base import RegressorMixin
from sklearn.metrics import r2_score

from ..._inputs import options
from ..._inputs.rows import row_count
from ...evaluation.metrics import Evaluation, evaluate
from ..base import ShiftEstimator
from ..binning import checked_binning, depends_on_inputs_alone
from ..fitting.fitted import Fitted, Recipe
from ..fitting.plans import out_of_bag, plan_for
from ..fitting.records import outputs_by_member
from ..fitting.source import Source, Target, checked_rows, numeric_labels
from ..fitting.weighing import check_target
from ..models.point import PointLearner
from ..regression import in_range, label_range
from .arms import Arms
from .questions import Questions, StudySystem

if TYPE_CHECKING:
    from numpy.typing import ArrayLike

    from ..._inputs.options import RandomState
    from ..._typing import Array
    from ...distributions import PredictiveDistribution, PredictiveSystem
    from .overlap import OverlapReport

#: The arguments of `fit` that describe the target, in the order of `Target`.
_OF_TARGET = (
    "X_target",
    "y_target",
    "target_groups",
    "target_weight",
    "target_means",
    "likelihood_ratios",
)


class TreatmentEffectRegressor(RegressorMixin, ShiftEstimator):
    """Predict distributions of a unit's outcome in each arm of a study, and of the differences.

    A model of each arm's outcome is calibrated on held-out units of that arm, weighted by their
    propensities to resemble the population. Every guarantee is on average over studies and units,
    and assumes independent units and that X holds all that drives both treatment and outcome. With
    learnt propensities, it is approximate.

    Parameters
    ----------
    estimator : object, or a list of them
        A regressor or a pipeline, copied for each arm; or one for each of `arms_`. For an outcome
        of 0 or 1, a classifier serves too.
    propensity : float, mapping, callable, classifier or LikelihoodRatioEstimator, optional
        The chance of treatment, or of each arm: constant, as in a randomised trial; a function of
        X; or a frozen classifier. Otherwise it is learnt with this classifier, or the default model
        of `LikelihoodRatioEstimator`, unless `fit` is given ``propensities``.
    population : "all", "treated", "control" or an arm, default="all"
        The units that predictions are about.
    control : label, optional
        The arm that effects are measured from. The default is the one called 0 or "control".
    ratio : callable or LikelihoodRatioEstimator, optional
        For a target whose inputs differ from the whole study's, as in
        `WeightedConformalRegressor`. Its treated and control units are those that the study's
        propensity would choose.
    difficulty, binning, calibration, y_min, y_max, keep_rows : optional
        As for `WeightedConformalRegressor`, in each arm. Bins come from `X` alone.
    random_state : int, Generator or None, default=None

    Attributes
    ----------
    arms_ : tuple
        The arms' labels, sorted.
    estimators_ : tuple
        The trained model of each.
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

    __metadata_request__fit: ClassVar = {"treatment": True}
    __metadata_request__score: ClassVar = {"treatment": True}

    def __init__(
        self,
        estimator: Any,
        *,
        propensity: Any = None,
        population: Any = "all",
        control: Any = None,
        ratio: Any = None,
        difficulty: Any = None,
        binning: Any = None,
        calibration: Any = 0.25,
        y_min: float | None = None,
        y_max: float | None = None,
        keep_rows: bool = False,
        random_state: RandomState = None,
    ) -> None:
        self.estimator = estimator
        self.propensity = propensity
        self.population = population
        self.control = control
        self.ratio = ratio
        self.difficulty = difficulty
        self.binning = binning
        self.calibration = calibration
        self.y_min = y_min
        self.y_max = y_max
        self.keep_rows = keep_rows
        self.random_state = random_state

    def fit(
        self,
        X: Any,
        y: ArrayLike,
        treatment: ArrayLike | None = None,
        *,
        propensities: ArrayLike | None = None,
        X_target: Any = None,
        **others: Any,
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
            Each unit's arm, by any label, such as 1 for the treated and 0 for controls. Required.
        propensities : array-like of shape (n,) or (n, arms), optional
            Each unit's known chance of treatment, or of each arm. Prediction then needs them too.
        X_target, **others
            As in `WeightedConformalRegressor.fit`, apart from ``y_target``.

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
        return self._fit_arms(X, y, treatment, propensities, {"X_target": X_target, **others}, True)

    def calibrate(
        self,
        X: Any,
        y: ArrayLike,
        treatment: ArrayLike | None = None,
        *,
        propensities: ArrayLike | None = None,
        **others: Any,
    ) -> Self:
        """Calibrate on these units in place of any earlier ones, and train no model.

        It uses the models that `fit` trained, leaving out the units that trained them, or else
        copies of `estimator` as it stands. The arguments and the warnings are those of `fit`.

        Returns
        -------
        self
        """
        return self._fit_arms(X, y, treatment, propensities, others, False)

    @property
    def arms_(self) -> tuple[Any, ...]:
        """The arms' labels, sorted."""
        return tuple(self.system_.study.arms.labels)

    @property
    def estimators_(self) -> tuple[Any, ...]:
        """The trained model of each arm."""
        return tuple(model.estimator for model in self._fitted().models)

    @property
    def overlap_(self) -> OverlapReport:
        """How well each arm stands in for the population."""
        system: StudySystem = self.system_
        return system.overlap

    def outcome_system(self, arm: Any, *, population: Any = None) -> PredictiveSystem:
        """Give the system of one arm's outcome, to save or to ask about single rows.

        Its likelihood ratio for a row is the population's density over the arm's, which for
        ``"all"`` is one over the row's chance of that arm, times any ratio for a target.

        Parameters
        ----------
        arm : label
        population : optional
            As in `predict_outcome`.

        Returns
        -------
        PredictiveSystem
        """
        system: StudySystem = self.system_
        arms = system.study.arms
        return system.outcome(arms.position(arm, "arm"), self._population(arms, population))

    def predict(self, X: Any, *, arm: Any = None, control: Any = None) -> Array:
        """Give one arm's point prediction minus the control arm's.

        Parameters
        ----------
        X : array-like of shape (m, d)
        arm, control : label, optional
            As in `predict_effect`.

        Returns
        -------
        ndarray of shape (m,)
        """
        fitted = self._fitted()
        X, pair = checked_rows(fitted.schema, X), fitted.system.study.arms.pair(arm, control)
        first, second = (in_range(fitted, fitted.models[at].outputs(X).values) for at in pair)
        return first - second

    def predict_outcome(
        self,
        X: Any,
        arm: Any,
        *,
        population: Any = None,
        propensities: ArrayLike | None = None,
        likelihood_ratios: ArrayLike | None = None,
    ) -> PredictiveDistribution:
        """Give the distribution of the outcome that each unit would have in one arm.

        With the true propensity, its p-values are exactly uniform over the population.

        Parameters
        ----------
        X : array-like of shape (m, d)
        arm : label
            One of `arms_`.
        population : "all", "treated", "control" or an arm, optional
            What the units are drawn from, if not the estimator's own `population`.
        propensities, likelihood_ratios : array-like of shape (m,), optional
            Each is needed if, and only if, `fit` was given it.

        Returns
        -------
        PredictiveDistribution
        """
        ask = Questions(self._fitted(), X, propensities, likelihood_ratios)
        return ask.outcome(
            ask.arms.position(arm, "arm"), self._population(ask.arms, population)
        ).like(X)

    def predict_effect(
        self,
        X: Any,
        *,
        arm: Any = None,
        control: Any = None,
        dependence: Literal["any", "independent"] = "any",
        y: ArrayLike | None = None,
        treatment: ArrayLike | None = None,
        population: Any = None,
        propensities: ArrayLike | None = None,
        likelihood_ratios: ArrayLike | None = None,
    ) -> PredictiveDistribution:
        """Give the distribution of each unit's effect, Y(arm) - Y(control).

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
        arm, control : label, optional
            The arms to compare. By default, the estimator's `control` and the other of two.
        dependence : {"any", "independent"}, default="any"
        y, treatment : array-like of shape (m,), optional
            Each unit's observed outcome and its arm, which must be one of those two.
        population : "all", "treated", "control" or an arm, optional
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
        if (y is None) != (treatment is None):
            raise ValueError("y and treatment describe what was observed: give both or neither")
        ask = Questions(self._fitted(), X, propensities, likelihood_ratios)
        pair, chosen = ask.arms.pair(arm, control), self._population(ask.arms, population)
        if y is not None:
            return ask.observed_effect(pair, y, treatment).like(X)
        return ask.effect(pair, chosen, dependence == "independent").like(X)

    def evaluate(
        self,
        X: Any,
        y: ArrayLike,
        treatment: ArrayLike | None = None,
        *,
        confidence: float = 0.9,
        likelihood_ratios: ArrayLike | None = None,
        by: Any = None,
        groups: ArrayLike | None = None,
        target_weight: ArrayLike | None = None,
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
        by, groups, target_weight : optional
            As in `WeightedConformalRegressor.evaluate`.

        Returns
        -------
        Evaluation
        """
        fitted = self._fitted()
        others = self._evaluation_options(fitted, X, by, groups=groups, target_weight=target_weight)
        distribution = Questions(fitted, X, None, likelihood_ratios).factual(treatment)
        return evaluate(
            distribution, y, confidence=confidence, random_state=self.random_state, **others
        )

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
        fitted = self._fitted()
        X = checked_rows(fitted.schema, X)
        arms = fitted.system.study.arms.positions(treatment, row_count(X))
        y_hat = outputs_by_member(fitted.models, X, arms).values
        return float(r2_score(numeric_labels(y, len(y_hat)), y_hat))

    def _fit_arms(
        self,
        X: Any,
        y: Any,
        treatment: Any,
        propensities: Any,
        others: dict[str, Any],
        trains: bool,
    ) -> Self:
        target = Target(*(others.pop(name, None) for name in _OF_TARGET))
        groups, weights = others.pop("groups", None), others.pop("source_weight", None)
        if others and not trains:
            raise TypeError(f"calibrate got an unexpected argument {next(iter(others))!r}")
        rows, earlier = (
            row_count(y if isinstance(X, list | tuple) and hasattr(y, "__len__") else X),
            getattr(self, "fitted_", None),
        )
        if not rows:
            raise ValueError("X has 0 samples: calibration needs at least one row")
        arms = Arms.of(treatment, rows, self.control)
        if not trains and earlier and earlier.training.seen and arms.labels != self.arms_:
            raise ValueError(
                f"treatment has the arms {list(arms.labels)}, but fit had {list(self.arms_)}"
            )
        population, positions = arms.population(self.population), arms.positions(treatment, rows)
        if trains and (sizes := np.bincount(positions)).min() < 2:
            name = arms.name(int(sizes.argmin()))
            raise ValueError(f"the {name} arm cannot be split: it has n_samples=1")
        calibrate = partial(
            StudySystem.of, arms, population, self.propensity, propensities, self.random_state
        )
        recipe = self._study_recipe(arms, calibrate)
        return self._fit(
            X,
            y,
            groups,
            weights,
            target,
            others if trains else None,
            recipe,
            positions,
        )

    def _recipe(self) -> Recipe:
        """Return the recipe for another target, which keeps the propensities."""
        system: StudySystem = self.system_
        arms = system.study.arms
        return self._study_recipe(arms, partial(system.reweighed, arms.population(self.population)))

    def _study_recipe(self, arms: Arms, calibrate: Any) -> Recipe:
        given, plan = self.estimator, plan_for(self.calibration)
        models = list(given) if isinstance(given, list | tuple) else [given] * len(arms)
        if len(models) != len(arms):
            raise ValueError(
                f"estimator must be one model or one for each of {len(arms)} arms, but has "
                f"{len(models)}"
            )
        if checked_binning(self.binning, False) is not None and not depends_on_inputs_alone(
            self.binning
        ):
            raise ValueError(
                "binning must be a function or columns here: each arm has its own prediction"
            )
        return Recipe(
            learners=tuple(
                PointLearner(model, self.difficulty, plan is out_of_bag) for model in models
            ),
            plan=plan,
            calibrate=calibrate,
            ratio=self.ratio,
            binning=self.binning,
            random_state=self.random_state,
            check_target=_check_target,
            y_range=label_range(self.y_min, self.y_max),
        )

    def _population(self, arms: Arms, population: Any) -> int | None:
        return arms.population(self.population if population is None else population)

    def _test_masses(self, fitted: Fitted, X: Any, likelihood_ratios: Any) -> Array | None:
        if fitted.system.needs_propensities:
            return None
        ask = Questions(fitted, X, None, likelihood_ratios)
        population = self._population(ask.arms, None)
        return np.asarray(
            np.max([ask.outcome(arm, population).test_mass for arm in range(len(ask.arms))], axis=0)
        )


def _check_target(template: Any, source: Source, target: Target) -> None:
    if target.y is not None:
        raise ValueError(
            "y_target says nothing without each unit's arm: add labelled units to X, y and "
            "treatment"
        )
    check_target(template, source, target)
