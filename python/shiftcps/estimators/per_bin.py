"""Mondrian bins for systems that have none of their own: a whole system for each bin."""

from __future__ import annotations

from collections.abc import Callable
from dataclasses import dataclass
from typing import Any, Generic, TypeVar

import numpy as np

from .._inputs.labels import Labels
from .._typing import Array, Indices
from ..distributions import PredictiveDistribution, PredictiveSystem, Stitched
from .fitting.records import rows_of_each

System = TypeVar("System")
_NO_BIN = "(no bin)"


@dataclass(frozen=True)
class PerBin(Generic[System]):
    """The system of each bin, or None for a bin whose rows cannot calibrate."""

    labels: Labels | None
    systems: tuple[System | None, ...]

    @classmethod
    def of(cls, bins: Any, rows: int, build: Callable[[Indices], System | None]) -> PerBin[System]:
        """Build a system from the positions of each bin's rows, or one from all without `bins`."""
        if bins is None:
            return cls(None, (build(np.arange(rows)),))
        labels, codes = Labels.of_rows(bins, "bins", rows)
        return cls(labels, tuple(map(build, rows_of_each(codes.astype(np.int64), 0))))

    def predict(
        self, bins: Any, centres: Array, answer: Callable[[System, Any], PredictiveDistribution]
    ) -> PredictiveDistribution:
        """Join each system's `answer` for its own rows. Other rows get infinite bounds."""
        if self.labels is None:
            assert self.systems[0] is not None
            return answer(self.systems[0], slice(None))
        codes = np.broadcast_to(
            self.labels.encode_rows(bins, "bins", len(centres))[0], len(centres)
        )
        pairs = zip(self.systems, rows_of_each(codes.astype(np.int64), 0), strict=False)
        used = [(system, rows) for system, rows in pairs if system is not None and len(rows)]
        parts, places = [answer(*pair) for pair in used], [rows for _, rows in used]
        rest = np.delete(
            np.arange(len(centres)), np.concatenate([codes[:0].astype(np.int64), *places])
        )
        # A system with one bin that no row is in, so that the warning names the rows' own.
        nothing = PredictiveSystem([0.0], bins=[_NO_BIN])
        return Stitched([*parts, nothing.predict(centres[rest], bins=bins[rest])], [*places, rest])


def of_rows(values: Any, rows: Any) -> Any:
    """Select rows of an input, unless it is absent or stands for every row."""
    return values[rows] if np.ndim(values) else values
