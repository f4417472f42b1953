"""The values that a label can take."""

from __future__ import annotations

from dataclasses import dataclass
from math import inf, isfinite

import numpy as np

from .._io import Part
from .._typing import Floats, Mask
from ..ratios.maps import require

_ENDS = {"low": -inf, "high": inf, "firm_low": -inf, "firm_high": inf}


@dataclass(frozen=True)
class LabelRange:
    """Labels lie from `low` to `high`, and may all be whole numbers.

    What the source's labels suggest need not hold for a row beyond the source, which has only the
    firm ends.
    """

    low: float = -inf
    high: float = inf
    firm_low: float = -inf
    firm_high: float = inf
    whole: bool = False

    def ends(self, beyond: Mask) -> tuple[Floats, Floats]:
        """Return each row's least and greatest label, given which rows are beyond the source."""
        if not beyond.any():
            return self.low, self.high
        low = np.where(beyond, self.firm_low, self.low)
        return low, np.where(beyond, self.firm_high, self.high)

    def to_part(self) -> Part:
        """Describe the range for a file, which leaves out an infinite end."""
        ends = {name: float(end) for name in _ENDS if isfinite(end := getattr(self, name))}
        return Part("label_range", whole=self.whole, **ends)

    @classmethod
    def from_part(cls, part: Part) -> LabelRange:
        """Check and rebuild what `to_part` gave."""
        part.expect("label_range")
        ends = {name: part.get(name, float) if name in part else end for name, end in _ENDS.items()}
        require(part, ends["firm_low"] <= ends["low"] <= ends["high"] <= ends["firm_high"])
        return cls(**ends, whole=part.get("whole", bool))
