"""The score of a point model."""

from sys import float_info
from typing import NamedTuple

import numpy as np

from .._typing import Array, Floats
from .base import Score

#: More than the rounding of a trip from a residual to its score and back.
_ROUND_TRIP = 2 * float_info.epsilon


class Scaled(NamedTuple):
    """A point model's outputs: its predictions, and how hard each is."""

    y_hat: Array
    sigmas: Floats = 1.0


class ResidualScore(Score):
    """``(y - y_hat) / sigma``. The engine's table has the same map built into its queries."""

    def scores(self, outputs: Scaled, y: Floats) -> Array:
        """Return scores of the labels' shape."""
        with np.errstate(over="ignore"):
            return (y - outputs.y_hat) / outputs.sigmas

    def region(self, outputs: Scaled, low: Floats, high: Floats) -> Array:
        """Return intervals, with their two ends along a last axis."""
        return np.stack([self.labels(outputs, low, -1), self.labels(outputs, high, 1)], axis=-1)

    def labels(self, outputs: Scaled, scores: Floats, outward: Floats) -> Array:
        """Return the labels of scores, rounded down, up or not as `outward` is -1, 1 or 0."""
        widened = scores * (1 + outward * _ROUND_TRIP * np.sign(scores))
        return np.asarray(outputs.y_hat + widened * outputs.sigmas)
