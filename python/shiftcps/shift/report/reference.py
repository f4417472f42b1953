"""What is kept of the calibration rows, to compare a target with."""

from __future__ import annotations

from dataclasses import dataclass, replace
from itertools import count
from math import gcd
from typing import Any, NamedTuple

import numpy as np

from ..._inputs.rows import is_sparse, row_count, take_rows
from ..._inputs.tables import Schema
from ..._typing import Array, Indices
from ...ratios.overlap import effective_size
from ...ratios.support import Support
from ..train.samples import group_codes, group_shares
from ..train.support import learn_support
from ..train.text import is_text
from .balance import Histogram, columns_of

#: The most calibration rows that are held.
KEPT_ROWS = 5000
_MAX_FEATURES = 1000


class Summary(NamedTuple):
    """Each column's distribution, and where the rows lie."""

    schema: Schema
    histograms: dict[int, Histogram]
    support: Support


@dataclass(frozen=True, eq=False)
class Reference:
    """The `rows` at some `positions` of a calibration set, or else only their `summary`."""

    size: int
    #: Of all the calibration rows: their weights, before sharing within groups, and their groups.
    weights: Array | None
    groups: Indices | None
    positions: Indices
    rows: Any
    summary: Summary | None = None

    @classmethod
    def of(cls, X_calibration: Any, weights: Array | None, groups: Any = None) -> Reference:
        """Copy up to `KEPT_ROWS` rows. `weights` are ratios, not divided by group size."""
        size = row_count(X_calibration)
        at = np.arange(size) if size <= KEPT_ROWS else _scattered(size)
        return cls(
            size, weights, group_codes(groups, "groups", size), at, take_rows(X_calibration, at)
        )

    def without_rows(self) -> Reference:
        """Keep only coarse histograms and ranges, from which no row and no text can be read."""
        if self.rows is None:
            return self
        try:
            schema, histograms, support = self.summarised(self.weights)
        except ValueError:  # The rows are not a table.
            return replace(self, rows=None)
        coarse = {column: each.coarsened() for column, each in histograms.items()}
        return replace(self, rows=None, summary=Summary(schema, coarse, support))

    def summarised(self, weights: Array | None, X_target: Any = None) -> Summary:
        """Summarise the rows, without and with `weights` for all the calibration rows or the held.

        Of very many columns it takes those that moved most towards `X_target`, or else the fullest.
        """
        schema = Schema.of(self.rows, X_target)
        cells = schema.read(self.rows)
        columns = np.flatnonzero(np.array(schema.kinds) != "other")
        if len(columns) > _MAX_FEATURES:
            interest = (cells != 0).sum(axis=0)
            if X_target is not None:
                moved = schema.read(X_target, "X_target").mean(axis=0) - cells.mean(axis=0)
                size = np.sqrt((cells * cells).mean(axis=0) + moved**2) + 1e-300
                interest = np.nan_to_num(np.abs(moved) / size, nan=np.inf)
            columns = np.sort(
                columns[np.argsort(-interest[columns], kind="stable")[:_MAX_FEATURES]]
            )
        shares, groups = self.held(self.shares), self.held(self.groups)
        weighted = shares if weights is None else shares * self.held(weights / weights.max())
        if not weighted.any():
            raise ValueError(
                "the calibration rows that were kept for diagnosis all have a ratio of 0"
            )
        masses = np.array([shares / shares.sum(), weighted / weighted.sum()])
        histograms = {}
        for column, values in columns_of(cells, columns):
            is_category = schema.kinds[column] == "category"
            if is_category and is_text(schema, self.rows, column, values):
                histograms[column] = Histogram.of_words(schema.texts(self.rows, column), masses)
            else:
                histograms[column] = Histogram.of(values, masses, groups, is_category)
        fenced = columns if is_sparse(cells) else None
        return Summary(
            schema, histograms, learn_support(cells, schema.kinds, fenced, groups=groups)
        )

    @property
    def shares(self) -> Array:
        """Each calibration row's share of its group."""
        return np.ones(self.size) * group_shares(self.groups)

    def held(self, values: Any) -> Any:
        """Select the held rows' entries, from one for each calibration row."""
        return values if values is None or len(values) < self.size else values[self.positions]

    def effective_size(self, ratios: Array) -> float:
        """Return the rows' worth in rows or groups, given the ratios of all, or of those held."""
        at = self.positions if len(ratios) < self.size else np.arange(self.size)
        groups = np.arange(len(at)) if self.groups is None else self.groups[at]
        weighted, plain = (
            effective_size(np.bincount(groups, self.shares[at] * each).astype(float))
            for each in (ratios / ratios.max(), 1.0)
        )
        return weighted if len(at) == self.size else float(weighted / plain * self.shares.sum())


def _scattered(size: int) -> Indices:
    """Pick `KEPT_ROWS` distinct positions by golden-ratio steps, which favour no trend or cycle."""
    step = next(step for step in count(round(size * 0.6180339887)) if gcd(step, size) == 1)
    return np.arange(0, KEPT_ROWS * step, step, dtype=np.int64) % size
