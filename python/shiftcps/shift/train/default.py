"""The default model of the log ratio, which is as simple as the evidence allows.

Its steps are in the manual's page on learning the shift.
"""

from __future__ import annotations

from dataclasses import replace
from typing import NamedTuple

import numpy as np

from ..._typing import Array, Indices
from ...ratios.maps import Maps, Projection
from ...ratios.model import RatioModel
from ...ratios.support import Support
from .boosting import boost
from .levels import are_codes, level_effects
from .limits import link, steepened_link, trust
from .logistic import Logistic, hessian
from .samples import Pooled
from .terms import Features, Shape, Terms
from .wide import reduce

_SELECTED_PENALTY = 0.5
_SHARP = 0.025
_SELECTION_CELLS = 3_000_000
#: The log evidence that ridge terms need, if nothing else has moved and if something has.
_RIDGE_EVIDENCE = (2.0, 0.5)


class Columns(NamedTuple):
    """The numeric columns to take one by one, those to reduce first, and the categories."""

    numbers: Indices
    wide: Indices
    categories: Indices


class Trained(NamedTuple):
    """A model, its name, and each training row's log ratio as if held out, if that differs."""

    model: RatioModel
    description: str
    held_out: Array | None
    rescued: float


def train(pooled: Pooled, columns: Columns, support: Support, rng: np.random.Generator) -> Trained:
    """Train the default model."""
    numbers, projection, projected = columns.numbers, Projection.none(), {}
    if len(columns.wide):
        moved, projection, values = reduce(pooled, columns.wide, rng)
        numbers, projected = np.append(numbers, moved), {-1 - q: v for q, v in enumerate(values)}
    inputs, categories = (
        dict(zip(at.tolist(), pooled.columns(at), strict=True))
        for at in (numbers, columns.categories)
    )
    features = Features.of(pooled, inputs | projected, categories)
    search = _Search(pooled, features)
    coefficients, own = search.flexible()
    logits = search.logits(coefficients)

    lookups, of_terms = [], logits
    coded = {column: cells for column, cells in inputs.items() if are_codes(cells)}
    for column, cells in (categories | coded).items():
        if found := level_effects(pooled, column, cells, logits):
            lookups.append(found[0])
            logits, own = logits + found[0](cells), own + found[1]

    by_level = logits - of_terms
    boosted, split_on = None, features.where(Shape.SCORE, Shape.FLAG)
    if pooled.has_safe_folds and len(split_on):
        boosted = boost(pooled, features.values[split_on], logits, rng)
    if boosted:
        logits, own = logits + boosted.fitted, own + boosted.fitted - boosted.held_out

    share, plain, rescued = trust(pooled, logits, by_level, search.plain, search.imbalance)
    if share < 1:
        coefficients = share * coefficients + (1 - share) * plain
        logits, own = share * logits + (1 - share) * search.logits(plain), share * own
    used, scores = np.flatnonzero(coefficients), logits - pooled.prior
    terms, intercept = search.terms[used], float(coefficients[0] - pooled.prior)
    trees = None
    if boosted and share:
        trees = replace(
            boosted.trees,
            feature=split_on[boosted.trees.feature],
            values=share * boosted.trees.values,
        )
    added = [*terms.curves(features, coefficients[used])]
    added += [
        each._replace(values=share * each.values, missing=share * each.missing)
        for each in lookups
        if share
    ]

    # Keep the features that pairs and trees read, then one map for each input's other terms.
    pairs = search.terms[used[terms.shape == Shape.PAIR]]
    kept = np.unique(
        np.concatenate([pairs.left, pairs.right, trees.columns if trees else used[:0]])
    )
    maps, projection = _projected(
        Maps.of([*(features.maps[at] for at in kept), *added]), projection
    )
    if is_constant := not len(maps.columns):
        intercept, scores = 0.0, 0 * scores
    model = RatioModel(
        projection,
        maps,
        intercept,
        np.append(kept.searchsorted(pairs.left), len(kept) + np.arange(len(added))),
        np.append(kept.searchsorted(pairs.right), np.full(len(added), -1)),
        np.append(coefficients[used[terms.shape == Shape.PAIR]], np.ones(len(added))),
        trees and replace(trees, feature=kept.searchsorted(trees.feature)),
        *(
            steepened_link(pooled, scores, scores - own)
            if trees and share == 1
            else link(pooled, scores)
        ),
        support,
    )
    description = "logistic and boosted trees" if trees else "logistic"
    held_out = scores - own if own.any() or projection.weights.size else None
    return Trained(model, "constant" if is_constant else description, held_out, rescued)


class _Search:
    """Fits of some of the candidate terms, as a coefficient for each candidate."""

    def __init__(self, pooled: Pooled, features: Features) -> None:
        self._pooled, self._values = pooled, features.values
        self._problem = Logistic(pooled.is_target, pooled.weights)
        # Selection evaluates every term, so it sees fewer rows where there are many terms.
        at_most = max(2000, _SELECTION_CELLS // (12 * len(features.maps) + 200))
        sides = [np.arange(len(pooled))[side] for side in pooled.sides]
        self._rows = np.concatenate([side[:: 1 + len(side) // at_most] for side in sides])
        values = features.values.take(self._rows, axis=1)
        self.terms = Terms.candidates(features, values, pooled.is_target[self._rows])
        self._design = self.terms.evaluate(values)
        self._design[1:] -= self._design[1:].mean(axis=1, keepdims=True)
        self._effects = pooled.design_effects(self._design, self._rows)

    def logits(self, coefficients: Array) -> Array:
        used = np.flatnonzero(coefficients)
        return np.asarray(coefficients[used] @ self.terms[used].evaluate(self._values))

    def flexible(self) -> tuple[Array, Array]:
        """Fit the terms that clearly moved, hardly shrunk, and ridge terms for a thin shift.

        Also return how much each row added to its own logit through the ridge terms.
        """
        pooled, shape = self._pooled, self.terms.shape
        sampled = Logistic(pooled.is_target[self._rows], pooled.weights[self._rows])
        selected = np.where(shape == Shape.INTERCEPT, 1e-6, _SELECTED_PENALTY * self._effects)
        chosen, start = sampled.select(self._design, selected, self.terms.cost * self._effects)
        penalty, coefficients = np.full(len(shape), np.inf), np.zeros(len(shape))
        penalty[chosen], coefficients[chosen] = selected[chosen], start
        coefficients, design = self._fit(penalty, coefficients)
        # Coefficients that grow this large against their penalty trace a sharp edge of the source.
        if penalty[chosen] @ coefficients[chosen] ** 2 > _SHARP * max(len(pooled), 2000):
            penalty[chosen] /= 100
            coefficients, design = self._fit(penalty, coefficients)
        logits = coefficients[np.isfinite(penalty)] @ design

        # A flag varies much less than a score, so the same effect needs a larger slope.
        scale = np.where(shape == Shape.FLAG, 0.2, 1.0)
        for shapes in ([Shape.SCORE, Shape.FLAG], [Shape.SQUARE]):
            more = np.flatnonzero(np.isin(shape, shapes) & np.isinf(penalty))
            if len(more) > 1:
                values = self.terms[more].evaluate(self._values) / np.sqrt(scale[more, None])
                ridge, evidence = self._problem.ridge(design, logits, values, self._effects[more])
                if evidence > _RIDGE_EVIDENCE[len(chosen) > 1]:
                    penalty[more] = ridge / 2 * scale[more] * self._effects[more]
        used = np.flatnonzero(np.isfinite(penalty))
        if len(used) == len(chosen):
            return coefficients, np.zeros(len(pooled))
        coefficients, design = self._fit(penalty, coefficients)
        residuals, variances = self._problem.residuals(coefficients[used] @ design)
        inverse = np.linalg.inv(hessian(design, variances, penalty[used]))
        return coefficients, residuals * np.einsum("tr,tr->r", inverse @ design, design)

    def plain(self) -> tuple[Array, Array]:
        """Fit plain logistic regression, and return its coefficients and logits."""
        shape = self.terms.shape
        penalty = np.where(np.isin(shape, [Shape.VALUE, Shape.FLAG]), self._effects, np.inf)
        penalty[0] = 1e-6
        coefficients, design = self._fit(penalty, np.zeros(len(shape)))
        return coefficients, coefficients[np.isfinite(penalty)] @ design

    def imbalance(self, ratios: Array) -> float:
        """Return a norm of the standardised gaps that these ratios leave in the terms."""
        is_target, masses = self._pooled.is_target[self._rows], self._pooled.weights[self._rows]
        masses = masses * np.where(is_target, 1, ratios[self._rows])
        masses /= np.where(is_target, masses @ is_target, -(masses @ ~is_target))
        gaps = self._design[1:] @ masses.astype(np.float32) / (self._design[1:].std(axis=1) + 1e-6)
        return float(np.linalg.norm(gaps, 4))

    def _fit(self, penalty: Array, start: Array) -> tuple[Array, Array]:
        used = np.flatnonzero(np.isfinite(penalty))
        design = self.terms[used].evaluate(self._values).astype(float)
        begin = start[used]
        begin[0] = self._pooled.prior - begin[1:] @ design[1:].mean(axis=1)
        coefficients = np.zeros(len(penalty))
        coefficients[used] = self._problem.fit(design, penalty[used], begin)
        return coefficients, design


def _projected(maps: Maps, projection: Projection) -> tuple[Maps, Projection]:
    """Keep only those sums of a projection that the maps read."""
    sums = -1 - maps.columns
    if not len(used := np.unique(sums[sums >= 0])):
        return maps, Projection.none()
    columns = np.where(sums >= 0, -1 - used.searchsorted(sums), maps.columns)
    return replace(maps, columns=columns), replace(projection, weights=projection.weights[used])
