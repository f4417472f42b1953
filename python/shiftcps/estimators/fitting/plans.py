"""The ways to train so that some rows, or all, can be scored by a model that never saw them.

A plan takes a learner, the source, the arguments of the model's ``fit`` and a generator. It returns
its members, and each row's role: `TRAINED`, its fold, or its place in a member's `recall`.
"""

from __future__ import annotations

from collections.abc import Callable, Sequence
from dataclasses import dataclass
from typing import Any, NamedTuple, TypeAlias

import numpy as np
from sklearn.frozen import FrozenEstimator
from sklearn.utils.parallel import Parallel, delayed
from tqdm import tqdm

from ..._inputs.rows import take_rows
from ..._typing import Indices
from ..wrapped.calls import layers, snapshot, take_fit_params
from ..wrapped.ensemble import Ensemble
from .records import Learner, Member, Model, Outputs, outputs_by_member
from .seen import NEW, TRAINED
from .source import Source
from .splits import Split, folds, one_split, with_every_class

#: Rows that are predicted perfectly cost 90% intervals a point of coverage from this share up.
_TOLERATED_LEAK = 0.08
_FOLDS_FOR_BAGS = 5


class Trained(NamedTuple):
    """What a plan returns."""

    members: Sequence[Member]
    roles: Indices


Plan: TypeAlias = Callable[[Learner, Source, dict[str, Any], np.random.Generator], Trained]


def plan_for(calibration: Any) -> Plan:
    """Return the plan that a ``calibration=`` argument asks for."""
    return (
        out_of_bag
        if isinstance(calibration, str) and calibration == "oob"
        else Holdout(calibration)
    )


@dataclass(frozen=True)
class Holdout:
    """Train on some rows, and hold out the rest."""

    calibration: Any

    def __call__(
        self, learner: Learner, source: Source, fit_params: dict[str, Any], rng: np.random.Generator
    ) -> Trained:
        """Follow the plan."""
        split = _complete(one_split(self.calibration, source, rng), learner, source)
        roles = np.full(len(source), TRAINED)
        roles[split.held_out] = 0
        return Trained([Member(_train(learner, source, split, fit_params, _seed(rng)))], roles)


@dataclass(frozen=True)
class CrossFit:
    """Train a model without each fold. With `refit`, one more on all the rows replaces them."""

    cv: Any
    refit: bool = False
    n_jobs: int | None = None
    progress: bool = False

    def __call__(
        self, learner: Learner, source: Source, fit_params: dict[str, Any], rng: np.random.Generator
    ) -> Trained:
        """Follow the plan."""
        if any(isinstance(layer, FrozenEstimator) for layer in layers(learner.estimator)):
            raise _cannot_refit()
        splits = folds(self.cv, source, rng, of_all=not self.refit)
        splits = [_complete(split, learner, source) for split in splits]
        roles = np.full(len(source), TRAINED)
        for fold, split in enumerate(splits):
            roles[split.held_out] = fold
        splits += [Split(None, roles[:0])] * self.refit
        seeds = rng.integers(2**32, size=len(splits)).tolist()
        trained = Parallel(self.n_jobs, return_as="generator")(
            delayed(_train)(learner, source, split, fit_params, seed)
            for split, seed in zip(splits, seeds, strict=True)
        )
        models = list(
            tqdm(trained, "Training", len(splits), unit="fold") if self.progress else trained
        )
        if not self.refit:
            return Trained([Member(model) for model in models], roles)
        held = np.flatnonzero(roles != TRAINED)
        outputs = outputs_by_member(models, take_rows(source.X, held), roles[held])
        roles[held] = np.arange(len(held))
        return Trained([Member(models[-1], outputs)], roles)


def out_of_bag(
    learner: Learner, source: Source, fit_params: dict[str, Any], rng: np.random.Generator
) -> Trained:
    """Train a bagged model on every row. Where its bags would leak, cross-fit in their place."""
    model = learner.adapt(learner.train(source, fit_params, _seed(rng)), source)
    if has_sound_bags(checked_bags(model.estimator, source.X), source):
        return Trained([Member(model, "bags")], np.arange(len(source)))
    outputs, held = out_of_fold(learner, source, fit_params, rng, _FOLDS_FOR_BAGS)
    roles = np.full(len(source), TRAINED)
    roles[held] = np.arange(len(held))
    return Trained([Member(model, outputs)], roles)


def out_of_fold(
    learner: Learner, source: Source, fit_params: dict[str, Any], rng: np.random.Generator, cv: int
) -> tuple[Outputs, Indices]:
    """Predict rows by copies that never saw them, and return the outputs with the rows' places."""
    members, roles = CrossFit(max(2, min(cv, source.units.max() + 1)))(
        learner, source, fit_params, rng
    )
    held, models = np.flatnonzero(roles != TRAINED), [member.model for member in members]
    return outputs_by_member(models, take_rows(source.X, held), roles[held]), held


def out_of_sample(
    learner: Learner, model: Model, rows: Source, fit_params: dict[str, Any], seed: int, cv: int
) -> Outputs:
    """Predict each of a regression model's training rows without it: out of bag where possible."""
    ensemble = Ensemble(model.estimator)
    if ensemble.is_bagged and has_sound_bags(ensemble, rows) and ensemble.averages_members(rows.X):
        outputs = learner.out_of_bag(model, rows.X, np.arange(len(rows)))
        if outputs is not None and np.isfinite(outputs.values).all():
            return outputs
    return out_of_fold(learner, rows, fit_params, np.random.default_rng(seed), cv)[0]


def adopt(learner: Learner, source: Source, plan: Plan) -> Trained:
    """Take a model that was trained elsewhere. A forest shows its own training rows."""
    if isinstance(plan, CrossFit) and not plan.refit:
        raise _cannot_refit()
    model = learner.wrap(snapshot(learner.estimator), source)
    ensemble = Ensemble(model.estimator)
    if not ensemble.was_trained_on(source.X):
        if plan is out_of_bag:
            checked_bags(model.estimator, source.X)
            raise ValueError(
                "calibration='oob' with a trained model needs the very rows that trained it, in "
                "the same order, and these cannot be shown to be those. For rows that it never "
                "saw, leave calibration at its default; or give fit an untrained model."
            )
        return Trained(
            [Member(model)], np.where(ensemble.memorised(source.X, source.y), TRAINED, NEW)
        )
    first = np.arange(1)
    has_bags = learner.out_of_bag(model, take_rows(source.X, first), first) is not None
    if not (has_bags and has_sound_bags(checked_bags(model.estimator, source.X), source)):
        raise ValueError(
            "the model was trained on these rows, and its out-of-bag predictions cannot stand in "
            "for new ones, because of groups, copies, weights or a step that saw the labels. "
            "Calibrate on other rows, or give fit an untrained model."
        )
    return Trained([Member(model, "bags")], np.arange(len(source)))


def _cannot_refit() -> ValueError:
    return ValueError(
        "each fold needs a model that was trained without it, which a frozen or trained one is "
        "not. Call fit with an untrained model, or calibrate a split estimator on rows that it "
        "never saw."
    )


def checked_bags(estimator: Any, X: Any) -> Ensemble:
    """Refuse a model whose out-of-bag values cannot be read."""
    ensemble = Ensemble(estimator)
    if not ensemble.is_bagged:
        raise ValueError(
            "calibration='oob' needs a model whose members train on samples of the rows, such as a "
            f"random forest with bootstrap=True; got {ensemble.model!r:.80}"
        )
    if not ensemble.averages_members(X):
        raise ValueError(
            f"out-of-bag values need a model that predicts the mean of its members, and this "
            f"{type(ensemble.model).__name__} does not. Calibrate on rows that it never saw."
        )
    return ensemble


def has_sound_bags(ensemble: Ensemble, source: Source) -> bool:
    """Say whether a member that lacks one of these training rows knows nothing of its label."""
    if not ensemble.has_fair_bags():
        return False
    has_twin = np.bincount(source.units)[source.units] > 1
    if (share := has_twin.mean()) <= _TOLERATED_LEAK or share > 0.9:
        return bool(share <= _TOLERATED_LEAK)
    # A twin in the bag matters only if it makes a row's error smaller than that of a lone row.
    errors = ensemble.out_of_bag_errors(source.X, source.y)
    of_twins, of_others = (np.nanmean(errors[rows]) for rows in (has_twin, ~has_twin))
    return bool(share * (of_others - of_twins) <= _TOLERATED_LEAK * of_others)


def _complete(split: Split, learner: Learner, source: Source) -> Split:
    return with_every_class(split, source) if learner.has_classes else split


def _train(
    learner: Learner, source: Source, split: Split, fit_params: dict[str, Any], seed: int
) -> Model:
    rows = split.training_rows(len(source))
    params = take_fit_params(fit_params, rows, len(source))
    return learner.adapt(learner.train(source.take(rows), params, seed), source)


def _seed(rng: np.random.Generator) -> int:
    """Derive a seed without advancing the generator, which goes on to split other rows."""
    return int(rng.spawn(1)[0].integers(2**32))
