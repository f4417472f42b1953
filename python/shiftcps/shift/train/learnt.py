"""From two tables to a learnt likelihood ratio: one fixed function of a row."""

from __future__ import annotations

from collections.abc import Collection, Hashable
from dataclasses import dataclass, replace
from typing import Any, NamedTuple

import numpy as np
from scipy.special import ndtri
from sklearn.metrics import roc_auc_score

from ..._inputs.rows import collected, dense, is_sparse, stack_rows, take_rows
from ..._inputs.tables import Schema
from ..._typing import Array, Indices
from ...ratios.model import RatioModel, TableRatio, read_columns
from ...ratios.overlap import share_without_overlap
from ...ratios.support import Support
from .classifier import ClassifierRatio, train_classifier
from .default import Columns, train
from .levels import is_identifier
from .samples import CannotLearnError, Pooled, Sample, hashed
from .support import learn_support
from .text import TextRatio, is_text, with_words
from .threads import one_thread
from .wide import WIDE

MAX_ROWS = 20_000
_JUDGED_ROWS = 2000


class Options(NamedTuple):
    """How to learn a ratio."""

    classifier: Any = None
    ignore: tuple[Hashable, ...] = ()
    max_rows: int = MAX_ROWS


class Rows(NamedTuple):
    """One population's rows, groups and survey weights, as the user gave them."""

    X: Any
    groups: Any = None
    weights: Any = None


@dataclass(frozen=True)
class LearntRatio:
    """Call it with rows to get their unclipped ratios. It holds no row, and no cell's text."""

    function: TableRatio | TextRatio | ClassifierRatio
    options: Options
    description: str
    #: The columns that were compared.
    columns: Indices
    #: The number of target rows, or of their groups.
    n_target: int
    target_digest: int
    share_without_overlap: float
    #: How much more `separation` it gives the rows that it was trained on than it would new ones.
    optimism: float

    def __call__(self, X: Any, argument: str = "X") -> Array:
        """Return the (m,) ratios of the rows."""
        return self.function(X, argument)

    @property
    def schema(self) -> Schema:
        """The source's columns."""
        return self.function.schema

    @property
    def model(self) -> RatioModel | None:
        """The plain arrays over cells, or None if it reads words or calls a user's classifier."""
        return self.function.model if isinstance(self.function, TableRatio) else None

    def unfenced(self) -> LearntRatio:
        """Return the smooth ratio alone, with no floor for rows outside the source."""
        if isinstance(function := self.function, ClassifierRatio):
            return replace(self, function=replace(function, support=function.support.within([])))
        model = replace(function.model, support=function.model.support.within([]))
        return replace(self, function=replace(function, model=model))

    def has_target(self, X: Any) -> bool:
        """Tell whether these are the target rows that it was learnt from, in any order."""
        cells = read_columns(self.schema, X, "X_target", self.columns)
        return _digest(cells, self.columns) == self.target_digest


def learn_ratio(
    source: Rows, target: Rows, options: Options, rng: np.random.Generator
) -> LearntRatio:
    """Learn the ratio of the target's density to the source's."""
    names = "X_source", "X_target"
    tables = collected(source.X), collected(target.X)
    schema = Schema.of(*tables, names)
    columns = np.setdiff1d(np.arange(schema.width), positions(schema, options.ignore, "ignore"))
    if not len(columns):
        raise CannotLearnError("X_source has no columns to compare with the target's.")
    cells = [read_columns(schema, X, name, columns) for X, name in zip(tables, names, strict=True)]
    if not is_sparse(cells[0]):
        cells[1] = dense(cells[1])
    samples = (
        Sample.of(cells[0], source.groups, source.weights, ("groups", "source_weight")),
        Sample.of(cells[1], target.groups, target.weights, ("target_groups", "target_weight")),
    )
    pooled = Pooled.of(*samples, columns, options.max_rows, rng)
    function: TableRatio | TextRatio | ClassifierRatio
    if options.classifier is None:
        with one_thread("blas", "openmp"):
            function, description, held_out = _default(schema, tables, columns, pooled, rng)
    else:
        rows = (
            take_rows(tables[0], pooled.source_rows),
            take_rows(schema.align(tables[1], names[1]), pooled.target_rows),
        )
        support = _unlearnable(schema, pooled)
        function, held_out = train_classifier(
            options.classifier, schema, stack_rows(*rows), pooled, support, rng
        )
        description = type(options.classifier).__name__ if function.members else "constant"

    judged = [
        rows[:: 1 + len(rows) // _JUDGED_ROWS] for rows in (pooled.source_rows, pooled.target_rows)
    ]
    if isinstance(function, TableRatio):
        ratios = [function.model(part[at]) for part, at in zip(cells, judged, strict=True)]
    else:
        ratios = [function(take_rows(X, at)) for X, at in zip(tables, judged, strict=True)]
    shares = [sample.weights[at] for sample, at in zip(samples, judged, strict=True)]
    far = share_without_overlap(*ratios, len(samples[0].weights), *shares)
    optimism = 0.0
    if held_out is not None:
        steps = (
            held_out[side][:: 1 + len(held_out[side]) // _JUDGED_ROWS] for side in pooled.sides
        )
        optimism = separation(*ratios, *shares) - separation(*steps, *shares)
    groups = samples[1].groups
    size = len(samples[1].weights) if groups is None else len(np.unique(groups))
    return LearntRatio(
        function, options, description, columns, size, _digest(cells[1], columns), far, optimism
    )


def auc(source: Array, target: Array, source_weights: Array, target_weights: Array) -> float:
    """Return the chance that a weighted target row outscores a weighted source row."""
    scores, weights = np.append(source, target), np.append(source_weights, target_weights)
    return float(
        roc_auc_score(np.arange(len(scores)) >= len(source), scores, sample_weight=weights)
    )


def separation(*samples: Array) -> float:
    """Return `auc` as a normal score, on which scale overfitting adds a constant."""
    return float(ndtri(np.clip(auc(*samples), 1e-4, 1 - 1e-4)))


def positions(schema: Schema, keys: Collection[Hashable], argument: str) -> Indices:
    """Find columns by name, or else by position."""
    if not len(keys):
        return np.arange(0)
    known: dict[Hashable, int] = {at: at for at in range(schema.width)}
    known |= {schema.name(at): at for at in range(schema.width)}
    known |= {name: at for at, name in enumerate(schema.names or ())}
    if unknown := [key for key in keys if key not in known]:
        raise ValueError(f"{argument} names {unknown}, which X_source does not have.")
    return np.array([known[key] for key in keys], np.int64)


def _default(
    schema: Schema,
    tables: tuple[Any, Any],
    columns: Indices,
    pooled: Pooled,
    rng: np.random.Generator,
) -> tuple[TableRatio | TextRatio, str, Array | None]:
    kinds = np.array(schema.kinds)[columns]
    if others := [schema.name(at) for at in columns[kinds == "other"]]:
        raise CannotLearnError(
            f"Column {others[0]!r} holds vectors, records, or numbers mixed with words, which the "
            "default model cannot compare. Clean it or spread it over columns, leave it out with "
            "LikelihoodRatioEstimator(ignore=...), or give a classifier that reads it."
        )
    source, target = pooled.source, pooled.target
    numbers, categories, texts = columns[kinds != "category"], [], []
    sampled = [
        None if s.groups is None else s.groups[at]
        for s, at in ((source, pooled.source_rows), (target, pooled.target_rows))
    ]
    for column in columns[kinds == "category"].tolist():
        cells = source.cells[pooled.source_rows, column], target.cells[pooled.target_rows, column]
        if not is_identifier(*cells, tuple(sampled)):
            categories.append(column)
        if is_text(schema, tables[0], column, source.cells[:MAX_ROWS, column]):
            texts.append(column)
    if not (len(numbers) or categories or texts):
        raise CannotLearnError(
            "The rows hold only identifiers or other values that are seldom repeated, which the "
            "default model cannot compare. Give their features as an array or a data frame, or "
            "give a classifier that reads them: LikelihoodRatioEstimator(classifier)."
        )
    support = _support(schema, pooled, np.append(numbers, categories))
    narrow, wide = (numbers, numbers[:0]) if len(numbers) <= WIDE else (numbers[:0], numbers)
    if texts:
        source, target = (
            side._replace(cells=with_words(schema, X, "X_target", side.cells, tuple(texts)))
            for side, X in zip((source, target), tables, strict=True)
        )
        pooled = replace(pooled, source=source, target=target)
        wide = np.append(wide, np.arange(schema.width, source.cells.shape[1]))
    model, *rest = train(
        pooled, Columns(narrow, wide, np.array(categories, np.int64)), support, rng
    )
    reads_words = (model.columns >= schema.width).any()
    return TextRatio(schema, model, tuple(texts)) if reads_words else TableRatio(
        schema, model
    ), *rest


def _support(schema: Schema, pooled: Pooled, columns: Indices) -> Support:
    source, target = (
        side
        if side.weights.all()
        else Sample(
            *(None if each is None else each[np.flatnonzero(side.weights)] for each in side)
        )
        for side in (pooled.source, pooled.target)
    )
    return learn_support(
        source.cells,
        schema.kinds,
        columns,
        groups=source.groups,
        target=target.cells,
        redundancy=pooled.redundancy,
    )


def _unlearnable(schema: Schema, pooled: Pooled) -> Support:
    """Keep the far fences that the target stays within, since no classifier can learn those.

    Where the target crosses one, the classifier decides, for it may leave that column out.
    """
    columns = np.flatnonzero(np.isin(schema.kinds, ["number", "time", "duration"]))
    alone = learn_support(pooled.source.cells, schema.kinds, columns, groups=pooled.source.groups)
    crossed = _support(schema, pooled, columns).columns[len(alone.columns) :]
    return alone.within(np.setdiff1d(columns, crossed))


def _digest(cells: Any, columns: Indices) -> int:
    return int(hashed(cells, columns).sum())
