"""Learn what a row's label or loss is on average, and calibrate a classifier's probabilities."""

from __future__ import annotations

from collections.abc import Sequence
from typing import Any, NamedTuple

import numpy as np
from scipy import optimize, special

from .._inputs.columns import Kind
from .._trees import Trees
from .._typing import Array, Indices
from ..ratios.maps import Maps
from ..shapes.blend import ClassBlend, chances, evidence
from .additive import column_inputs, number_input
from .forest import grow

#: Trees of a bounded size gain nothing from more rows or columns.
_MOST_ROWS, _MOST_COLUMNS = 30_000, 64
_PAIRS, _LEAF = 24, 4


class Features(NamedTuple):
    """Labelled rows' cells, the columns to use from the strongest down, and their units."""

    cells: Any
    kinds: Sequence[Kind]
    columns: Indices
    units: Indices


class Averager(NamedTuple):
    """A forest over `maps`, and what it would give each of its rows without their unit."""

    maps: Maps
    trees: Trees
    held_out: Array

    def __call__(self, cells: Any, extra: Array | None = None) -> Array:
        """Return the (m, w) averages of other rows."""
        return self.trees.sums(self.maps(cells, extra).T)


class Blended(NamedTuple):
    """A blend, and the probabilities that it would give each of its rows without their unit."""

    blend: ClassBlend
    held_out: Array


def learn_averages(
    features: Features,
    values: Array,
    order_by: Array,
    rng: np.random.Generator,
    extra: Array | None = None,
    split_on: Array | None = None,
) -> Averager:
    """Learn the mean of (n, w) values from the cells and from (k, n) `extra` numbers.

    Categories are ranked by `order_by`, which must not be made from the rows' own labels. Splits
    separate the values, or else `split_on`.
    """
    cells, kinds, columns, units = features
    units = np.unique(units, return_inverse=True)[1]
    units = rng.permutation(units.max() + 1)[units]
    inputs = column_inputs(cells, kinds, columns[:_MOST_COLUMNS], order_by, units)
    inputs += [
        number_input(-1 - at, each) for at, each in enumerate(() if extra is None else extra)
    ]
    maps = Maps.of([each.map for each in inputs or [number_input(0, np.zeros(1))]])
    positions = maps(cells, extra).T
    if not units.any():  # one unit has no others to learn from
        units = np.arange(len(units))
    used = units < max(2, int(np.bincount(units).cumsum().searchsorted(_MOST_ROWS)))
    targets = values if split_on is None else split_on
    forest = grow(positions[used], targets[used], units[used], rng, pairs=_PAIRS, leaf=_LEAF)
    held_out = np.empty(values.shape)
    trees, held_out[used] = Trees.of(forest.filled(values[used])), forest.out_of_bag(values[used])
    held_out[~used] = trees.sums(positions[~used])
    return Averager(maps, trees, held_out)


def class_order(probabilities: Array) -> Array:
    """Place rows along the direction in which their probabilities differ most."""
    centred = probabilities - probabilities.mean(axis=0)
    direction = np.linalg.svd(centred[:1000], full_matrices=False)[2][0]
    return np.asarray(centred @ (direction * np.sign(direction[np.abs(direction).argmax()])))


def class_targets(truth: Array, probabilities: Array) -> Array:
    """Return what a column must bear on to matter: the commonest classes, or the model's errors."""
    common = np.argsort(-truth.sum(axis=0), kind="stable")[: 1 if truth.shape[1] == 2 else 6]
    errors = truth - probabilities
    return np.column_stack([truth[:, common], errors[:, common], np.abs(errors).sum(axis=1)])


def learn_blend(
    forest: Averager,
    own: Array,
    truth: Array,
    weights: Array | None,
    multilabel: bool = False,
    prior_rows: float = 20.0,
) -> Blended:
    """Blend a model's `own` held-out probabilities with a forest of the (n, classes) `truth`.

    The blend is fitted to the source first, and moves from there as far as the rows that
    `weights` favour outnumber `prior_rows`.
    """
    rarest = np.maximum(truth.mean(axis=0), 1 / len(truth)).min()
    floors = np.array([1e-6, min(0.01, rarest / 10)])
    sources = np.array(
        [evidence(*each, multilabel) for each in zip((own, forest.held_out), floors, strict=True)]
    )
    start = np.r_[0.5, 0.5, np.zeros(truth.shape[1])]
    found = _most_likely(sources, truth, np.ones(len(truth)), start, 1.0, multilabel)
    if weights is not None:
        found = _most_likely(sources, truth, weights, found, prior_rows, multilabel)
    blend = ClassBlend(forest.maps, forest.trees, floors, found[:2], found[2:], multilabel)
    return Blended(blend, blend.blended(own, forest.held_out))


def _most_likely(
    sources: Array, truth: Array, weights: Array, prior: Array, strength: float, multilabel: bool
) -> Array:
    """Return the exponents and offsets of the least weighted log loss, drawn towards `prior`."""
    shares = weights / weights.max()
    shares /= shares.sum()
    pull = strength * (shares @ shares)

    def loss(numbers: Array) -> tuple[float, Array]:
        logits, moved = np.tensordot(numbers[:2], sources, 1) + numbers[2:], numbers - prior
        totals = np.logaddexp(0, logits).sum(axis=1) if multilabel else special.logsumexp(logits, 1)
        errors = (chances(logits, multilabel) - truth) * shares[:, None]
        value = shares @ (totals - (logits * truth).sum(axis=1)) + pull * (moved @ moved) / 2
        return value, np.r_[np.tensordot(sources, errors), errors.sum(axis=0)] + pull * moved

    limits = [(0, None)] * 2 + [(None, None)] * truth.shape[1]
    return np.asarray(optimize.minimize(loss, prior, jac=True, bounds=limits, tol=1e-12).x)
