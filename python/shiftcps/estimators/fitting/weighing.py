"""From whatever is known of the target to a weight for each calibration row."""

from __future__ import annotations

import warnings
from collections.abc import Collection, Hashable, Mapping
from copy import copy
from dataclasses import replace
from typing import Any, NamedTuple

import numpy as np
from sklearn.base import clone
from sklearn.frozen import FrozenEstimator

from ..._inputs import floats
from ..._inputs.labels import label_vector
from ..._inputs.options import RandomState
from ..._inputs.rows import row_count, take_rows
from ..._typing import Array
from ...ratios.kinds import Ratio
from ...shift.ratio import LikelihoodRatioEstimator, NoOverlapWarning
from ...shift.totals import ratio_from_means
from ..wrapped.calls import check_row_by_row, snapshot
from .records import HeldOut, Learner, Model, outputs_by_member
from .scoring import Scored
from .seen import NEW
from .source import Source, Target, group_keys


class Weighed(NamedTuple):
    """The rows that calibrate, and how they and test rows are weighted."""

    rows: HeldOut
    ratio: Ratio
    #: Each row's density in the target over that among these rows, and that over its group's size.
    ratios: Array | None
    weights: Array | None
    #: Models that replace the scored ones, for a technique that learns more from the target.
    models: tuple[Model, ...] | None = None
    #: The columns that the ratio does not read, each with the reason.
    left_out: Mapping[Hashable, str] | None = None


def check_target(template: Any, source: Source, target: Target) -> None:
    """Refuse a description of the target that cannot be used, without waiting for training."""
    learner = template.estimator if isinstance(template, FrozenEstimator) else template
    is_learner = isinstance(learner, LikelihoodRatioEstimator)
    if not (template is None or is_learner or callable(template)):
        raise ValueError(
            f"ratio must be a function of X or a LikelihoodRatioEstimator, got {template!r:.80}. "
            "A classifier goes inside one: LikelihoodRatioEstimator(classifier)."
        )
    is_known = callable(template) or learner is not template
    refuse_several(
        likelihood_ratios=target.likelihood_ratios,
        target_means=target.means,
        X_target=None if is_known and target.y is not None else target.X,
        ratio=template if is_known or target.X is None else None,
    )
    if target.X is not None:
        source.schema.read(take_rows(target.X, np.arange(min(row_count(target.X), 9))), "X_target")
    elif is_learner and not learner.__sklearn_is_fitted__():
        raise ValueError("ratio is a LikelihoodRatioEstimator, so it needs X_target to learn")
    for name, value in (
        ("y_target", target.y),
        ("target_groups", target.groups),
        ("target_weight", target.weights),
    ):
        if value is not None and target.X is None:
            raise ValueError(f"{name} describes the rows of X_target, which was not given")
        if value is not None and (found := row_count(value, name)) != row_count(target.X):
            raise floats.length_error(name, found, row_count(target.X))
    if target.likelihood_ratios is not None:
        floats.column(target.likelihood_ratios, "likelihood_ratios", floats.RATIO, len(source))


def refuse_several(**ways: Any) -> None:
    """Refuse more than one way to give the shift."""
    if len(given := [name for name, value in ways.items() if value is not None]) > 1:
        raise ValueError(f"{given[0]} and {given[1]} both describe the shift; give only one")


def weigh(
    template: Any, learner: Learner, scored: Scored, target: Target, random_state: RandomState
) -> Weighed:
    """Weigh the held-out rows for a shift of the inputs. `template` is the ``ratio=`` argument."""
    return weigh_by(
        ratio_for(template, scored.source, target, random_state), learner, scored, target
    )


def ratio_for(
    template: Any,
    source: Source,
    target: Target,
    random_state: RandomState,
    ignore: Collection[int] = (),
) -> Ratio:
    """Settle where ratios come from, and learn them if need be, without the columns in `ignore`."""
    if target.likelihood_ratios is not None:
        return Ratio("given")
    if target.means is not None:
        return Ratio("learnt", ratio_from_means(source.X, target.means, source.weights))
    if callable(template):
        check_row_by_row(template, source.X, "ratio")
        return Ratio("known", snapshot(template))
    if isinstance(template, FrozenEstimator) or (template is not None and target.X is None):
        # A copy, so that fitting the caller's object again does not change this estimator.
        fitted = copy(template.estimator if isinstance(template, FrozenEstimator) else template)
    elif target.X is not None:
        fitted = seeded_learner(template, random_state)
        if len(ignore):
            names = source.schema.names or range(source.schema.width)
            fitted.set_params(ignore=[*fitted.ignore, *(names[at] for at in ignore)])
        with warnings.catch_warnings():
            if target.y is not None:  # its advice is to label target rows
                warnings.simplefilter("ignore", NoOverlapWarning)
            fitted.fit(
                source.X, target.X, groups=source.group_codes, target_groups=target.groups,
                source_weight=source.weights, target_weight=target.weights,
            )  # fmt: skip
    else:
        return Ratio("none" if source.groups is None and source.weights is None else "equal")
    return Ratio("learnt", fitted.predict, fitted)


def untrained_ratio(template: Any) -> LikelihoodRatioEstimator | None:
    """Return the ``ratio=`` argument for a new target, with the old one's settings."""
    learner = template.estimator if isinstance(template, FrozenEstimator) else template
    return clone(learner) if isinstance(learner, LikelihoodRatioEstimator) else None


def seeded_learner(template: Any, random_state: RandomState) -> LikelihoodRatioEstimator:
    """Return an untrained ratio estimator, with this seed unless it has its own."""
    fresh: LikelihoodRatioEstimator = (
        LikelihoodRatioEstimator() if template is None else clone(template)
    )
    if fresh.random_state is None:
        fresh.set_params(random_state=random_state)
    return fresh


def weigh_by(ratio: Ratio, learner: Learner, scored: Scored, target: Target) -> Weighed:
    """Weigh the held-out rows, and any labelled target rows, by a ratio that is settled."""
    held, source = scored.held, scored.source
    if ratio.kind == "none":
        return Weighed(held, ratio, None, None)
    given = target.likelihood_ratios
    if given is not None:
        given = floats.vector(given, "likelihood_ratios", rows=len(source))[held.positions]
    if ratio.learner is None:
        raw = np.full(len(held), ratio.raw(held.rows.X, given))
    else:  # a source row is inside the source, even if the ratio was learnt without it
        raw = ratio.learner.ratio_.unfenced()(held.rows.X).clip(*ratio.learner.clip_)
    if not raw.any():
        raise ValueError(
            "likelihood_ratios are all zero, so no calibration row resembles the target"
        )
    sizes = np.full(len(source), source.group_sizes)[held.positions]
    relative, surveyed = raw / raw.max() / sizes, None
    if held.rows.weights is not None:
        surveyed = held.rows.weights / held.rows.weights.mean()
        # A test row has no survey weight of its own, so it takes the mean of the target's.
        ratio = replace(ratio, scale=float(np.average(surveyed, weights=relative * surveyed)))
    labelled = None if target.y is None else _labelled_rows(learner, scored, target)
    if labelled is None:
        ratios = np.asarray(ratio.weigh(raw, surveyed))
        return Weighed(held, ratio, ratios, ratios / sizes)

    # The pooled rows come from a mixture of source and target, against which the target's ratio is
    # r / (n + k r) for an r of mean one. A learnt r has that scale, even without overlap.
    units, own_sizes = np.sum(1 / sizes), np.full(len(labelled), labelled.rows.group_sizes)
    mean = (
        1.0
        if ratio.learner
        else np.average(raw, weights=(1.0 if surveyed is None else surveyed) / sizes)
    )
    own_units, own_raw = (
        np.sum(1 / own_sizes),
        np.full(len(labelled), ratio.raw(labelled.rows.X, None)),
    )
    ratio = replace(ratio, pooling=float(own_units / (units * mean)))
    ratios = np.append(ratio.weigh(raw, surveyed), ratio.weigh(own_raw))
    weights = ratios / np.append(sizes, own_sizes)
    # Given the k labelled rows, a test row is one of k + 1 alike, so its mass is at most 1 / (k +
    # 1).
    ratio = replace(ratio, cap=float(weights.sum() / own_units))
    return Weighed(held.followed_by(labelled), ratio, ratios, weights)


def _labelled_rows(learner: Learner, scored: Scored, target: Target) -> HeldOut | None:
    """Score the target's rows that have a label, and that no model has learnt from."""
    source, total = scored.source, row_count(target.X)
    given = label_vector(target.y, "y_target", total)
    is_missing = np.isnan(given) if given.dtype.kind == "f" else list(map(floats.is_missing, given))
    at = np.flatnonzero(np.logical_not(is_missing))
    if not len(at):
        return None
    try:
        labels = learner.labels(given[at], len(at))
    except ValueError as error:
        raise ValueError(f"among the labels of y_target, {error}") from None
    groups = group_keys(target.groups, "target_groups", total)
    if (groups is None) != (source.groups is None):
        raise ValueError("with y_target, give both groups and target_groups, or neither")
    rows = Source(
        source.schema, take_rows(target.X, at), labels, None if groups is None else groups[at]
    )
    if scored.training.seen is not None:
        rows = rows.take(
            np.flatnonzero(scored.training.seen.roles(replace(rows, groups=None)) == NEW)
        )
    if not len(rows):
        return None
    members = np.arange(len(rows)) % len(scored.models)
    outputs = outputs_by_member(scored.models, rows.X, members)
    return HeldOut(rows, outputs, members, np.full(len(rows), -1))
