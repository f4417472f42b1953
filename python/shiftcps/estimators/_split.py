"""Splitting, training and calibrating, for every split estimator."""

from __future__ import annotations

from abc import abstractmethod
from dataclasses import dataclass
from typing import TYPE_CHECKING, Any, Self

import numpy as np
from sklearn.frozen import FrozenEstimator
from sklearn.utils.validation import validate_data

from .._inputs import options
from ._base import ShiftEstimator
from ._data import require_y, row_count, take_fit_params, take_rows, trained_copy
from ._ensemble import Ensemble
from ._rows import FittedRows, split_rows
from ._shift import Shift, check_target_columns, resolve_shift

if TYPE_CHECKING:
    from numpy.typing import ArrayLike

    from .._typing import Array, Indices


@dataclass(frozen=True)
class HeldOut:
    """Labelled rows that the model did not learn from, or that some of its members did not."""

    X: Any
    labels: Any
    #: Under ``calibration="oob"``, the mean and the spread of those members' outputs.
    out_of_bag: tuple[Array, Array] | None = None

    def take(self, rows: Indices | None) -> HeldOut:
        """Select rows by position, or all for None."""
        if rows is None:
            return self
        members = self.out_of_bag and (self.out_of_bag[0][rows], self.out_of_bag[1][rows])
        return HeldOut(take_rows(self.X, rows), self.labels[rows], members)


class SplitEstimator(ShiftEstimator):
    """Trains a model on some rows and calibrates it on the others.

    Subclasses have the parameters `estimator`, `ratio`, `calibration` and `random_state`.
    """

    #: Set if the model was trained here.
    _fitted_rows: FittedRows | None = None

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

        A `FrozenEstimator` is not trained, so every row is left for calibration. With
        ``calibration="oob"``, every row both trains and calibrates.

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
            check_target_columns(X, X_target)
            source, held_out = HeldOut(X, labels), None
            if self._is_frozen():
                self.estimator_ = self.estimator
            elif self._is_out_of_bag():
                self._train(X, labels, fit_params)
                source, held_out = self._out_of_bag(X, labels)
                self._fitted_rows = FittedRows(X, labels, held_out, out_of_bag=True)
            else:
                training, held_out = split_rows(len(labels), self.calibration, self.random_state)
                if likelihood_ratios is not None:  # a slip in them should not wait for training
                    self._resolve_shift(X, labels, held_out, X_target, likelihood_ratios)
                training_params = take_fit_params(fit_params, training, len(labels))
                self._train(take_rows(X, training), labels[training], training_params)
                self._fitted_rows = FittedRows(X, labels, held_out)
            self._calibrate_on(source, held_out, X_target, likelihood_ratios)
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

        It uses the model that `fit` trained, or else `estimator` as it stands. To move to a new
        target, give the very rows that `fit` had, in the same order: those that trained the model
        are then left out again.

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
            fitted = self._fitted_rows
            labels = self._accept(X, y, reset=fitted is None)
            source, rows = HeldOut(X, labels), None
            if fitted is None:
                self.estimator_ = self.estimator
            elif fitted.are(X, labels):
                rows = fitted.held_out
                source = self._out_of_bag(X, labels)[0] if fitted.out_of_bag else source
            self._calibrate_on(source, rows, X_target, likelihood_ratios)
        return self

    def _accept(self, X: Any, y: Any, *, reset: bool) -> np.ndarray[Any, Any]:
        """Check the rows' columns, and return the checked labels."""
        self._check_params()
        require_y(y, self)
        rows = row_count(X)
        if not rows:
            raise ValueError("X has 0 samples: calibration needs at least one row")
        validate_data(self, X, reset=reset, skip_check_array=True)
        if reset:
            self._fitted_rows = None
        return self._check_labels(y, rows)

    def _is_frozen(self) -> bool:
        return isinstance(self.estimator, FrozenEstimator)

    def _is_out_of_bag(self) -> bool:
        return isinstance(self.calibration, str) and self.calibration == "oob"

    def _out_of_bag(self, X: Any, labels: Any) -> tuple[HeldOut, Indices]:
        """Predict the training rows out of bag, and list those that some member never saw."""
        ensemble = Ensemble(self.estimator_)
        if not ensemble.is_bagged:
            raise ValueError(
                "calibration='oob' needs a model whose members train on samples of the rows, such "
                f"as a random forest with bootstrap=True; got {ensemble.model!r:.80}"
            )
        mean, spread = ensemble.out_of_bag(X)
        unseen = np.flatnonzero(~np.isnan(mean.reshape(len(labels), -1)[:, 0]))
        if not len(unseen):
            raise ValueError(f"no row is out of bag with n_samples={len(labels)}")
        return HeldOut(X, labels, (mean, spread)), unseen

    def _calibrate_on(
        self, source: HeldOut, rows: Indices | None, X_target: Any, likelihood_ratios: Any
    ) -> None:
        """Calibrate on some of the source's rows, or on all for None."""
        spare = None
        if self._needs_spare_rows(X_target):
            spare, rows = self._halve(np.arange(len(source.labels)) if rows is None else rows)
        shift = self._resolve_shift(source.X, source.labels, rows, X_target, likelihood_ratios)
        if spare is not None:
            self._learn_from_spare(source.take(spare), X_target)
        self._calibrate(source.take(rows), shift)
        self.shift_ = shift

    def _halve(self, rows: Indices) -> tuple[Indices, Indices]:
        if len(rows) < 2:
            raise ValueError(
                "half of the held-out rows go to learning the difficulty or the class ratios, so "
                "at least 2 are needed, but n_samples=1"
            )
        shuffled = options.generator(self.random_state).permutation(rows)
        return np.sort(shuffled[: len(rows) // 2]), np.sort(shuffled[len(rows) // 2 :])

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
        self.estimator_ = self._trained_model(X, labels, fit_params)

    def _trained_model(self, X: Any, labels: Any, fit_params: dict[str, Any]) -> Any:
        return trained_copy(self.estimator, X, labels, fit_params)

    def _check_params(self) -> None:
        """Refuse bad parameters before any training."""

    def _needs_spare_rows(self, X_target: Any) -> bool:
        """Say whether something must be learnt from held-out rows, which then cannot calibrate."""
        return False

    def _learn_from_spare(self, spare: HeldOut, X_target: Any) -> None:
        """Learn what `_needs_spare_rows` asked for."""

    @abstractmethod
    def _check_labels(self, y: Any, rows: int) -> np.ndarray[Any, Any]:
        """Return the labels as a vector."""

    @abstractmethod
    def _calibrate(self, rows: HeldOut, shift: Shift) -> None:
        """Set the fitted state that comes from the calibration rows."""
