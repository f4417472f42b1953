"""Several outputs: any regressor's recipe for each, and a box that covers them all."""

from __future__ import annotations

from collections.abc import Sequence
from dataclasses import dataclass, replace
from functools import partial
from typing import Any

import numpy as np
from sklearn.frozen import FrozenEstimator

from .._inputs import options
from .._typing import Array
from ..distributions import JointSystem
from .fitting.fitted import Fitted, Recipe
from .fitting.plans import out_of_bag
from .fitting.records import Outputs, Training
from .fitting.scoring import Scored
from .fitting.source import Target
from .fitting.splits import random_split
from .fitting.weighing import weigh
from .models.several import EachOutput, held_output, source_output
from .models.sigmas import floor_for

#: The share of the calibration rows that sets the proportions of the box, and does not calibrate
#: it.
_FOR_SCALES = 0.2


@dataclass(frozen=True)
class Joint:
    """Each output's own record, and the system of the box."""

    outputs: tuple[Fitted, ...]
    system: JointSystem
    #: The output whose weights and bins the box has.
    leading: int
    #: The least spread of each output, if its model gives one.
    floors: Array | None

    def box(self, X: Any, confidence: float, likelihood_ratios: Any) -> Array:
        """Return the (m, k, 2) boxes of checked rows."""
        means = [_mean_outputs(each, X, likelihood_ratios) for each in self.outputs]
        centres, spreads = _centres_and_spreads(self.outputs, means)
        lead = self.outputs[self.leading]
        return self.system.box(
            centres,
            confidence,
            sigmas=None if spreads is None else np.maximum(spreads, self.floors),  # type: ignore[arg-type]
            likelihood_ratios=lead.ratio.weights(X, likelihood_ratios),
            bins=lead.bins_of(X, means[self.leading]),
        )


def has_several_outputs(y: Any) -> bool:
    """Tell labels with more than one column."""
    shape = getattr(y, "shape", None) or np.asarray(y).shape
    return len(shape) == 2 and shape[1] > 1


def for_each_output(recipe: Recipe) -> Recipe:
    """Turn a recipe for one label into one for several."""
    if recipe.plan is out_of_bag:
        raise ValueError(
            "calibration='oob' is for one output. For several, use CrossConformalRegressor."
        )
    return replace(
        recipe, learners=(EachOutput(recipe.learners[0]),), finish=partial(_finish, recipe)
    )


def _finish(recipe: Recipe, _: Recipe, scored: Scored, target: Target) -> Fitted:
    outputs: list[Fitted] = []
    labels = None if target.y is None else _target_labels(target.y, scored.source.y.shape[1])
    for at in range(scored.source.y.shape[1]):
        parts = tuple(model.parts[at] for model in scored.models)  # type: ignore[attr-defined]
        own = Scored(
            Training(()), parts, source_output(scored.source, at), held_output(scored.held, at)
        )
        outputs.append(
            recipe.finish(recipe, own, target._replace(y=None if labels is None else labels[:, at]))
        )
        if recipe.weigh is weigh and outputs[0].ratio.learner:  # it does not depend on the label
            recipe = replace(recipe, ratio=FrozenEstimator(outputs[0].ratio.learner))
    leading = min(range(len(outputs)), key=lambda at: len(outputs[at].left_out))
    system, floors = _box_system(outputs, outputs[leading], recipe)
    alone = tuple(replace(each, scored=None, calibration=None) for each in outputs)
    joint = Joint(alone, system, leading, floors)
    return replace(
        outputs[leading],
        training=scored.training,
        models=scored.models,
        scored=scored,
        system=joint,
    )


def _target_labels(y: Any, width: int) -> Array:
    """Return (m, k) labels, all missing in a row that lacks any."""
    labels = np.array(y, np.float64)
    if labels.shape[1:] != (width,):
        raise ValueError(f"y_target must have shape (rows, {width}), but has shape {labels.shape}")
    labels[np.isnan(labels).any(axis=1)] = np.nan
    return labels


def _box_system(
    outputs: Sequence[Fitted], lead: Fitted, recipe: Recipe
) -> tuple[JointSystem, Array | None]:
    held = [each.calibration for each in outputs if each.calibration is not None]
    centres, spreads = _centres_and_spreads(outputs, [each.outputs for each in held])
    residuals, floors = np.column_stack([each.rows.y for each in held]) - centres, None
    rest, spare = random_split(
        _FOR_SCALES, held[0].rows.units, options.generator(recipe.random_state)
    )
    errors = np.abs(residuals[spare])
    if spreads is not None:
        floors = np.array([floor_for(column) for column in spreads[spare].T])
        spreads = np.maximum(spreads, floors)
        errors /= spreads[spare]
    scales = errors.mean(axis=0)
    system = JointSystem(
        residuals[rest],
        scales=np.where(scales > 0, scales, 1.0),
        sigmas=None if spreads is None else spreads[rest],
        likelihood_ratios=None if lead.weights is None else lead.weights[rest],
        bins=None if lead.bins is None else lead.bins[rest],
    )
    return system, floors


def _mean_outputs(fitted: Fitted, X: Any, likelihood_ratios: Any) -> Outputs:
    """Average the folds' models, if there are several."""
    if len(fitted.models) == 1:
        return fitted.test_rows(X, likelihood_ratios).outputs
    values, sigmas = zip(*(model.outputs(X) for model in fitted.models), strict=True)
    return Outputs(np.mean(values, axis=0), None if sigmas[0] is None else np.mean(sigmas, axis=0))


def _centres_and_spreads(
    fitted: Sequence[Fitted], outputs: Sequence[Outputs]
) -> tuple[Array, Array | None]:
    pairs = (
        each.models[0].centres_and_spreads(own) for each, own in zip(fitted, outputs, strict=True)
    )
    centres, spreads = zip(*pairs, strict=True)
    return np.column_stack(centres), None if spreads[0] is None else np.column_stack(spreads)
