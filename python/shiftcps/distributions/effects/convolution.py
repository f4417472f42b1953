"""The effect for new units, if the two arms' errors are independent."""

from typing import Any, Self

import numpy as np

from ..._engine.caching import cached_property
from ..._typing import Array, Floats, Indices, Rows
from ..base import PredictiveDistribution
from ..split import SplitDistribution
from .difference import MAX_LISTED, Difference
from .offset import ROUNDING, Offset
from .paired import Independent
from .swept import SweptDifference


class Convolution(Independent, Offset):
    """An atom for each pair of a treated and a control atom, with the product of their masses.

    A pair that holds either arm's test mass cannot be placed. This is therefore a split system on
    the pairs, with a test weight of its own. The arms have neither sigmas nor bins.
    """

    treated: SplitDistribution
    control: SplitDistribution

    def __init__(
        self, difference: Difference, treated: SplitDistribution, control: SplitDistribution
    ) -> None:
        self.difference, self.treated, self.control = difference, treated, control

    def __getstate__(self) -> dict[str, Any]:
        return {name: value for name, value in vars(self).items() if name != "inner"}

    def _take(self, rows: Indices) -> Self:
        return type(self)(self.difference, self.treated._take(rows), self.control._take(rows))

    def test_weights(self) -> tuple[Array, Array]:
        """Return the rows' weights in the treated and the control arm."""
        a, b = self.difference.terms
        ratios = self.treated.rows.ratios, self.control.rows.ratios
        return a.test_weights(ratios[0], len(self)), b.test_weights(ratios[1], len(self))

    @cached_property
    def inner(self) -> PredictiveDistribution:  # type: ignore[override]
        """The differences of the arms' scores."""
        (a, b), (test_a, test_b) = self.difference.terms, self.test_weights()
        tests = test_a * (b.total + test_b) + a.total * test_b
        if self.difference.size > MAX_LISTED:
            return SweptDifference(self.difference, tests)
        return SplitDistribution(self.difference.listed, Rows(np.zeros(len(self)), tests))

    @cached_property
    def offset(self) -> Array:
        """The differences of the arms' predictions."""
        return self.treated.rows.y_hat - self.control.rows.y_hat

    @cached_property
    def _error(self) -> Floats:
        # Only atoms that outcomes can hit exactly need it, and an outlier must not blur the rest.
        ties = sum(term.largest_tie for term in self.difference.terms)
        predictions: Array = np.abs(self.treated.rows.y_hat) + np.abs(self.control.rows.y_hat)
        return 2 * ROUNDING * (predictions + ties)

    @property
    def _atom_count(self) -> int:
        return self.difference.size

    def _calibration_weights(self) -> Array:
        return self.difference.scarcer_arm[1].weights_by_rank

    def _cause_of_unbounded(self) -> str:
        name, scores = self.difference.scarcer_arm
        return (
            f" The {name} arm is the scarcer: its {scores.size:,} calibration units are worth "
            f"{scores.effective_sample_size:,.0f} unweighted ones."
        )
