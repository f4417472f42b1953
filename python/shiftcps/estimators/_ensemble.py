"""Looking inside an ensemble: its members' spread, and what they predict out of bag."""

from collections.abc import Iterator
from typing import Any

import numpy as np
from scipy import sparse
from sklearn.ensemble import (
    ExtraTreesClassifier,
    ExtraTreesRegressor,
    RandomForestClassifier,
    RandomForestRegressor,
)
from sklearn.frozen import FrozenEstimator
from sklearn.pipeline import Pipeline
from sklearn.utils import check_array
from sklearn.utils.validation import validate_data

from .._typing import Array
from ._data import row_count

_FORESTS = RandomForestRegressor, ExtraTreesRegressor, RandomForestClassifier, ExtraTreesClassifier


class Ensemble:
    """A trained ensemble, with the pipeline steps that come before it."""

    def __init__(self, model: Any) -> None:
        self._steps: list[Any] = []
        while isinstance(model, FrozenEstimator | Pipeline) or hasattr(model, "best_estimator_"):
            if isinstance(model, FrozenEstimator):
                model = model.estimator
            elif isinstance(model, Pipeline):
                self._steps += [model[:-1]] if len(model) > 1 else []
                model = model[-1]
            else:
                model = model.best_estimator_
        self.model = model

    @property
    def has_members(self) -> bool:
        """Whether several members each predict the label; boosting's stages do not."""
        members = getattr(self.model, "estimators_", None)
        return isinstance(members, list) and len(members) > 1

    @property
    def is_bagged(self) -> bool:
        """Whether members were trained on samples of the rows."""
        sampled = getattr(self.model, "bootstrap", False) or (
            getattr(self.model, "max_samples", None) not in (None, 1.0)
        )
        return self.has_members and sampled and hasattr(type(self.model), "estimators_samples_")

    def spread(self, X: Any) -> Array:
        """Return the standard deviation of a regression ensemble's predictions, (m,)."""
        outputs = self._outputs(X)
        # Sums are taken around the first member, so that a large mean does not cancel the spread.
        origin = next(outputs)
        total, squares = np.zeros((2, len(origin)))
        for output in outputs:
            output -= origin
            total += output
            squares += np.square(output, out=output)
        return _deviation(total, squares, len(self.model.estimators_))

    def out_of_bag(self, X: Any) -> tuple[Array, Array]:
        """Return the mean and spread, for each training row, of the members that never saw it.

        They are (n,) for a regressor and (n, classes) for a classifier, and NaN for a row that
        every member saw.
        """
        rows = row_count(X)
        origin: Any = None
        counts = total = squares = np.zeros(1)
        for output, sample in zip(self._outputs(X), self.model.estimators_samples_, strict=True):
            if origin is None:
                origin = output if output.ndim == 1 else 0.0
            unseen = np.ones(rows)
            unseen[sample] = 0.0
            offsets = (output - origin).T * unseen
            counts, total, squares = counts + unseen, total + offsets, squares + offsets**2
        counts[counts == 0] = np.nan
        return origin + (total / counts).T, _deviation(total, squares, counts).T

    def _outputs(self, X: Any) -> Iterator[Array]:
        """Yield each member's predictions or class probabilities, as a new array."""
        model = self.model
        for step in self._steps:
            X = step.transform(X)
        if isinstance(model, _FORESTS):
            X = validate_data(
                model, X, reset=False, dtype=np.float32, accept_sparse="csr",
                ensure_all_finite="allow-nan",
            )  # fmt: skip
            if sparse.issparse(X):
                X = sparse.csr_matrix((X.data, X.indices, X.indptr), X.shape)  # 32-bit indices
            # Converting once and reading the leaves saves each tree's own checks.
            for tree in (member.tree_ for member in model.estimators_):
                leaves = tree.value[:, 0] if hasattr(model, "classes_") else tree.value[:, 0, 0]
                yield leaves.take(tree.apply(X), axis=0)
            return
        subsets = getattr(model, "estimators_features_", None)
        if subsets is not None:
            X = check_array(X, accept_sparse="csr", dtype=None, ensure_all_finite=False)
        for at, member in enumerate(model.estimators_):
            seen = X if subsets is None else X[:, subsets[at]]
            if not hasattr(model, "classes_"):
                yield np.array(member.predict(seen), dtype=np.float64).reshape(-1)
                continue
            votes = np.zeros((row_count(X), len(model.classes_)))
            if hasattr(member, "predict_proba"):
                votes[:, member.classes_] = member.predict_proba(seen)
            else:
                votes[np.arange(len(votes)), member.predict(seen)] = 1.0
            yield votes


def _deviation(total: Array, squares: Array, count: Any) -> Array:
    return np.asarray(np.sqrt(np.maximum(squares / count - (total / count) ** 2, 0.0)))
