"""Predictive distributions of partitioned rows, answered lazily."""

from collections.abc import Callable
from copy import deepcopy
from typing import Any

import dask
import dask.array as da
import numpy as np

from .._inputs import floats, options
from .._inputs.options import RandomState
from .._typing import Array, Side
from ..distributions.base import SIDES, PredictiveDistribution
from ..distributions.system import PredictiveSystem
from .partitions import Partitions, once


def predict(model: Any, X: Any, **row_inputs: Any) -> "LazyDistribution":
    """Give a lazy distribution for each row of a Dask collection.

    Parameters
    ----------
    model : PredictiveSystem or fitted estimator
        Each worker receives it once.
    X : Dask array, frame or series
        Predictions ``y_hat`` for a system, and features for an estimator.
    **row_inputs : scalar, array-like or Dask collection
        Whichever of ``likelihood_ratios``, ``sigmas`` and ``bins`` the model takes. Rows match by
        position.

    Returns
    -------
    LazyDistribution

    Examples
    --------
    >>> system = PredictiveSystem(range(1, 100))
    >>> predict(system, da.arange(2, chunks=1)).interval(0.9).compute()
    array([[ 5., 95.],
           [ 6., 96.]])
    """
    if not isinstance(model, PredictiveSystem) and not hasattr(model, "predict_distribution"):
        raise TypeError(
            f"model must be a PredictiveSystem or have predict_distribution, got {model!r:.60}"
        )
    return LazyDistribution(model, Partitions(X, "X"), row_inputs)


class LazyDistribution:
    """The methods of `PredictiveDistribution`, taking and returning Dask collections.

    Get one from `predict`. Each partition is answered on its own, and results equal those on one
    machine. A position in an error counts from the start of its partition.
    """

    def __init__(self, model: Any, rows: Partitions, row_inputs: dict[str, Any]) -> None:
        self._model, self._rows = once(model), rows
        self._row_inputs = self._aligned(row_inputs)

    def cdf(self, y: Any, tau: Any = 0.5) -> da.Array:
        """Evaluate Q(y, tau) at one label a row; shape (m,)."""
        return self._ask(_cdf, (), self._aligned({"y": y, "tau": tau}))

    def p_value(self, y: Any, *, random_state: RandomState = None) -> da.Array:
        """Give p-values of shape (m,). A seed gives the same ones however rows are partitioned."""
        bits = options.generator(random_state).bit_generator
        if not isinstance(bits, np.random.PCG64 | np.random.PCG64DXSM):
            raise ValueError(
                "random_state must be a seed or a PCG64 Generator, which can skip ahead"
            )
        inputs = self._aligned({"y": y}) | {"start": self._rows.starts()}
        origin = deepcopy(bits)
        bits.advance(1 << 64)  # so that the caller's next draws are new ones
        return self._ask(_p_value, (), inputs, bits=origin)

    def quantile(
        self, q: Any, *, side: Side = "outer", y_min: Any = None, y_max: Any = None
    ) -> da.Array:
        """Give quantiles of shape (m,), or (m, k) for k levels."""
        options.choice(side, "side", SIDES)
        levels = floats.column(q, "q", floats.PROBABILITY, copy=True)
        limits = self._aligned({"y_min": y_min, "y_max": y_max})
        return self._ask("quantile", np.shape(levels), limits, q=levels, side=side)

    def interval(
        self, confidence: float = 0.9, *, tau: Any = None, y_min: Any = None, y_max: Any = None
    ) -> da.Array:
        """Give central intervals of shape (m, 2)."""
        confidence = floats.scalar(confidence, "confidence", floats.PROBABILITY)
        inputs = self._aligned({"tau": tau, "y_min": y_min, "y_max": y_max})
        return self._ask("interval", (2,), inputs, confidence=confidence)

    def crps(self, y: Any) -> da.Array:
        """Give the CRPS, of shape (m,)."""
        return self._ask("crps", (), self._aligned({"y": y}))

    def mean(self) -> da.Array:
        """Give the means, of shape (m,)."""
        return self._ask("mean", (), {})

    def std(self) -> da.Array:
        """Give the standard deviations, of shape (m,)."""
        return self._ask("std", (), {})

    def median(self) -> da.Array:
        """Give the medians, of shape (m,)."""
        return self._ask("median", (), {})

    @property
    def test_mass(self) -> da.Array:
        """The probability that the data cannot place, of shape (m,)."""
        return self._ask("_test_mass", (), {})

    def _aligned(self, inputs: dict[str, Any]) -> dict[str, list[Any]]:
        return {name: self._rows.align(values, name) for name, values in inputs.items()}

    def _ask(
        self,
        method: str | Callable[..., Array],
        shape: tuple[int, ...],
        inputs: dict[str, list[Any]],
        **shared: Any,
    ) -> da.Array:
        def at(index: int, columns: dict[str, list[Any]]) -> dict[str, Any]:
            return {name: blocks[index] for name, blocks in columns.items()}

        answer = dask.delayed(_answer)
        blocks = [
            answer(self._model, X, at(index, self._row_inputs), method, at(index, inputs) | shared)
            for index, X in enumerate(self._rows.blocks)
        ]
        return self._rows.array(blocks, shape)


def _answer(
    model: Any,
    X: Any,
    row_inputs: dict[str, Any],
    method: str | Callable[..., Array],
    arguments: dict[str, Any],
) -> Any:
    predictor = model.predict if isinstance(model, PredictiveSystem) else model.predict_distribution
    distribution = predictor(X, **row_inputs)
    function = getattr(type(distribution), method) if isinstance(method, str) else method
    return function(distribution, **arguments)


def _cdf(distribution: PredictiveDistribution, y: Any, tau: Any) -> Array:
    return distribution.cdf(floats.column(y, "y", floats.NUMBER, len(distribution)), tau)


def _p_value(distribution: PredictiveDistribution, y: Any, start: int, bits: Any) -> Array:
    # Each uniform takes one step of the generator, so a row's tau depends on its position alone.
    return distribution.p_value(y, random_state=np.random.Generator(deepcopy(bits).advance(start)))
