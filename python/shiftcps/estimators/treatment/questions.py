"""A calibrated study, and the distributions that it gives for some units."""

from __future__ import annotations

from dataclasses import dataclass
from typing import Any

import numpy as np

from ..._inputs import floats
from ..._inputs.options import RandomState
from ..._inputs.rows import row_count, take_rows
from ..._typing import Array, Indices
from ...distributions import (
    Convolution,
    EffectBounds,
    ObservedEffect,
    PairedEffect,
    PredictiveDistribution,
    PredictiveSystem,
    WithAtoms,
)
from ..fitting.fitted import Fitted
from ..fitting.records import Outputs, outputs_by_member
from ..fitting.scoring import Scored
from ..fitting.source import checked_rows
from ..fitting.weighing import Weighed
from ..per_bin import PerBin, of_rows
from .arms import Arms
from .overlap import OverlapReport, report_overlap
from .propensity import KnownPropensity, Propensity, propensity_for
from .study import Study, population_weights

_BINARY_EFFECTS = np.array([-1.0, 0.0, 1.0])


@dataclass(frozen=True)
class StudySystem:
    """The propensities and calibration units of a study, as a whole and in each bin."""

    propensity: Propensity
    study: Study
    bins: PerBin[Study]
    overlap: OverlapReport
    #: Whether every outcome is 0 or 1.
    is_binary: bool

    @classmethod
    def of(
        cls,
        arms: Arms,
        population: int | None,
        argument: Any,
        given: Any,
        random_state: RandomState,
        scored: Scored,
        weighed: Weighed,
        bins: Any,
    ) -> StudySystem:
        """Settle the propensity from `argument` or the values `given`, and calibrate."""
        propensity, held = (
            propensity_for(argument, given, arms, scored.source, random_state),
            weighed.rows,
        )
        if np.ndim(given):
            given = take_rows(given, held.positions)
        odds = tuple(propensity.odds(held.rows.X, given, range(len(arms))))
        return cls._weighed(arms, propensity, odds, population, scored, weighed, bins)

    def reweighed(
        self, population: int | None, scored: Scored, weighed: Weighed, bins: Any
    ) -> StudySystem:
        """Calibrate the same units for another target."""
        return self._weighed(
            self.study.arms, self.propensity, self.study.odds, population, scored, weighed, bins
        )

    @classmethod
    def _weighed(
        cls,
        arms: Arms,
        propensity: Propensity,
        odds: tuple[Array, ...],
        population: int | None,
        scored: Scored,
        weighed: Weighed,
        bins: Any,
    ) -> StudySystem:
        held = weighed.rows
        if len(empty := np.setdiff1d(np.arange(len(arms)), held.members)):
            raise ValueError(f"the {arms.name(empty[0])} arm has no unit that its model never saw")
        study = Study(
            arms,
            held.members,
            held.rows.y - held.outputs.values,
            held.outputs.sigmas,
            odds,
            weighed.weights,
        )

        def of_bin(rows: Indices) -> Study | None:
            if len(rows) == len(held):
                return study
            own = study.take(rows)
            has_weight = all(
                own.weights(arm, None)[own.treatment == arm].any() for arm in range(len(arms))
            )
            return own if has_weight else None

        is_binary = bool(np.isin(scored.source.y, (0, 1)).all())
        return cls(
            propensity,
            study,
            PerBin.of(bins, len(held), of_bin),
            report_overlap(study, population),
            is_binary,
        )

    @property
    def needs_propensities(self) -> bool:
        """Whether the caller must give the test units'."""
        return (
            isinstance(self.propensity, KnownPropensity) and self.propensity.source.kind == "given"
        )

    def outcome(self, arm: int, population: int | None) -> PredictiveSystem:
        """Return the one system of an arm's outcome."""
        if self.bins.labels is not None:
            raise ValueError("with binning, each bin has a system of its own: use predict_outcome")
        return self.study.outcome(arm, population)


class Questions:
    """Answers about some units, for which each model and ratio is called once."""

    def __init__(self, fitted: Fitted, X: Any, propensities: Any, likelihood_ratios: Any) -> None:
        self._fitted, self._X, self._given = fitted, checked_rows(fitted.schema, X), propensities
        self._system: StudySystem = fitted.system
        self._ratios = fitted.ratio.weights(self._X, likelihood_ratios)
        self._bins = fitted.binning and fitted.binning(self._X)
        self.arms = self._system.study.arms

    def outcome(self, arm: int, population: int | None) -> PredictiveDistribution:
        """Give the distributions of one potential outcome."""
        outputs, weights = (
            self._fitted.models[arm].outputs(self._X),
            self._weights((arm, population))[0],
        )
        found = self._in_bins(
            outputs,
            lambda study, rows: _predict(study.outcome(arm, population), outputs, weights, rows),
        )
        return self._as_outcome(found)

    def factual(self, treatment: Any) -> PredictiveDistribution:
        """Give the distribution of each unit's outcome in its own arm."""
        arms = self.arms.positions(treatment, row_count(self._X))
        outputs = outputs_by_member(self._fitted.models, self._X, arms)
        return self._as_outcome(
            self._in_bins(
                outputs,
                lambda study, rows: _predict(study.factual(), outputs, self._ratios, rows, arms),
            )
        )

    def effect(
        self, compared: tuple[int, int], population: int | None, is_independent: bool
    ) -> PredictiveDistribution:
        """Give the distributions of the effect on new units."""
        arm, control = compared
        outputs = [self._fitted.models[at].outputs(self._X) for at in compared]
        pair = list(
            zip(
                compared,
                outputs,
                self._weights((arm, population), (control, population)),
                strict=True,
            )
        )

        def answer(study: Study, rows: Any) -> PredictiveDistribution:
            first, second = (
                _predict(study.outcome(at, population), outputs, weights, rows)
                for at, outputs, weights in pair
            )
            if study.sigmas is not None:
                paired = PairedEffect(first, second)
                return paired if is_independent else EffectBounds(paired)
            convolution = Convolution(study.difference(arm, control, population), first, second)
            return convolution if is_independent else EffectBounds(convolution)

        found = self._in_bins(Outputs(outputs[0].values - outputs[1].values), answer)
        if self._system.is_binary:
            first, second = (self.outcome(at, population).mean() for at in (arm, control))
            down, up = (1 - first) * second, first * (1 - second)
            chances = np.column_stack([down, 1 - down - up, up])
            return WithAtoms(found.within(-1, 1, whole=True), _BINARY_EFFECTS, chances)
        low, high = self._fitted.y_range
        return found if low is None or high is None else found.within(low - high, high - low)

    def observed_effect(
        self, compared: tuple[int, int], y: Any, treatment: Any
    ) -> PredictiveDistribution:
        """Give the distributions of the effect on units that have shown one of the two outcomes."""
        (arm, control), rows = compared, row_count(self._X)
        observed, own = floats.vector(y, "y", rows=rows), self.arms.positions(treatment, rows)
        if len(others := own[(own != arm) & (own != control)]):
            raise ValueError(
                f"treatment has {self.arms.labels[others[0]]!r}, which is neither arm nor control"
            )
        unseen, signs = arm + control - own, np.where(own == control, 1.0, -1.0)
        y_hat, sigmas = outputs_by_member(self._fitted.models, self._X, unseen)
        outputs = Outputs(signs * y_hat, sigmas)
        weights = np.where(own == control, *self._weights((arm, control), (control, arm)))

        def answer(study: Study, at: Any) -> PredictiveDistribution:
            missing = _predict(study.counterfactual(arm, control), outputs, weights, at, unseen)
            return ObservedEffect(missing, -(signs * observed)[at])

        found = self._in_bins(Outputs(signs * (y_hat - observed)), answer)
        low, high = (0.0, 1.0) if self._system.is_binary else self._fitted.y_range
        if low is high is None:
            return found
        ends = signs * (
            np.array([[-np.inf if low is None else low], [np.inf if high is None else high]])
            - observed
        )
        ranged = found.within(ends.min(axis=0), ends.max(axis=0), whole=self._system.is_binary)
        if not self._system.is_binary:
            return ranged
        mean = np.nan_to_num(found.quiet().mean()).clip(ends.min(axis=0), ends.max(axis=0))
        chances = np.column_stack([np.maximum(-mean, 0), 1 - np.abs(mean), np.maximum(mean, 0)])
        return WithAtoms(ranged, _BINARY_EFFECTS, chances)

    def _weights(self, *questions: tuple[int, int | None]) -> list[Array]:
        """Return the units' weights in each pair of an arm and a population."""
        arms, populations = zip(*questions, strict=True)
        pairs = zip(
            self._system.propensity.odds(self._X, self._given, arms), populations, strict=True
        )
        return [population_weights(odds, population, self._ratios) for odds, population in pairs]

    def _in_bins(self, outputs: Outputs, answer: Any) -> PredictiveDistribution:
        return self._system.bins.predict(self._bins, outputs.values, answer)

    def _as_outcome(self, found: PredictiveDistribution) -> PredictiveDistribution:
        if not self._system.is_binary:
            return found.within(*self._fitted.y_range)
        # Other units' residuals, moved to this one's prediction and rounded, would give every unit
        # the same chance. Their mean is the chance itself.
        chance = np.nan_to_num(found.quiet().mean(), nan=0.5).clip(0, 1)
        chances = np.column_stack([1 - chance, chance])
        return WithAtoms(found.within(0, 1, whole=True), np.array([0.0, 1.0]), chances)


def _predict(
    system: PredictiveSystem, outputs: Outputs, weights: Any, rows: Any, bins: Any = None
) -> Any:
    ratios, sigmas = of_rows(weights, rows), of_rows(outputs.sigmas, rows)
    return system.predict(
        outputs.values[rows], likelihood_ratios=ratios, sigmas=sigmas, bins=of_rows(bins, rows)
    )
