"""A fitted estimator's score on a target, from the rows that it held out."""

from __future__ import annotations

from typing import TYPE_CHECKING, Any, NamedTuple

import numpy as np

from ..._inputs import floats, options
from ..._inputs.caller import warn
from ..._inputs.rows import collected, row_count
from ...acting import estimation
from ...acting.estimation import ScoreEstimate, Side
from ...distributions import InsufficientCalibrationWarning
from ...ratios.kinds import Ratio
from ...sharpening.blending import Features, class_order, class_targets, learn_averages, learn_blend
from ...sharpening.relevance import relevance
from ...sharpening.tempering import first_cap
from ...shift.ratio import NoOverlapWarning
from ..fitting.source import Target, checked_rows, group_keys, numbered
from ..fitting.weighing import ratio_for, untrained_ratio
from .assured import RATE

if TYPE_CHECKING:
    from ..._inputs.options import RandomState
    from ..._typing import Array, Mask
    from ...acting.metrics import Answers, Metric
    from ..fitting.fitted import Fitted
    from ..fitting.records import HeldOut


class Question(NamedTuple):
    """The checked arguments of ``estimate_score``, with the held-out source rows."""

    fitted: Fitted
    held: HeldOut
    target: Target
    confidence: float
    #: The estimator's own ``ratio=`` and ``random_state=``.
    template: Any
    random_state: RandomState

    @classmethod
    def of(cls, estimator: Any, fitted: Fitted, target: Target, confidence: Any) -> Question:
        """Check the arguments. `target.likelihood_ratios` are those of the target's rows."""
        fitted.with_rows("estimate_score")
        assert fitted.calibration is not None
        held = fitted.calibration.take(np.flatnonzero(fitted.calibration.positions >= 0))
        X = checked_rows(fitted.schema, collected(target.X), "X_target")
        if not row_count(X) or len(held) < 2:
            raise ValueError("estimate_score needs a row of X_target and two calibration rows")
        seed = 0 if estimator.random_state is None else estimator.random_state
        confidence = floats.scalar(confidence, "confidence", RATE)
        return cls(fitted, held, target._replace(X=X), confidence, estimator.ratio, seed)


class _Sides(NamedTuple):
    source: Side
    target: Side
    features: Features
    target_cells: Any
    #: The log ratios of the held-out rows and of the target's, within the range of the former.
    logs: tuple[Array, Array]


def mean_loss(
    question: Question, metric: Metric, losses: Array, own: Array, its: Array
) -> ScoreEstimate:
    """Estimate a mean loss. `own` and `its` are (k, rows) outputs of the source and the target."""
    rng, ranks = options.generator(question.random_state), _ranks(losses)
    sides = _sides(question, np.column_stack([ranks, _ranks(question.held.rows.y)]), rng)
    source, target = (np.vstack(each) for each in zip((own, its), sides.logs, strict=True))
    # A forest's splits would chase the few largest losses, so it splits on their ranks.
    forest = learn_averages(sides.features, losses[:, None], own[0], rng, source, ranks)
    expected = forest(sides.target_cells, target)[:, 0]
    modelled = estimation.modelled_losses(losses, forest.held_out[:, 0], expected, sides.target)
    return _reported(estimation.estimate(metric, modelled, *sides[:2], question.confidence))


def class_score(question: Question, metric: Metric, truth: Mask, answers: Answers) -> ScoreEstimate:
    """Estimate a metric of classes. `answers` are for the held-out rows, then the target's."""
    rng, (own, its) = (
        options.generator(question.random_state),
        np.split(answers.probabilities, [len(truth)]),
    )
    marks = truth.astype(np.float64)
    sides = _sides(question, class_targets(marks, own), rng)
    forest = learn_averages(sides.features, marks, class_order(own), rng, sides.logs[0][None])
    ratios, weights, _ = sides.source
    cap = first_cap(ratios, sides.features.units)
    blend, held_out = learn_blend(forest, own, marks, weights * (cap / np.maximum(ratios, cap)))
    chances = np.vstack(
        [held_out, blend.blended(its, forest(sides.target_cells, sides.logs[1][None]))]
    )
    modelled = estimation.modelled_classes(metric, truth, chances, answers, sides.target)
    return _reported(estimation.estimate(metric, modelled, *sides[:2], question.confidence))


def _sides(question: Question, targets: Array, rng: np.random.Generator) -> _Sides:
    """Weigh the held-out rows for this target, by the columns that bear on the (n, k) `targets`."""
    fitted, held, target = question[:3]
    schema, rows, count = fitted.schema, held.rows, row_count(target.X)
    cells, target_cells = schema.read(rows.X), schema.read(target.X, "X_target")
    columns = relevance(cells, schema.kinds, targets, rows.units, rng, target_cells)
    ratio = fitted.ratio
    if ratio.kind == "given":
        own, its = np.asarray(fitted.ratios), ratio.weights(target.X, target.likelihood_ratios)
    else:
        if ratio.kind != "known":  # these rows may not be the target that it was fitted for
            ratio = _learnt_ratio(question, columns.left_out.tolist())
        its = ratio.raw(target.X, target.likelihood_ratios)
        smooth = (
            ratio.learner.ratio_.unfenced()(rows.X) if ratio.learner else ratio.raw(rows.X, None)
        )
        own = smooth * (
            np.ones(len(rows)) if rows.weights is None else rows.weights / rows.weights.mean()
        )
    its = np.full(count, its)
    units = 1.0 if target.weights is None else target.weights
    units = floats.vector(units, "target_weight", floats.RATIO, rows=count)
    if not units.any():
        raise ValueError("target_weight is zero for every row")
    groups, top = group_keys(target.groups, "target_groups", count), own.max()
    logs = [np.log((each / top).clip(1e-6, 1)) for each in (own, its)]
    return _Sides(
        Side(own, own / rows.group_sizes, rows.group_codes),
        Side(its, units, None if groups is None else numbered(groups)),
        Features(cells, schema.kinds, columns.ranked, rows.units),
        target_cells,
        (logs[0], logs[1]),
    )


def _learnt_ratio(question: Question, left_out: list[int]) -> Ratio:
    source, template = (
        question.fitted.with_rows("estimate_score").source,
        untrained_ratio(question.template),
    )
    if getattr(template, "classifier", None) is not None:  # it reads whole rows
        left_out = []
    if len(left_out) == source.schema.width:
        return Ratio()
    target = question.target._replace(likelihood_ratios=None)
    return ratio_for(template, source, target, question.random_state, left_out)


def _ranks(values: Array) -> Array:
    return np.asarray(np.sort(values).searchsorted(values) / len(values))


def _reported(estimate: ScoreEstimate) -> ScoreEstimate:
    for code, message in estimate.findings:
        warn(message, NoOverlapWarning if code == "no_overlap" else InsufficientCalibrationWarning)
    return estimate
