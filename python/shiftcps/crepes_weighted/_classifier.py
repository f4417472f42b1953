"""P-values and sets from the scores of classes."""

from __future__ import annotations

from time import perf_counter
from typing import TYPE_CHECKING, Any, Self

import numpy as np

from .._inputs.options import taus
from ..distributions.class_system import ClassSystem
from ._metrics import Metrics, Results, get_test_results, timed, wanted
from ._predictor import ConformalPredictor, Unfitted

if TYPE_CHECKING:
    from numpy.typing import ArrayLike

    from .._inputs.options import RandomState
    from .._typing import Array, Indices
    from ..distributions.class_system import Mask


class ConformalClassifier(ConformalPredictor):
    """P-values and sets, with the guarantee of `ClassSystem`.

    Unlike crepes-weighted's, every method also takes ``likelihood_ratios``, one for each row.

    Examples
    --------
    >>> ConformalClassifier().fit(range(1, 20)).predict_set([[1, 18, 19]], confidence=0.9)
    array([[1, 1, 0]])
    """

    _classes: ClassSystem = Unfitted()  # type: ignore[assignment]

    def fit(
        self,
        alphas: ArrayLike,
        bins: ArrayLike | None = None,
        *,
        likelihood_ratios: ArrayLike | None = None,
    ) -> Self:
        """Calibrate.

        Parameters
        ----------
        alphas : array-like of shape (n,)
            The score of each row's true class; higher means less plausible.
        bins, likelihood_ratios : array-like of shape (n,), optional
            Whichever are given here must be given at prediction too, and no other.

        Returns
        -------
        self
        """
        return self._fit(alphas, bins, likelihood_ratios)

    def predict_p(
        self,
        alphas: ArrayLike,
        bins: ArrayLike | None = None,
        confidence: float = 0.95,
        *,
        likelihood_ratios: ArrayLike | None = None,
        random_state: RandomState = None,
    ) -> Array:
        """Give smoothed p-values.

        Parameters
        ----------
        alphas : array-like of shape (m, classes)
        bins, likelihood_ratios : array-like of shape (m,), optional
        confidence : float
            Not used.
        random_state : int, Generator or None, default=None

        Returns
        -------
        ndarray of shape (m, classes)
        """
        started, tau = perf_counter(), _taus_for(alphas, random_state)
        p = self._classes.p_values(alphas, tau=tau, likelihood_ratios=likelihood_ratios, bins=bins)
        self.time_predict = perf_counter() - started
        return p

    def predict_set(
        self,
        alphas: ArrayLike,
        bins: ArrayLike | None = None,
        confidence: float = 0.95,
        smoothing: bool = False,
        *,
        likelihood_ratios: ArrayLike | None = None,
        random_state: RandomState = None,
    ) -> Indices:
        """Give sets that hold the true class with probability at least `confidence`.

        Parameters
        ----------
        alphas : array-like of shape (m, classes)
        bins, likelihood_ratios : array-like of shape (m,), optional
        confidence : float, default=0.95
        smoothing : bool, default=False
            Whether to use smoothed p-values, which make that probability exact.
        random_state : int, Generator or None, default=None

        Returns
        -------
        ndarray of int, of shape (m, classes)
            1 for a class in the set, otherwise 0.
        """
        started = perf_counter()
        sets = self._sets(alphas, bins, confidence, smoothing, likelihood_ratios, random_state)
        members = sets.astype(np.int64)
        self.time_predict = perf_counter() - started
        return members

    def evaluate(
        self,
        alphas: ArrayLike,
        classes: ArrayLike,
        y: ArrayLike,
        bins: ArrayLike | None = None,
        confidence: float = 0.95,
        smoothing: bool = False,
        metrics: Metrics = None,
        *,
        likelihood_ratios: ArrayLike | None = None,
        random_state: RandomState = None,
    ) -> Results:
        """Score the sets of `predict_set` against `y`, (m,); `classes` names the columns.

        Returns
        -------
        dict
            Those named in `metrics`, or all, of: the metrics of `get_test_results`,
            ``"time_fit"`` and ``"time_evaluate"``.

        Examples
        --------
        >>> classifier = ConformalClassifier().fit(range(1, 20))
        >>> classifier.evaluate([[1, 50]], ["a", "b"], ["a"], metrics=["error", "avg_c"])
        {'error': 0.0, 'avg_c': 1.0}
        """
        started, names = perf_counter(), wanted(metrics)
        sets = self._sets(alphas, bins, confidence, smoothing, likelihood_ratios, random_state)
        return timed(get_test_results(sets, classes, y, names), names, self.time_fit, self, started)

    def _fit(
        self, alphas: Any, bins: Any, ratios: Any, columns: Any = None, classes: Any = None
    ) -> Self:
        """Calibrate, by class if given each row's column among the `classes`."""
        started = perf_counter()
        self._classes = ClassSystem(alphas, likelihood_ratios=ratios, bins=bins, classes=columns)
        self._adopt(self._classes._system, started)
        self.normalized, self._class_labels = None, classes
        return self

    def _sets(
        self, alphas: Any, bins: Any, confidence: float, smoothing: bool, ratios: Any, seed: Any
    ) -> Mask:
        tau = _taus_for(alphas, seed) if smoothing else None
        return self._classes.sets(alphas, confidence, tau=tau, likelihood_ratios=ratios, bins=bins)

    def _scores(self) -> Array:
        return -super()._scores()

    def _bin_labels(self) -> Any:
        groups, bins, width = super()._bin_labels(), self._classes._bins, self._classes._width
        if bins is None:
            return np.asarray(self._class_labels)[groups] if width else None
        labels = list(bins.codes)
        if not width:
            return np.array(labels)
        return [(labels[group // width], self._class_labels[group % width]) for group in groups]


def _taus_for(alphas: Any, random_state: RandomState) -> Array:
    """Draw one for each row, so that a row's p-values keep the order of its scores."""
    return taus(len(alphas) if hasattr(alphas, "__len__") else 1, random_state)
