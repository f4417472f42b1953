"""The default model: scikit-learn's histogram boosting, on the cells of any table."""

from __future__ import annotations

from math import prod
from typing import Any, Self

import numpy as np
from sklearn.base import BaseEstimator, RegressorMixin
from sklearn.ensemble import HistGradientBoostingRegressor
from sklearn.exceptions import NotFittedError

from ..._inputs.rows import dense, is_sparse
from ..._inputs.tables import Schema
from ..._typing import Array

#: A category's levels need this many rows each, and the booster takes only so many.
_LEAST_ROWS, _MOST_LEVELS = 5, 255
#: The largest sparse matrix that is made dense, in cells.
_MOST_CELLS = 10**8


class TableBooster(BaseEstimator):
    """Takes numbers, dates, strings and missing values as they are, and keeps no cell's text.

    Attributes
    ----------
    schema_ : Schema
    levels_ : dict
        For each category's position, its common cells in order. The booster reads a cell's place
        among them, and any other cell as missing.
    booster_ : object
    """

    def _booster(self, **options: Any) -> Any:
        raise NotImplementedError

    def fit(self, X: Any, y: Any, sample_weight: Any = None) -> Self:
        """Train the booster."""
        self.schema_ = Schema.of(X)
        cells, self.levels_ = self.cells(X), {}
        for column, kind in enumerate(self.schema_.kinds):
            if kind == "other":
                raise ValueError(
                    f"the default model cannot read column {self.schema_.name(column)!r}. Give an "
                    "estimator that can, such as a pipeline."
                )
            if kind == "category":
                levels, counts = np.unique(cells[:, column], return_counts=True)
                counts[np.isnan(levels)] = 0
                common = np.sort(np.argsort(-counts, kind="stable")[:_MOST_LEVELS])
                self.levels_[column] = levels[common[counts[common] >= _LEAST_ROWS]]
        coded = self._coded(cells)
        coded[:, np.isnan(coded).all(axis=0)] = 0
        # Few rounds, since forests of its errors follow, and trees that grow with the rows.
        booster = self._booster(
            max_iter=50,
            learning_rate=0.2,
            max_leaf_nodes=int(np.clip(np.sqrt(len(coded)) / 6, 16, 64)),
            early_stopping=False,
            categorical_features=list(self.levels_) or None,
            random_state=0,
        )
        self.booster_ = booster.fit(coded, y, sample_weight=sample_weight)
        return self

    def predict(self, X: Any) -> Any:
        """Give the booster's predictions."""
        coded = self._coded(self.cells(X))
        return self.booster_.predict(coded)

    def cells(self, X: Any) -> Array:
        """Read rows as a dense matrix."""
        if not hasattr(self, "schema_"):
            raise NotFittedError("calibrate needs a trained model as estimator. Or else call fit.")
        cells = self.schema_.read(X)
        if is_sparse(cells) and prod(cells.shape) > _MOST_CELLS:
            raise ValueError(
                f"the default model cannot take a sparse matrix of shape {cells.shape}. Give an "
                "estimator that can, such as a linear model."
            )
        return dense(cells)

    def _coded(self, cells: Array) -> Array:
        coded = cells.copy()
        for column, levels in self.levels_.items():
            at = levels.searchsorted(cells[:, column])
            is_known = np.append(levels, np.nan)[at] == cells[:, column]
            coded[:, column] = np.where(is_known, at, np.nan)
        return coded

    def __sklearn_tags__(self) -> Any:
        tags = super().__sklearn_tags__()
        tags.input_tags.allow_nan = tags.input_tags.sparse = tags.input_tags.string = True
        return tags


class BoostedRegressor(RegressorMixin, TableBooster):
    """`TableBooster` for a number."""

    def _booster(self, **options: Any) -> Any:
        return HistGradientBoostingRegressor(**options)
