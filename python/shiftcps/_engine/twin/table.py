"""Queries on a table: the twin of ``src/batch`` and ``src/system.rs``."""

from collections.abc import Callable
from math import inf
from typing import Any, NamedTuple

import numpy as np

from ..._typing import Array, Codes, Floats, Indices, Rows, Side
from ..levels import MAX_TEST_WEIGHT, central, slack, weight_at
from .columns import Columns
from .rounding import above, first_label, label, last_label, lower_label, upper_label

#: Cells answered at a time, so that temporaries stay in the cache.
_CHUNK = 16_384


class _Block(NamedTuple):
    """Test rows with their place in the table. Each field is a column, or a scalar."""

    y_hat: Any
    sigma: Any
    bin: Any
    total: Any
    test: Any

    def score(self, y: Any) -> Any:
        return y - self.y_hat if self.sigma is None else (y - self.y_hat) / self.sigma


def _part(values: Any, rows: slice) -> Any:
    """Cut some rows out of an input that may stand for all, as a matrix or a scalar."""
    if not isinstance(values, np.ndarray):
        return values
    if values.size == 1:
        return values.flat[0]
    part = values if len(values) == 1 else values[rows]
    return part[:, None] if part.ndim == 1 else part


class Table:
    """Sorted scores with cumulative weights; see `shiftcps._engine.protocol.Table`."""

    def __init__(
        self, scores: Array, ratios: Array | None, bins: Codes | None, scaled: bool
    ) -> None:
        self._columns = Columns(scores, ratios, None if bins is None else bins.copy())
        self._given = ratios is not None, scaled, bins is not None

    def points(self) -> tuple[Array, Array, Indices]:
        return self._columns.points()

    def cdf(self, rows: Rows, y: Floats, tau: Floats) -> Array:
        return self._fill(self._cdf, rows, np.shape(y)[1:], y, tau)

    def crps(self, rows: Rows, y: Floats) -> Array:
        return self._fill(self._crps, rows, (), y)

    def quantiles(self, rows: Rows, levels: Floats, side: Side) -> tuple[Array, bool]:
        grid = np.atleast_2d(levels)
        out = self._fill(lambda block: self._quantiles(block, grid, side), rows, grid.shape[1:])
        return out, bool(np.isfinite(out).all())

    def intervals(self, rows: Rows, confidence: float) -> tuple[Array, bool]:
        out = self._fill(lambda block: np.hstack(self._interval(block, confidence)), rows, (2,))
        return out, bool(np.isfinite(out).all())

    def symmetric_intervals(self, rows: Rows, confidence: float) -> tuple[Array, bool]:
        def ends(block: _Block) -> Array:
            mirrored = block._replace(y_hat=block.y_hat * [-1.0, 1.0])
            return np.asarray(self._quantiles(mirrored, confidence, "upper") * [-1.0, 1.0] + 0.0)

        out = self._fill(ends, rows, (2,))
        return out, bool(np.isfinite(out).all())

    def randomised_intervals(self, rows: Rows, confidence: float, tau: Floats) -> Array:
        return self._fill(self._randomised_interval, rows, (2,), confidence, tau)

    def draw(self, rows: Rows, levels: Floats) -> Array:
        return self._fill(self._quantiles, rows, np.shape(levels)[1:], levels, "point")

    def cdf_one(self, y: float, tau: float, *row: Any) -> float:
        if not (-inf <= y <= inf and 0 <= tau <= 1):
            raise ValueError("y or tau is out of range")
        with np.errstate(all="ignore"):
            return float(self._cdf(self._checked_row(*row), _number(y), _number(tau)))

    def quantile_one(self, level: float, side: Side, *row: Any) -> float:
        if not (0 <= level <= 1 and side in ("lower", "upper", "point", "outer")):
            raise ValueError("level or side is out of range")
        with np.errstate(all="ignore"):
            return float(self._quantiles(self._checked_row(*row), _number(level), side))

    def interval_one(self, confidence: float, *row: Any) -> tuple[float, float]:
        if not 0 <= confidence <= 1:
            raise ValueError("confidence is out of range")
        with np.errstate(all="ignore"):
            low, high = self._interval(self._checked_row(*row), _number(confidence))
        return float(low), float(high)

    def _checked_row(self, y_hat: Any, ratio: Any, sigma: Any, bin: int | None) -> _Block:
        if (ratio is not None, sigma is not None, bin is not None) != self._given:
            raise ValueError("the row and the calibration differ in what they have")
        if not (
            -inf < y_hat < inf
            and (ratio is None or 0 <= ratio < inf)
            and (sigma is None or 0 < sigma < inf)
        ):
            raise ValueError("y_hat, ratio or sigma is out of range")
        return self._block(_number(y_hat), _number(ratio), _number(sigma), bin)

    def _block(self, y_hat: Any, ratio: Any, sigma: Any, code: Any) -> _Block:
        columns = self._columns
        bin = 0 if code is None else np.minimum(code, len(columns.total) - 1)
        total = columns.total[bin]
        test = np.minimum((1.0 if ratio is None else ratio) / columns.scale[bin], MAX_TEST_WEIGHT)
        return _Block(y_hat, sigma, bin, total, test if code is None else np.where(total, test, 1))

    def _fill(
        self, kernel: Callable[..., Any], rows: Rows, shape: tuple[int, ...], *inputs: Any
    ) -> Array:
        """Answer ``kernel(block, *inputs)`` for a chunk of rows at a time."""
        y_hat, *others = rows
        out = np.empty((len(y_hat), *shape))
        matrix = out if shape else out[:, None]
        step = max(1, _CHUNK // max(1, matrix.shape[1]))
        with np.errstate(all="ignore"):
            for start in range(0, len(y_hat), step):
                part = slice(start, start + step)
                block = self._block(y_hat[part, None], *(_part(other, part) for other in others))
                matrix[part] = kernel(block, *(_part(values, part) for values in inputs))
        return out

    def _cdf(self, block: _Block, y: Any, tau: Any) -> Any:
        columns, score = self._columns, block.score(y)
        before = columns.find_score(block.bin, score) - 1
        below = columns.weights[before]
        tied = columns.scores[before + 1] == score
        up_to = np.minimum(columns.weights[before + tied], block.total)
        placed = np.minimum(below + tau * (up_to - below), up_to)
        return (placed + tau * block.test) / (block.total + block.test)

    def _crps(self, block: _Block, y: Any) -> Any:
        columns, score = self._columns, block.score(y)
        position = columns.find_score(block.bin, score)
        other_gaps, below, above = (terms[position] for terms in columns.gaps)
        under = np.where(below > 0, below * (score - columns.scores[position - 1]), 0.0)
        over = np.where(above > 0, above * (columns.scores[position] - score), 0.0)
        return (1.0 if block.sigma is None else block.sigma) * (other_gaps + under + over)

    def _interval(self, block: _Block, confidence: float) -> tuple[Any, Any]:
        low, high = central(confidence)
        return self._quantiles(block, low, "lower"), self._quantiles(block, high, "upper")

    def _quantiles(self, block: _Block, level: Any, side: Side) -> Any:
        if side == "outer":
            choices: dict[Side, Any] = {
                "lower": level < 0.5,
                "upper": level > 0.5,
                "point": level == 0.5,
            }
            out: Any = np.nan
            for settled, chosen in choices.items():
                if np.any(chosen):
                    out = np.where(chosen, self._quantiles(block, level, settled), out)
            return out
        columns, last = self._columns, self._columns.end[block.bin]
        if side == "lower":
            weight = above(weight_at(level + slack(level), 1.0, block.total, block.test))
        else:
            test = block.test if side == "upper" else 0.0
            weight = weight_at(level - slack(level), 0.0, block.total, test)
            weight = np.where(level == 1, inf, np.maximum(weight, 5e-324 * (side == "point")))
            last = last - (test == 0)
        position = columns.find_weight(block.bin, weight) - (weight <= 0)
        score = columns.scores[np.minimum(position, last)]
        if side == "point":
            return np.where(np.isinf(score), np.nan, label(score, block.y_hat, block.sigma))
        return (lower_label if side == "lower" else upper_label)(score, block.y_hat, block.sigma)

    def _randomised_interval(self, block: _Block, confidence: float, tau: Any) -> Any:
        start, stop = central(confidence)
        reached = weight_at(start - slack(start), tau, block.total, block.test)
        exceeded = above(weight_at(stop + slack(stop), tau, block.total, block.test))
        low, past = (self._first_reaching(block, tau, weight) for weight in (reached, exceeded))
        high = np.where(past < inf, 0.0 - above(-past), past)
        return np.where(low < past, np.hstack([low, high]), [inf, -inf])

    def _first_reaching(self, block: _Block, tau: Any, weight: Any) -> Any:
        """Find the first label whose weight below, plus `tau` of that tied, reaches `weight`."""
        columns = self._columns
        position = columns.find_weight(block.bin, weight)
        below, up_to = columns.weights[position - 1], columns.weights[position]
        placed = np.where(tau < 1, below + tau * (up_to - below), up_to)
        score = columns.scores[position - (weight <= 0)]
        last = last_label(score, block.y_hat, block.sigma)
        at = first_label(score, block.y_hat, block.sigma)
        return np.where((placed >= weight) | np.isinf(last), at, above(last))


def _number(value: Any) -> Any:
    """Widen a scalar, so that float32 input is not computed with in float32."""
    if isinstance(value, np.ndarray):
        raise TypeError("expected a scalar")
    return None if value is None else np.float64(value)
