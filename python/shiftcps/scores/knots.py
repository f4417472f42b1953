"""The score of a model of quantiles or samples, which ``src/knots.rs`` explains."""

from dataclasses import dataclass
from typing import Any, Self

import numpy as np

from .. import _engine
from .._engine.slopes import tail_slopes
from .._inputs import floats
from .._typing import Array, Backend, Floats
from .base import Score

# The differences and slopes of such numbers cannot overflow.
PREDICTION = floats.Domain(-1e280, 1e280, "finite (at most 1e280 in size)")
_TINY = 1e-280
#: The least width of a row, as a share of a typical one, if no rows have equal knots and if all do.
#: Beside a point mass a row's width is mostly noise, which would make some scores enormous.
LEAST_SHARE, _LEAST_SHARE_IF_TIED = 0.01, 0.25


def checked_levels(levels: Any) -> Array:
    """Return levels in increasing order, as the knots will be."""
    ordered = np.sort(floats.vector(levels, "levels", floats.PROBABILITY))
    if not len(ordered) or (np.diff(ordered) < 1e-12).any():
        raise ValueError(f"levels must be one or more distinct numbers, got {levels!r:.80}")
    return ordered


def levels_for(levels: Any, count: int) -> Array:
    """Return the levels given, or else those of `count` sorted samples."""
    return (np.arange(count) + 0.5) / count if levels is None else checked_levels(levels)


def medians(knots: Array, levels: Array) -> Array:
    """Interpolate sorted (m, k) predictions at one half."""
    position = float(np.interp(0.5, levels, np.arange(len(levels))))
    low, high = knots[:, int(position)], knots[:, int(np.ceil(position))]
    return np.asarray(low + position % 1 * (high - low))


def knot_matrix(predictions: Any, name: str, count: int | None, backend: Backend) -> Array:
    """Check quantiles or samples, and return a copy with each row sorted."""
    matrix = floats.array(predictions, name, PREDICTION)
    if matrix.ndim != 2 or not matrix.shape[1] or count not in (None, matrix.shape[1]):
        raise ValueError(
            f"{name} must have shape (rows, {count or 'samples'}), with a column for each level or "
            f"sample, but has shape {matrix.shape}"
        )
    return _engine.load(backend).sorted_rows([matrix])


@dataclass(frozen=True, eq=False)
class KnotScore(Score):
    """A label's level on the broken line through its row's sorted knots, which are the outputs."""

    levels: Array
    #: The width that a row without any borrows for its tails, and the least for other rows.
    typical_width: float
    least_width: float
    #: Whether a label on equal knots has a random level among theirs, and not the middle one.
    spread_ties: bool = False
    backend: Backend | None = None

    @classmethod
    def of(cls, knots: Array, levels: Array, spread_ties: bool, backend: Backend) -> Self:
        """Take the widths from the calibration rows' knots."""
        widths = (knots[:, -1] - knots[:, 0]).mean(), np.abs(knots[:, 0]).mean(), 1.0
        typical = next(float(width) for width in widths if width > _TINY)
        tied = (knots[:, 1:] == knots[:, :-1]).any(axis=1).mean()
        share = LEAST_SHARE + float(tied) * (_LEAST_SHARE_IF_TIED - LEAST_SHARE)
        return cls(levels, typical, share * typical, spread_ties, backend)

    def __reduce__(self) -> tuple[Any, ...]:
        # Without the backend, which the loading machine may lack.
        return type(self), (self.levels, self.typical_width, self.least_width, self.spread_ties)

    def scores(self, outputs: Array, y: Floats) -> Array:
        """Return (m,) scores, or (m, w) for labels of shape (m, w) or (1, w)."""
        cells = np.asarray(y, np.float64, order="C")
        grid = cells if cells.ndim == 2 else cells.reshape(-1, 1)
        engine = _engine.load(self.backend or _engine.backend())
        scores = engine.knot_scores(
            outputs, self.levels, self.typical_width, self.least_width, grid
        )
        return scores if cells.ndim == 2 else scores.reshape(-1)

    def span(self, outputs: Array, y: Floats) -> tuple[Array, Array]:
        """Return the first and last score that map to each label. They differ on equal knots."""
        last = self.scores(outputs, y)
        first, flat, count = last.copy(), outputs.reshape(-1), len(self.levels)
        if (flat[1:] == flat[:-1]).any():
            labels = np.transpose(y)
            for at in range(count - 1):
                knots = outputs[:, at]
                on_them = (labels == knots) & (knots == outputs[:, at + 1])
                np.minimum(first.T, self.levels[at], out=first.T, where=on_them)
                np.copyto(last.T, self.levels[at + 1], where=on_them)
        return first, last

    def spread(self, outputs: Array, y: Floats, shares: Floats) -> Array:
        """As `scores`, with a label on equal knots a share of the way through their levels."""
        first, last = (ends.T for ends in self.span(outputs, y))
        with np.errstate(invalid="ignore"):
            return np.where(first < last, (1 - shares) * first + shares * last, first).T.copy()

    def region(self, outputs: Array, low: Floats, high: Floats) -> Array:
        """Return (m, 2) intervals."""
        ends = np.column_stack(np.broadcast_arrays(low, high)).astype(np.float64)
        return self.labels(outputs, ends, np.array([-1.0, 1.0]))

    def labels(self, outputs: Array, scores: Array, outward: Array) -> Array:
        """Return the labels of (m, w) or (1, w) scores, each column rounded as `outward` says."""
        return _engine.load(self.backend or _engine.backend()).knot_labels(
            outputs, self.levels, self.typical_width, self.least_width, scores, outward
        )

    def slopes(self, outputs: Array) -> Array:
        """Return the change in label for a unit of score, in each of a row's k + 1 segments."""
        tails = tail_slopes(outputs, self.levels, self.typical_width, self.least_width)
        return np.hstack([tails, np.diff(outputs) / np.diff(self.levels), tails])
