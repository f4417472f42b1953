"""From two tables to a learnt likelihood ratio: one fixed function of a row."""

from __future__ import annotations

from collections.abc import Collection, Hashable
from dataclasses import dataclass, replace
from typing import Any, NamedTuple

import numpy as np
from scipy.special import ndtri

from ..._inputs.rows import collected, dense, is_sparse, take_rows
from ..._inputs.tables import Schema
from ..._typing import Array, Indices
from ...ratios.model import RatioModel, TableRatio
from ...ratios.overlap import share_without_overlap
from .classifier import ClassifierRatio, train_classifier
from .default import Columns, Trained, train
from .levels import is_identifier
from .samples import CannotLearnError, Pooled, Rows, Sample, hashed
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
    #: The share of the target whose intervals are finite only since a sharper model was blunted.
    rescued: float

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
        cells = self.schema.read_in_place(X, "X_target", self.columns)
        return int(hashed(cells, self.columns).sum()) == self.target_digest


def learn_ratio(
    source: Rows, target: Rows, options: Options, rng: np.random.Generator
) -> LearntRatio:
    """Learn the ratio of the target's density to the source's."""
    names = "X_source", "X_target"
    source, target = (each._replace(X=collected(each.X)) for each in (source, target))
    schema = Schema.of(source.X, target.X, names)
    columns = np.setdiff1d(np.arange(schema.width), positions(schema, options.ignore, "ignore"))
    if not len(columns):
        raise CannotLearnError("X_source has no columns to compare with the target's.")
    ours = schema.read_in_place(source.X, names[0], columns)
    theirs = schema.read_in_place(target.X, names[1], columns)
    pooled = Pooled.of(
        Sample.of(source, ours, False).at_most(options.max_rows, names[0], rng),
        Sample.of(target, theirs if is_sparse(ours) else dense(theirs), True).at_most(
            options.max_rows, names[1], rng
        ),
        columns,
    )
    function: TableRatio | TextRatio | ClassifierRatio
    rescued = 0.0
    if options.classifier is None:
        with one_thread("blas", "openmp"):
            (model, description, held_out, rescued), texts = _default(schema, columns, pooled, rng)
        reads_words = (model.columns >= schema.width).any()
        function = TextRatio(schema, model, texts) if reads_words else TableRatio(schema, model)
    else:
        function, held_out = train_classifier(options.classifier, schema, pooled, rng)
        description = type(options.classifier).__name__ if function.members else "constant"

    far, optimism = _judged(function, pooled, held_out)
    groups, digest = pooled.target.groups, int(hashed(theirs, columns).sum())
    size = len(pooled.target.weights) if groups is None else int(groups.max()) + 1
    return LearntRatio(
        function, options, description, columns, size, digest, far, optimism, rescued
    )


def auc(source: Array, target: Array, source_weights: Array, target_weights: Array) -> float:
    """Return the chance that a weighted target row outscores a weighted source row.

    A tie counts half. scikit-learn's takes as long to check its input as a small ratio to train.
    """
    order = np.argsort(source)
    below = np.append(0, source_weights[order].cumsum()) / source_weights.sum()
    left, right = (below[source[order].searchsorted(target, side)] for side in ("left", "right"))
    return float(np.average(left + right, weights=target_weights) / 2)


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
    schema: Schema, columns: Indices, pooled: Pooled, rng: np.random.Generator
) -> tuple[Trained, tuple[int, ...]]:
    """Sort the columns by how they are compared, and train. Also return the columns of text."""
    kinds, (source, target) = np.array(schema.kinds)[columns], pooled.samples
    if others := [schema.name(at) for at in columns[kinds == "other"]]:
        raise CannotLearnError(
            f"Column {others[0]!r} holds vectors, records, or numbers mixed with words, which the "
            "default model cannot compare. Clean it or spread it over columns, leave it out with "
            "LikelihoodRatioEstimator(ignore=...), or give a classifier that reads it."
        )
    numbers, worded = columns[kinds != "category"], columns[kinds == "category"]
    groups = source.chosen(source.groups), target.chosen(target.groups)
    is_named = [
        is_identifier(*(s.cells[s.rows, at] for s in pooled.samples), groups=groups)
        for at in worded
    ]
    categories = worded[np.logical_not(is_named)]
    texts = tuple(
        int(at) for at in worded if is_text(schema, source.X, at, source.cells[:MAX_ROWS, at])
    )
    if not (len(numbers) or len(categories) or texts):
        raise CannotLearnError(
            "The rows hold only identifiers or other values that are seldom repeated, which the "
            "default model cannot compare. Give their features as an array or a data frame, or "
            "give a classifier that reads them: LikelihoodRatioEstimator(classifier)."
        )
    support = learn_support(
        source.cells,
        schema.kinds,
        np.append(numbers, categories),
        groups=source.groups,
        target=target.cells,
        redundancy=pooled.redundancy,
    )
    narrow, wide = (numbers, numbers[:0]) if len(numbers) <= WIDE else (numbers[:0], numbers)
    if texts:
        source, target = (
            s._replace(cells=with_words(schema, s.X, "X", s.cells, texts)) for s in pooled.samples
        )
        pooled = replace(pooled, source=source, target=target)
        wide = np.append(wide, np.arange(schema.width, source.cells.shape[1]))
    return train(pooled, Columns(narrow, wide, categories), support, rng), texts


def _judged(function: Any, pooled: Pooled, held_out: Array | None) -> tuple[float, float]:
    """Return the share of the target without overlap, and the optimism, from some training rows."""
    samples = [each.thinned(_JUDGED_ROWS) for each in pooled.samples]
    if isinstance(function, TableRatio):
        ours, theirs = (function.model(each.chosen(each.cells)) for each in samples)
    else:
        ours, theirs = (function(take_rows(each.X, each.rows)) for each in samples)
    shares = [each.chosen(each.weights) for each in samples]
    far = share_without_overlap(ours, theirs, len(pooled.source.weights), *shares)
    if held_out is None:
        return far, 0.0
    parts = (held_out[side] for side in pooled.sides)
    honest = (part[:: 1 + len(part) // _JUDGED_ROWS] for part in parts)
    return far, separation(ours, theirs, *shares) - separation(*honest, *shares)
