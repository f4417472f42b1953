"""Splitting, training and calibrating, for every split estimator."""

from __future__ import annotations

from abc import abstractmethod
from math import ceil
from numbers import Integral, Real
from typing import TYPE_CHECKING, Any, Self

import numpy as np
from sklearn.base import clone
from sklearn.frozen import FrozenEstimator
from sklearn.utils.validation import validate_data

from .._inputs import options
from ._base import ShiftEstimator
from ._data import require_y, row_count, take_fit_params, take_rows
from ._shift import Shift, resolve_shift

if TYPE_CHECKING:
    from numpy.typing import ArrayLike

    from .._engine.protocol import Indices


class SplitEstimator(ShiftEstimator):
    """Trains a model on some rows and calibrates it on the others.

    Subclasses have the parameters `estimator`, `ratio`, `calibration` and `random_state`.
    """

    def fit(
        self,
        X: Any,
        y: ArrayLike,
        *,
        X_target: Any = None,
        likelihood_ratios: ArrayLike | None = None,
        **fit_params: Any,
    ) -> Self:
        """Train a copy of the model on a random part of the rows, and calibrate it on the rest.

        A `FrozenEstimator` is not trained, so every row calibrates.

        Parameters
        ----------
        X : array-like of shape (n, d)
            Source rows, in any form that the model takes.
        y : array-like of shape (n,)
        X_target : array-like of shape (m, d), optional
            Unlabelled target rows, from which the likelihood ratio is learnt.
        likelihood_ratios : array-like of shape (n,), optional
            Each source row's known ratio. Prediction then needs the test rows' too.
        **fit_params
            For the model's ``fit``. Those with a value for each row are split with the rows.

        Returns
        -------
        self
        """
        with self._all_or_nothing():
            labels = self._accept(X, y, reset=True)
            if isinstance(self.estimator, FrozenEstimator):
                self.estimator_ = self.estimator
                return self._calibrate_on(X, labels, X_target, likelihood_ratios)
            training, held_out = self._split(len(labels))
            shift = self._resolve_shift(X, labels, held_out, X_target, likelihood_ratios)
            training_params = take_fit_params(fit_params, training, len(labels))
            self._train(take_rows(X, training), labels[training], training_params)
            self._calibrate(take_rows(X, held_out), labels[held_out], shift)
            self.shift_ = shift
        return self

    def calibrate(
        self,
        X: Any,
        y: ArrayLike,
        *,
        X_target: Any = None,
        likelihood_ratios: ArrayLike | None = None,
    ) -> Self:
        """Calibrate on rows that the model was not trained on, in place of any earlier ones.

        It uses the model that `fit` trained, or else `estimator` as it stands.

        Parameters
        ----------
        X : array-like of shape (n, d)
        y : array-like of shape (n,)
        X_target : array-like of shape (m, d), optional
            Unlabelled target rows, from which the likelihood ratio is learnt.
        likelihood_ratios : array-like of shape (n,), optional
            Each row's known ratio. Prediction then needs the test rows' too.

        Returns
        -------
        self
        """
        with self._all_or_nothing():
            trained_here = getattr(self, "_trained_here", False)
            labels = self._accept(X, y, reset=not trained_here)
            if not trained_here:
                self.estimator_ = self.estimator
            return self._calibrate_on(X, labels, X_target, likelihood_ratios)

    def _accept(self, X: Any, y: Any, *, reset: bool) -> np.ndarray[Any, Any]:
        """Check the rows' columns, and return the checked labels."""
        require_y(y, self)
        rows = row_count(X)
        if not rows:
            raise ValueError("X has 0 samples: calibration needs at least one row")
        validate_data(self, X, reset=reset, skip_check_array=True)
        if reset:
            self._trained_here = False
        return self._check_labels(y, rows)

    def _calibrate_on(self, X: Any, labels: Any, X_target: Any, likelihood_ratios: Any) -> Self:
        shift = self._resolve_shift(X, labels, None, X_target, likelihood_ratios)
        self._calibrate(X, labels, shift)
        self.shift_ = shift
        return self

    def _split(self, rows: int) -> tuple[Indices, Indices]:
        """Return the positions that train, and those that calibrate."""
        share = self.calibration
        if isinstance(share, Integral) and not isinstance(share, bool) and int(share) > 0:
            size = int(share)
        elif isinstance(share, Real) and 0 < float(share) < 1:
            size = ceil(round(float(share) * rows, 6))
        else:
            raise ValueError(
                f"calibration must be a share between 0 and 1 or a number of rows, got {share!r}"
            )
        if size >= rows:
            raise ValueError(
                f"calibration={share!r} leaves nothing to train on with n_samples={rows}"
            )
        held_out = np.zeros(rows, bool)
        held_out[options.generator(self.random_state).permutation(rows)[:size]] = True
        return np.flatnonzero(~held_out), np.flatnonzero(held_out)

    def _resolve_shift(
        self, X: Any, labels: Any, rows: Indices | None, X_target: Any, likelihood_ratios: Any
    ) -> Shift:
        return resolve_shift(
            X,
            rows,
            ratio=self.ratio,
            X_target=X_target,
            likelihood_ratios=likelihood_ratios,
            random_state=self.random_state,
        )

    def _train(self, X: Any, labels: Any, fit_params: dict[str, Any]) -> None:
        """Set `estimator_`, and whatever else is learnt from the training rows."""
        if not hasattr(self.estimator, "fit"):
            raise ValueError(
                f"estimator {self.estimator!r} has no fit method. Call calibrate for a model that "
                "is already trained."
            )
        self.estimator_ = clone(self.estimator, safe=False)
        self.estimator_.fit(X, labels, **fit_params)
        self._trained_here = True

    @abstractmethod
    def _check_labels(self, y: Any, rows: int) -> np.ndarray[Any, Any]:
        """Return the labels as a vector."""

    @abstractmethod
    def _calibrate(self, X: Any, labels: Any, shift: Shift) -> None:
        """Set the fitted state that comes from the calibration rows."""
