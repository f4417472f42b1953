"""Refusing the uses as a pipeline's last step that would give a wrong answer.

A pipeline tells its last step nothing of those before it, so it is found among the callers.
"""

import sys
from collections.abc import Iterator
from typing import Any

from sklearn.feature_selection import SelectorMixin, VarianceThreshold
from sklearn.frozen import FrozenEstimator
from sklearn.pipeline import Pipeline
from sklearn.preprocessing import TargetEncoder
from sklearn.utils import get_tags

from .wrapped.calls import layers

_REMEDY = "Wrap the whole pipeline instead, as in {}(make_pipeline(..., model))"


def check_pipeline(estimator: Any, X_target: Any, target_means: Any) -> None:
    """Refuse a target that skipped the steps before `estimator`, and steps that saw its labels."""
    remedy = _REMEDY.format(type(estimator).__name__)
    for pipeline in _pipelines_around(estimator):
        steps = {
            name: step for name, step in pipeline.steps[:-1] if step not in (None, "passthrough")
        }
        if steps and target_means is not None:
            raise ValueError(f"target_means cannot pass through the pipeline's steps. {remedy}.")
        if steps and X_target is not None and "X_target" not in (pipeline.transform_input or ()):
            raise ValueError(
                f"X went through the pipeline's steps, but X_target did not. {remedy}, or give the "
                "pipeline transform_input=['X_target'], with metadata routing."
            )
        for name, step in steps.items():
            if _fits_labels(step):
                raise ValueError(
                    f"the pipeline's step {name!r} learnt from the labels of the rows that would "
                    f"calibrate. {remedy}, so that they are held out from it too."
                )


def _pipelines_around(estimator: Any) -> Iterator[Any]:
    frame: Any = sys._getframe()
    while frame := frame.f_back:
        owner = frame.f_locals.get("self") if frame.f_code.co_name.startswith("fit") else None
        if isinstance(owner, Pipeline) and type(estimator) in map(type, layers(owner)):
            yield owner


def _fits_labels(step: Any) -> bool:
    # A target encoder hands on values that it made without each row.
    if isinstance(step, FrozenEstimator | TargetEncoder | VarianceThreshold):
        return False
    if hasattr(step, "fit_resample") or isinstance(step, SelectorMixin):
        return True
    if hasattr(step, "__sklearn_tags__") and get_tags(step).target_tags.required:
        return True
    parts = getattr(step, "steps", None) or getattr(step, "transformer_list", None)
    return any(_fits_labels(part[1]) for part in parts or getattr(step, "transformers", ()))
