"""A trained model as a `Learner`, accepted only if the two predict alike."""

import warnings
from collections.abc import Callable, Iterator
from contextlib import suppress
from dataclasses import replace
from typing import Any

import narwhals.stable.v2 as nw
import numpy as np
from sklearn.compose import TransformedTargetRegressor
from sklearn.frozen import FrozenEstimator
from sklearn.pipeline import Pipeline
from sklearn.utils import get_tags

from .._inputs.rows import as_frame, dense, take_rows
from .._inputs.tables import Schema
from .._trees import Trees
from .._typing import Array
from ..serving.learner import LINKS, Grove, Learner
from .ensembles import ensemble_of
from .features import Feature, UnsupportedError, columns_of, through
from .folding import linear_over_cells, trees_over_cells

#: Rows that are given missing cells, to see that both take them the same way.
_HOLED_ROWS = 512


def embed(
    model: Any, predict: Callable[[Any], Array], schema: Schema, X: Any,
    features: list[Feature] | None = None, *, of_quantiles: bool = False,
) -> Learner:  # fmt: skip
    """Copy a model of these features, or of the columns, whose outputs are ``predict(X)``.

    Raises UnsupportedError if it is of another kind, or if the copy gives other outputs. Those
    `of_quantiles` may come in any order, since they are sorted later and some models sort them.
    """
    cells = dense(schema.read(X))
    with warnings.catch_warnings():
        warnings.simplefilter("ignore")  # Transformers are asked about rows without column names.
        try:
            copy = _copy(model, features or columns_of(schema), cells, X)
        except (ImportError, UnsupportedError):
            raise
        except Exception as error:  # Other libraries' internals may be anything.
            raise UnsupportedError(f"it could not be read: {error!s:.200}") from error
        trials = [(cells, predict(X))]
        for holed in _with_holes(X, len(cells)):
            with suppress(Exception):  # A model need not take missing values.
                trials.append((dense(schema.read(holed)), predict(holed)))
    expected = np.concatenate([outputs for _, outputs in trials])
    cells = np.vstack([cells for cells, _ in trials])
    precision = 1e-5 if _is_single(expected) or _is_single(cells) else 1e-9
    expected = expected.reshape(len(cells), -1)
    # The link is whichever matches, so that no library's names for its losses need be known.
    for link in LINKS:
        linked = replace(_with_zero_first(copy) if link == "softmax" else copy, link=link)
        found = linked.evaluate(cells)
        if of_quantiles:
            found, expected = np.sort(found), np.sort(expected)
        if found.shape == expected.shape and np.allclose(
            found, expected, precision, precision * expected.std()
        ):
            return linked
    raise UnsupportedError("a copy of it predicts otherwise on real rows")


def _copy(model: Any, features: list[Feature], cells: Array, X: Any) -> Learner:
    if isinstance(model, FrozenEstimator):
        return _copy(model.estimator, features, cells, X)
    if isinstance(model, Pipeline):
        return _copy(model[-1], through(model[:-1], features), cells, X)
    if isinstance(model, TransformedTargetRegressor):
        return _copy(model.regressor_, features, cells, X)
    if hasattr(model, "best_estimator_"):
        return _copy(model.best_estimator_, features, cells, X)
    if hasattr(model, "coef_") and hasattr(model, "intercept_"):
        _refuse_hashes(features)
        weights = dense(model.coef_).astype(float).reshape(-1, len(features)).T
        intercept = np.zeros(weights.shape[1]) + model.intercept_
        return linear_over_cells(features, weights, intercept, cells, takes_nan=False)
    ensemble = ensemble_of(model, features, X)
    _refuse_hashes(ensemble.features)
    groves = []
    for first, (head, *rest) in enumerate(ensemble.groups):
        # Starting from the baseline, as the libraries do, gives their sums to the last bit.
        values = head.values.reshape(len(head.left), -1)
        head = head._replace(values=ensemble.baseline[first:][: values.shape[1]] + values)
        trees = trees_over_cells(Trees.of([head, *rest]), ensemble.features)
        groves.append(Grove(first, replace(trees, single=ensemble.single)))
    takes_nan = not hasattr(model, "__sklearn_tags__") or get_tags(model).input_tags.allow_nan
    zeros = np.zeros((len(features), len(ensemble.baseline)))
    refusals = linear_over_cells(ensemble.features, zeros, zeros[0], cells, takes_nan)
    return replace(refusals, groves=tuple(groves), divisor=ensemble.divisor)


def _refuse_hashes(features: list[Feature]) -> None:
    if any(feature.hashed for feature in features):
        raise UnsupportedError("it takes a column of categories or times without an encoder")


def _with_zero_first(model: Learner) -> Learner:
    """Turn the log odds of two classes into a score for each."""
    if len(model.intercept) > 1:
        return model
    return replace(
        model,
        intercept=np.insert(model.intercept, 0, 0),
        weights=np.insert(model.weights, 0, 0, axis=1),
        lookups=tuple(at._replace(values=np.insert(at.values, 0, 0, 1)) for at in model.lookups),
        groves=tuple(grove._replace(first=1) for grove in model.groves),
    )


def _is_single(values: Array) -> bool:
    with np.errstate(over="ignore"):
        return np.array_equal(values, values.astype(np.float32), equal_nan=True)


def _with_holes(X: Any, rows: int) -> Iterator[Any]:
    """Yield rows of `X` with missing cells: in its columns of numbers, then in all."""
    rng = np.random.default_rng(0)
    sample = take_rows(X, rng.integers(rows, size=_HOLED_ROWS))
    if (frame := as_frame(sample)) is None:
        if isinstance(sample, np.ndarray) and sample.dtype.kind == "f":
            yield np.where(rng.random(sample.shape) < 0.2, np.nan, sample)
        return

    def holed(name: str) -> Any:
        kept = nw.new_series("", rng.random(_HOLED_ROWS) > 0.2, backend=frame.implementation)
        return nw.when(kept).then(frame.get_column(name)).alias(name)

    for names in ([n for n, kind in frame.schema.items() if kind.is_numeric()], frame.columns):
        yield frame.with_columns(map(holed, names)).to_native()
