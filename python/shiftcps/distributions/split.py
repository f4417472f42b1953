"""The distribution of a split system: one table, moved and scaled for each row."""

from collections.abc import Callable, Hashable, Sequence
from functools import partial
from typing import Self

import numpy as np

from .._typing import Array, Floats, Indices, Rows, Side
from ..scores import ResidualScore, Scaled
from .base import PredictiveDistribution
from .broadcast import by_row, take
from .calibration import Calibration
from .segments import BrokenLine, StraightLine

#: Atoms that `expect` holds at a time, so that the temporaries of its function stay in the cache.
_CACHED_ATOMS = 32_000


class SplitDistribution(PredictiveDistribution):
    """The atoms ``y_hat + sigma * score``, from `PredictiveSystem.predict`."""

    def __init__(
        self, calibration: Calibration, rows: Rows, unseen_bins: Sequence[Hashable] = ()
    ) -> None:
        self.calibration, self.rows, self.unseen_bins = calibration, rows, unseen_bins

    def __len__(self) -> int:
        return len(self.rows.y_hat)

    def _take(self, rows: Indices) -> Self:
        chosen = Rows(self.rows.y_hat[rows], *(take(each, rows) for each in self.rows[1:]))
        return type(self)(self.calibration, chosen, self.unseen_bins)

    def _cdf(self, y: Floats, tau: Floats) -> Array:
        return self.calibration.table.cdf(self.rows, y, tau)

    def _share_up_to(self, y: Floats) -> Array:
        shares = self.calibration.table.cdf(self.rows._replace(ratios=0.0), y, 1.0)
        means = self.calibration.moments[0].take(self._bins, mode="clip")
        return np.asarray(np.add(shares, by_row(0 * means, y), out=shares))  # NaN without atoms

    def _bounds(self, levels: Array, side: Side) -> Array:
        return self.calibration.table.quantiles(self.rows, levels, side)[0]

    def _central(self, confidences: Array) -> Array:
        if len(confidences) != 1:
            return super()._central(confidences)
        return self.calibration.table.intervals(self.rows, confidences.item())[0]

    def _symmetric(self, confidence: float) -> Array:
        if confidence == 0:
            return np.column_stack([self.rows.y_hat] * 2)
        return self.calibration.absolute_table.symmetric_intervals(self.rows, confidence)[0]

    def _labels_at(self, scores: Array, outward: Array) -> Array:
        outputs = Scaled(self.rows.y_hat[:, None], np.reshape(self._sigmas, (-1, 1)))
        return ResidualScore().labels(outputs, scores, outward)

    def _broken_line(self) -> BrokenLine:
        outputs = Scaled(self.rows.y_hat, self._sigmas)
        slopes = np.broadcast_to(np.reshape(self._sigmas, (-1, 1)), (len(self), 2))
        line = np.zeros(1), outputs.y_hat[:, None], slopes, partial(ResidualScore().scores, outputs)
        return StraightLine(self.calibration.segments, self._bins, *line)

    def _randomised_intervals(self, confidence: float, tau: Floats) -> Array:
        return self.calibration.table.randomised_intervals(self.rows, confidence, tau)

    def _draw(self, levels: Array) -> Array:
        return self.calibration.table.draw(self.rows, levels)

    def _crps(self, y: Floats) -> Array:
        return self.calibration.table.crps(self.rows, y)

    def _expect(self, f: Callable[..., Array], *columns: Array) -> Array:
        if self.calibration.labels is not None:
            return super()._expect(f, *columns)
        return np.asarray(self._expect_each([f], *columns)[0])

    def _expect_each(self, functions: Sequence[Callable[..., Array]], *columns: Array) -> Array:
        if self.calibration.labels is not None:
            return super()._expect_each(functions, *columns)
        (scores, weights), (y_hat, _, sigmas, _) = self.calibration.distinct_atoms, self.rows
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
        return self.rows.y_hat + self._sigmas * self.calibration.moments[0].take(
            self._bins, mode="clip"
        )

    def _std(self) -> Array:
        deviations = self.calibration.moments[1].take(self._bins, mode="clip")
        return np.multiply(self._sigmas, deviations, out=np.empty(len(self)))

    @property
    def _atom_count(self) -> int:
        return self.calibration.largest_bin

    def _atoms(self) -> tuple[Array, Array]:
        scores, weights = self.calibration.atoms(self._bins)
        values = self.rows.y_hat[:, None] + np.reshape(self._sigmas, (-1, 1)) * scores
        return values, np.broadcast_to(weights, values.shape)

    def _calibration_weights(self) -> Array:
        return self.calibration.weights_by_rank

    def _cause_of_unbounded(self) -> str:
        if not self.unseen_bins or self.calibration.labels is None:
            return ""
        known, codes = len(self.calibration.labels.codes), np.unique(self._bins)
        names = [repr(self.unseen_bins[code - known]) for code in codes[codes >= known][:6]]
        listed = ", ".join(names[:5]) + (" and others" if len(names) > 5 else "")
        return f" Calibration never saw the bin {listed}." if names else ""

    @property
    def _sigmas(self) -> Floats:
        return 1.0 if self.rows.sigmas is None else self.rows.sigmas

    @property
    def _bins(self) -> Indices:
        return np.zeros(1, np.int64) if self.rows.bins is None else self.rows.bins.astype(np.int64)
