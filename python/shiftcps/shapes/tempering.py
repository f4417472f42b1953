"""Weights that are capped where the source is thin, and overwhelming where it has no rows."""

from __future__ import annotations

from dataclasses import dataclass
from typing import Any

import numpy as np

from .._engine.caching import cached_property
from .._io import Part
from .._typing import Array, Indices, Mask
from ..ratios.maps import require
from ..ratios.support import UNSUPPORTED, Support


@dataclass(frozen=True, eq=False)
class Tempering:
    """A test row weighs ``min(ratio, cap) / cap``, or `UNSUPPORTED` if it is beyond the source.

    It is beyond if `support` gives it any floor, or if its ratio exceeds `limit`. Calibration rows
    are never beyond.
    """

    cap: float
    limit: float
    support: Support

    @cached_property
    def columns(self) -> Indices:
        """The columns whose cells it reads."""
        return np.union1d(self.support.columns, self.support.levels.columns)

    def capped(self, ratios: Array) -> Array:
        """Return the weights of rows that are not beyond the source, which are at most one."""
        return np.asarray(np.minimum(ratios, self.cap) / self.cap)

    def beyond(self, cells: Any, ratios: Array) -> Mask:
        """Tell the rows that the source says nothing about."""
        return np.asarray((self.support(cells) > 0) | (ratios > self.limit))

    def weights(self, ratios: Array, beyond: Mask) -> Array:
        """Return the weights of test rows."""
        return np.where(beyond, UNSUPPORTED, self.capped(ratios))

    def to_part(self) -> Part:
        """Describe the tempering for a file."""
        return Part("tempering", cap=self.cap, limit=self.limit, support=self.support.to_part())

    @classmethod
    def from_part(cls, part: Part) -> Tempering:
        """Check and rebuild what `to_part` gave."""
        part.expect("tempering")
        cap, limit = part.get("cap", float), part.get("limit", float)
        require(part, cap > 0, limit > 0)
        return cls(cap, limit, Support.from_part(part.get("support", Part)))
