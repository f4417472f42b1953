"""Calibrating from partitioned rows."""

from typing import Any

import dask
import dask.array as da

from .. import _engine
from .._inputs import floats
from .._inputs.rows import row_count
from .._typing import Array
from ..distributions import calibration
from ..distributions.scores import Scores
from ..distributions.system import PredictiveSystem
from ..estimators.models.wrapped import predictions
from .partitions import Partitions, once


def residuals(model: Any, X: Any, y: Any) -> da.Array:
    """Give ``y - model.predict(X)`` lazily.

    Parameters
    ----------
    model : object
        Any trained object with ``predict``. Each worker receives it once.
    X : Dask array or frame of shape (n, d)
    y : array-like or Dask collection of shape (n,)

    Returns
    -------
    dask.array.Array of shape (n,)

    Examples
    --------
    >>> from sklearn.dummy import DummyRegressor
    >>> model = DummyRegressor().fit([[0]], [10])
    >>> residuals(model, da.zeros((3, 1), chunks=2), [10, 11, 12]).compute()
    array([0., 1., 2.])
    """
    rows, shared = Partitions(X, "X"), once(model)
    pairs = zip(rows.blocks, rows.align(y, "y"), strict=True)
    return rows.array([dask.delayed(_block_residuals)(shared, *pair) for pair in pairs])


def _block_residuals(model: Any, X: Any, y: Any) -> Array:
    return floats.vector(y, "y", rows=row_count(X)) - predictions(model, X)


def calibrate(
    residuals: Any, *, likelihood_ratios: Any = None, sigmas: Any = None, bins: Any = None
) -> PredictiveSystem:
    """Calibrate each partition where it lives, and merge the results.

    This computes. The system equals that from the same rows on one machine, and must fit in this
    process: about 40 bytes a row. Partitions may be empty, or have no weight.

    Parameters
    ----------
    residuals : Dask array or series of shape (n,)
    likelihood_ratios, sigmas, bins : scalar, array-like or Dask collection, optional
        As for `PredictiveSystem`. Rows match by position.

    Returns
    -------
    PredictiveSystem

    Examples
    --------
    >>> calibrate(da.arange(1, 100, chunks=10)).interval_one(0.0, 0.9)
    (5.0, 95.0)
    """
    rows = Partitions(residuals, "residuals")
    if rows.known:
        calibration.check_size(sum(rows.lengths), "residuals")
    optional = map(rows.align, (likelihood_ratios, sigmas, bins), calibration.OPTIONAL_INPUTS)
    parts = dask.compute(*map(dask.delayed(_calibrate_block), rows.blocks, *optional))
    return PredictiveSystem._of(calibration.merge([part for part in parts if part is not None]))


def _calibrate_block(residuals: Any, ratios: Any, sigmas: Any, bins: Any) -> Scores | None:
    if not len(residuals):
        return None
    return calibration.calibrate(residuals, ratios, sigmas, bins, _engine.backend(), whole=False)
