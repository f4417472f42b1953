"""Arrays in, distributions out."""

from __future__ import annotations

from collections.abc import Hashable, Iterable
from typing import Any, Self

import numpy as np
from numpy.typing import ArrayLike

from .._inputs import floats, options
from .._inputs.floats import FINITE, NUMBER, POSITIVE, PROBABILITY, RATIO, REFUSED
from .._io import Part
from .._typing import Backend, Rows, Side
from ..scores import Score
from .base import SIDES
from .calibration import OPTIONAL_INPUTS, Calibration, check_given
from .split import SplitDistribution
from .system_base import System

_NO_BINS = {None: None}


class PredictiveSystem(System):
    """A weighted split conformal predictive system.

    It turns a model's predictions into distributions whose p-values are exactly uniform, on
    average over calibration sets and test rows. That assumes independent calibration rows that
    the model never saw, a label that depends on the inputs in the same way in the target, and
    likelihood ratios that are right up to a constant. With bins it holds within each bin.

    A system never changes, and threads may share it. Whichever of ratios, sigmas and bins it is
    given must be given at prediction too, and no other. A scalar stands for every row.

    Parameters
    ----------
    residuals : array-like of shape (n,)
        ``y - y_hat`` on the calibration rows; at most 500 million.
    likelihood_ratios : array-like of shape (n,), optional
        Each row's density in the target over its density in the source. Some may be zero.
    sigmas : array-like of shape (n,), optional
        Each row's difficulty. Its score is ``residual / sigma``.
    bins : array-like of shape (n,), optional
        Each row's Mondrian bin: numbers, strings, booleans or categories.
    backend : {"rust", "numpy"}, optional
        The engine; `backend` names the default.

    Examples
    --------
    >>> system = PredictiveSystem([1, 2, 2, 3], likelihood_ratios=[1, 2, 3, 4])
    >>> system.predict([0.0], likelihood_ratios=[2.0]).cdf(2)
    array([0.375])
    """

    kind = "predictive"

    def __init__(
        self,
        residuals: ArrayLike,
        *,
        likelihood_ratios: ArrayLike | None = None,
        sigmas: ArrayLike | None = None,
        bins: ArrayLike | None = None,
        backend: Backend | None = None,
    ) -> None:
        self.__setstate__(Calibration.of(residuals, likelihood_ratios, sigmas, bins, backend))

    @classmethod
    def from_calibration(cls, calibration: Calibration) -> Self:
        """Build a system on rows that are already checked."""
        system = cls.__new__(cls)
        system.__setstate__(calibration)
        return system

    @property
    def calibration(self) -> Calibration:
        """The calibration rows' scores, ratios and bins."""
        return self._calibration

    def _restore(self, calibration: Calibration, part: Part) -> None:
        self.__setstate__(calibration)

    def __getstate__(self) -> Calibration:
        return self._calibration

    def __setstate__(self, calibration: Calibration) -> None:
        self._calibration, self._table, labels = calibration, calibration.table, calibration.labels
        self._codes: dict[Any, Any] = _NO_BINS if labels is None else labels.codes

    def predict(
        self,
        y_hat: ArrayLike,
        *,
        likelihood_ratios: ArrayLike | None = None,
        sigmas: ArrayLike | None = None,
        bins: ArrayLike | None = None,
    ) -> SplitDistribution:
        """Give a distribution for each test row.

        Parameters
        ----------
        y_hat : array-like of shape (m,)
            The model's predictions.
        likelihood_ratios, sigmas, bins : scalar or array-like of shape (m,), optional
            As at calibration. A bin that calibration never saw gives infinite bounds.

        Returns
        -------
        PredictiveDistribution
            It keeps its own copy of the arguments.

        Examples
        --------
        >>> system = PredictiveSystem(range(-9, 10), sigmas=1.0)
        >>> system.predict([0, 0], sigmas=[1, 2]).interval(0.8)
        array([[ -8.,   8.],
               [-16.,  16.]])
        """
        calibration = self._calibration
        self._check_given(OPTIONAL_INPUTS, likelihood_ratios, sigmas, bins)
        centres = floats.column(y_hat, "y_hat", FINITE, None, True)
        if isinstance(centres, float):
            lengths = (len(each) for each in (likelihood_ratios, sigmas, bins) if np.ndim(each))  # type: ignore[arg-type]
            centres = np.full(next(lengths, 1), centres)
        rows = len(centres)
        ratios = scales = None
        if likelihood_ratios is not None:
            ratios = floats.column(likelihood_ratios, "likelihood_ratios", RATIO, rows, True)
        if sigmas is not None:
            scales = floats.column(sigmas, "sigmas", POSITIVE, rows, True)
        if calibration.labels is None:
            return SplitDistribution(calibration, Rows(centres, ratios, scales))
        codes, unseen = calibration.labels.encode_rows(bins, "bins", rows)
        return SplitDistribution(calibration, Rows(centres, ratios, scales, codes), unseen)

    def cdf_one(
        self,
        y: float,
        y_hat: float,
        likelihood_ratio: float | None = None,
        tau: float = 0.5,
        *,
        sigma: float | None = None,
        bin: Hashable = None,
    ) -> float:
        """Evaluate Q(y, tau) for one row, as `PredictiveDistribution.cdf` does for many.

        Parameters
        ----------
        y, y_hat : float
        likelihood_ratio, sigma, bin : optional
            Whichever the calibration had.
        tau : float, default=0.5

        Returns
        -------
        float

        Examples
        --------
        >>> PredictiveSystem([1, 2, 3]).cdf_one(12.5, y_hat=10.0)
        0.625
        """
        # The engine checks plain numbers itself, in a fraction of the time that Python would take.
        try:
            return self._table.cdf_one(y, tau, y_hat, likelihood_ratio, sigma, self._codes[bin])
        except REFUSED:
            pass
        return self._table.cdf_one(
            floats.scalar(y, "y", NUMBER),
            floats.scalar(tau, "tau", PROBABILITY),
            *self.checked_row(y_hat, likelihood_ratio, sigma, bin),
        )

    def quantile_one(
        self,
        q: float,
        y_hat: float,
        likelihood_ratio: float | None = None,
        *,
        side: Side = "outer",
        sigma: float | None = None,
        bin: Hashable = None,
    ) -> float:
        """Give one row's quantile, as `PredictiveDistribution.quantile` does for many.

        Parameters
        ----------
        q, y_hat : float
        likelihood_ratio, sigma, bin : optional
            Whichever the calibration had.
        side : {"outer", "lower", "upper", "point"}, default="outer"

        Returns
        -------
        float
            Infinite, without a warning, where the data cannot support a bound.

        Examples
        --------
        >>> PredictiveSystem([1, 2, 3]).quantile_one(0.75, y_hat=10.0)
        13.0
        """
        try:
            code = self._codes[bin]
            return self._table.quantile_one(q, side, y_hat, likelihood_ratio, sigma, code)
        except REFUSED:
            pass
        options.choice(side, "side", SIDES)
        row = self.checked_row(y_hat, likelihood_ratio, sigma, bin)
        return self._table.quantile_one(floats.scalar(q, "q", PROBABILITY), side, *row)

    def interval_one(
        self,
        y_hat: float,
        confidence: float = 0.9,
        likelihood_ratio: float | None = None,
        *,
        sigma: float | None = None,
        bin: Hashable = None,
    ) -> tuple[float, float]:
        """Give one row's central interval, as `PredictiveDistribution.interval` does for many.

        Parameters
        ----------
        y_hat : float
        confidence : float, default=0.9
        likelihood_ratio, sigma, bin : optional
            Whichever the calibration had.

        Returns
        -------
        low, high : float
            Infinite, without a warning, where the data cannot support a bound.

        Examples
        --------
        >>> PredictiveSystem(range(1, 100)).interval_one(100.0, 0.9)
        (105.0, 195.0)
        """
        try:
            code = self._codes[bin]
            return self._table.interval_one(confidence, y_hat, likelihood_ratio, sigma, code)
        except REFUSED:
            pass
        row = self.checked_row(y_hat, likelihood_ratio, sigma, bin)
        return self._table.interval_one(floats.scalar(confidence, "confidence", PROBABILITY), *row)

    @classmethod
    def merge(cls, systems: Iterable[PredictiveSystem]) -> Self:
        """Pool the calibration rows of several systems, exactly as if they were given together.

        Parameters
        ----------
        systems : iterable of PredictiveSystem
            Of the same model on different rows, with likelihood ratios on the same scale.

        Returns
        -------
        PredictiveSystem
            On the first one's backend.

        Examples
        --------
        >>> halves = PredictiveSystem(range(1, 50)), PredictiveSystem(range(50, 100))
        >>> PredictiveSystem.merge(halves).interval_one(0.0)
        (5.0, 95.0)
        """
        parts = list(systems)
        for position, part in enumerate(parts):
            if not isinstance(part, PredictiveSystem):
                raise TypeError(f"systems[{position}] is a {type(part).__name__}, not a system")
        return cls.from_calibration(Calibration.merge([part.calibration for part in parts]))

    def _check_given(self, names: tuple[str, ...], *values: Any) -> None:
        for name, value, expected in zip(names, values, self._calibration.given, strict=True):
            check_given(name, value, expected)

    def checked_row(
        self, y_hat: Any, ratio: Any, sigma: Any, bin: Any
    ) -> tuple[float, float | None, float | None, int | None]:
        """Return one row as the engine's table takes it, or say what is wrong with it."""
        self._check_given(("likelihood_ratio", "sigma", "bin"), ratio, sigma, bin)
        labels = self._calibration.labels
        return (
            floats.scalar(y_hat, "y_hat"),
            None if ratio is None else floats.scalar(ratio, "likelihood_ratio", RATIO),
            None if sigma is None else floats.scalar(sigma, "sigma", POSITIVE),
            None if labels is None else int(labels.encode_rows(bin, "bin", 1)[0][0]),
        )


class ScoreSystem(System):
    """A system that calibrates the numbers that its `score` gives, and maps its answers back."""

    score: Score
    _system: PredictiveSystem

    @property
    def score_system(self) -> PredictiveSystem:
        """The system of the scores, whose predictions are all zero."""
        return self._system

    @property
    def calibration(self) -> Calibration:
        """The calibration rows' scores, ratios and bins."""
        return self._system.calibration

    def _restore(self, calibration: Calibration, part: Part) -> None:
        if calibration.given.sigmas:
            raise ValueError(f"its table has sigmas, which a {type(self).__name__} does not take")
        self._system = PredictiveSystem.from_calibration(calibration)

    def _of_scores(self, rows: int, ratios: Any, bins: Any) -> SplitDistribution:
        return self._system.predict(np.zeros(rows), likelihood_ratios=ratios, bins=bins)
