"""From a probability level to a cumulative weight to search for, as in ``src/level.rs``."""

from typing import Any

import numpy as np

#: Test weights stop here: the calibration weight has vanished beside it, and sums stay finite.
MAX_TEST_WEIGHT = 1e300
_OUTWARD = {"lower": -1.0, "point": 0.0, "upper": 1.0}
_TOLERANCE = 4 * np.finfo(np.float64).eps


def slack(level: Any) -> Any:
    """Say how far a level may miss an exact tie and still count as one; nothing at 0 and 1."""
    return np.minimum(_TOLERANCE, np.minimum(level, 1 - level) / 1024)


def weight_at(level: Any, tau: Any, total: Any, test: Any) -> Any:
    """Return the cumulative weight at which Q(., tau) passes `level`."""
    return level * total + (level - tau) * test


def outward_sign(levels: Any, side: str) -> Any:
    """Return -1 for each level that gives a lower bound, 1 for an upper one and 0 for a point."""
    return np.sign(levels - 0.5) if side == "outer" else np.full(levels.shape, _OUTWARD[side])


def central(confidence: float) -> tuple[float, float]:
    """Return the levels of a central interval's ends."""
    tail = (1 - confidence) / 2
    return tail, 1 - tail
