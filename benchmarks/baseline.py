"""A weighted predictive system as one would write it in NumPy, with no checks of its input."""

from functools import cached_property
from typing import Any

import numpy as np

Array = np.ndarray[Any, Any]


class Baseline:
    def __init__(self, residuals: Array, ratios: Array) -> None:
        order = np.argsort(residuals)
        self.scores = np.concatenate([[-np.inf], residuals[order], [np.inf]])
        self.weights = np.concatenate([[0.0], np.cumsum(ratios[order])])
        self.sorted, self.total = self.scores[1:-1], self.weights[-1]

    def cdf(self, y: Array, y_hat: Array, ratios: Array, tau: Any) -> Array:
        residuals = y - y_hat
        below = self.weights[np.searchsorted(self.sorted, residuals, "left")]
        up_to = self.weights[np.searchsorted(self.sorted, residuals, "right")]
        return (below + tau * (up_to - below + ratios)) / (self.total + ratios)

    def interval(self, y_hat: Array, ratios: Array, confidence: float) -> Array:
        tail = (1 - confidence) / 2 * (self.total + ratios)
        low = np.searchsorted(self.weights, tail - ratios, "right")
        high = np.searchsorted(self.weights, self.total + ratios - tail, "left")
        return np.column_stack([y_hat + self.scores[low], y_hat + self.scores[high]])

    def upper_quantiles(self, y_hat: Array, ratios: Array, levels: Array) -> Array:
        found = np.searchsorted(self.weights, np.multiply.outer(self.total + ratios, levels))
        return y_hat[:, None] + self.scores[found]

    def sample(self, y_hat: Array, size: int, rng: np.random.Generator) -> Array:
        found = np.searchsorted(self.weights, self.total * rng.random((len(y_hat), size)))
        return y_hat[:, None] + self.scores[found]

    def crps(self, y: Array, y_hat: Array) -> Array:
        """E|X - y| - E|X - X'| / 2, from prefix sums."""
        residuals, (sums, spread) = y - y_hat, self._moments
        found = np.searchsorted(self.sorted, residuals)
        distance = residuals * (2 * self.weights[found] - self.total) + sums[-1] - 2 * sums[found]
        return distance / self.total - spread

    @cached_property
    def _moments(self) -> tuple[Array, float]:
        share = self.weights[1:-1] / self.total
        sums = np.concatenate([[0.0], np.cumsum(np.diff(self.weights) * self.sorted)])
        return sums, float(share * (1 - share) @ np.diff(self.sorted))
