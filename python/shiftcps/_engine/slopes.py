"""The tails of a model of quantiles, as ``src/knots.rs`` has them."""

import numpy as np

from .._typing import Array

_NO_WIDTH = 1e-6


def tail_slopes(knots: Array, levels: Array, typical_width: float, least_width: float) -> Array:
    """Return each row's change in label for a unit of score beyond its end knots, (m, 1)."""
    widths = knots[:, -1:] - knots[:, :1]
    floored = np.maximum(widths, least_width)
    widths = np.where(widths < _NO_WIDTH * typical_width, typical_width, floored)
    return np.asarray(widths / (levels[-1] - levels[0] or 1.0))
