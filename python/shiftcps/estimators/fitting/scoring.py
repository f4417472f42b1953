"""From labelled rows to held-out outputs: all of fitting that does not depend on a target."""

from __future__ import annotations

from collections.abc import Sequence
from dataclasses import dataclass, replace
from typing import Any

import numpy as np

from ..._inputs import options
from ..._inputs.options import RandomState
from ..._inputs.rows import take_rows
from ..._typing import Indices
from ..wrapped.calls import check_fit_params, take_fit_params
from .plans import Plan, Trained, adopt
from .records import HeldOut, Learner, Member, Model, Outputs, Training, rows_of_each
from .seen import NEW, TRAINED, SeenRows
from .source import Source
from .splits import random_split


@dataclass(frozen=True)
class Scored:
    """Trained models, with the rows that can calibrate them."""

    training: Training
    #: The members' models, after what they learnt from spare rows.
    models: tuple[Model, ...]
    #: A copy of all the labelled rows, from which a ratio is learnt.
    source: Source
    held: HeldOut


def train(
    learners: Sequence[Learner], plan: Plan, source: Source, fit_params: dict[str, Any] | None,
    random_state: RandomState,
) -> tuple[Training, Indices]:  # fmt: skip
    """Follow a plan in each arm, and return each row's role. No `fit_params` trains nothing."""
    rng, roles = options.generator(random_state), np.empty(len(source), np.int64)
    members: list[Member] = []
    trains = [fit_params is not None and not learner.is_frozen for learner in learners]
    check_fit_params(fit_params or {}, any(trains))
    arms = [np.arange(len(source))] if source.arms is None else rows_of_each(source.arms, 0)
    for learner, rows, is_trained_here in zip(learners, arms, trains, strict=True):
        own = source if len(arms) == 1 else source.take(rows)
        trained: Trained
        if is_trained_here:
            trained = plan(learner, own, take_fit_params(fit_params or {}, rows, len(source)), rng)
        else:
            trained = adopt(learner, own, plan)
        members += trained.members
        roles[rows] = trained.roles
    if not any(trains) or members[0].model.estimator is None:
        return Training(tuple(members)), roles
    # A place in a member's recall is one row's own, and says nothing of the rest of its group.
    recalls = any(member.recall is not None for member in members)
    of_groups = np.where(roles == NEW, 0, TRAINED if recalls else roles)
    return Training(tuple(members), SeenRows.of(source, roles, of_groups)), roles


def reuse(
    learners: Sequence[Learner], training: Training, source: Source
) -> tuple[Training, Indices]:
    """Take up an earlier training for other rows, and return the role that each had in it."""
    assert training.seen is not None
    members = [
        member._replace(model=learners[at % len(learners)].adapt(member.model, source))
        for at, member in enumerate(training.members)
    ]
    return training._replace(members=tuple(members)), training.seen.roles(source)


def score(
    learners: Sequence[Learner], training: Training, source: Source, roles: Indices,
    random_state: RandomState,
) -> Scored:  # fmt: skip
    """Predict every row that some model never saw, and finish the models on half if need be."""
    held = _hold_out(learners, training.members, source, roles)
    models = [member.model for member in training.members]
    if any(
        learner.wants_spare_rows(model) for learner, model in zip(learners, models, strict=False)
    ):
        spare, held = halves(held, random_state)
        places, parts = rows_of_each(held.members, len(models)), []
        for at, own in enumerate(rows_of_each(spare.members, len(models))):
            rest = held.take(places[at])
            if (learner := learners[at % len(learners)]).wants_spare_rows(models[at]):
                models[at], outputs = learner.refine(models[at], spare.take(own), rest)
                rest = replace(rest, outputs=outputs)
            parts.append(rest.outputs)
        held = replace(held, outputs=Outputs.joined(parts, places))
    kept = held.rows if len(held) == len(source) else source.take(np.arange(len(source)))
    kept = replace(kept, X_target=None)
    return Scored(
        training, tuple(models), kept, replace(held, rows=replace(held.rows, X_target=None))
    )


def halves(held: HeldOut, random_state: RandomState) -> tuple[HeldOut, HeldOut]:
    """Divide held-out rows into those to learn something more from, and those that calibrate."""
    try:
        rest, spare = random_split(len(held) // 2, held.rows.units, options.generator(random_state))
    except ValueError:
        raise ValueError(
            "half of the held-out rows go to learning the difficulty or the class ratios, but they "
            f"cannot be divided: n_samples={len(held)}"
        ) from None
    assert rest is not None
    return held.take(spare), held.take(rest)


def _hold_out(
    learners: Sequence[Learner], members: Sequence[Member], source: Source, roles: Indices
) -> HeldOut:
    if source.arms is not None:
        answering = source.arms
    elif len(members) == 1:
        answering = np.zeros(len(source), np.int64)
    else:  # a row that is new to every fold goes to one of them, with its group
        spread = np.arange(len(source)) if source.group_codes is None else source.group_codes
        answering = np.where(roles >= 0, roles, spread) % len(members)
    places, parts = [], []
    for at, rows in enumerate(rows_of_each(answering, len(members))):
        (model, recall), rows = members[at], rows[roles[rows] != TRAINED]
        is_recalled = (roles[rows] >= 0) & (recall is not None)
        if len(plain := rows[~is_recalled]):
            places.append(plain)
            parts.append(
                model.outputs(source.X if len(plain) == len(source) else take_rows(source.X, plain))
            )
        if len(recalled := rows[is_recalled]):
            places.append(recalled)
            if isinstance(recall, Outputs):
                parts.append(recall.take(roles[recalled]))
            else:
                X = take_rows(source.X, recalled)
                parts.append(learners[at].out_of_bag(model, X, roles[recalled]))  # type: ignore[arg-type]
    if not parts:
        raise ValueError(
            "the model was trained on all of these rows, or on their groups, so none can calibrate "
            "it. Give other rows, or call retarget to keep the rows of fit (after loading, that "
            "needs keep_rows=True)."
        )
    outputs, positions = parts[0], places[0]
    if len(parts) > 1:
        outputs, positions = (
            Outputs.joined(parts, places),
            np.sort(np.concatenate(places), kind="stable"),
        )
    # A row that was in every bag has no output.
    answered = np.flatnonzero(~np.isnan(outputs.values.reshape(len(positions), -1)[:, 0]))
    if not len(answered):
        raise ValueError(f"no row is out of bag with n_samples={len(source)}")
    positions = positions[answered]
    return HeldOut(source.take(positions), outputs.take(answered), answering[positions], positions)
