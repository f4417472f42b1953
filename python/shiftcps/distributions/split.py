"""The distribution of a split system: one table, moved and scaled for each row."""

from __future__ import annotations

from typing import TYPE_CHECKING, Self

import numpy as np

from .._inputs import floats
from .base import PredictiveDistribution
from .primitives import take

if TYPE_CHECKING:
    from collections.abc import Callable, Hashable, Sequence

    from numpy.typing import ArrayLike

    from .._engine.protocol import Rows
    from .._typing import Array, Floats, Indices, Side
    from .scores import Scores

#: Atoms that `expect` holds at a time, so that the temporaries of its function stay in the cache.
_CACHED_ATOMS = 32_000


class SplitDistribution(PredictiveDistribution):
    """The atoms ``y_hat + sigma * score``, from `PredictiveSystem.predict`."""

    __slots__ = ("_rows", "_scores", "_unseen_bins")

    def __init__(self, scores: Scores, rows: Rows, unseen_bins: Sequence[Hashable] = ()) -> None:
        self._scores, self._rows, self._unseen_bins = scores, rows, unseen_bins

    def symmetric_interval(
        self,
        confidence: float = 0.9,
        *,
        y_min: ArrayLike | None = None,
        y_max: ArrayLike | None = None,
    ) -> Array:
        """Give closed intervals centred on the prediction, from the scores' absolute values.

        They cover with probability at least `confidence`, but promise nothing of each tail. In
        return they stay finite with half as much calibration weight as central ones.

        Parameters
        ----------
        confidence : float, default=0.9
        y_min, y_max : float or array-like of shape (m,), optional
            The range that labels are known to lie in. Results are clipped to it.

        Returns
        -------
        ndarray of shape (m, 2)

        Examples
        --------
        >>> from shiftcps import PredictiveSystem
        >>> PredictiveSystem(range(1, 10)).predict([0]).symmetric_interval(0.9)
        array([[-9.,  9.]])
        """
        confidence = floats.scalar(confidence, "confidence", floats.PROBABILITY)
        return self._finish(*self._symmetric_intervals(confidence), y_min, y_max)

    def _symmetric_intervals(self, confidence: float) -> tuple[Array, bool]:
        if confidence == 0:
            return np.column_stack([self._rows[0]] * 2), True
        return self._scores.absolute_table.symmetric_intervals(self._rows, confidence)

    def __len__(self) -> int:
        return len(self._rows[0])

    def __reduce__(self) -> tuple[type[Self], tuple[object, ...]]:
        return type(self), (self._scores, self._rows, self._unseen_bins)

    def _take(self, rows: Indices) -> Self:
        y_hat, ratios, sigmas, bins = self._rows
        chosen = y_hat[rows], take(ratios, rows), take(sigmas, rows), take(bins, rows)
        return type(self)(self._scores, chosen, self._unseen_bins)

    def _cdf(self, y: Floats, tau: Floats) -> Array:
        return self._scores.table.cdf(self._rows, y, tau)

    def _quantiles(self, levels: Array, side: Side) -> tuple[Array, bool]:
        return self._scores.table.quantiles(self._rows, levels, side)

    def _intervals(self, confidence: float) -> tuple[Array, bool]:
        return self._scores.table.intervals(self._rows, confidence)

    def _randomised_intervals(self, confidence: float, tau: Floats) -> Array:
        return self._scores.table.randomised_intervals(self._rows, confidence, tau)

    def _draw(self, levels: Array) -> Array:
        return self._scores.table.draw(self._rows, levels)

    def _crps(self, y: Floats) -> Array:
        return self._scores.table.crps(self._rows, y)

    def _expect(self, f: Callable[..., Array], *columns: Array) -> Array:
        if self._scores.labels is not None:
            return super()._expect(f, *columns)
        return np.asarray(self._expect_each([f], *columns)[0])

    def _expect_each(self, functions: Sequence[Callable[..., Array]], *columns: Array) -> Array:
        if self._scores.labels is not None:
            return super()._expect_each(functions, *columns)
        (scores, weights), (y_hat, _, sigmas, _) = self._scores.distinct_atoms, self._rows
        out, step = np.empty((len(functions), len(self))), max(1, _CACHED_ATOMS // len(scores))
        for start in range(0, len(self), step):
            rows = slice(start, start + step)
            spread = scores if sigmas is None else np.reshape(take(sigmas, rows), (-1, 1)) * scores
            values, numbers = y_hat[rows, None] + spread, [column[rows, None] for column in columns]
            values.flags.writeable = len(functions) == 1
            for f, averages in zip(functions, out, strict=True):
                if (outcomes := f(values, *numbers)).shape != values.shape:
                    outcomes = np.broadcast_to(outcomes, values.shape)
                # A product for each row, so that its sum does not depend on its place in a batch.
                averages[rows] = (outcomes[:, None] @ weights)[:, 0]
        return out

    def _mean(self) -> Array:
        return self._rows[0] + self._sigmas * self._scores.moments[0].take(self._bins, mode="clip")

    def _std(self) -> Array:
        deviations = self._scores.moments[1].take(self._bins, mode="clip")
        return np.multiply(self._sigmas, deviations, out=np.empty(len(self)))

    @property
    def _atom_count(self) -> int:
        return self._scores.largest_bin

    def _atoms(self) -> tuple[Array, Array]:
        scores, weights = self._scores.atoms(self._bins)
        values = self._rows[0][:, None] + np.reshape(self._sigmas, (-1, 1)) * scores
        return values, np.broadcast_to(weights, values.shape)

    def _calibration_weights(self) -> Array:
        return self._scores.weights_by_rank

    def _cause_of_unbounded(self) -> str:
        if not self._unseen_bins or self._scores.labels is None:
            return ""
        known, codes = len(self._scores.labels.codes), np.unique(self._bins)
        names = [repr(self._unseen_bins[code - known]) for code in codes[codes >= known][:6]]
        listed = ", ".join(names[:5]) + (" and others" if len(names) > 5 else "")
        return f" Calibration never saw the bin {listed}." if names else ""

    @property
    def _sigmas(self) -> Floats:
        return 1.0 if self._rows[2] is None else self._rows[2]

    @property
    def _bins(self) -> Indices:
        return np.zeros(1, np.int64) if self._rows[3] is None else self._rows[3].astype(np.int64)
