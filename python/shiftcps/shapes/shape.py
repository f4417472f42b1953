"""Each row's quantiles, from its cells, the model's prediction and its likelihood ratio."""

from __future__ import annotations

from dataclasses import dataclass
from typing import Any

import numpy as np

from .._engine.caching import cached_property
from .._io import Part
from .._trees import CellFunction, Trees
from .._typing import Array, Indices
from ..ratios.maps import Maps, require

_BATCH_ROWS = 4096
#: A row costs the levels times the edges or the masses, so a file may not have many of any.
_MAX_POINTS = 1024
_VECTORS = ("levels", "warped", "unwarped", "masses")


@dataclass(frozen=True, eq=False)
class Terms:
    """Additive functions of a row. Input j has the rows ``starts[j]:starts[j + 1]`` of `effects`.

    `maps` turns each input into a position among its two or more rows, which are interpolated, and
    extrapolated beyond the ends. Map column -1 is the prediction, and -2 the ratio.
    """

    maps: Maps
    starts: Indices
    effects: Array

    def features(self, cells: Any, y_hat: Array, ratios: Array) -> Array:
        """Return each row's positions and then its summed effects, side by side."""
        positions = self.maps(cells, np.array([y_hat, ratios]))
        sums = np.zeros((len(y_hat), self.effects.shape[1]))
        for at, start, stop in zip(positions, self.starts[:-1], self.starts[1:], strict=True):
            sums += between_rows(self.effects[start:stop], at)
        return np.hstack([positions.T, sums])

    def to_part(self) -> Part:
        """Describe the terms for a file."""
        return Part("terms", **{**vars(self), "maps": self.maps.to_part()})

    @classmethod
    def from_part(cls, part: Part) -> Terms:
        """Check and rebuild what `to_part` gave."""
        part.expect("terms")
        maps, starts = Maps.from_part(part.get("maps", Part)), part.array("starts", np.int64)
        effects = part.array("effects", np.float64, 2)
        require(part, len(starts) == len(maps.columns) + 1, effects.shape[1] >= 2)
        require(part, starts[0] == 0, starts[-1] == len(effects), starts >= 0, np.diff(starts) >= 2)
        require(part, maps.columns >= -2, np.isfinite(effects))
        return cls(maps, starts, effects)


def between_rows(table: Array, positions: Array) -> Array:
    """Read a table at fractional positions, along the line through the two nearest rows."""
    below = positions.clip(0, len(table) - 2).astype(np.intp)
    steps = np.diff(table, axis=0).take(below, axis=0)
    return np.asarray(table.take(below, axis=0) + (positions - below)[:, None] * steps)


@dataclass(frozen=True, eq=False)
class Histogram:
    """A forest whose leaves sum to a row's distribution function at the inner `edges`.

    The function is 0 at the first edge and 1 at the last. Equal edges hold a point mass.
    """

    trees: Trees
    edges: Array

    def quantiles(self, features: Array, levels: Array) -> Array:
        """Return the (m, levels) quantiles."""
        return inverted(self.trees.sums(features), self.edges, levels)

    def to_part(self) -> Part:
        """Describe the forest for a file."""
        return Part("histogram", trees=self.trees.to_part(), edges=self.edges)

    @classmethod
    def from_part(cls, part: Part) -> Histogram:
        """Check and rebuild what `to_part` gave."""
        part.expect("histogram")
        trees, edges = Trees.from_part(part.get("trees", Part)), part.array("edges", np.float64)
        require(part, len(edges) == trees.values.shape[1] + 2, np.isfinite(edges))
        require(part, np.diff(edges) >= 0)
        return cls(trees, edges)


def inverted(cdf: Array, edges: Array, levels: Array) -> Array:
    """Find where each row's broken line through (0, *cdf, 1) reaches each level in (0, 1)."""
    rows, width = len(cdf), len(levels) + 1
    # For each level, count the row's values below it.
    places = levels.searchsorted(cdf, "right") + width * np.arange(rows)[:, None]
    below = np.bincount(places.ravel(), None, rows * width).reshape(rows, width).cumsum(1)[:, :-1]
    whole = np.hstack([np.zeros((rows, 1)), cdf, np.ones((rows, 1))])
    low, high = (np.take_along_axis(whole, at, 1) for at in (below, below + 1))
    return np.asarray(edges[below] + np.diff(edges)[below] * ((levels - low) / (high - low)))


@dataclass(frozen=True, eq=False)
class Shape(CellFunction):
    """One fixed function from a row to its label's quantiles at `levels`.

    With ``f = terms.features(...)``, whose first two sums are a and b::

        smooth = interp(a + centre(f) + exp(b) * errors(f), warped, unwarped)
        direct = labels(f)
        knots = sort(direct where it is one of `masses`, else smooth + share * (direct - smooth))

    Without `labels` the knots are `smooth`.
    """

    levels: Array
    terms: Terms
    centre: Trees | None
    errors: Histogram
    warped: Array
    unwarped: Array
    labels: Histogram | None
    share: float
    masses: Array

    @cached_property
    def columns(self) -> Indices:
        """The columns whose cells it reads."""
        return np.unique(self.terms.maps.columns[self.terms.maps.columns >= 0])

    def knots(self, cells: Any, y_hat: Array, ratios: Array) -> Array:
        """Return the (m, levels) sorted quantiles of (m, width) cells, dense or CSR."""
        return self.evaluate(cells, np.array([y_hat, ratios]).T)

    def in_numpy(self, cells: Any, *extras: Array) -> Array:
        """Do the extension's arithmetic in NumPy."""
        y_hat, ratios = extras[0].T
        knots = np.empty((len(y_hat), len(self.levels)))
        for start in range(0, len(knots), _BATCH_ROWS):
            rows = slice(start, start + _BATCH_ROWS)
            knots[rows] = self._knots(self.terms.features(cells[rows], y_hat[rows], ratios[rows]))
        return knots

    def to_part(self) -> Part:
        """Describe the shape for a file."""
        parts = {name: getattr(self, name) for name in ("terms", "centre", "errors", "labels")}
        return Part(
            "shape",
            share=self.share,
            **{name: getattr(self, name) for name in _VECTORS},
            **{name: part and part.to_part() for name, part in parts.items()},
        )

    @classmethod
    def from_part(cls, part: Part) -> Shape:
        """Check and rebuild what `to_part` gave. The caller checks `columns` against its width."""
        part.expect("shape")
        shape = cls(
            terms=Terms.from_part(part.get("terms", Part)),
            centre=Trees.from_part(part.get("centre", Part)) if "centre" in part else None,
            errors=Histogram.from_part(part.get("errors", Part)),
            labels=Histogram.from_part(part.get("labels", Part)) if "labels" in part else None,
            share=part.get("share", float),
            **{name: part.array(name, np.float64) for name in _VECTORS},
        )
        forests = [shape.centre, shape.errors.trees, shape.labels and shape.labels.trees]
        width = len(shape.terms.maps.columns) + shape.terms.effects.shape[1]
        require(part, *(trees.columns < width for trees in forests if trees), 0 <= shape.share <= 1)
        require(part, *(np.isfinite(getattr(shape, name)) for name in _VECTORS))
        require(part, len(shape.warped) == len(shape.unwarped) > 0, np.diff(shape.warped) > 0)
        require(part, np.diff(shape.unwarped) >= 0, np.diff([0, *shape.levels, 1]) > 0)
        require(part, len(shape.levels), not shape.centre or shape.centre.values.shape[1] == 1)
        widths = [trees.values.shape[1] for trees in forests if trees]
        require(part, max(len(shape.levels), len(shape.masses), *widths) <= _MAX_POINTS)
        return shape

    def _knots(self, features: Array) -> Array:
        centres, log_scales = features[:, len(self.terms.maps.columns) :].T[:2, :, None]
        if self.centre is not None:
            centres = centres + self.centre.sums(features)
        errors = self.errors.quantiles(features, self.levels)
        smooth = np.interp(centres + np.exp(log_scales) * errors, self.warped, self.unwarped)
        if self.labels is None:
            return np.sort(smooth)
        direct = self.labels.quantiles(features, self.levels)
        return blended(smooth, direct, self.share, self.masses)


def blended(smooth: Array, direct: Array, share: float, masses: Array) -> Array:
    """Average two sets of quantiles, but keep the second's point masses whole."""
    return np.sort(np.where(np.isin(direct, masses), direct, smooth + share * (direct - smooth)))
