"""Weighing for the sharpest answer: screen the columns, learn the ratio on the rest, temper it."""

from __future__ import annotations

from collections.abc import Hashable
from dataclasses import dataclass, field, replace
from math import inf
from sys import float_info
from typing import Any, NamedTuple

import numpy as np
from sklearn.frozen import FrozenEstimator

from ..._inputs import floats, options
from ..._inputs.options import RandomState
from ..._inputs.tables import Schema
from ..._typing import Array, Indices
from ...ratios.kinds import Ratio
from ...shapes import Tempering
from ...sharpening.relevance import Relevance, relevance
from ...sharpening.tempering import fences, temper
from ...shift.train.learnt import LearntRatio, positions
from ...shift.train.text import is_text
from .records import Learner
from .scoring import Scored
from .source import Source, Target
from .weighing import Weighed, ratio_for, weigh_by

_WHY = "it sets the target apart, but shows no bearing on the label or the errors."


@dataclass(frozen=True)
class Unfenced:
    """A learnt ratio within its ``clip``, without its floor for rows outside the source."""

    learnt: LearntRatio
    clip: tuple[float, float]

    def __call__(self, X: Any) -> Array:
        """Return the (m,) ratios."""
        return self.learnt(X).clip(*self.clip)


@dataclass(frozen=True, kw_only=True)
class TemperedRatio(Ratio):
    """Its weights are those of a `Ratio` after `tempering`. Every row has one, shift or none."""

    schema: Schema = field(repr=False)
    tempering: Tempering = field(repr=False)
    #: The calibration rows' weights as test rows, before the cap.
    before_cap: Array = field(repr=False)

    def weights(self, X: Any, given: Any) -> Array:
        """Return the weights of test rows."""
        cells = self.schema.read_in_place(X, "X", self.tempering.columns)
        return self.tempered(cells, self.weigh(self.raw(X, given)))

    def tempered(self, cells: Any, ratios: Any) -> Array:
        """As `weights`, where the cells and the untempered weights are at hand."""
        ratios = np.full(cells.shape[0], ratios)
        return self.tempering.weights(ratios, self.tempering.beyond(cells, ratios))


class Screening(NamedTuple):
    """The cells of the held-out rows and of any target rows, and what their columns bear on."""

    cells: Any
    target_cells: Any
    columns: Relevance

    def also_matter(self, columns: Indices) -> Screening:
        """Count more columns among those that matter."""
        matter, left_out, ranked = self.columns
        found = np.append(matter, columns), np.setdiff1d(left_out, columns), ranked
        return self._replace(columns=Relevance(*found))


def screen(scored: Scored, target: Target, targets: Array, random_state: RandomState) -> Screening:
    """Test each column against the held-out rows' (n, k) `targets`."""
    rows, schema = scored.held.rows, scored.source.schema
    if rows.units.max() < 1:
        raise ValueError(
            "learning from the errors takes two or more rows that are not of one group, but "
            f"n_samples={len(rows)}"
        )
    cells = schema.read(rows.X)
    others = None if target.X is None else schema.read(target.X, "X_target")
    found = relevance(
        cells, schema.kinds, targets, rows.units, options.generator(random_state), others
    )
    # No test of cells can clear prose or vectors, which the model may well read.
    kept = [
        at
        for at in found.left_out.tolist()
        if schema.kinds[at] == "other"
        or (schema.kinds[at] == "category" and is_text(schema, rows.X, at, cells[:, at]))
    ]
    return Screening(cells, others, found._replace(left_out=np.setdiff1d(found.left_out, kept)))


class Screened(NamedTuple):
    """Rows that are weighed but not tempered, with their cells and their weights as test rows."""

    weighed: Weighed
    cells: Any
    ratios: Array
    screening: Screening
    target: Target

    def tempered(self, misses: Array) -> Weighed:
        """Cap the weights as far as each row's miss, or other measure of surprise, allows."""
        weighed, ratio, rows = self.weighed, self.weighed.ratio, self.weighed.rows.rows
        _, others, columns = self.screening
        support = fences(self.cells, rows.schema.kinds, columns.matter, others, rows.group_codes)
        ratios, weights = (np.ones(len(rows)) if each is None else each for each in weighed[2:4])
        # What a row counts for apart from its inputs, by its group or a survey, is left whole.
        per_ratio = np.divide(1, self.ratios, np.zeros(len(rows)), where=self.ratios > 0)
        if ratio.pooling:  # Labelled target rows have bounded the weights already.
            tempering = Tempering(ratio.cap, float_info.max, support)
        else:
            seen = None
            if self.target.X is not None:
                seen = np.asarray(ratio.weigh(ratio.raw(self.target.X, None)))
            tempering = temper(self.ratios, misses, rows.units, support, weights * per_ratio, seen)
        factors = tempering.capped(self.ratios) * per_ratio
        return weighed._replace(
            ratio=TemperedRatio(
                **vars(ratio), schema=rows.schema, tempering=tempering, before_cap=self.ratios
            ),
            ratios=ratios * factors,
            weights=weights * factors,
        )


def weigh_screened(
    template: Any,
    learner: Learner,
    scored: Scored,
    target: Target,
    screening: Screening,
    random_state: RandomState,
) -> Screened:
    """Weigh as `weighing.weigh` does, but by a smooth ratio that skips the columns left out."""
    source, left_out = scored.source, screening.columns.left_out.tolist()
    if isinstance(template, FrozenEstimator) or not _can_ignore(template, source, left_out):
        left_out = []
    ignored = {*left_out, *positions(source.schema, getattr(template, "ignore", ()), "ignore")}
    if left_out and len(ignored) == source.schema.width:
        ratio = Ratio("equal")
    else:
        ratio = ratio_for(template, source, target, random_state, left_out)
    if ratio.learner is not None:
        smooth = Unfenced(ratio.learner.ratio_.unfenced(), ratio.learner.clip_)
        ratio = replace(ratio, function=smooth)
    weighed = weigh_by(ratio, learner, scored, target)
    names = source.schema.names or range(source.schema.width)
    reasons: dict[Hashable, str] = {names[at]: _WHY for at in left_out}
    held, ratio = weighed.rows, weighed.ratio
    if weighed.ratios is None or source.weights is not None:
        given = target.likelihood_ratios
        if given is not None:
            given = floats.vector(given, "likelihood_ratios", rows=len(source))[held.positions]
        ratios = np.full(len(held), ratio.weigh(ratio.raw(held.rows.X, given)))
    else:
        ratios = weighed.ratios.clip(0, ratio.cap if ratio.pooling else inf)
    cells = screening.cells if held is scored.held else source.schema.read(held.rows.X)
    return Screened(weighed._replace(left_out=reasons), cells, ratios, screening, target)


def _can_ignore(template: Any, source: Source, columns: list[int]) -> bool:
    """Tell whether the ratio is learnt here by the default model, from more than identifiers."""
    if callable(template) or getattr(template, "classifier", None) is not None:
        return False
    return len(columns) < source.schema.width or set(source.schema.kinds) != {"category"}
