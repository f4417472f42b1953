"""The frozen record that a fitted estimator holds, and the functions that build it."""

from __future__ import annotations

from collections.abc import Callable, Hashable, Mapping
from dataclasses import dataclass, field, replace
from typing import Any, NamedTuple

import numpy as np

from ..._inputs.options import RandomState
from ..._inputs.tables import Schema
from ..._typing import Array, Floats, Indices
from ...distributions import PredictiveSystem, QuantileSystem, effective_size
from ...ratios.kinds import Ratio
from ...shift.report import Reference
from ..binning import Binning, fit_binning
from .plans import Plan
from .records import HeldOut, Learner, Member, Model, Outputs, Training
from .scoring import Scored, reuse, score, train
from .source import Source, Target, checked_rows
from .weighing import Weighed, check_target, weigh


class AskedRows(NamedTuple):
    """Rows to answer for, with all that a system needs of them."""

    X: Any
    outputs: Outputs
    weights: Floats | None
    bins: Any


class Draws(NamedTuple):
    """The calibration rows in their own order, from which ``delta=`` draws."""

    rows: int
    groups: Indices | None
    #: None but for a split system of one numeric label.
    scores: Array | None


@dataclass(frozen=True)
class Fitted:
    """All that an estimator answers from. It is built whole, and then assigned once."""

    schema: Schema
    training: Training
    #: One, or one for each fold or arm.
    models: tuple[Model, ...]
    ratio: Ratio
    binning: Binning | None
    system: Any
    y_range: tuple[float | None, float | None]
    #: Of each calibration row, as in `Weighed`; None where there are none.
    ratios: Array | None
    weights: Array | None
    bins: Any
    #: How many independent rows the calibration groups are worth, if there are groups.
    group_size: float | None
    left_out: Mapping[Hashable, str]
    #: The rows that calibrated. `without_rows` keeps only a classifier's labels and outputs.
    calibration: HeldOut | None = field(repr=False)
    #: What `retarget` starts from, or in its place what `diagnose` needs.
    scored: Scored | None = field(repr=False)
    summary: tuple[Reference, Array | None] | None = field(default=None, repr=False)
    kept_draws: Draws | None = field(default=None, repr=False)

    def test_rows(self, X: Any, likelihood_ratios: Any) -> AskedRows:
        """Call the first model once, and weigh and bin its rows."""
        X = checked_rows(self.schema, X)
        outputs = self.models[0].outputs(X)
        return AskedRows(
            X, outputs, self.ratio.weights(X, likelihood_ratios), self.bins_of(X, outputs)
        )

    def bins_of(self, X: Any, outputs: Outputs) -> Any:
        """Return the bins of checked rows, or None without binning."""
        return self.binning and self.binning(X, *self.models[0].centres_and_spreads(outputs))

    def reference(self) -> tuple[Reference, Array | None]:
        """Return what a target is compared with, and its rows' ratios before any ``clip``."""
        if self.summary is not None:
            return self.summary
        assert self.calibration is not None
        rows, ratios = self.calibration.rows, self.ratios
        if self.ratio.kind == "equal" and rows.weights is None:
            ratios = None
        elif self.ratio.is_clipped:
            ratios = self.ratio.learner.ratio_.unfenced()(rows.X)
        return Reference.of(rows.X, ratios, rows.group_codes), ratios

    def draws(self) -> Draws:
        """Return the calibration rows' groups and scores, which outlast the rows."""
        if (held := self.calibration) is None:
            assert self.kept_draws is not None
            return self.kept_draws
        scores = self.scores(held.outputs, held.rows.y) if self.is_split else None
        return Draws(len(held), held.rows.group_codes, scores)

    @property
    def is_split(self) -> bool:
        """Whether the system ranks one model's scores of one numeric label."""
        return isinstance(self.system, PredictiveSystem | QuantileSystem)

    def scores(self, outputs: Outputs, y: Floats) -> Array:
        """Return a split system's scores of labels."""
        values, sigmas = outputs
        if isinstance(self.system, QuantileSystem):
            return self.system.score.scores(self.system.checked(values), y)
        return np.asarray(y - values if sigmas is None else (y - values) / sigmas)

    def with_rows(self, need: str) -> Scored:
        """Return the kept rows, or say that what `need` names cannot do without them."""
        if self.scored is None:
            raise ValueError(
                f"{need} needs the source rows, which were left out when this estimator was saved. "
                "Save it with keep_rows=True, or call calibrate with labelled rows."
            )
        return self.scored

    def without_rows(self, keeps_labels: bool) -> Fitted:
        """Drop every source row, and all that could be joined to the scores to rebuild one."""
        if self.scored is None or self.calibration is None:
            return self
        (members, seen), (reference, ratios) = self.training, self.reference()
        if any(isinstance(member.recall, Outputs) for member in members):
            members, seen = (
                tuple(Member(each.model) for each in members),
                seen and seen.without_places(),
            )
        return replace(
            self,
            training=Training(members, seen),
            calibration=self.calibration.without_inputs() if keeps_labels else None,
            scored=None,
            kept_draws=None if keeps_labels else self.draws(),
            summary=(reference.without_rows(), ratios),
        )


def build(
    recipe: Recipe,
    source: Source,
    target: Target,
    fit_params: dict[str, Any] | None,
    earlier: Training | None,
) -> Fitted:
    """Train, score and calibrate.

    Without `fit_params` nothing is trained: the models are those of an `earlier` fit, or the
    user's.
    """
    recipe.check_target(recipe.ratio, source, target)
    _check_range(source.y, recipe.y_range)
    learners, seed = recipe.learners, recipe.random_state
    if earlier is None:
        training, roles = train(learners, recipe.plan, source, fit_params, seed)
    else:
        training, roles = reuse(learners, earlier, source)
    return recipe.finish(recipe, score(learners, training, source, roles, seed), target)


def calibrate_for(recipe: Recipe, scored: Scored, target: Target) -> Fitted:
    """Weigh, bin and calibrate rows that are already scored."""
    weighed = recipe.weigh(recipe.ratio, recipe.learners[0], scored, target, recipe.random_state)
    held, models, binning, bins = weighed.rows, weighed.models or scored.models, None, None
    _check_range(held.rows.y, recipe.y_range)
    if recipe.binning is not None:
        numbers = models[0].centres_and_spreads(held.outputs)
        binning = fit_binning(recipe.binning, held.rows.X, *numbers)
        bins = binning(held.rows.X, *numbers)
    group_size = None
    if held.rows.group_codes is not None and weighed.weights is not None:
        shares = weighed.weights / weighed.weights.max()
        group_size = effective_size(np.bincount(held.rows.group_codes, shares).astype(float))
    return Fitted(
        schema=scored.source.schema,
        training=scored.training,
        models=models,
        ratio=weighed.ratio,
        binning=binning,
        system=recipe.calibrate(replace(scored, models=models), weighed, bins),
        y_range=recipe.y_range,
        ratios=weighed.ratios,
        weights=weighed.weights,
        bins=bins,
        group_size=group_size,
        left_out=weighed.left_out or {},
        calibration=held,
        scored=scored,
    )


@dataclass(frozen=True)
class Recipe:
    """An estimator's checked parameters, as the parts that fitting is made of."""

    #: One, or one for each arm of a study.
    learners: tuple[Learner, ...]
    plan: Plan
    #: Builds the system from the scored source, the weighed calibration rows and their bins.
    calibrate: Callable[[Scored, Weighed, Any], Any]
    ratio: Any = None
    binning: Any = None
    random_state: RandomState = None
    check_target: Callable[[Any, Source, Target], None] = check_target
    weigh: Callable[[Any, Learner, Scored, Target, RandomState], Weighed] = weigh
    finish: Callable[[Recipe, Scored, Target], Fitted] = calibrate_for
    #: The least and greatest label that there can be.
    y_range: tuple[float | None, float | None] = (None, None)


def _check_range(y: Any, y_range: tuple[float | None, float | None]) -> None:
    for name, limit, beyond in zip(("y_min", "y_max"), y_range, (np.less, np.greater), strict=True):
        if limit is not None and (outside := beyond(y, limit)).any():
            raise ValueError(f"{name} is {limit:g}, but one of the labels is {y[outside][0]:g}")
