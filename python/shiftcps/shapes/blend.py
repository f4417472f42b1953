"""Calibrated probabilities, from a row's cells and the wrapped model's own."""

from __future__ import annotations

from dataclasses import dataclass
from typing import Any

import numpy as np

from .._io import Part
from .._trees import CellFunction, Trees
from .._typing import Array
from ..ratios.maps import Maps, require


def evidence(shares: Array, floor: float, multilabel: bool) -> Array:
    """Return log probabilities, or each label's log odds. The floor tames a false certainty."""
    logs = np.log(np.maximum(shares, 0) + floor)
    return np.asarray(logs - np.log(np.maximum(1 - shares, 0) + floor) if multilabel else logs)


def chances(logits: Array, multilabel: bool) -> Array:
    """Return the softmax of each row, or the logistic function of each label."""
    if multilabel:
        return np.asarray(np.exp(-np.logaddexp(0, -logits)))
    odds = np.exp(logits - logits.max(axis=1, keepdims=True))
    return np.asarray(odds / odds.sum(axis=1, keepdims=True))


@dataclass(frozen=True, eq=False)
class ClassBlend(CellFunction):
    """Joins a model's probabilities p with a forest's class frequencies f.

    The result is in proportion to::

        (p + floors[0]) ** exponents[0] * (f + floors[1]) ** exponents[1] * exp(offsets)

    The trees read the values of `maps`. Several labels are each blended against their absence.
    """

    maps: Maps
    trees: Trees
    floors: Array
    exponents: Array
    offsets: Array
    multilabel: bool = False

    def probabilities(self, cells: Any, own: Array) -> Array:
        """Return (m, classes) probabilities, from the model's `own`."""
        return self.in_numpy(cells, own) if self.multilabel else self.evaluate(cells, own)

    def in_numpy(self, cells: Any, *extras: Array) -> Array:
        """Do the same in NumPy."""
        return self.blended(extras[0], self.trees.sums(self.maps(cells).T))

    def blended(self, own: Array, frequencies: Array) -> Array:
        """Join the two sources."""
        first, second = (
            exponent * evidence(shares, floor, self.multilabel)
            for shares, floor, exponent in zip(
                (own, frequencies), self.floors, self.exponents, strict=True
            )
        )
        return chances(first + second + self.offsets, self.multilabel)

    def to_part(self) -> Part:
        """Describe the blend for a file."""
        return Part(
            "label_blend" if self.multilabel else "class_blend",
            maps=self.maps.to_part(),
            trees=self.trees.to_part(),
            floors=self.floors,
            exponents=self.exponents,
            offsets=self.offsets,
        )

    @classmethod
    def from_part(cls, part: Part) -> ClassBlend:
        """Check and rebuild what `to_part` gave."""
        part.expect("class_blend")
        maps, trees = (
            Maps.from_part(part.get("maps", Part)),
            Trees.from_part(part.get("trees", Part)),
        )
        floors, exponents, offsets = (
            part.array(name, np.float64) for name in ("floors", "exponents", "offsets")
        )
        require(part, len(floors) == len(exponents) == 2, len(offsets) == trees.values.shape[1])
        require(part, floors > 0, np.isfinite(np.r_[floors, exponents, offsets]))
        require(part, maps.columns >= 0, trees.columns < len(maps.columns))
        return cls(maps, trees, floors, exponents, offsets)
