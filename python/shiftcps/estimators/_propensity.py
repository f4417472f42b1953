"""The ways to give the chance of treatment, as the odds that a unit is in the other arm."""

from __future__ import annotations

import warnings
from dataclasses import dataclass
from numbers import Real
from typing import TYPE_CHECKING, Any

import numpy as np
from sklearn.base import clone
from sklearn.frozen import FrozenEstimator

from .._inputs import floats
from ..shift._learnt import MIN_ROWS, CannotLearnError
from ..shift.ratio import LikelihoodRatioEstimator, NoOverlapWarning
from ._data import row_count, take_rows

if TYPE_CHECKING:
    from .._inputs.options import RandomState
    from .._typing import Array, Floats, Indices

#: By their value of ``treatment``.
ARMS = "control", "treated"
#: Keeps finite the odds of a unit that is never in an arm. It still takes all the mass.
_LEAST_CHANCE = 1e-150


@dataclass(frozen=True)
class KnownPropensity:
    """A constant, a function of X, a trained classifier, or None if the caller gives each row's."""

    source: Any

    def odds(self, X: Any, given: Any, arms: tuple[int, ...]) -> list[Floats]:
        """Return each row's odds against being in each of `arms`."""
        treated = self.probabilities(X, given)
        chances = 1 - treated, treated
        return [chances[1 - arm] / (chances[arm] + _LEAST_CHANCE) for arm in arms]

    def probabilities(self, X: Any, given: Any) -> Floats:
        """Return each row's chance of treatment."""
        rows = row_count(X)
        if self.source is None:
            if given is None:
                raise ValueError("propensities must be given at prediction, as it was at fit")
            return floats.column(given, "propensities", floats.PROBABILITY, rows)
        _refuse_given(given)
        if isinstance(self.source, float):
            return self.source
        if not rows:
            return np.empty(0)
        if hasattr(self.source, "predict_proba"):
            values = np.asarray(self.source.predict_proba(X))[:, 1]
        else:
            values = self.source(X)
        return floats.column(values, "propensity(X)", floats.PROBABILITY, rows)


@dataclass(frozen=True)
class LearntPropensity:
    """For each arm, the learnt ratio of the other arm's density to its own.

    One is not the reciprocal of the other, because each must be huge where its own arm is absent.
    """

    ratios: tuple[LikelihoodRatioEstimator, ...]
    sizes: tuple[int, ...]

    def odds(self, X: Any, given: Any, arms: tuple[int, ...]) -> list[Floats]:
        """Return each row's odds against being in each of `arms`."""
        _refuse_given(given)
        if not row_count(X):
            return [np.empty(0) for _ in arms]
        sizes = self.sizes
        return [self.ratios[arm].predict(X) * (sizes[1 - arm] / sizes[arm]) for arm in arms]


Propensity = KnownPropensity | LearntPropensity


def _refuse_given(given: Any) -> None:
    if given is not None:
        raise ValueError(
            "propensities conflicts with the propensity that this estimator applies by itself"
        )


def resolve_propensity(
    propensity: Any, given: Any, X: Any, members: list[Indices], random_state: RandomState
) -> Propensity:
    """Settle the propensity from an estimator's arguments. `members` are each arm's positions."""
    if given is not None and propensity is not None:
        raise ValueError("propensities and propensity both describe the treatment; give only one")
    if propensity is None and given is not None:
        return _checked(KnownPropensity(None), X, given, members)
    if isinstance(propensity, Real):
        constant = floats.scalar(propensity, "propensity", floats.PROBABILITY)
        return _checked(KnownPropensity(constant), X, None, members)
    if propensity is None or isinstance(propensity, LikelihoodRatioEstimator):
        return _learn(propensity or LikelihoodRatioEstimator(), X, members, random_state)
    if hasattr(propensity, "predict_proba"):
        if hasattr(propensity, "fit") and not isinstance(propensity, FrozenEstimator):
            return _learn(LikelihoodRatioEstimator(propensity), X, members, random_state)
        if list(classes := getattr(propensity, "classes_", [0, 1])) != [0, 1]:
            raise ValueError(f"propensity must predict the classes 0 and 1, but has {classes}")
    elif not callable(propensity):
        raise ValueError(
            "propensity must be a probability, a function of X, a classifier with predict_proba or "
            f"a LikelihoodRatioEstimator, got {propensity!r:.60}. A value for each row goes to "
            "fit, as propensities."
        )
    return _checked(KnownPropensity(propensity), X, None, members)


def _checked(known: KnownPropensity, X: Any, given: Any, members: list[Indices]) -> Propensity:
    """Refuse a propensity by which some unit could not be in the arm that it is in."""
    treated: Array = np.broadcast_to(known.probabilities(X, given), row_count(X))
    for arm, positions in enumerate(members):
        if len(impossible := positions[treated[positions] == 1 - arm]):
            raise ValueError(
                f"the propensity at position {impossible[0]} is {1 - arm}, but that unit is in the "
                f"{ARMS[arm]} arm. A propensity is the chance that treatment is 1."
            )
    return known


def _learn(
    template: LikelihoodRatioEstimator, X: Any, members: list[Indices], random_state: RandomState
) -> LearntPropensity:
    for name, positions in zip(ARMS, members, strict=True):
        if len(positions) < MIN_ROWS:
            raise ValueError(
                f"the {name} arm is too small to learn propensities: it has {len(positions)} "
                f"units, and needs at least {MIN_ROWS}. Give propensity if you know it."
            )
    learner = clone(template)
    if learner.random_state is None:
        learner.set_params(random_state=random_state)
    samples = [take_rows(X, positions) for positions in members]
    # The estimator reports on overlap itself, for the population that was asked for.
    with warnings.catch_warnings(action="ignore", category=NoOverlapWarning):
        try:
            ratios = tuple(clone(learner).fit(samples[arm], samples[1 - arm]) for arm in (0, 1))
        except CannotLearnError as error:
            raise ValueError(
                "propensities cannot be learnt from these units: give propensity, as a known value "
                f"or as a classifier. Comparing one arm with the other failed thus: {error}"
            ) from None
    return LearntPropensity(ratios, tuple(map(len, members)))
