"""The calibration units of both arms, and the systems that they give for each question."""

from __future__ import annotations

from dataclasses import dataclass, field
from functools import cached_property
from sys import float_info
from typing import TYPE_CHECKING, Any

import numpy as np

from .. import _engine
from ..distributions.calibration import calibrate
from ..distributions.effects.difference import Difference
from ..distributions.system import PredictiveSystem
from ._propensity import ARMS

if TYPE_CHECKING:
    from .._typing import Array, Floats

POPULATIONS = "all", "treated", "control"


def population_weights(odds: Floats, arm: int, population: str) -> Floats:
    """Return a population's density over an arm's, from the odds against being in that arm."""
    if population == "all":
        return 1 + odds
    return 1.0 if population == ARMS[arm] else odds


def shifted(weights: Floats, ratios: Floats | None) -> Floats:
    """Carry weights on to a target whose inputs have shifted."""
    if ratios is None:
        return weights
    with np.errstate(over="ignore"):
        return np.minimum(weights * ratios, float_info.max)


@dataclass
class Arms:
    """Each array has a value for every calibration unit. Systems are built on first use."""

    treatment: np.ndarray[Any, Any]
    residuals: Array
    #: The odds against being in the control arm, and against being in the treated one.
    odds: list[Array]
    #: The likelihood ratios of a target, if there is one.
    ratios: Array | None
    _systems: dict[tuple[int, str], PredictiveSystem] = field(default_factory=dict)
    _differences: dict[str, Difference] = field(default_factory=dict)

    def __reduce__(self) -> tuple[Any, ...]:
        return type(self), (self.treatment, self.residuals, self.odds, self.ratios)

    def weights(self, arm: int, population: str) -> Array:
        """Return the weight that each unit would have in an arm's system."""
        weights = shifted(population_weights(self.odds[arm], arm, population), self.ratios)
        return np.broadcast_to(weights, len(self.residuals))

    def outcome(self, arm: int, population: str) -> PredictiveSystem:
        """Return the system of one potential outcome."""
        if (arm, population) not in self._systems:
            own = self.treatment == arm
            weights = self.weights(arm, population)[own]
            if not weights.any():
                raise ValueError(
                    f"there is no overlap: every calibration unit in the {ARMS[arm]} arm has "
                    f"weight zero for population={population!r}"
                )
            system = PredictiveSystem(self.residuals[own], likelihood_ratios=weights)
            self._systems[arm, population] = system
        return self._systems[arm, population]

    def difference(self, population: str) -> Difference:
        """Return the differences between the two outcomes' scores."""
        if population not in self._differences:
            treated, control = (self.outcome(arm, population)._scores for arm in (1, 0))
            self._differences[population] = Difference(treated, control)
        return self._differences[population]

    @cached_property
    def factual(self) -> PredictiveSystem:
        """The system of the outcome that a unit shows, with its arm as the bin."""
        return PredictiveSystem(self.residuals, likelihood_ratios=self.ratios, bins=self.treatment)

    @cached_property
    def counterfactual(self) -> PredictiveSystem:
        """The system of ``Y(1)`` for controls in bin 1, and ``-Y(0)`` for the treated in bin 0."""
        weights = shifted(np.where(self.treatment, self.odds[1], self.odds[0]), self.ratios)
        signed = np.where(self.treatment, self.residuals, -self.residuals)
        # Arms without any overlap have no weight, and rightly give infinite bounds.
        scores = calibrate(signed, weights, None, self.treatment, _engine.backend(), whole=False)
        return PredictiveSystem._of(scores)
