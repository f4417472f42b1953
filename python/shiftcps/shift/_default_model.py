"""The default model of the log ratio: as simple as held-out log-loss allows.

1. Forward selection picks the terms that clearly moved, and fits them with almost no shrinkage.
   Shrinking them would leave part of the shift uncorrected, and cost coverage.
2. Ridge terms pick up a shift that is spread thinly over many features.
3. Boosted trees are blended in if they find a shape that the terms cannot express.
4. If the result does not beat a constant, the ratio is one.
"""

from __future__ import annotations

from dataclasses import dataclass
from itertools import accumulate

import numpy as np
from sklearn.ensemble import HistGradientBoostingClassifier

from ._encoding import Encoder
from ._folds import N_FOLDS
from ._logistic import (
    clearly_better,
    fit_logistic,
    log_losses,
    prior_logit,
    select_forward,
    unshrink,
)
from ._table import Floats, Indices, Mask, Table
from ._terms import Kind, Terms, candidate_terms
from ._threads import one_thread

_SELECTED_PENALTY = 0.5
_RIDGE_PENALTIES = (1000.0, 200.0, 40.0, 8.0, 1.6)
_CURVED_PENALTY_FACTOR = 4.0
_ENOUGH_HELD_OUT = 3000
_SELECTION_CELLS = 4_000_000


@dataclass(frozen=True)
class _Ridge:
    """A penalty for the terms that were not selected: the linear ones, or curved ones as well."""

    penalty: float = np.inf
    curved: bool = False


@dataclass(frozen=True)
class _FoldModel:
    terms: Terms
    coef: Floats

    def log_ratio(self, encoded: Floats) -> Floats:
        return np.asarray(self.terms.evaluate(encoded) @ self.coef)


class _Fold:
    """The rows outside one fold, and the terms selected on them."""

    def __init__(
        self, encoder: Encoder, encoded: Floats, is_target: Mask, held_out: Mask, redundancy: float
    ) -> None:
        self.held_out = held_out
        self._encoded, self._is_target = encoded, is_target[~held_out]
        training = np.asfortranarray(encoded[~held_out])
        self._terms, cost = candidate_terms(encoder, training, self._is_target)
        cost *= redundancy
        # Selection evaluates every term, so it sees fewer rows where there are many terms.
        at_most = max(2000, _SELECTION_CELLS // (2 * len(cost)))
        samples = np.flatnonzero(~self._is_target), np.flatnonzero(self._is_target)
        rows = np.concatenate([sample[:: 1 + len(sample) // at_most] for sample in samples])
        design = self._terms.evaluate(training[rows])
        self._mean = design.mean(axis=0)
        self._mean[0] = 0
        design -= self._mean
        self._penalty = np.full(len(cost), _SELECTED_PENALTY)
        self._penalty[0] = 1e-6
        self._chosen, coef = select_forward(design, self._is_target[rows], self._penalty, cost)
        self._coef = np.zeros(len(cost))
        self._coef[self._chosen] = coef
        self._coef[0] += prior_logit(self._is_target) - prior_logit(self._is_target[rows])
        # A flag varies much less than a normal score, so the same effect needs a larger slope.
        self._ridge_scale = np.where(np.isin(self._terms.left, encoder.flags), 0.2, 1.0)

    def fit(self, ridge: _Ridge) -> _FoldModel:
        kind = self._terms.kind
        penalty = np.where(kind == Kind.LINEAR, ridge.penalty, np.inf)
        if ridge.curved:
            curved = np.isin(kind, [Kind.SQUARE, Kind.PAIR])
            penalty[curved] = ridge.penalty * _CURVED_PENALTY_FACTOR
        penalty *= self._ridge_scale
        penalty[self._chosen] = self._penalty[self._chosen]
        used = np.flatnonzero(np.isfinite(penalty))
        terms = self._terms[used]
        design = terms.evaluate(self._encoded[~self.held_out]) - self._mean[used]
        coef = fit_logistic(design, self._is_target, penalty[used], self._coef[used])
        intercept = coef[0] - self._mean[used] @ coef - prior_logit(self._is_target)
        return _FoldModel(terms, np.append(intercept, coef[1:]))


class DefaultModel:
    """One model of the log ratio for each fold, trained without that fold."""

    def __init__(
        self,
        table: Table,
        is_target: Mask,
        folds: Indices,
        redundancy: float,
        rng: np.random.Generator,
    ) -> None:
        self._encoder = Encoder(table, is_target, folds, rng)
        self._models: list[_FoldModel] = []
        self._boosters: list[HistGradientBoostingClassifier] = []
        self._blend = np.array([0.0, 1.0, 0.0])
        self.description = "constant"
        if self._encoder.width == 1:
            return
        encoded = self._encoder.transform(table, folds)
        splits = [
            _Fold(self._encoder, encoded, is_target, folds == k, redundancy) for k in range(N_FOLDS)
        ]
        ridge = _choose_ridge(splits, encoded, is_target)
        self._models = [split.fit(ridge) for split in splits]
        self.description = "logistic"
        logits = _held_out_logits(self._models, splits, encoded, is_target)
        losses = log_losses(logits, is_target)
        losses = self._try_boosting(encoded, is_target, folds, logits, losses, rng)
        constant = log_losses(np.full(len(table), prior_logit(is_target)), is_target)
        if not clearly_better(losses, constant, 0.5):
            self._models, self._boosters, self.description = [], [], "constant"

    def log_ratio(self, table: Table, folds: Indices) -> Floats:
        """Score each row with the model of its fold."""
        result = np.zeros(len(table))
        if not self._models:
            return result
        order = folds.argsort(kind="stable")
        encoded = self._encoder.transform(table[order], folds[order])
        edges = [0, *accumulate(np.bincount(folds).tolist())]
        for k in set(folds.tolist()):
            rows = slice(edges[k], edges[k + 1])
            part = encoded[rows]
            score = self._models[k].log_ratio(part)
            if self._boosters:
                with one_thread("openmp"):
                    boosted = self._boosters[k].decision_function(self._tree_inputs(part, score))
                score = self._blend[0] + self._blend[1] * score + self._blend[2] * boosted
            result[order[rows]] = score
        return result

    def _tree_inputs(self, encoded: Floats, score: Floats) -> Floats:
        return np.column_stack(
            [encoded[:, self._encoder.scores], encoded[:, self._encoder.flags], score]
        )

    def _try_boosting(
        self,
        encoded: Floats,
        is_target: Mask,
        folds: Indices,
        logits: Floats,
        losses: Floats,
        rng: np.random.Generator,
    ) -> Floats:
        """Blend in boosted trees if they clearly help, and return the held-out losses."""
        prior = prior_logit(is_target)
        smaller = int(min(is_target.sum(), (~is_target).sum()))
        large = smaller > 2000
        boosters = []
        inputs = np.column_stack([np.ones(len(logits)), logits - prior, np.zeros(len(logits))])
        for k, model in enumerate(self._models):
            features = self._tree_inputs(encoded, model.log_ratio(encoded))
            held_out, done = folds == k, folds <= k
            booster = HistGradientBoostingClassifier(
                learning_rate=0.25,
                max_iter=60 if large else 25,
                max_leaf_nodes=24 if large else 10,
                max_bins=127 if large else 31,
                l2_regularization=2.0,
                early_stopping=False,
                random_state=int(rng.integers(2**32)),
            ).fit(features[~held_out], is_target[~held_out])
            boosters.append(booster)
            inputs[:, 2] = np.where(held_out, booster.decision_function(features), inputs[:, 2])
            blend = fit_logistic(
                inputs[done], is_target[done], np.array([1e-6, 1, 1]), np.array([prior, 1, 0])
            )
            blended = log_losses(inputs[done] @ blend, is_target[done])
            # Most data need no trees, so give up as soon as the folds so far say so.
            margin = (None, 0.5, 1.0, 1.5, 2.0)[k]
            if margin and (blend[2] <= 0 or not clearly_better(blended, losses[done], margin)):
                return losses
        blend = unshrink(inputs, is_target, blend, raw=np.array([0, 0, 1]))
        self._boosters, self._blend = boosters, blend - [prior, 0, 0]
        self.description = "logistic and boosted trees"
        return blended


def _choose_ridge(splits: list[_Fold], encoded: Floats, is_target: Mask) -> _Ridge:
    """Weaken each kind of ridge penalty for as long as held-out log-loss falls."""
    splits = splits[: 1 + N_FOLDS * _ENOUGH_HELD_OUT // len(encoded)]
    rows = np.any([split.held_out for split in splits], axis=0)

    def loss(ridge: _Ridge) -> float:
        logits = _held_out_logits(
            [split.fit(ridge) for split in splits], splits, encoded, is_target
        )
        return float(log_losses(logits[rows], is_target[rows]).sum())

    losses = {_Ridge(): loss(_Ridge())}
    for curved in (False, True):
        previous = losses[_Ridge()]
        for penalty in _RIDGE_PENALTIES:
            current = losses[_Ridge(penalty, curved)] = loss(_Ridge(penalty, curved))
            if current > previous + 0.5:
                break
            previous = current
    return min(losses, key=losses.__getitem__)


def _held_out_logits(
    models: list[_FoldModel], splits: list[_Fold], encoded: Floats, is_target: Mask
) -> Floats:
    logits = np.full(len(encoded), prior_logit(is_target))
    for model, split in zip(models, splits, strict=True):
        logits[split.held_out] += model.log_ratio(encoded[split.held_out])
    return logits
