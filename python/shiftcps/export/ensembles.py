"""Reads the trees of scikit-learn, and through treelite those of LightGBM and XGBoost."""

import json
from itertools import pairwise
from typing import Any, NamedTuple

import numpy as np
from sklearn import ensemble
from sklearn.tree import BaseDecisionTree

from .._inputs.floats import is_missing
from .._inputs.rows import as_frame
from .._trees import Nodes, float32_thresholds, sklearn_nodes
from .._typing import Array
from .features import Feature, UnsupportedError, through

_FORESTS = (
    ensemble.RandomForestRegressor,
    ensemble.RandomForestClassifier,
    ensemble.ExtraTreesRegressor,
    ensemble.ExtraTreesClassifier,
)
_BOOSTERS = (ensemble.GradientBoostingRegressor, ensemble.GradientBoostingClassifier)
_HISTOGRAMS = (ensemble.HistGradientBoostingRegressor, ensemble.HistGradientBoostingClassifier)
_CATEGORICAL_NODE = 2


class Ensemble(NamedTuple):
    """Trees over `features`. A group's add to the outputs from its own position on."""

    features: list[Feature]
    groups: list[list[Nodes]]
    baseline: Array
    divisor: float = 1.0
    #: Whether the library adds its leaves in float32.
    single: bool = False


def ensemble_of(model: Any, features: list[Feature], X: Any) -> Ensemble:
    """Read a trained model's trees. `X` tells the categories that a library has not stored."""
    library = {cls.__module__.partition(".")[0] for cls in type(model).__mro__}
    if "lightgbm" in library:
        return _from_lightgbm(getattr(model, "booster_", model), features)
    if "xgboost" in library:
        return _from_xgboost(model, features, X)
    if isinstance(model, (BaseDecisionTree, *_FORESTS)):
        trees = [sklearn_nodes(member.tree_) for member in getattr(model, "estimators_", [model])]
        return Ensemble(features, [trees], np.zeros(trees[0].values[0].size), float(len(trees)))
    if isinstance(model, _BOOSTERS):
        groups = [
            [sklearn_nodes(each.tree_, model.learning_rate * each.tree_.value) for each in group]
            for group in model.estimators_.T
        ]
        return Ensemble(features, groups, model._raw_predict_init(np.zeros((1, len(features))))[0])
    if isinstance(model, _HISTOGRAMS):
        return _from_histograms(model, features)
    raise UnsupportedError(f"a {type(model).__name__} is neither linear nor an ensemble of trees")


def _from_histograms(model: Any, features: list[Feature]) -> Ensemble:
    codes = {}
    if model.is_categorical_ is not None:
        chosen, others = (np.flatnonzero(model.is_categorical_ == flag) for flag in (True, False))
        encoder = model._preprocessor.named_transformers_["encoder"]
        features = through(encoder, [features[at] for at in chosen]) + [
            features[at] for at in others
        ]
        codes = dict.fromkeys(range(len(chosen)), np.arange(256.0))
    groups = [
        [sklearn_nodes(tree, categories=codes) for tree in group]
        for group in zip(*model._predictors, strict=True)
    ]
    return Ensemble(features, groups, model._baseline_prediction.ravel())


def _from_lightgbm(booster: Any, features: list[Feature]) -> Ensemble:
    if "[zero_as_missing: 1]" in booster.model_to_string(num_iteration=1):
        raise UnsupportedError("it takes zeros for missing values")
    stored = iter(booster.pandas_categorical or [])
    features = [f.coded(next(stored, [])) if f.hashed else f for f in features]
    return _from_treelite(_treelite().from_lightgbm(booster), features, single=False)


def _from_xgboost(model: Any, features: list[Feature], X: Any) -> Ensemble:
    if not is_missing(getattr(model, "missing", None)):
        raise UnsupportedError(f"it takes {model.missing} for a missing value")
    booster = model.get_booster() if hasattr(model, "get_booster") else model
    if booster is not model and hasattr(booster, "best_iteration"):
        booster = booster[: booster.best_iteration + 1]
    document = json.loads(booster.save_raw("json"))
    # treelite refuses a model that stores its categories, so they are taken out and applied here.
    stored = document["learner"]["gradient_booster"].get("model", {}).pop("cats", {}).get("enc")

    def categories(at: int) -> list[Any]:
        own = list(as_frame(X)[:, features[at].column].cat.get_categories())
        if not stored:
            return own
        values, offsets = stored[at]["values"], stored[at].get("offsets")
        if not offsets:
            return list(values)
        text = np.array(values).astype(np.uint8).tobytes()
        # XGBoost counts characters but stores bytes, so it loses the end of any other text.
        return [text[a:b].decode() for a, b in pairwise(offsets)] if text.isascii() else own

    coded = [f.coded(categories(at)) if f.hashed else f for at, f in enumerate(features)]
    return _from_treelite(_treelite().from_xgboost_json(json.dumps(document)), coded, single=True)


def _treelite() -> Any:
    try:
        from treelite import frontend
    except ImportError:
        raise ImportError(
            "Exporting a LightGBM or XGBoost model needs treelite: pip install 'shiftcps[export]'"
        ) from None
    return frontend


def _from_treelite(model: Any, features: list[Feature], single: bool) -> Ensemble:
    header = model.get_header_accessor().get_field
    baseline = np.array(header("base_scores"), float)
    groups: list[list[Nodes]] = [[] for _ in baseline]
    outputs = np.maximum(header("target_id"), 0) + np.maximum(header("class_id"), 0)
    for number, output in enumerate(outputs):
        groups[output].append(_nodes(model.get_tree_accessor(number).get_field, single))
    divisor = len(groups[0]) if header("average_tree_output")[0] else 1
    return Ensemble(
        features, [group for group in groups if group], baseline, float(divisor), single
    )


def _nodes(field: Any, single: bool) -> Nodes:
    left, right, threshold = (np.array(field(name)) for name in ("cleft", "cright", "threshold"))
    missing_left, values = field("default_left") != 0, np.array(field("leaf_value"), float)
    if len(vectors := field("leaf_vector")):
        values = np.zeros((len(left), len(vectors) // np.count_nonzero(left < 0)))
        starts = field("leaf_vector_begin")[left < 0].astype(int)
        values[left < 0] = vectors[starts[:, None] + np.arange(values.shape[1])]
    if single:  # XGBoost goes left if the cell, as a float32, is strictly less.
        threshold = float32_thresholds(np.nextafter(threshold, np.float32(-np.inf)))
    categories = {}
    for node in np.flatnonzero(field("node_type") == _CATEGORICAL_NODE).tolist():
        listed = slice(field("category_list_begin")[node], field("category_list_end")[node])
        categories[node] = np.array(field("category_list")[listed], float)
        if field("category_list_right_child")[node]:
            left[node], right[node] = right[node], left[node]
            missing_left[node] = not missing_left[node]
    feature = np.array(field("split_index"))
    return Nodes(feature, threshold, left, right, missing_left, values, categories)
