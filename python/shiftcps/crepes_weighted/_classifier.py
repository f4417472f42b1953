"""P-values and sets from the scores of classes."""

from typing import Any, NamedTuple, Self

import numpy as np
from numpy.typing import ArrayLike

from .._inputs import floats
from .._inputs.options import RandomState
from .._typing import Array, Indices
from ..distributions import ClassSystem, row_uniforms
from ._metrics import Metrics, Results, get_test_results, timed, times
from ._predictor import ConformalPredictor


class ConformalClassifier(ConformalPredictor):
    """P-values and sets, with the guarantee of `ClassSystem`.

    Unlike crepes-weighted's, every method also takes ``likelihood_ratios``, one for each row.

    Examples
    --------
    >>> ConformalClassifier().fit(range(1, 20)).predict_set([[1, 18, 19]], confidence=0.9)
    array([[1, 1, 0]])
    """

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
        """
        return self._fit(alphas, bins, likelihood_ratios)

    @timed("time_predict")
    def predict_p(
        self,
        alphas: ArrayLike,
        bins: ArrayLike | None = None,
        confidence: float = 0.95,
        *,
        likelihood_ratios: ArrayLike | None = None,
        random_state: RandomState = None,
    ) -> Array:
        """Give (m, classes) smoothed p-values, as for `predict_set`; `confidence` is not used."""
        self._check_fitted()
        tau = _taus(alphas, random_state)
        return self._classes.p_values(
            alphas, tau=tau, likelihood_ratios=likelihood_ratios, bins=bins
        )

    @timed("time_predict")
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
        self._check_fitted()
        tau = _taus(alphas, random_state) if smoothing else None
        given: Any = {"tau": tau, "likelihood_ratios": likelihood_ratios, "bins": bins}
        return self._classes.sets(alphas, confidence, **given).astype(np.int64)

    @timed("time_evaluate")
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
        given: Any = {"likelihood_ratios": likelihood_ratios, "random_state": random_state}
        sets = self.predict_set(alphas, bins, confidence, smoothing, **given)
        return get_test_results(sets, classes, y, metrics) | times(self, metrics)

    @timed("time_fit")
    def _fit(
        self, alphas: Any, bins: Any, ratios: Any, columns: Any = None, classes: Any = None
    ) -> Self:
        """Calibrate, by class if given each row's column among the `classes`."""
        system = ClassSystem(alphas, likelihood_ratios=ratios, bins=bins, classes=columns)
        self._classes, self._class_labels = system, classes
        self._adopt(system.score_system).normalized = None
        return self

    def _scores(self) -> Any:
        return -super()._scores()

    def _bin_labels(self) -> Any:
        if not self._classes.by_class:
            return np.array(self._classes.bins)
        pairs = [(label, self._class_labels[column]) for label, column in self._classes.groups]
        return pairs if self._classes.bins else np.array([label for _, label in pairs])


class RowSeed(NamedTuple):
    """A seed, with a hash of each row to draw by in place of its scores."""

    seed: int
    hashes: Any


def _taus(alphas: Any, random_state: Any) -> Array:
    """Draw one for each row, so that a row's p-values keep the order of its scores."""
    if isinstance(random_state, RowSeed):
        return row_uniforms(*random_state)
    return row_uniforms(random_state, floats.array(alphas, "alphas", floats.NUMBER))
