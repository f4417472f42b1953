"""Calibrating from partitioned rows."""

from collections.abc import Callable
from typing import Any, TypeVar

import dask
import dask.array as da
import numpy as np

from .._inputs import floats
from .._inputs.rows import row_count
from .._typing import Array
from ..distributions import PredictiveSystem, check_size
from ..estimators.wrapped.calls import in_training_order, predictions, snapshot
from .partitions import Partitions, has_rows, joined, once

System = TypeVar("System")


def residuals(model: Any, X: Any, y: Any) -> da.Array:
    """Give ``y - model.predict(X)`` lazily.

    Parameters
    ----------
    model : object
        Any trained object with ``predict``. It is copied now, and each worker receives it once.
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
    rows, shared = Partitions(X, "X"), once(snapshot(model))
    pairs = zip(rows.blocks, rows.align(y, "y"), strict=True)
    blocks = [dask.delayed(_block_residuals)(shared, *pair) for pair in pairs]
    return rows.array(blocks, np.empty(0))


def _block_residuals(model: Any, X: Any, y: Any) -> Array:
    floats.refuse_masked(X, "X")
    return floats.vector(y, "y", rows=row_count(X)) - predictions(
        model, in_training_order(model, X)
    )


def calibrate(
    residuals: Any,
    *,
    system: Callable[..., System] = PredictiveSystem,  # type: ignore[assignment]
    **arguments: Any,
) -> System:
    """Compute partitioned calibration rows in one pass, and build their system.

    It equals that from the same rows on one machine, and must fit in this process: about 40 bytes
    a row. Partitions may be empty, or have no weight.

    Parameters
    ----------
    residuals : Dask array or series of shape (n,)
        Or the first argument of another `system`.
    system : type, default=PredictiveSystem
    **arguments : scalar, array-like or Dask collection
        The system's others, such as ``likelihood_ratios``, ``sigmas`` and ``bins``. Rows match by
        position.

    Returns
    -------
    PredictiveSystem, or the `system` given

    Examples
    --------
    >>> calibrate(da.arange(1, 100, chunks=10)).interval_one(0.0, 0.9)
    (5.0, 95.0)
    """
    rows = Partitions(residuals, "residuals")
    if rows.known:
        check_size(sum(rows.lengths), "residuals")
    by_row = {
        name: rows.align(each, name) for name, each in arguments.items() if has_rows(name, each)
    }
    first, others = dask.compute(rows.blocks, by_row)
    for name, blocks in others.items():
        for own, block in zip(first, blocks, strict=True):
            if len(block) != len(own):
                raise floats.length_error(name, len(block), len(own))
    return system(
        joined(first), **arguments | {name: joined(each) for name, each in others.items()}
    )
