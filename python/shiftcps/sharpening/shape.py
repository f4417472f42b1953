"""Learn each row's whole distribution from a model's out-of-sample predictions.

On a scale where errors are about even, the centre is a blend of the model's prediction with an
additive model and forests of what that leaves. An additive model of the errors' size comes next,
and a forest of what remains gives skew, tails and whatever of the size was missed. Another forest,
of the labels themselves, keeps point masses and takes over where the labels are mostly noise.
"""

from __future__ import annotations

from collections.abc import Sequence
from typing import Any, NamedTuple

import numpy as np
from scipy import optimize, special, stats

from .._inputs.columns import Kind
from .._trees import Trees
from .._typing import Array, Indices
from ..ratios.maps import Map
from ..shapes import Histogram, LabelRange, Shape, Terms
from ..shapes.shape import blended, inverted
from ..shift.train.threads import one_thread
from .additive import Additive, Fit, Input, column_inputs, number_input
from .forest import Forest, grow
from .labels import Warp, best_warp, point_masses
from .tempering import first_cap

_LEVELS = np.r_[0.002, 0.01, 0.025, np.arange(1, 20) / 20, 0.975, 0.99, 0.998]
#: A point mass is rounded down to a step between levels, so labels that have one get more.
_FINE_LEVELS = np.r_[0.002, 0.01, np.arange(1, 40) / 40, 0.99, 0.998]
#: The shares of the rows below a histogram's edges, which crowd into the tails.
_EDGES = np.r_[0, special.ndtr(np.linspace(-3, 3, 32)), 1]
_FOLDS = 5
_MOST_COLUMNS = 24
#: Well around the shares of a model's bias that may go when it is trained on all the folds.
_BIAS_LOST = -0.2, 0.6
#: Trees of a bounded size gain nothing from more rows.
_MOST_ROWS, _LEAST_UNITS = 30_000, 500
#: The fewest rows in a leaf, of the forests for the centre, the errors and the labels.
_CENTRE_LEAF, _ERROR_LEAF, _LABEL_LEAF = 3, 15, 10


class Sample(NamedTuple):
    """Labelled rows, with the predictions of a model that did not learn from them."""

    cells: Any
    y: Array
    y_hat: Array
    ratios: Array
    units: Indices

    def take(self, rows: Indices) -> Sample:
        """Select rows by position."""
        return Sample._make(column[rows] for column in self)


class Learnt(NamedTuple):
    """A shape, and the knots that it would give each of its rows without their unit."""

    shape: Shape
    knots: Array


def learn_shape(
    sample: Sample,
    kinds: Sequence[Kind],
    columns: Indices,
    ends: LabelRange,
    rng: np.random.Generator,
) -> Learnt:
    """Learn from the first of some ranked `columns`, in a sample of two or more units."""
    units = np.unique(sample.units, return_inverse=True)[1]
    # In a random order, so that both the folds and the first so many are a fair draw.
    units = rng.permutation(units.max() + 1)[units]
    enough = max(_LEAST_UNITS, int(np.bincount(units).cumsum().searchsorted(_MOST_ROWS)))
    used, spare = np.flatnonzero(units < enough), np.flatnonzero(units >= enough)
    with one_thread("blas"):
        training = sample._replace(units=units).take(used)
        shape, own = _learn(training, kinds, columns[:_MOST_COLUMNS], ends, rng)
    knots = np.empty((len(units), len(shape.levels)))
    knots[used] = own
    knots[spare] = shape.knots(sample.cells[spare], sample.y_hat[spare], sample.ratios[spare])
    return Learnt(shape, knots)


def surprises(knots: Array, levels: Array, y: Array) -> Array:
    """Return each label's squared normal score among its knots, which shows more than a miss.

    The second and third columns have it for high and for low labels alone.
    """
    ranks = ((knots < y[:, None]).sum(axis=1), (knots <= y[:, None]).sum(axis=1))
    levels = np.r_[0, levels, 1]
    middles = (levels[ranks[0]] + levels[ranks[1] + 1]) / 2
    squares = np.minimum(special.ndtri(middles) ** 2, 6.0)
    return np.column_stack([squares, squares * (middles > 0.5), squares * (middles < 0.5)])


def _learn(
    sample: Sample,
    kinds: Sequence[Kind],
    columns: Indices,
    ends: LabelRange,
    rng: np.random.Generator,
    is_blurred: bool = False,
) -> Learnt:
    cells, labels, y_hat, ratios, units = sample
    warp = best_warp(labels, y_hat)
    y = warp(labels)
    inputs = [
        *column_inputs(cells, kinds, columns, warp(y_hat), units),
        number_input(-2, ratios, logarithmic=True),
        *_prediction_inputs(warp, y_hat),
    ]
    additive = Additive(inputs, cells, np.array([y_hat, ratios]), units % _FOLDS)
    centre = _centre(additive, y, len(columns), units, rng)
    if centre.leans_on_bias and not is_blurred:
        # The model of all the rows lacks an unknown share of the bias that those of the folds have,
        # so correcting theirs exactly would miss. Each row's is cut by a share at random.
        bias = np.interp(y - centre.errors, *warp.inverse(LabelRange())) - y_hat
        blurred = y_hat + rng.uniform(*_BIAS_LOST, len(y)) * bias
        return _learn(sample._replace(y_hat=blurred), kinds, columns, ends, rng, True)
    log_scale = _log_scale(additive, centre.errors)
    sums = [centre.additive, log_scale, *centre.guides]
    # The first sum was fitted beside forests that saw these rows, so no tree may read it.
    features = _features(additive, [None, *sums[1:]])
    # Rows of one unit are worth less than as many independent ones.
    size = np.sqrt(len(y) / (units.max() + 1))

    masses = point_masses(labels, ends)
    levels = _FINE_LEVELS if len(masses) else _LEVELS

    scales = np.exp(log_scale.values)
    scaled = centre.errors / scales
    forest = grow(features, _signature(scaled), units, rng, leaf=round(_ERROR_LEAF * size))
    of_errors, quantiles = _histogram(forest, scaled, levels, np.empty(0))
    inverse = warp.inverse(ends)
    smooth = np.interp((y - centre.errors)[:, None] + scales[:, None] * quantiles, *inverse)

    leaf = round(_LABEL_LEAF * size)
    forest = grow(features, _signature(labels), units, rng, leaf=leaf, best_splits=True)
    of_labels, direct = _histogram(forest, labels, levels, masses)
    importance = np.minimum(ratios, first_cap(ratios, units))
    share = min(
        (fifths / 5 for fifths in range(6)),
        key=lambda share: _loss(blended(smooth, direct, share, masses), levels, labels, importance),
    )
    terms = Terms(additive.maps, additive.starts, np.column_stack([each.effects for each in sums]))
    kept = of_labels if share or len(masses) else None
    shape = Shape(levels, terms, centre.trees, of_errors, *inverse, kept, share, masses)
    return Learnt(shape, blended(smooth, direct, share, masses))


class _Centre(NamedTuple):
    """The centre is `additive` plus `trees`, which read the `guides` among the features."""

    additive: Fit
    trees: Trees | None
    guides: list[Fit]
    errors: Array
    #: Whether it takes out most of the errors of a model that it relies on.
    leans_on_bias: bool


def _centre(
    additive: Additive, y: Array, columns: int, units: Indices, rng: np.random.Generator
) -> _Centre:
    """Blend the model with a second opinion: an additive model, and two rounds of forests on it."""
    model, one = additive.line(len(additive.positions) - 1, 0.0, 1.0), additive.line(0, 1.0, 0.0)
    # Short of the inverse variance, since the scales are themselves estimates.
    weights = np.exp(-1.5 * _log_scale(additive, y - model.values).values)
    own = additive.ridge(y, weights, columns)
    candidates, forests, left = [model.values, own.values], [], y - own.values
    intercept, shares = _stack(candidates, y, weights)
    first = model.times(shares[0]).plus(own.times(shares[1])).plus(one.times(intercept))

    # An opinion is worth more if it does not know the model's.
    features = _features(additive, [None, None, own, None])
    features[:, columns + 1 : len(additive.positions)] = 0
    for _ in range(2):
        forest = grow(features, left, units, rng, leaf=_CENTRE_LEAF, weights=weights)
        forests.append(forest)
        candidates.append(forest.out_of_bag(left[:, None])[:, 0])
        left = left - candidates[-1]
    intercept, shares = _stack(candidates, y, weights)
    line = model.times(shares[0]).plus(own.times(shares[1])).plus(one.times(intercept))
    lefts = y - np.cumsum(candidates[1:3], axis=0)
    nodes = [
        tree
        for forest, left, share in zip(forests, lefts, shares[2:], strict=True)
        for tree in (forest.filled(share * left[:, None]) if share else ())
    ]
    errors = y - intercept - shares @ candidates
    leans = np.abs(errors).mean() < _BIAS_LOST[1] * shares[0] * np.abs(y - model.values).mean()
    return _Centre(line, Trees.of(nodes) if nodes else None, [own, first], errors, leans)


def _features(additive: Additive, sums: list[Fit | None]) -> Array:
    """Lay out the features as `Terms` does, with zeros for sums that the trees must not read."""
    zeros = np.zeros(additive.positions.shape[1])
    return np.column_stack(
        [*additive.positions, *(each.values if each else zeros for each in sums)]
    )


def _prediction_inputs(warp: Warp, y_hat: Array) -> list[Input]:
    """Give the prediction twice: among its quantiles, and warped, as a position with no end."""
    bent = number_input(-1, warp(y_hat))
    knots = np.interp(bent.map.knots, warp.values, warp.labels)
    values, labels = warp.inverse(LabelRange())
    # Below the labels a logarithm is too steep to follow.
    start = int(not warp.is_straight)
    knots, kept = np.unique(knots, return_index=True)
    return [
        Input(bent.map._replace(knots=knots, values=bent.map.values[kept]), bent.basis),
        Input(Map(-1, labels[start:], values[start:]), np.empty((2, 0))),
    ]


def _log_scale(additive: Additive, errors: Array) -> Fit:
    """Model the errors' size. The floor keeps those near zero from dominating its logarithm."""
    sizes = np.abs(errors)
    return additive.ridge(np.log(sizes + 0.2 * sizes.mean() + 1e-9), np.ones(len(sizes)))


def _stack(candidates: list[Array], y: Array, weights: Array) -> tuple[float, Array]:
    """Return the intercept and the non-negative shares of the least weighted squared error."""
    columns = np.column_stack([*candidates, y])
    means = np.average(columns, 0, weights)
    scaled = (columns - means) * np.sqrt(weights / weights.mean())[:, None]
    shares = optimize.nnls(scaled[:, :-1], scaled[:, -1])[0]
    return float(means[-1] - means[:-1] @ shares), shares


def _signature(values: Array) -> Array:
    """Describe each value's rank, so that splits see changes of place, spread, skew and tails."""
    ranks = (stats.rankdata(values) - 0.5) / len(values)
    waves = np.cos(np.pi * ranks[:, None] * np.arange(1, 4))
    return np.column_stack([waves, special.ndtri(ranks) ** 2 / 2])


def _histogram(
    forest: Forest, values: Array, levels: Array, masses: Array
) -> tuple[Histogram, Array]:
    """Fill a forest with the values' distribution, and give its rows' own quantiles."""
    edges = np.unique(np.quantile(values, _EDGES))
    is_heavy = (values[:, None] == edges).mean(0) > np.maximum(0.02, 1.5 / len(values))
    doubled = np.union1d(masses, edges[is_heavy])
    edges = np.sort(np.r_[np.union1d(edges, doubled), doubled])
    edges = np.pad(edges, (0, max(3 - len(edges), 0)), "edge")
    # A value counts from its own edge on, or from the second of two.
    first = np.maximum(edges.searchsorted(values, "right") - np.isin(values, edges), 1)
    steps = (np.arange(1, len(edges) - 1) >= first[:, None]).astype(np.float64)
    histogram = Histogram(Trees.of(forest.filled(steps)), edges)
    return histogram, inverted(forest.out_of_bag(steps), edges, levels)


def _loss(knots: Array, levels: Array, y: Array, weights: Array) -> float:
    """Return the pinball loss, with each level counting alike for normal labels."""
    levels, errors = levels[2:-2], y[:, None] - knots[:, 2:-2]
    losses = np.maximum(levels * errors, (levels - 1) * errors)
    return float(weights @ losses @ (1 / stats.norm.pdf(special.ndtri(levels))))
