"""Copying, training and calling a user's model or function, from whichever library."""

from __future__ import annotations

from collections.abc import Callable
from copy import copy, deepcopy
from difflib import get_close_matches
from inspect import signature
from typing import Any

import numpy as np
from sklearn import get_config
from sklearn.base import BaseEstimator, clone
from sklearn.exceptions import NotFittedError
from sklearn.frozen import FrozenEstimator
from sklearn.pipeline import Pipeline
from sklearn.utils import get_tags
from sklearn.utils.metadata_routing import get_routing_for_object
from sklearn.utils.validation import check_is_fitted

from ..._inputs import floats
from ..._inputs.rows import as_frame, row_count, take_rows
from ..._typing import Array, Indices

_CHANGING_METHODS = "fit", "partial_fit", "train", "update", "load_state_dict"
#: Arguments of ``fit`` that are part of the prediction, and that ``predict`` would need again.
_OFFSETS = "base_margin", "init_score", "baseline", "offset", "exposure"


def layers(model: Any) -> list[Any]:
    """List a model and those inside it, through pipelines, searches and other wrappers."""
    if isinstance(model, Pipeline):
        return [model, *layers(model.steps[-1][1])]
    if isinstance(model, FrozenEstimator):
        return [model, *layers(model.estimator)]
    own = getattr(model, "__dict__", {})
    is_search = "refit" in own and "estimator" in own
    names = ("best_estimator_", "estimator") if is_search else ("regressor_", "regressor")
    inner = next((own[name] for name in names if own.get(name) is not None), None)
    return [model] if inner is None else [model, *layers(inner)]


def in_training_order(model: Any, X: Any) -> Any:
    """Put a frame's columns in the order that trained a model, since some read by position."""
    if (frame := as_frame(X)) is None:
        return X
    own = next(filter(len, map(_feature_names, layers(model))), [])
    given = [str(name).replace(" ", "_") for name in frame.columns]  # as LightGBM stores them
    if own == given or sorted(own) != sorted(given):
        return X
    return frame[:, [given.index(name) for name in own]].to_native()


def _feature_names(model: Any) -> list[str]:
    for attribute in ("feature_names_in_", "feature_name", "feature_names", "feature_names_"):
        if (names := getattr(model, attribute, None)) is not None:
            return [str(name).replace(" ", "_") for name in (names() if callable(names) else names)]
    return []


def is_trained(model: Any) -> bool:
    """Tell whether a model says that it has been trained."""
    if hasattr(model, "is_fitted") and callable(model.is_fitted):
        return bool(model.is_fitted())
    if not hasattr(model, "__sklearn_tags__"):
        return any(name.endswith("_") for name in getattr(model, "__dict__", ()))
    try:
        check_is_fitted(model)
    except NotFittedError:
        return False
    return True


def snapshot(model: Any) -> Any:
    """Copy a trained model, so that training the caller's again changes no answer of ours."""
    if not _can_change(model, depth=2):
        return model
    try:
        return deepcopy(model)
    except Exception:  # it holds a lock or a session; a refit replaces attributes all the same
        return copy(model)


def _can_change(value: Any, depth: int) -> bool:
    value = getattr(value, "__self__", value)
    if isinstance(value, dict | set | type):
        return False
    if any(hasattr(value, name) for name in _CHANGING_METHODS):
        return True
    parts = getattr(value, "__dict__", {}).values() if depth else ()
    return any(_can_change(part, depth - 1) for part in parts)


def untrained_copy(model: Any) -> Any:
    """Copy a model for training."""
    if isinstance(model, type):
        raise ValueError(f"estimator is a class; give an instance, as in {model.__name__}()")
    if not hasattr(model, "fit"):
        raise ValueError(
            f"estimator {model!r} has no fit method. Call calibrate for a model that is already "
            "trained, on an estimator that is not cross-conformal."
        )
    try:
        return clone(model, safe=False)
    except RuntimeError:  # CatBoost copies its list arguments, which `clone` takes for a fault
        return deepcopy(model)


def trained_copy(model: Any, X: Any, y: Any, fit_params: dict[str, Any], groups: Any = None) -> Any:
    """Train a copy of a model, giving it the groups if it makes folds by them."""
    model = untrained_copy(model)
    if isinstance(model, BaseEstimator) and get_tags(model).input_tags.pairwise:
        raise ValueError(
            "a precomputed kernel has a column for each training row, so its rows cannot be split. "
            "Train the model yourself, and give calibrate the kernel of other rows against those."
        )
    if groups is not None and (name := _groups_argument(model)):
        fit_params = {name: groups, **fit_params}
    model.fit(X, y, **fit_params)
    return model


def _groups_argument(model: Any) -> str | None:
    if get_config()["enable_metadata_routing"]:
        return "groups" if get_routing_for_object(model).consumes("fit", ["groups"]) else None
    if isinstance(model, Pipeline):
        step, last = model.steps[-1]
        return (name := _groups_argument(last)) and f"{step}__{name}"
    if get_routing_for_object(getattr(model, "cv", None)).consumes("split", ["groups"]):
        return "groups"
    return "groups" if "groups" in signature(model.fit).parameters else None


def check_fit_params(fit_params: dict[str, Any], trains: bool) -> None:
    """Refuse arguments that would be lost."""
    if fit_params and not trains:
        raise ValueError(
            f"fit got {', '.join(fit_params)}, which would go to the model's fit, but no model "
            "that takes it is trained here."
        )
    for name, value in fit_params.items():
        if name.rpartition("__")[2] in _OFFSETS and value is not None:
            raise ValueError(
                f"{name} is part of the prediction, but would never reach the model's predict. "
                "Make it a column of X, and wrap the model so that its fit and predict both use it."
            )


def refuse_misspelt(fit_params: dict[str, Any], fit: Any) -> None:
    """Refuse a near miss of an argument of our own `fit`, which a lenient model would swallow."""
    if not fit_params:
        return
    ours = {each.lower(): each for each in signature(fit).parameters if each != "fit_params"}
    for name in fit_params:
        # `group` is a ranker's own argument.
        if name != "group" and (meant := get_close_matches(name.lower(), ours, 1, 0.85)):
            raise ValueError(f"fit has no argument {name}. Did you mean {ours[meant[0]]}?")


def take_fit_params(fit_params: dict[str, Any], rows: Indices, total: int) -> dict[str, Any]:
    """Select rows of the arguments that have a value for each, such as ``sample_weight``."""

    def has_rows(value: Any) -> bool:
        sized = isinstance(value, list | tuple | range) or getattr(value, "shape", None)
        return bool(sized) and row_count(value) == total

    return {
        name: take_rows(value, rows) if has_rows(value) else value
        for name, value in fit_params.items()
    }


def call(model: Any, method: str, X: Any) -> Any:
    """Call a model's method on rows. XGBoost's own ``predict`` takes only its own matrix."""
    if method == "predict" and hasattr(model, "inplace_predict"):
        method = "inplace_predict"
    return getattr(model, method)(X)


def point_predictions(model: Any, X: Any) -> Any:
    """Return what a model expects of each label; for a classifier of numbers, the mean class."""
    if (
        hasattr(model, "predict_proba")
        and (classes := getattr(model, "classes_", None)) is not None
    ):
        values = floats.vector(classes, "the model's classes")
        return floats.array(model.predict_proba(X), "the model's probabilities") @ values
    return call(model, "predict", X)


def predictions(model: Any, X: Any) -> Array:
    """Call a model once, and check that it gave one finite number for each row."""
    rows = row_count(X)
    if not rows:
        return np.empty(0)
    return floats.vector(point_predictions(model, X), "the model's prediction", rows=rows)


def check_row_by_row(function: Callable[[Any], Any], X: Any, name: str) -> None:
    """Refuse a function that is written for one row, or whose answers depend on the batch."""
    if (rows := row_count(X)) < 2:
        return
    sample = np.unique(np.linspace(0, rows - 1, 200).astype(np.int64))
    few = np.unique(np.linspace(0, len(sample) - 1, 3).astype(np.int64))
    among_many, alone = (np.asarray(function(take_rows(X, at))) for at in (sample, sample[few]))
    if not among_many.ndim:  # right for a constant, and wrong for a function of the first row
        others = (function(take_rows(X, np.array([row, 0]))) for row in sample[::5].tolist())
        if all(np.array_equal(other, among_many) for other in others):
            return
    if among_many.shape[:1] != sample.shape or alone.shape[:1] != few.shape:
        raise ValueError(
            f"{name} must take all the rows at once and give a value for each, but gave shape "
            f"{among_many.shape} for {len(sample)} rows"
        )
    if among_many.dtype.kind == alone.dtype.kind == "f":
        agree = np.allclose(among_many[few], alone, rtol=1e-3, atol=0, equal_nan=True)
    else:
        pairs = zip(among_many[few].flat, alone.flat, strict=True)
        agree = all(floats.is_missing(a) or (not floats.is_missing(b) and a == b) for a, b in pairs)
    if not agree:
        raise ValueError(
            f"{name} gives a row different values in different batches, so prediction would not "
            "match calibration. Do not normalise, rank or cut the rows by their own statistics."
        )
