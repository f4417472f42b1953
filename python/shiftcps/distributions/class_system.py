"""Class scores in, p-values and sets out."""

from __future__ import annotations

from typing import TYPE_CHECKING, Any

import numpy as np

from .._engine.levels import slack
from .._inputs import floats
from .._inputs.floats import NUMBER, PROBABILITY, RATIO
from .._inputs.labels import Labels, label_vector
from .calibration import checked_scores
from .system import PredictiveSystem

if TYPE_CHECKING:
    from numpy.typing import ArrayLike

    from .._typing import Array, Backend, Floats
    from .split import SplitDistribution

Mask = np.ndarray[Any, np.dtype[np.bool_]]


class ClassSystem:
    """Weighted conformal p-values and sets for classes, from their scores.

    A class's p-value is the share of the weight on calibration scores at least as high as its own,
    counting the test row's. Under the assumptions of `PredictiveSystem`, the true class's p-value
    is uniform if smoothed, and otherwise conservative.

    Parameters
    ----------
    scores : array-like of shape (n,)
        The score of each calibration row's true class; higher means less plausible.
    likelihood_ratios, bins : array-like of shape (n,), optional
        As for `PredictiveSystem`, and likewise needed again at prediction.
    classes : array-like of shape (n,), optional
        Each row's true class, as a column of the test scores. With it, each class is calibrated
        on its own rows, and one that has none is in every set.
    backend : {"rust", "numpy"}, optional

    Examples
    --------
    >>> system = ClassSystem(range(1, 20))
    >>> system.p_values([[1, 18, 18.5]])
    array([[1.  , 0.15, 0.1 ]])
    >>> system.sets([[1, 18, 18.5]], 0.9)
    array([[ True,  True, False]])
    """

    def __init__(
        self,
        scores: ArrayLike,
        *,
        likelihood_ratios: ArrayLike | None = None,
        bins: ArrayLike | None = None,
        classes: ArrayLike | None = None,
        backend: Backend | None = None,
    ) -> None:
        values, ratios = checked_scores(scores, "scores", likelihood_ratios)
        self._bins = None
        groups: Any = None
        if bins is not None:
            self._bins, groups = Labels.of_rows(bins, "bins", len(values))
        #: The columns that the calibration classes span, or 0 if classes share their rows.
        self._width = 0
        if classes is not None:
            columns = label_vector(classes, "classes", len(values))
            if columns.dtype.kind not in "iub" or columns.min() < 0:
                raise ValueError("classes must be columns of the scores: integers from zero up")
            self._width = int(columns.max()) + 1
            groups = self._groups(groups, columns.astype(np.int64))
        # Negated, a p-value is the distribution function, with no subtraction from one to round.
        self._system = PredictiveSystem(
            -values, likelihood_ratios=ratios, bins=groups, backend=backend
        )

    def p_values(
        self,
        scores: ArrayLike,
        *,
        tau: ArrayLike = 1.0,
        likelihood_ratios: ArrayLike | None = None,
        bins: ArrayLike | None = None,
    ) -> Array:
        """Give a p-value for each row and class.

        Parameters
        ----------
        scores : array-like of shape (m, classes)
        tau : float or array-like of shape (m,) or (m, classes), default=1.0
            The share that counts of the tied weight and the row's own. Uniform random values give
            smoothed p-values.
        likelihood_ratios : float or array-like of shape (m,), optional
            Under label shift they differ by class, with shape (1, classes) or (m, classes).
        bins : scalar or array-like of shape (m,), optional

        Returns
        -------
        ndarray of shape (m, classes)
        """
        matrix = self._matrix(scores)
        taus = _cells(tau, "tau", PROBABILITY, matrix.shape)
        tests, by_cell = self._tests(matrix.shape, likelihood_ratios, bins, np.ndim(taus) == 2)
        if by_cell:
            return tests._cdf(-matrix.ravel(), _flat(taus, matrix.shape)).reshape(matrix.shape)
        return tests._cdf(-matrix, taus)

    def sets(
        self,
        scores: ArrayLike,
        confidence: float = 0.9,
        *,
        tau: ArrayLike | None = None,
        likelihood_ratios: ArrayLike | None = None,
        bins: ArrayLike | None = None,
    ) -> Mask:
        """Say which classes have a p-value above ``1 - confidence``.

        An exact tie is out, although ``1 - 0.9`` is below 0.1 in floating point.

        Parameters
        ----------
        scores : array-like of shape (m, classes)
        confidence : float, default=0.9
        tau, likelihood_ratios, bins : optional
            As for `p_values`. Without `tau`, the p-values are unsmoothed.

        Returns
        -------
        ndarray of bool, of shape (m, classes)
        """
        level = 1 - floats.scalar(confidence, "confidence", PROBABILITY)
        if tau is not None:
            p = self.p_values(scores, tau=tau, likelihood_ratios=likelihood_ratios, bins=bins)
            return np.asarray(p > level + slack(level))
        matrix = self._matrix(scores)
        if level == 1:
            return np.zeros(matrix.shape, bool)
        if likelihood_ratios is None and bins is None and not any(self._system._scores.given):
            return matrix <= -self._system.quantile_one(level, 0.0, side="lower")
        # Rows that differ in neither ratio nor bin share their thresholds.
        by_class = likelihood_ratios is not None and np.shape(likelihood_ratios)[:-1] == (1,)
        shared = bins is None and (likelihood_ratios is None or by_class)
        shape = (1, matrix.shape[1]) if shared else matrix.shape
        tests, by_cell = self._tests(shape, likelihood_ratios, bins, False)
        highest = -tests._bounds(np.array([level]), "lower")
        return np.asarray(matrix <= (highest.reshape(shape) if by_cell else highest))

    @property
    def effective_sample_size(self) -> float:
        """How many unweighted rows the calibration set is worth."""
        return self._system.effective_sample_size

    def __len__(self) -> int:
        return len(self._system)

    def __repr__(self) -> str:
        return f"<ClassSystem: {len(self)} rows, {self._system.backend}>"

    def _calibration_weights(self) -> Array:
        return self._system._scores.weights_by_rank

    def _matrix(self, scores: Any) -> Array:
        matrix = floats.array(scores, "scores", NUMBER)
        if matrix.ndim != 2 or matrix.shape[1] < max(self._width, 1):
            raise ValueError(
                f"scores must have shape (rows, classes), with at least {max(self._width, 1)} "
                f"classes, but has shape {matrix.shape}"
            )
        return matrix

    def _groups(self, bins: Any, columns: Any) -> Any:
        """Number the pairs of bin and class; -1 for a class past those that calibration saw."""
        first = 0 if bins is None else bins.astype(np.int64) * self._width
        return np.where(columns < self._width, first + columns, -1)

    def _tests(
        self, shape: tuple[int, ...], likelihood_ratios: Any, bins: Any, by_cell: bool
    ) -> tuple[SplitDistribution, bool]:
        """Return a distribution for each row or, where classes differ, each cell; and which."""
        if bins is None and self._bins is not None:
            raise ValueError("bins must be given at prediction, as it was at calibration")
        if bins is not None and self._bins is None:
            raise ValueError("bins was not given at calibration, so it cannot be used now")
        rows, classes = shape
        ratios: Any = None
        groups: Any = None
        if likelihood_ratios is not None:
            ratios = _cells(likelihood_ratios, "likelihood_ratios", RATIO, shape)
        if self._bins is not None:
            codes = self._bins.encode_rows(bins, "bins", rows)[0]
            groups = np.broadcast_to(codes, rows)
        if self._width:
            columns = np.arange(classes)[None]
            groups = self._groups(None if groups is None else groups[:, None], columns)
        if by_cell := by_cell or np.ndim(ratios) == 2 or np.ndim(groups) == 2:
            rows, ratios, groups = rows * classes, _flat(ratios, shape), _flat(groups, shape)
        return self._system.predict(np.zeros(rows), likelihood_ratios=ratios, bins=groups), by_cell


def _cells(values: Any, name: str, domain: floats.Domain, shape: tuple[int, ...]) -> Floats:
    """Check one value for all, one for each row, or a matrix with a column for each class."""
    cells = floats.grid(values, name, domain, shape[0])
    if isinstance(cells, np.ndarray) and cells.ndim == 2 and cells.shape[1] not in (1, shape[1]):
        raise ValueError(f"{name} has shape {cells.shape}, but the scores have shape {shape}")
    return cells


def _flat(values: Any, shape: tuple[int, ...]) -> Any:
    """Give each cell its own copy of a value for its row or its class."""
    if not np.ndim(values):
        return values
    return np.broadcast_to(values[:, None] if values.ndim == 1 else values, shape).ravel()
