"""Cross-fit the user's own classifier, on rows in the form in which they were given."""

from __future__ import annotations

from typing import Any

import narwhals.stable.v2 as nw
import numpy as np
from scipy import sparse
from scipy.special import logit
from sklearn.base import clone

from ._folds import N_FOLDS
from ._logistic import clearly_better, fit_logistic, log_losses, prior_logit, unshrink
from ._table import Floats, Indices, Mask, Schema, dense


class ClassifierModel:
    """One clone of a classifier for each fold, recalibrated on their held-out predictions.

    Recalibration shrinks an overconfident classifier towards a constant ratio, and undoes any
    class weights.
    """

    def __init__(
        self,
        classifier: Any,
        schema: Schema,
        X_source: Any,
        X_target: Any,
        is_target: Mask,
        folds: Indices,
        rng: np.random.Generator,
    ) -> None:
        source = _indexable(X_source)
        self._schema = schema
        self._backend = source.implementation if isinstance(source, nw.DataFrame) else None
        self._sparse = sparse.issparse(source)
        pooled = _stack(source, self._conform(X_target, "X_target"))

        self._classifiers, self._priors = [], []
        for k in range(N_FOLDS):
            rows = np.flatnonzero(folds != k)
            member = _seeded_clone(classifier, rng)
            member.fit(_take(pooled, rows), is_target[rows].astype(int))
            self._classifiers.append(member)
            self._priors.append(prior_logit(is_target[rows]))

        # A forest says exactly 0 or 1, which no sample of this size can show.
        self._least_probability = 0.5 / len(folds)
        prior = prior_logit(is_target)
        design = np.column_stack([np.ones(len(folds)), self._scores(pooled, folds)])
        line = fit_logistic(design, is_target, np.array([1e-6, 0.1]), np.array([prior, 0.0]))
        constant = log_losses(np.full(len(folds), prior), is_target)
        informative = line[1] > 0 and clearly_better(log_losses(design @ line, is_target), constant)
        self._intercept = self._slope = 0.0
        if informative:
            line = unshrink(design, is_target, line, raw=np.array([prior, 1]))
            self._intercept, self._slope = line[0] - prior, line[1]
        self.description = type(classifier).__name__ if informative else "constant"

    def log_ratio(self, X: Any, folds: Indices) -> Floats:
        """Score each row with the classifier of its fold."""
        if not self._slope:
            return np.zeros(len(folds))
        return self._intercept + self._slope * self._scores(self._conform(X, "X"), folds)

    def _scores(self, data: Any, folds: Indices) -> Floats:
        scores = np.empty(len(folds))
        for k in set(folds.tolist()):
            rows = np.flatnonzero(folds == k)
            p = np.asarray(self._classifiers[k].predict_proba(_take(data, rows)), dtype=float)[:, 1]
            if np.isnan(p).any():
                raise ValueError(f"The classifier gave NaN for row {rows[np.isnan(p).argmax()]}.")
            p = p.clip(self._least_probability, 1 - self._least_probability)
            scores[rows] = logit(p) - self._priors[k]
        return scores

    def _conform(self, X: Any, argument: str) -> Any:
        """Put rows in the source's kind of container, with the source's order of columns."""
        data = self._schema.align(X, argument)
        if self._backend is None:
            if self._sparse:
                return sparse.csr_matrix(
                    data.to_numpy() if isinstance(data, nw.DataFrame) else data
                )
            if isinstance(data, nw.DataFrame):
                return data.to_numpy()
            return dense(data) if sparse.issparse(data) else _indexable(X)
        if isinstance(data, nw.DataFrame):
            if data.implementation is self._backend:
                return data
            columns = [column.to_list() for column in data.iter_columns()]
        else:
            columns = dense(data).T.tolist()
        names: Any = self._schema.names
        return nw.from_dict(dict(zip(names, columns, strict=True)), backend=self._backend)


def take_rows(X: Any, rows: Indices) -> Any:
    """Select rows by position from any container."""
    return _take(_indexable(X), rows)


def _indexable(X: Any) -> Any:
    if sparse.issparse(X):
        return sparse.csr_matrix(X)
    data = nw.from_native(X, eager_only=True, allow_series=True, pass_through=True)
    if isinstance(data, nw.Series):
        return data.to_list()
    if isinstance(data, list | tuple):
        return list(data)
    return data if isinstance(data, nw.DataFrame) else np.asarray(data)


def _take(data: Any, rows: Indices) -> Any:
    if isinstance(data, list):
        return [data[row] for row in rows]
    return data[rows].to_native() if isinstance(data, nw.DataFrame) else data[rows]


def _stack(source: Any, target: Any) -> Any:
    if isinstance(source, list):
        return source + list(target)
    if sparse.issparse(source):
        return sparse.vstack([source, target], format="csr")
    if isinstance(source, np.ndarray):
        kind = object if source.dtype == object else None
        return np.concatenate([source, np.asarray(target, kind).reshape(-1, *source.shape[1:])])
    if source.implementation.is_pandas_like():
        pooled = nw.concat([source, target])
        # pandas falls back to plain objects where two categoricals have different levels.
        lost = [name for name, kind in source.schema.items() if kind in (nw.Categorical, nw.Enum)]
        return nw.from_native(pooled.to_native().astype(dict.fromkeys(lost, "category")))
    common = [
        nw.col(name).cast(nw.Float64 if kind.is_numeric() else kind)
        for name, kind in source.schema.items()
        if kind != target.schema[name]
    ]
    return nw.concat([source.with_columns(common), target.with_columns(common)])


def _seeded_clone(classifier: Any, rng: np.random.Generator) -> Any:
    """Clone a classifier, seeding any part that would draw from NumPy's global state."""
    member = clone(classifier, safe=False)
    if hasattr(member, "get_params"):
        for name, value in member.get_params().items():
            if name.rpartition("__")[2] == "random_state" and value is None:
                member.set_params(**{name: int(rng.integers(2**31))})
    return member
