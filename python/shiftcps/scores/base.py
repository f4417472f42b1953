"""What every score offers."""

from abc import ABC, abstractmethod
from typing import Any

from .._typing import Array, Floats, Vector


class Score(ABC):
    """A map from a row's outputs and label to one number, with its inverse.

    A system calibrates the numbers alone, so its guarantee holds for any score that was not learnt
    from the calibration labels. Both methods take checked input.
    """

    @abstractmethod
    def scores(self, outputs: Any, y: Vector) -> Array:
        """Return the (m,) scores of labels."""

    @abstractmethod
    def region(self, outputs: Any, low: Floats, high: Floats) -> Vector:
        """Return the labels whose score lies from `low` to `high`. Rounding must not lose one."""
