"""Weights for a shift in how frequent the classes are."""

from __future__ import annotations

from dataclasses import replace
from typing import Any

import numpy as np

from ..._inputs.options import RandomState
from ..._inputs.rows import row_count
from ..._typing import Array
from ...ratios.kinds import Ratio
from ...shift.label import class_ratios_of_rows, estimate_class_ratios, known_class_ratios
from .records import Learner
from .scoring import Scored, halves
from .source import Source, Target
from .weighing import Weighed, ratio_for, refuse_several, weigh_by


def check_classes_target(template: Any, source: Source, target: Target) -> None:
    """Refuse a description of the target that cannot be used, without waiting for training."""
    refuse_several(ratio=template, X_target=target.X, likelihood_ratios=target.likelihood_ratios)
    unused = {"y_target": target.y, "target_means": target.means, "target_weight": target.weights}
    if given := [name for name, value in unused.items() if value is not None]:
        raise ValueError(
            f"{given[0]} is for a shift of the inputs. With shift='label', give the classes' own "
            "ratios as ratio, or unlabelled rows as X_target."
        )
    if target.X is not None and not row_count(target.X, "X_target"):
        raise ValueError("X_target has no rows to estimate the class ratios from")


def weigh_classes(
    by_class: bool,
    template: Any,
    learner: Learner,
    scored: Scored,
    target: Target,
    random_state: RandomState,
) -> Weighed:
    """Weigh each held-out row by its class. Estimating the ratios takes half of the rows."""
    model: Any = scored.models[0]
    ratios = _known_ratios(template, target.likelihood_ratios, model, scored.source)
    if target.X is not None and not by_class:
        spare, rest = halves(scored.held, random_state)
        in_source = spare.outputs.values, model.columns(spare.rows.y)
        ratios = estimate_class_ratios(*in_source, model.outputs(target.X).values)
        scored = replace(scored, held=rest)
    plain = weigh_by(ratio_for(None, scored.source, Target(), None), learner, scored, Target())
    if ratios is None or by_class:  # within a class's own rows, its ratio cancels
        return plain._replace(ratio=replace(plain.ratio, by_class=ratios))
    own = np.nan_to_num(ratios)[model.columns(plain.rows.rows.y)]
    of_rows = (own if each is None else own * each for each in (plain.ratios, plain.weights))
    return Weighed(plain.rows, Ratio("class", by_class=ratios, scale=plain.ratio.scale), *of_rows)


def _known_ratios(template: Any, given: Any, model: Any, source: Source) -> Array | None:
    if given is None:
        return None if template is None else known_class_ratios(template, "ratio", model.labels)
    if isinstance(given, dict) or np.size(given) == len(model.labels) != len(source):
        return known_class_ratios(given, "likelihood_ratios", model.labels)
    return class_ratios_of_rows(given, model.columns(source.y), len(model.labels))
