"""Arrays in, distributions out."""

from __future__ import annotations

from typing import TYPE_CHECKING, Any, Self

import numpy as np

from .. import _engine
from .._inputs import floats, options
from .._inputs.floats import FINITE, NUMBER, POSITIVE, PROBABILITY, RATIO, REFUSED
from .base import SIDES
from .calibration import calibrate, merge
from .split import SplitDistribution

if TYPE_CHECKING:
    from collections.abc import Hashable, Iterable
    from os import PathLike

    from numpy.typing import ArrayLike

    from .._typing import Backend, Side
    from .scores import Scores

_NO_BINS = {None: None}


class PredictiveSystem:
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

    __slots__ = ("__weakref__", "_codes", "_scores", "_table")

    def __init__(
        self,
        residuals: ArrayLike,
        *,
        likelihood_ratios: ArrayLike | None = None,
        sigmas: ArrayLike | None = None,
        bins: ArrayLike | None = None,
        backend: Backend | None = None,
    ) -> None:
        engine = _engine.resolve(backend)
        self.__setstate__(calibrate(residuals, likelihood_ratios, sigmas, bins, engine))

    @classmethod
    def _of(cls, scores: Scores) -> Self:
        system = cls.__new__(cls)
        system.__setstate__(scores)
        return system

    def __getstate__(self) -> Scores:
        return self._scores

    def __setstate__(self, scores: Scores) -> None:
        self._scores, self._table = scores, scores.table
        self._codes: dict[Any, Any] = _NO_BINS if scores.labels is None else scores.labels.codes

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
        scores = self._scores
        if (likelihood_ratios is not None, sigmas is not None, bins is not None) != scores.given:
            self._check_given(likelihood_ratios=likelihood_ratios, sigmas=sigmas, bins=bins)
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
        if scores.labels is None:
            return SplitDistribution(scores, (centres, ratios, scales, None))
        codes, unseen = scores.labels.encode_rows(bins, "bins", rows)
        return SplitDistribution(scores, (centres, ratios, scales, codes), unseen)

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
        try:
            return self._table.cdf_one(y, tau, y_hat, likelihood_ratio, sigma, self._codes[bin])
        except REFUSED:
            pass
        return self._table.cdf_one(
            floats.scalar(y, "y", NUMBER),
            floats.scalar(tau, "tau", PROBABILITY),
            *self._checked_row(y_hat, likelihood_ratio, sigma, bin),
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
        row = self._checked_row(y_hat, likelihood_ratio, sigma, bin)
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
        row = self._checked_row(y_hat, likelihood_ratio, sigma, bin)
        return self._table.interval_one(floats.scalar(confidence, "confidence", PROBABILITY), *row)

    def save(self, path: str | PathLike[str]) -> None:
        """Write the system to a versioned ``.npz`` file that holds no pickle.

        The file is replaced in one step, so a reader finds the old system or the new one, whole.
        It holds every calibration row's score, ratio and bin.

        Parameters
        ----------
        path : str or path-like
            Used as given; no suffix is added.

        Examples
        --------
        >>> from tempfile import TemporaryDirectory
        >>> with TemporaryDirectory() as folder:
        ...     PredictiveSystem(range(1, 100)).save(f"{folder}/system.npz")
        ...     PredictiveSystem.load(f"{folder}/system.npz").interval_one(0.0)
        (5.0, 95.0)
        """
        from . import storage

        storage.save(self._scores, path)

    @classmethod
    def load(cls, path: str | PathLike[str], *, backend: Backend | None = None) -> Self:
        """Read a system that `save` wrote, under either backend.

        Parameters
        ----------
        path : str or path-like
        backend : {"rust", "numpy"}, optional

        Returns
        -------
        PredictiveSystem

        Raises
        ------
        ValueError
            If the file is truncated, corrupt, inconsistent, too large or from a newer release.
        """
        from . import storage

        return cls._of(storage.load(path, _engine.resolve(backend)))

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
        return cls._of(merge([part._scores for part in parts]))

    @property
    def effective_sample_size(self) -> float:
        """How many unweighted rows the calibration set is worth: ``sum(w)**2 / sum(w**2)``.

        Examples
        --------
        >>> PredictiveSystem([1, 2, 3], likelihood_ratios=[1, 1, 0]).effective_sample_size
        2.0
        """
        return self._scores.effective_sample_size

    @property
    def backend(self) -> Backend:
        """The engine in use: ``"rust"`` or ``"numpy"``."""
        return self._scores.backend

    @property
    def bins(self) -> tuple[Hashable, ...] | None:
        """The labels of the calibration's bins, or None if it had none."""
        return None if self._scores.labels is None else tuple(self._scores.labels.codes)

    def __len__(self) -> int:
        return self._scores.size

    def __repr__(self) -> str:
        names = ("weighted", "with sigmas", f"{len(self._codes)} bins")
        traits = [name for name, given in zip(names, self._scores.given, strict=True) if given]
        return f"<PredictiveSystem: {', '.join([f'{len(self)} rows', *traits, self.backend])}>"

    def _check_given(self, **arguments: Any) -> None:
        for (name, value), expected in zip(arguments.items(), self._scores.given, strict=True):
            if expected and value is None:
                raise ValueError(f"{name} must be given at prediction, as it was at calibration")
            if not expected and value is not None:
                raise ValueError(f"{name} was not given at calibration, so it cannot be used now")

    def _checked_row(
        self, y_hat: Any, ratio: Any, sigma: Any, bin: Any
    ) -> tuple[float, float | None, float | None, int | None]:
        """Convert a row that the engine refused, or say what is wrong with it."""
        self._check_given(likelihood_ratio=ratio, sigma=sigma, bin=bin)
        labels = self._scores.labels
        return (
            floats.scalar(y_hat, "y_hat"),
            None if ratio is None else floats.scalar(ratio, "likelihood_ratio", RATIO),
            None if sigma is None else floats.scalar(sigma, "sigma", POSITIVE),
            None if labels is None else int(labels.encode_rows(bin, "bin", 1)[0][0]),
        )
