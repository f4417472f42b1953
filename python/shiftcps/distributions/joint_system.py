"""Several outputs in, one box that covers them all out."""

from typing import Any

import numpy as np
from numpy.typing import ArrayLike

from .._inputs import floats
from .._inputs.floats import POSITIVE
from .._io import Part
from .._typing import Array, Backend, Floats, Given
from ..scores import JointScore, Scaled
from .calibration import Calibration, check_given
from .system import PredictiveSystem, ScoreSystem


class JointSystem(ScoreSystem):
    """Boxes that hold all of a row's k outputs or horizons at once.

    A row's score is the largest of its scaled absolute errors. Under the assumptions of
    `PredictiveSystem`, a box covers every output together with probability at least `confidence`,
    however the errors depend on each other.

    Parameters
    ----------
    residuals : array-like of shape (n, k)
        ``y - y_hat`` on the calibration rows.
    scales : array-like of shape (k,), optional
        The size of each output's errors, learnt on other rows. A box's sides are in proportion to
        them, and by default equal.
    sigmas : array-like of shape (n, k) or (n,), optional
        Each row's difficulty, which multiplies the scales. It is needed again at prediction.
    likelihood_ratios, bins : array-like of shape (n,), optional
        As for `PredictiveSystem`, and likewise needed again.
    backend : {"rust", "numpy"}, optional

    Examples
    --------
    >>> errors = [[1, 4], [3, 2], [0, 8]]
    >>> system = JointSystem(errors, scales=[1, 2], likelihood_ratios=[2, 1, 1])
    >>> system.box([[0, 10]], 0.6, likelihood_ratios=1)
    array([[[-3.,  3.],
            [ 4., 16.]]])
    """

    kind = "joint"
    score = JointScore()

    def __init__(
        self,
        residuals: ArrayLike,
        *,
        scales: ArrayLike | None = None,
        sigmas: ArrayLike | None = None,
        likelihood_ratios: ArrayLike | None = None,
        bins: ArrayLike | None = None,
        backend: Backend | None = None,
    ) -> None:
        errors = _matrix(residuals, "residuals", None if scales is None else np.size(scales))
        given = 1.0 if scales is None else scales
        self._scales = floats.vector(given, "scales", POSITIVE, rows=errors.shape[1], copy=True)
        self._scaled = sigmas is not None
        scores = self.score.scores(Scaled(np.zeros(1), self._sigmas(sigmas, len(errors))), errors)
        self._system = PredictiveSystem(
            floats.vector(scores, "residuals over their scales"),
            likelihood_ratios=likelihood_ratios,
            bins=bins,
            backend=backend,
        )

    def box(
        self,
        y_hat: ArrayLike,
        confidence: float = 0.9,
        *,
        sigmas: ArrayLike | None = None,
        likelihood_ratios: ArrayLike | None = None,
        bins: ArrayLike | None = None,
    ) -> Array:
        """Give each row a closed interval for every output.

        Parameters
        ----------
        y_hat : array-like of shape (m, k)
        confidence : float, default=0.9
        sigmas, likelihood_ratios, bins : optional
            Whichever the calibration had.

        Returns
        -------
        ndarray of shape (m, k, 2)

        Warns
        -----
        InsufficientCalibrationWarning
            If a box is infinite.
        """
        outputs = self.checked(y_hat, sigmas)
        scores = self._of_scores(len(outputs.y_hat), likelihood_ratios, bins)
        return self.score.region(outputs, 0.0, scores.symmetric_interval(confidence)[:, 1])

    def checked(self, y_hat: ArrayLike, sigmas: ArrayLike | None = None) -> Scaled:
        """Check test rows' predictions, and return them as `score` takes them."""
        check_given("sigmas", sigmas, self._scaled)
        centres = _matrix(y_hat, "y_hat", len(self._scales))
        return Scaled(centres, self._sigmas(sigmas, len(centres)))

    @property
    def given(self) -> Given:
        """Whether calibration had `ratios`, `sigmas` and `bins`, which test rows then need too."""
        return super().given._replace(sigmas=self._scaled)

    def _sigmas(self, sigmas: Any, rows: int) -> Floats:
        if sigmas is None:
            return self._scales
        cells = np.asarray(floats.grid(sigmas, "sigmas", POSITIVE, rows))
        if cells.ndim == 2 and cells.shape[1] not in (1, len(self._scales)):
            raise ValueError(f"sigmas has shape {cells.shape}, for {len(self._scales)} outputs")
        return np.asarray((cells if cells.ndim == 2 else cells.reshape(-1, 1)) * self._scales)

    def _fields(self) -> dict[str, Any]:
        return {"scales": self._scales, "scaled": self._scaled}

    def _restore(self, calibration: Calibration, part: Part) -> None:
        super()._restore(calibration, part)
        self._scales = floats.vector(part.array("scales", np.float64), "scales", POSITIVE)
        self._scaled = part.get("scaled", bool)


def _matrix(values: Any, name: str, outputs: int | None) -> Array:
    matrix = floats.array(values, name)
    if matrix.ndim != 2 or not matrix.shape[1] or outputs not in (None, matrix.shape[1]):
        raise ValueError(
            f"{name} must have shape (rows, {outputs or 'outputs'}), but has shape {matrix.shape}"
        )
    return matrix
