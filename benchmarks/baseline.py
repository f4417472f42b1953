"""A weighted predictive system in the fastest NumPy that we could write. It checks no input."""

from functools import cached_property

import numpy as np

Array = np.ndarray
#: Rows at a time, so that temporary arrays stay in the cache.
CHUNK = 2**16


def search(table: Array, values: Array, side: str = "left", *, sort: bool = False) -> Array:
    """`searchsorted`. Sorting the values first is faster where branches or the cache miss."""
    if not sort:
        return table.searchsorted(values, side)
    order, found = values.argsort(), np.empty(len(values), np.intp)
    found[order] = table.searchsorted(values.take(order), side)
    return found


class Baseline:
    def __init__(self, residuals: Array, ratios: Array) -> None:
        order = residuals.argsort()
        scores, sums = residuals.take(order), ratios.take(order).cumsum()
        # With ties merged, one search finds the weight below a score and the weight at it.
        last = np.append(scores[1:] != scores[:-1], True)
        if not last.all():
            scores, sums = scores[last], sums[last]
        self.padded = np.concatenate([[-np.inf], scores, [np.inf]])
        self.scores, self.sums, self.total = self.padded[1:], np.append(0.0, sums), sums[-1]

    def cdf(self, y: Array, y_hat: Array, ratios: Array, tau: Array, *, sort: bool) -> Array:
        residuals = y - y_hat
        found = search(self.scores, residuals, sort=sort)
        below = self.sums.take(found)
        found += self.scores.take(found) == residuals
        return (below + tau * (self.sums.take(found) - below + ratios)) / (self.total + ratios)

    def interval(self, y_hat: Array, ratios: Array, tail: float = 0.05) -> Array:
        out, weight = np.empty((len(y_hat), 2)), self.total + ratios
        out[:, 0] = y_hat + self.padded.take(
            self.sums.searchsorted(tail * weight - ratios, "right")
        )
        out[:, 1] = y_hat + self.padded.take(self.sums.searchsorted((1 - tail) * weight))
        return out

    def upper_quantiles(self, y_hat: Array, ratios: Array, levels: Array) -> Array:
        found = self.sums.searchsorted(np.multiply.outer(levels, self.total + ratios))
        return (y_hat + self.padded.take(found)).T

    def crps(self, y: Array, y_hat: Array, *, sort: bool) -> Array:
        """E|X - y| - E|X - X'| / 2, from prefix sums."""
        residuals, (slopes, offsets) = y - y_hat, self._crps_lines
        found = search(self.scores, residuals, sort=sort)
        return residuals * slopes.take(found) + offsets.take(found)

    @cached_property
    def _crps_lines(self) -> tuple[Array, Array]:
        scores, share = self.scores[:-1], self.sums / self.total
        sums = np.append(0.0, np.cumsum(np.diff(share) * scores))
        spread = share[1:-1] * (1 - share[1:-1]) @ np.diff(scores)
        return 2 * share - 1, sums[-1] - 2 * sums - spread
