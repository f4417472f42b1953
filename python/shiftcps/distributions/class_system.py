"""Class scores in, p-values and sets out."""

from collections.abc import Hashable
from copy import copy
from typing import Any, Self, cast

import numpy as np
from numpy.typing import ArrayLike

from .._engine.levels import slack
from .._inputs import floats
from .._inputs.floats import NUMBER, PROBABILITY, RATIO
from .._inputs.labels import Labels, label_vector
from .._io import Part, check_labels
from .._typing import Array, Backend, Floats, Given, Mask
from ..scores import ClassScore
from .calibration import Calibration, check_given, checked_scores, labels_of
from .robust import GAMMA, odds_factor, scale_odds
from .split import SplitDistribution
from .system import PredictiveSystem, ScoreSystem
from .unbounded import warn_unbounded


class ClassSystem(ScoreSystem):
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

    kind = "classes"
    score = ClassScore()
    _gamma = 1.0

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
        matrix = self.checked(scores)
        taus = _cells(tau, "tau", PROBABILITY, matrix.shape)
        tests, by_cell = self._tests(matrix.shape, likelihood_ratios, bins, np.ndim(taus) == 2)
        if by_cell:
            p = tests._cdf(-matrix.ravel(), _flat(taus, matrix.shape)).reshape(matrix.shape)
        else:
            p = tests._cdf(-matrix, taus)
        return p if self._gamma == 1 else scale_odds(p, odds_factor(self._gamma))

    def sets(
        self,
        scores: ArrayLike,
        confidence: float = 0.9,
        *,
        tau: ArrayLike | None = None,
        likelihood_ratios: ArrayLike | None = None,
        bins: ArrayLike | None = None,
        warn: bool = True,
    ) -> Mask:
        """Say which classes have a p-value above ``1 - confidence``.

        An exact tie is out, although ``1 - 0.9`` is below 0.1 in floating point.

        Parameters
        ----------
        scores : array-like of shape (m, classes)
        confidence : float, default=0.9
        tau, likelihood_ratios, bins : optional
            As for `p_values`. Without `tau`, the p-values are unsmoothed.
        warn : bool, default=True

        Returns
        -------
        ndarray of bool, of shape (m, classes)

        Warns
        -----
        InsufficientCalibrationWarning
            If a row's `test_mass` exceeds ``1 - confidence``, so that no score rules a class out.
        """
        miss_rate = 1 - floats.scalar(confidence, "confidence", PROBABILITY)
        matrix = self.checked(scores)
        # Rows that differ in neither ratio nor bin share their thresholds.
        by_class = likelihood_ratios is not None and np.shape(likelihood_ratios)[:-1] == (1,)
        shared = bins is None and (likelihood_ratios is None or by_class)
        shape = (1, matrix.shape[1]) if shared else matrix.shape
        tests, by_cell = self._tests(shape, likelihood_ratios, bins, False)
        lowest = tests._bounds(np.array([self._level(miss_rate)]), "lower")
        lowest = lowest.reshape(shape) if by_cell else lowest
        if warn and len(matrix) and (unbounded := lowest == -np.inf).any():
            warn_unbounded(np.broadcast_to(unbounded.any(axis=1), len(matrix)), "", of_classes=True)
        if tau is None and miss_rate < 1:
            return self.score.region(matrix, lowest)
        taus = 1.0 if tau is None else tau
        p = self.p_values(matrix, tau=taus, likelihood_ratios=likelihood_ratios, bins=bins)
        return np.asarray(p > miss_rate + slack(miss_rate))

    def set_one(
        self,
        scores: ArrayLike,
        confidence: float = 0.9,
        likelihood_ratio: ArrayLike | None = None,
        *,
        bin: Hashable = None,
    ) -> Mask:
        """Give one row's unsmoothed set, as `sets` does for many, without a warning.

        Parameters
        ----------
        scores : array-like of shape (classes,)
        confidence : float, default=0.9
        likelihood_ratio : float or array-like of shape (classes,), optional
        bin : optional

        Returns
        -------
        ndarray of bool, of shape (classes,)

        Examples
        --------
        >>> ClassSystem(range(1, 20)).set_one([1, 18, 18.5], 0.9)
        array([ True,  True, False])
        """
        row: Any = floats.vector(scores, "scores", NUMBER)
        ratio: Any = likelihood_ratio
        miss_rate = 1 - floats.scalar(confidence, "confidence", PROBABILITY)
        if self._width or np.ndim(ratio) or miss_rate == 1:
            ratios = None if ratio is None else np.reshape(ratio, (1, -1))
            bins: Any = bin
            sets = self.sets(row[None], confidence, likelihood_ratios=ratios, bins=bins, warn=False)
            return np.asarray(sets[0])
        check_given("bin", bin, self._bins is not None)
        group = None if self._bins is None else int(self._bins.encode_rows(bin, "bin", 1)[0][0])
        level = self._level(miss_rate)
        lowest = self._system.quantile_one(level, 0.0, ratio, side="lower", bin=group)
        return np.asarray(row <= -lowest)

    def test_mass(
        self,
        scores: ArrayLike,
        *,
        likelihood_ratios: ArrayLike | None = None,
        bins: ArrayLike | None = None,
    ) -> Array:
        """Give the least p-value that each row and class could have, in the shape of `scores`."""
        worst = np.full(self.checked(scores).shape, np.inf)
        return self.p_values(worst, likelihood_ratios=likelihood_ratios, bins=bins)

    def robust(self, gamma: float) -> Self:
        """Return a system whose sets cover for any true ratio within a factor of the given one.

        The factor is as for `PredictiveDistribution.robust`. P-values become upper bounds.

        Examples
        --------
        >>> system = ClassSystem(range(1, 100))
        >>> system.sets([[55, 85]], 0.5), system.robust(2).sets([[55, 85]], 0.5)
        (array([[False, False]]), array([[ True, False]]))
        """
        widened = copy(self)
        widened._gamma = min(self._gamma * floats.scalar(gamma, "gamma", GAMMA), 1e150)
        return widened

    def with_numbered_bins(self) -> Self:
        """Return a system whose bins are labelled by their positions in `bins`."""
        numbered = copy(self)
        numbered._bins = Labels(range(len(self.bins or ())))
        return numbered

    @property
    def by_class(self) -> bool:
        """Whether each class is calibrated on its own rows."""
        return self._width > 0

    @property
    def bins(self) -> tuple[Hashable, ...] | None:
        """The labels of the calibration's bins, or None if it had none."""
        return None if self._bins is None else tuple(self._bins.codes)

    @property
    def given(self) -> Given:
        """Whether calibration had `ratios`, `sigmas` and `bins`, which test rows then need too."""
        return super().given._replace(bins=self._bins is not None)

    @property
    def groups(self) -> list[tuple[Hashable, int | None]]:
        """The bin and the class's column, or None, of each of the calibration's own bins."""
        labels, numbers = self.bins or (None,), cast("tuple[int, ...]", self._system.bins or (0,))
        pairs = (divmod(number, self._width or 1) for number in numbers)
        return [(labels[code], column if self._width else None) for code, column in pairs]

    def _level(self, miss_rate: float) -> float:
        if self._gamma == 1:
            return miss_rate
        return float(scale_odds(miss_rate, 1 / odds_factor(self._gamma)))

    def _fields(self) -> dict[str, Any]:
        check_labels(self.bins)
        labels = None if self.bins is None else list(self.bins)
        return {"labels": labels, "width": self._width, "gamma": self._gamma}

    def _restore(self, calibration: Calibration, part: Part) -> None:
        super()._restore(calibration, part)
        labels, self._width = labels_of(part), part.get("width", int)
        self._bins = None if labels is None else Labels(labels)
        self._gamma = floats.scalar(part.get("gamma", (int, float)), "gamma", GAMMA)
        numbers, count = self._system.bins or (), len(self.bins or (None,)) * (self._width or 1)
        if (
            not 0 <= self._width < 2**31
            or len(self.bins or ()) != len(labels or ())
            or bool(numbers) != (self.by_class or labels is not None)
            or not all(type(number) is int and 0 <= number < count for number in numbers)
        ):
            raise ValueError("its table does not match its bins and classes")

    def checked(self, scores: ArrayLike) -> Array:
        """Check test rows' scores, and return them as `score` takes them."""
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
        check_given("bins", bins, self._bins is not None)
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
        return self._of_scores(rows, ratios, groups), by_cell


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
