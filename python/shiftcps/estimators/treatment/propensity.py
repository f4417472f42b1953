"""The ways to give the chances of the arms, as the odds of each other arm against one."""

from __future__ import annotations

import warnings
from collections.abc import Mapping, Sequence
from dataclasses import dataclass, replace
from functools import partial
from numbers import Real
from typing import Any

import numpy as np
from sklearn.frozen import FrozenEstimator

from ..._inputs import floats
from ..._inputs.options import RandomState
from ..._inputs.rows import as_frame, row_count
from ..._typing import Array
from ...ratios.kinds import Ratio
from ...shift.ratio import MIN_ROWS, CannotLearnError, LikelihoodRatioEstimator, NoOverlapWarning
from ..fitting.records import rows_of_each
from ..fitting.source import Source, Target
from ..fitting.weighing import ratio_for
from ..wrapped.calls import check_row_by_row, snapshot
from .arms import Arms

#: Keeps finite the odds of a unit that is never in an arm. It still takes all the mass.
_LEAST_CHANCE = 1e-150


@dataclass(frozen=True)
class KnownPropensity:
    """Chances that the user states, or gives for each row."""

    arms: Arms
    source: Ratio

    def odds(self, X: Any, given: Any, arms: Sequence[int]) -> list[Array]:
        """For each of `arms`, return every arm's chance over its own, (m, arms)."""
        chances = self.chances(X, given)
        is_constant = len(chances) and not chances.strides[0]
        own = chances[:1] if is_constant else chances
        found = [own / (own[:, arm : arm + 1] + _LEAST_CHANCE) for arm in arms]
        for arm, odds in zip(arms, found, strict=True):
            odds[:, arm] = 1.0
        return [np.broadcast_to(odds, chances.shape) for odds in found]

    def chances(self, X: Any, given: Any) -> Array:
        """Return each row's chance of each arm, (m, arms)."""
        values, rows, count = self.source.values(X, given), row_count(X), len(self.arms)
        name = "propensities" if self.source.kind == "given" else "propensity(X)"
        if not rows:
            return np.empty((0, count))
        if (frame := as_frame(values)) is not None and set(frame.columns) == set(self.arms.labels):
            values = np.column_stack(
                [frame.get_column(label).to_numpy() for label in self.arms.labels]
            )
        if np.shape(values)[1:] != (count,):
            if count > 2:
                raise ValueError(
                    f"{name} must have a column for each of the arms {list(self.arms.labels)}"
                )
            treated = floats.vector(values, name, floats.PROBABILITY, rows=rows)
            return np.array([1 - treated, treated][:: 1 if self.arms.pair()[0] else -1]).T
        chances = floats.array(values, name, floats.PROBABILITY)
        if len(chances) not in (1, rows) or not np.allclose(chances.sum(axis=1), 1, atol=1e-3):
            raise ValueError(
                f"{name} must have a row for each of {rows} units, whose chances sum to one"
            )
        return np.broadcast_to(chances, (rows, count))


@dataclass(frozen=True)
class LearntPropensity:
    """For each arm, the learnt odds of every arm against it.

    One is not the reciprocal of another, because each must be huge where its own arm is absent.
    """

    ratios: tuple[tuple[Ratio, ...], ...]

    def odds(self, X: Any, given: Any, arms: Sequence[int]) -> list[Array]:
        """For each of `arms`, return every arm's chance over its own, (m, arms)."""
        if given is not None:
            raise ValueError("propensities conflicts with what this estimator applies by itself")
        return [np.array([ratio(X) for ratio in self.ratios[arm]]).T for arm in arms]


Propensity = KnownPropensity | LearntPropensity


def propensity_for(
    propensity: Any, given: Any, arms: Arms, source: Source, random_state: RandomState
) -> Propensity:
    """Settle the propensity from an estimator's arguments."""
    if given is not None and propensity is not None:
        raise ValueError("propensities and propensity both describe the treatment; give only one")
    is_classifier = hasattr(propensity, "predict_proba")
    if is_classifier and hasattr(propensity, "fit") and not isinstance(propensity, FrozenEstimator):
        propensity = LikelihoodRatioEstimator(propensity)
    if given is None and (propensity is None or isinstance(propensity, LikelihoodRatioEstimator)):
        return _learn(propensity, arms, source, random_state)
    function = None if given is not None else _function(propensity, arms, source.X)
    known = KnownPropensity(
        arms, Ratio("known" if function else "given", function, argument="propensities")
    )
    own = known.chances(source.X, given)[np.arange(len(source)), source.arms]
    if len(impossible := np.flatnonzero(own == 0)):
        assert source.arms is not None
        arm = source.arms[impossible[0]]
        raise ValueError(
            f"the propensity at position {impossible[0]} gives the {arms.name(arm)} arm no chance, "
            "but that unit is in it. With two arms, a propensity is the chance of treatment."
        )
    return known


def _function(propensity: Any, arms: Arms, X: Any) -> Any:
    """Return a function from rows to the chance of treatment, or to those of all the arms."""
    if isinstance(propensity, Real):
        chance = floats.scalar(propensity, "propensity", floats.PROBABILITY)
        return partial(_constant, np.full((1, 2), 0.5) if chance == 0.5 else chance)
    if isinstance(propensity, Mapping):
        if set(propensity) != set(arms.labels):
            raise ValueError(
                f"propensity must map each of the arms {list(arms.labels)} to its chance"
            )
        return partial(_constant, np.array([[propensity[label] for label in arms.labels]]))
    if hasattr(propensity, "predict_proba"):
        if (classes := tuple(getattr(propensity, "classes_", arms.labels))) != arms.labels:
            raise ValueError(
                f"propensity must predict the classes {list(arms.labels)}, but has {list(classes)}"
            )
        return snapshot(propensity).predict_proba
    if not callable(propensity):
        raise ValueError(
            "propensity must be a probability, a mapping from arms to probabilities, a function of "
            "X, a classifier with predict_proba or a LikelihoodRatioEstimator, got "
            f"{propensity!r:.60}. A value for each row goes to fit, as propensities."
        )
    check_row_by_row(propensity, X, "propensity")
    return snapshot(propensity)


def _constant(chances: Any, X: Any) -> Any:
    return chances


def _learn(
    template: Any, arms: Arms, source: Source, random_state: RandomState
) -> LearntPropensity:
    assert source.arms is not None
    members = rows_of_each(source.arms, len(arms))
    for arm, rows in enumerate(members):
        if len(rows) < MIN_ROWS:
            raise ValueError(
                f"the {arms.name(arm)} arm is too small to learn propensities: it has {len(rows)} "
                f"units, and needs at least {MIN_ROWS}. Give propensity if you know it."
            )
    # The ratio counts a group once in each arm, so a row's share of its group goes as a weight.
    shares = np.ones(len(source)) / source.group_sizes
    samples = [replace(source.take(rows), weights=None) for rows in members]
    if source.groups is not None:
        samples = [
            replace(each, weights=shares[rows] * each.group_sizes)
            for each, rows in zip(samples, members, strict=True)
        ]

    def odds(own: int, other: int) -> Ratio:
        if own == other:
            return Ratio("equal")
        target = Target(
            samples[other].X, groups=samples[other].groups, weights=samples[other].weights
        )
        scale = shares[members[other]].sum() / shares[members[own]].sum()
        return replace(ratio_for(template, samples[own], target, random_state), scale=float(scale))

    # The estimator reports on overlap itself, for the population that was asked for.
    with warnings.catch_warnings(action="ignore", category=NoOverlapWarning):
        try:
            count = range(len(arms))
            return LearntPropensity(
                tuple(tuple(odds(own, other) for other in count) for own in count)
            )
        except CannotLearnError as error:
            raise ValueError(
                "propensities cannot be learnt from these units: give propensity, as a known value "
                f"or as a classifier. Comparing one arm with another failed thus: {error}"
            ) from None
