"""One score for several outputs."""

from functools import reduce

import numpy as np

from .._typing import Array, Floats
from .base import Score
from .residuals import ResidualScore, Scaled

_EACH = ResidualScore()


class JointScore(Score):
    """The largest of ``|y - y_hat| / sigma`` over a row's k outputs, which are (m, k)."""

    def scores(self, outputs: Scaled, y: Array) -> Array:
        """Return the (m,) scores of (m, k) labels."""
        # `max(axis=1)` is slow on rows as short as these.
        return np.ascontiguousarray(reduce(np.maximum, np.abs(_EACH.scores(outputs, y)).T))

    def region(self, outputs: Scaled, low: Floats, high: Floats) -> Array:
        """Return (m, k, 2) boxes. A box has no hole in its middle, so `low` plays no part."""
        reach = np.reshape(high, (-1, 1))
        margins = _EACH.labels(Scaled(np.zeros(1), outputs.sigmas), reach, 1)
        box = np.empty((*outputs.y_hat.shape, 2))
        np.subtract(outputs.y_hat, margins, out=box[..., 0])
        np.add(outputs.y_hat, margins, out=box[..., 1])
        return box
