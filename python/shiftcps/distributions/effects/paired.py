"""The effect for new units from any two distributions, if the arms' errors are independent."""

from typing import Any, NamedTuple, Self

import numpy as np

from ..._engine.levels import MAX_TEST_WEIGHT
from ..._typing import Array, Floats, Indices, Side
from ..base import MappedDistribution, PredictiveDistribution, RobustDistribution
from ..draws import second_uniforms
from ..primitives import Primitives
from ..refitted.listed import ListedDistribution
from ..refitted.weights import Weights

# Neighbouring Fibonacci numbers give points that fill the square of levels most evenly.
_POINTS, _STRIDE = 2584, 1597
_LEVELS = (np.arange(_POINTS) + 0.5) / _POINTS


class Independent(Primitives):
    """What follows for ``treated - control`` from the two alone."""

    treated: PredictiveDistribution
    control: PredictiveDistribution

    def __len__(self) -> int:
        return len(self.treated)

    def _sample(self, uniforms: Array) -> Array:
        return self.treated._sample(uniforms) - self.control._sample(second_uniforms(uniforms))

    def _fingerprints(self) -> Array:
        return np.hstack([self.treated._fingerprints(), self.control._fingerprints()])

    def _mean(self) -> Array:
        return self.treated._mean() - self.control._mean()

    def _std(self) -> Array:
        return np.asarray(np.hypot(self.treated._std(), self.control._std()))

    def _robust(self, gamma: float) -> Any:
        return RobustDistribution(self, gamma, ratios=2)


class _Lattice(NamedTuple):
    treated: PredictiveDistribution
    control: PredictiveDistribution
    chunk_rows: int = 64

    def atoms(self, X: Indices) -> Array:
        treated, control = (arm._take(X)._draw(_LEVELS[None]) for arm in self[:2])
        return np.nan_to_num(treated - control[:, np.arange(_POINTS) * _STRIDE % _POINTS])


class PairedEffect(Independent, MappedDistribution):
    """The differences at 2,584 pairs of levels, for arms whose rows differ in shape or scale."""

    _bounds = Primitives._bounds

    def __init__(self, treated: PredictiveDistribution, control: PredictiveDistribution) -> None:
        self.treated, self.control = treated, control
        # A pair that holds either arm's test mass cannot be placed.
        placed = (1 - treated._test_mass()) * (1 - control._test_mass())
        tests = _POINTS * (1 - placed) / np.maximum(placed, _POINTS / MAX_TEST_WEIGHT)
        lattice: Any = _Lattice(treated, control)
        self.inner = ListedDistribution(
            lattice, np.arange(len(self)), Weights(None, _POINTS), tests
        )

    def _take(self, rows: Indices) -> Self:
        return type(self)(self.treated._take(rows), self.control._take(rows))

    def _atoms(self) -> tuple[Array, Array]:
        values, weights = super()._atoms()
        return values, weights * ~np.isnan(self._mean())[:, None]

    def _one_sided(self, levels: Array, side: Side) -> Array:
        return self.inner._bounds(levels, side)

    def _draw(self, levels: Array) -> Array:
        return super()._draw(levels) + 0 * self._mean()[:, None]  # NaN for a row without atoms

    def _share_up_to(self, y: Floats) -> Array:
        return np.asarray((super()._share_up_to(y).T + 0 * self._mean()).T)

    def _calibration_weights(self) -> Array:
        arms = self.treated._calibration_weights(), self.control._calibration_weights()
        return max(arms, key=lambda weights: float(weights @ weights))

    def _cause_of_unbounded(self) -> str:
        return self.treated._cause_of_unbounded() or self.control._cause_of_unbounded()
