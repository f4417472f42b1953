"""A trained likelihood ratio, as plain arrays over cells."""

from __future__ import annotations

from dataclasses import dataclass
from typing import Any

import numpy as np

from .._engine.caching import cached_property
from .._inputs.tables import Schema
from .._io import Part
from .._trees import CellFunction, Trees
from .._typing import Array, Indices
from .maps import Maps, Projection, require
from .support import Support

_BATCH_CELLS = 1 << 17
_ARRAYS = {"left": np.int64, "right": np.int64} | dict.fromkeys(
    ("coefficients", "link_scores", "link_logs"), np.float64
)


@dataclass(frozen=True, eq=False)
class RatioModel(CellFunction):
    """One fixed function from a row's cells to its likelihood ratio.

    With ``f = maps(cells, projection(cells))``, and ``f[-1]`` standing for one::

        score = intercept + sum(coefficients * f[left] * f[right]) + trees(f)
        ratio = max(exp(interp(score, link_scores, link_logs)), support(cells))
    """

    projection: Projection
    maps: Maps
    intercept: float
    left: Indices
    right: Indices
    coefficients: Array
    trees: Trees | None
    link_scores: Array
    link_logs: Array
    support: Support

    @cached_property
    def columns(self) -> Indices:
        """The columns whose cells it reads."""
        parts = self.projection, self.maps, self.support, self.support.levels
        used = np.unique(np.concatenate([part.columns for part in parts]))
        return np.asarray(used[used >= 0])

    def __call__(self, cells: Any) -> Array:
        """Return the (m,) ratios of (m, width) cells, dense or CSR."""
        return self.evaluate(cells)[:, 0]

    def in_numpy(self, cells: Any, *extras: Array) -> Array:
        """Return the (m, 1) ratios: the twin of ``src/functions/ratio.rs``."""
        ratios = np.empty(cells.shape[0])
        step = max(512, _BATCH_CELLS // (1 + len(self.columns)))
        for start in range(0, len(ratios), step):
            batch = cells[start : start + step]
            logs = np.interp(self.scores(batch), self.link_scores, self.link_logs)
            ratios[start : start + step] = np.maximum(np.exp(logs), self.support(batch))
        return ratios[:, None]

    def scores(self, cells: Any) -> Array:
        """Return the log ratios, before they are limited."""
        features = self.maps(cells, self.projection(cells))
        scores = np.full(cells.shape[0], self.intercept)
        for left, right, coefficient in zip(self.left, self.right, self.coefficients, strict=True):
            scores += coefficient * features[left] * (1.0 if right < 0 else features[right])
        return scores if self.trees is None else scores + self.trees.sums(features.T)[:, 0]

    def to_part(self) -> Part:
        """Describe the ratio for a file."""
        parts = {name: getattr(self, name) for name in ("projection", "maps", "trees", "support")}
        return Part(
            "learnt_ratio",
            intercept=self.intercept,
            **{name: getattr(self, name) for name in _ARRAYS},
            **{name: part and part.to_part() for name, part in parts.items()},
        )

    @classmethod
    def from_part(cls, part: Part) -> RatioModel:
        """Check and rebuild what `to_part` gave. The caller checks `columns` against its width."""
        part.expect("learnt_ratio")
        model = cls(
            projection=Projection.from_part(part.get("projection", Part)),
            maps=Maps.from_part(part.get("maps", Part)),
            intercept=part.get("intercept", float),
            trees=Trees.from_part(part.get("trees", Part)) if "trees" in part else None,
            support=Support.from_part(part.get("support", Part)),
            **{name: part.array(name, dtype) for name, dtype in _ARRAYS.items()},
        )
        count, trees = len(model.maps.columns), model.trees
        require(
            part,
            len(model.left) == len(model.right) == len(model.coefficients),
            (model.left >= 0) & (model.left < count),
            (model.right >= -1) & (model.right < count),
            model.maps.columns >= -len(model.projection.weights),
            trees is None or (trees.values.shape[1] == 1 and (trees.columns < count).all()),
            len(model.link_scores) == len(model.link_logs) > 0,
            np.isfinite(np.append(model.coefficients, model.link_scores)),
            np.diff(model.link_scores) > 0,
            np.abs(model.link_logs) <= 700,
        )
        return model


@dataclass(frozen=True, eq=False)
class TableRatio:
    """A `RatioModel` that takes rows in any container."""

    schema: Schema
    model: RatioModel

    def __call__(self, X: Any, argument: str = "X") -> Array:
        """Return the (m,) ratios of the rows."""
        return self.model(self.schema.read_in_place(X, argument, self.model.columns))
