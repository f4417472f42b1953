"""The calibration units of every arm, and the systems that they give for each question."""

from __future__ import annotations

from dataclasses import dataclass, field
from functools import reduce
from sys import float_info
from typing import Any

import numpy as np

from ..._typing import Array, Floats, Indices
from ...distributions import Calibration, Difference, PredictiveSystem
from ..per_bin import of_rows
from .arms import Arms


def population_weights(odds: Array, population: int | None, ratios: Floats | None) -> Array:
    """Return a population's density over an arm's, from the (m, arms) odds against that arm.

    `ratios` carry it on to a target whose inputs have shifted.
    """
    weights = reduce(np.add, odds.T) if population is None else odds[:, population]
    with np.errstate(over="ignore"):
        return np.asarray(
            weights if ratios is None else np.minimum(weights * ratios, float_info.max)
        )


@dataclass(frozen=True)
class Study:
    """Each array has a value for every calibration unit. Systems are built on first use."""

    arms: Arms
    treatment: Indices
    residuals: Array
    sigmas: Array | None
    #: For each arm, the (n, arms) odds of every arm against it.
    odds: tuple[Array, ...]
    #: The weights for a target, groups or a survey, if there are any.
    ratios: Array | None
    _built: dict[tuple[Any, ...], Any] = field(default_factory=dict, repr=False)

    def __reduce__(self) -> tuple[Any, ...]:
        return type(self), (
            self.arms,
            self.treatment,
            self.residuals,
            self.sigmas,
            self.odds,
            self.ratios,
        )

    def take(self, rows: Indices) -> Study:
        """Return the study of some units."""
        odds, sigmas = tuple(each[rows] for each in self.odds), of_rows(self.sigmas, rows)
        return Study(
            self.arms,
            self.treatment[rows],
            self.residuals[rows],
            sigmas,
            odds,
            of_rows(self.ratios, rows),
        )

    def weights(self, arm: int, population: int | None) -> Array:
        """Return the weight that each unit would have in an arm's system."""
        if (key := ("weights", arm, population)) not in self._built:
            self._built[key] = population_weights(self.odds[arm], population, self.ratios)
        weights: Array = self._built[key]
        return weights

    def outcome(self, arm: int, population: int | None) -> PredictiveSystem:
        """Return the system of one potential outcome."""
        if (key := ("outcome", arm, population)) not in self._built:
            own = self.treatment == arm
            weights = self.weights(arm, population)[own]
            if not weights.any():
                raise ValueError(
                    f"there is no overlap: every calibration unit in the {self.arms.name(arm)} arm "
                    "has weight zero for this population"
                )
            self._built[key] = PredictiveSystem(
                self.residuals[own], likelihood_ratios=weights, sigmas=of_rows(self.sigmas, own)
            )
        system: PredictiveSystem = self._built[key]
        return system

    def difference(self, arm: int, control: int, population: int | None) -> Difference:
        """Return the differences between two outcomes' scores."""
        if (key := ("difference", arm, control, population)) not in self._built:
            self._built[key] = Difference(
                *(self.outcome(each, population).calibration for each in (arm, control))
            )
        difference: Difference = self._built[key]
        return difference

    def factual(self) -> PredictiveSystem:
        """Return the system of the outcome that a unit shows, with its arm as the bin."""
        return self._by_arm(
            ("factual",), np.ones(len(self.treatment), bool), self.residuals, self.ratios
        )

    def counterfactual(self, arm: int, control: int) -> PredictiveSystem:
        """Return the system of ``Y(arm)`` for controls, and of ``-Y(control)`` for the arm's units.

        The bin is the arm whose outcome is missing.
        """
        in_arm = self.treatment == arm
        weights = np.where(in_arm, self.weights(arm, control), self.weights(control, arm))
        signed = np.where(in_arm, self.residuals, -self.residuals)
        return self._by_arm(
            ("counterfactual", arm, control), in_arm | (self.treatment == control), signed, weights
        )

    def _by_arm(
        self, key: tuple[Any, ...], own: Any, residuals: Array, weights: Array | None
    ) -> PredictiveSystem:
        if key not in self._built:
            # Arms without any overlap have no weight, and rightly give infinite bounds.
            columns = (
                of_rows(each, own) for each in (residuals, weights, self.sigmas, self.treatment)
            )
            self._built[key] = PredictiveSystem.from_calibration(
                Calibration.of(*columns, weightless=True)
            )
        system: PredictiveSystem = self._built[key]
        return system
