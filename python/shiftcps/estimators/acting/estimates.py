"""A fitted estimator's score on a target, from the rows that it held out."""

from __future__ import annotations

from dataclasses import replace
from typing import TYPE_CHECKING, Any, NamedTuple

import numpy as np

from ..._inputs import floats, options
from ..._inputs.caller import warn
from ..._inputs.rows import collected, row_count
from ...acting import estimation
from ...acting.estimation import ScoreEstimate, Side
from ...distributions import InsufficientCalibrationWarning
from ...sharpening.blending import Features, class_order, class_targets, learn_averages, learn_blend
from ...sharpening.tempering import fences, first_cap
from ...shift.ratio import NoOverlapWarning
from ..fitting.source import Target, checked_rows, group_keys, numbered
from ..fitting.tempered import screen, weigh_screened
from ..fitting.weighing import untrained_ratio
from .assured import RATE

if TYPE_CHECKING:
    from collections.abc import Hashable

    from ..._typing import Array, Mask
    from ...acting.estimation import Modelled
    from ...acting.metrics import Answers, Metric
    from ..fitting.fitted import Fitted, Recipe
    from ..fitting.records import HeldOut

#: The weights correct the estimate afterwards, so the model leans on them only where rows are many.
_PRIOR_ROWS = 400.0


class Question(NamedTuple):
    """The checked arguments of ``estimate_score``, with the held-out source rows."""

    fitted: Fitted
    held: HeldOut
    target: Target
    confidence: float
    recipe: Recipe

    @classmethod
    def of(cls, recipe: Recipe, fitted: Fitted, target: Target, confidence: Any) -> Question:
        """Check the arguments. `target.likelihood_ratios` are those of the target's rows."""
        fitted.with_rows("estimate_score")
        assert fitted.calibration is not None
        held = fitted.calibration.take(np.flatnonzero(fitted.calibration.positions >= 0))
        X = checked_rows(fitted.schema, collected(target.X), "X_target")
        if not row_count(X) or len(held) < 2:
            raise ValueError("estimate_score needs a row of X_target and two calibration rows")
        if recipe.random_state is None:  # asking twice gives one answer
            recipe = replace(recipe, random_state=0)
        confidence = floats.scalar(confidence, "confidence", RATE)
        return cls(fitted, held, target._replace(X=X), confidence, recipe)


class _Sides(NamedTuple):
    source: Side
    target: Side
    features: Features
    target_cells: Any
    #: The log ratios of the held-out rows and of the target's, within the range of the former.
    logs: tuple[Array, Array]
    left_out: tuple[Hashable, ...]


def mean_loss(
    question: Question, metric: Metric, losses: Array, own: Array, its: Array
) -> ScoreEstimate:
    """Estimate a mean loss. `own` and `its` are (k, rows) outputs of the source and the target."""
    rng, ranks = options.generator(question.recipe.random_state), _ranks(losses)
    sides = _sides(question, np.column_stack([ranks, _ranks(question.held.rows.y)]))
    source, target = (np.vstack(each) for each in zip((own, its), sides.logs, strict=True))
    # A forest's splits would chase the few largest losses, so it splits on their ranks.
    forest = learn_averages(sides.features, losses[:, None], own[0], rng, source, ranks)
    expected = forest(sides.target_cells, target)[:, 0]
    modelled = estimation.modelled_losses(losses, forest.held_out[:, 0], expected, sides.target)
    return _reported(metric, modelled, sides, question.confidence)


def class_score(question: Question, metric: Metric, truth: Mask, answers: Answers) -> ScoreEstimate:
    """Estimate a metric of classes. `answers` are for the held-out rows, then the target's."""
    rng, (own, its) = (
        options.generator(question.recipe.random_state),
        np.split(answers.probabilities, [len(truth)]),
    )
    marks = truth.astype(np.float64)
    sides = _sides(question, class_targets(marks, own))
    forest = learn_averages(sides.features, marks, class_order(own), rng, sides.logs[0][None])
    ratios, weights, _ = sides.source
    cap = first_cap(ratios, sides.features.units)
    blend, held_out = learn_blend(
        forest, own, marks, weights * (cap / np.maximum(ratios, cap)), prior_rows=_PRIOR_ROWS
    )
    chances = np.vstack(
        [held_out, blend.blended(its, forest(sides.target_cells, sides.logs[1][None]))]
    )
    modelled = estimation.modelled_classes(metric, truth, chances, answers, sides.target)
    return _reported(metric, modelled, sides, question.confidence)


def _sides(question: Question, targets: Array) -> _Sides:
    """Weigh the held-out rows for this target, by the columns that bear on the (n, k) `targets`."""
    fitted, held, target, _, recipe = question
    scored, ratio, rows = fitted.with_rows("estimate_score"), fitted.ratio, held.rows
    screening = screen(scored, target, targets, recipe.random_state)
    (cells, target_cells, columns), left_out = screening, None
    if ratio.kind == "given":
        own, weights = fitted.ratios, fitted.weights
        its = ratio.weights(target.X, target.likelihood_ratios)
    else:
        # These rows may not be the target that a ratio was learnt for, so it is learnt again.
        template = ratio.function if ratio.kind == "known" else untrained_ratio(recipe.ratio)
        _, ratio, own, weights, _, left_out = weigh_screened(
            template, recipe.learners[0], scored, target._replace(likelihood_ratios=None),
            screening, recipe.random_state,
        ).weighed  # fmt: skip
        its = ratio.weights(target.X, target.likelihood_ratios)
    assert own is not None
    assert weights is not None
    support = fences(cells, fitted.schema.kinds, columns.matter, target_cells, rows.group_codes)
    its = np.where(support(target_cells) > 0, np.inf, np.asarray(its))
    units = 1.0 if target.weights is None else target.weights
    units = floats.vector(units, "target_weight", floats.RATIO, rows=len(its))
    if not units.any():
        raise ValueError("target_weight is zero for every row")
    groups, top = group_keys(target.groups, "target_groups", len(its)), own.max()
    logs = [np.log((np.minimum(each, top) / top).clip(1e-6)) for each in (own, its)]
    return _Sides(
        Side(own, weights, rows.group_codes),
        Side(its, units, None if groups is None else numbered(groups)),
        Features(cells, fitted.schema.kinds, columns.ranked, rows.units),
        target_cells,
        (logs[0], logs[1]),
        tuple(left_out or ()),
    )


def _ranks(values: Array) -> Array:
    return np.asarray(np.sort(values).searchsorted(values) / len(values))


def _reported(
    metric: Metric, modelled: Modelled, sides: _Sides, confidence: float
) -> ScoreEstimate:
    found = estimation.estimate(metric, modelled, sides.source, sides.target, confidence)
    for code, message in found.findings:
        warn(message, NoOverlapWarning if code == "no_overlap" else InsufficientCalibrationWarning)
    return replace(found, left_out=sides.left_out)
