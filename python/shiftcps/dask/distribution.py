"""Answers for partitioned rows, computed lazily.

Every call is first made on no rows. That checks its arguments at once, and shows the kind, shape
and type of its answer, so that nothing here depends on what the model is.
"""

from __future__ import annotations

from copy import copy, deepcopy
from functools import partial
from numbers import Integral
from typing import Any

import dask
import dask.array as da
import numpy as np

from .._inputs.options import RandomState
from .._typing import Side
from ..distributions import PredictiveDistribution, System
from .partitions import Partitions, has_rows, no_rows, once

_DEFAULT_METHODS = "predict_distribution", "predict_effect", "predict_set", "sets", "box"
#: With those named "predict...", the methods in which a row's answer needs no other row.
_OTHER_METHODS = "sets", "p_values", "flag", "box"


def predict(model: Any, X: Any, *, method: str | None = None, **arguments: Any) -> Any:
    """Call a system or a fitted estimator on each partition, lazily.

    Parameters
    ----------
    model : system, fitted estimator or Predictor
        It is copied now, and each worker receives it once.
    X : Dask array, frame or series
        The method's first argument: features for an estimator, predictions or scores for a system.
    method : str, optional
        Such as ``"predict_proba"``, ``"p_values"`` or ``"predict_outcome"``. The default gives a
        regressor's distributions, a treatment's effects or a classifier's sets.
    **arguments : scalar, array-like or Dask collection
        The method's others, such as ``likelihood_ratios``. Rows match by position.

    Returns
    -------
    LazyDistribution, or dask.array.Array if the method gives an array
        For several outputs, a tuple with a distribution for each.

    Examples
    --------
    >>> from shiftcps import ClassSystem, PredictiveSystem
    >>> predict(PredictiveSystem(range(1, 100)), da.arange(2, chunks=1)).interval(0.9).compute()
    array([[ 5., 95.],
           [ 6., 96.]])
    >>> predict(ClassSystem(range(1, 20)), da.array([[1, 19]]), confidence=0.9).compute()
    array([[ True, False]])
    """
    if method is None and hasattr(model, "classes_") and hasattr(model, "predict_set"):
        method = "predict_set"  # a Predictor has every method, whichever kind it holds
    elif method is None:
        method = next((name for name in _DEFAULT_METHODS if hasattr(model, name)), None)
        if method is None and not isinstance(model, System):
            raise TypeError(
                f"model must be a system or an estimator of shiftcps, got {model!r:.60}"
            )
    elif not method.startswith("predict") and method not in _OTHER_METHODS:
        raise ValueError(f"method must answer each row on its own, which {method!r} does not")
    rows = Partitions(X, "X")
    if hasattr(model, "fitted_"):
        # It answers from that frozen record alone, so its model and rows need not travel beside it.
        model = copy(model).set_params(keep_rows=False)
        model.estimator = None
    else:
        model = deepcopy(model)
    call, shared = _Call(rows, method or "predict", arguments), once(model)
    empty = call.on_no_rows(model, no_rows(X))
    blocks = call.on_blocks([shared] * len(rows.blocks), rows.blocks)
    if isinstance(empty, PredictiveDistribution):
        return LazyDistribution(shared, call, blocks, empty)
    if isinstance(empty, tuple):
        return tuple(
            LazyDistribution(shared, call, [block[at] for block in blocks], each, at)
            for at, each in enumerate(empty)
        )
    return rows.array(blocks, empty)


class _Call:
    """A method with its arguments, of which those that have rows are cut into the same blocks."""

    def __init__(self, rows: Partitions, method: str, arguments: dict[str, Any]) -> None:
        self.rows = rows
        self.by_row = {name: each for name, each in arguments.items() if has_rows(name, each)}
        self._blocks = [rows.align(each, name) for name, each in self.by_row.items()]
        shared = {name: each for name, each in arguments.items() if name not in self.by_row}
        #: It takes the object, any rows, then the values of `by_row`.
        self.function = partial(_answer, method, deepcopy(shared), tuple(self.by_row))
        self._starts: list[Any] = [0] * len(rows.blocks)
        stream = shared.get("random_state")
        if stream is not None and not isinstance(stream, Integral):
            bits = getattr(stream, "bit_generator", None)
            if not isinstance(bits, np.random.PCG64 | np.random.PCG64DXSM):
                raise ValueError(
                    "random_state must be a seed or a PCG64 Generator, which can skip ahead"
                )
            self._starts = rows.starts()
            bits.advance(1 << 64)  # so that the caller's next draws are new ones

    @property
    def takes_columns(self) -> bool:
        """Whether the rows and all else that has rows are frames or series, partitioned alike."""
        given = [self.rows.collection, *self.by_row.values()]
        keys = [[block.key for block in blocks] for blocks in (self.rows.blocks, *self._blocks)]
        return all(
            hasattr(each, "divisions") and each.__dask_keys__() == own
            for each, own in zip(given, keys, strict=True)
        )

    def on_no_rows(self, *leading: Any) -> Any:
        return self.function(0, *leading, *map(no_rows, self.by_row.values()))

    def on_blocks(self, *leading: list[Any]) -> list[Any]:
        return list(map(dask.delayed(self.function), self._starts, *leading, *self._blocks))


def _answer(
    method: str,
    shared: dict[str, Any],
    names: tuple[str, ...],
    start: int,
    owner: Any,
    *values: Any,
) -> Any:
    if isinstance(stream := shared.get("random_state"), np.random.Generator):
        # Each uniform takes one step of the generator, so a row's depends on its position alone.
        shared = shared | {"random_state": (stream := deepcopy(stream))}
        stream.bit_generator.advance(start)  # type: ignore[attr-defined]
    count = len(values) - len(names)
    by_row = dict(zip(names, values[count:], strict=True))
    return getattr(owner, method)(*values[:count], **shared, **by_row)


class LazyDistribution:
    """The methods of `PredictiveDistribution`, taking and returning Dask collections.

    Get one from `predict`. Results equal those on one machine, and arrays that are computed
    together run the model once. A position in an error counts from the start of its partition.
    """

    def __init__(
        self, model: Any, call: _Call, blocks: list[Any], empty: Any, output: int | None = None
    ) -> None:
        self._model, self._call, self._rows = model, call, call.rows
        self._blocks, self._empty, self._output = blocks, empty, output

    def cdf(self, y: Any, tau: Any = 0.5) -> da.Array:
        """Evaluate Q(y, tau); shape (m,), or (m, k) for k labels a row."""
        return self._array("cdf", y=y, tau=tau)

    def exceedance(self, y: Any) -> da.Array:
        """Give P(Y > y), shaped as `cdf` is."""
        return self._array("exceedance", y=y)

    def p_value(self, y: Any, *, random_state: RandomState = None) -> da.Array:
        """Give p-values of shape (m,). A seed gives the same ones however rows are partitioned."""
        return self._array("p_value", y=y, random_state=random_state)

    def quantile(
        self, q: Any, *, side: Side = "outer", y_min: Any = None, y_max: Any = None
    ) -> da.Array:
        """Give quantiles of shape (m,), or (m, k) for k levels."""
        return self._array("quantile", q=q, side=side, y_min=y_min, y_max=y_max)

    def interval(
        self, confidence: Any = 0.9, *, tau: Any = None, y_min: Any = None, y_max: Any = None
    ) -> da.Array:
        """Give central intervals of shape (m, 2), or (m, k, 2) for k confidences."""
        return self._array("interval", confidence=confidence, tau=tau, y_min=y_min, y_max=y_max)

    def shortest_interval(self, confidence: float = 0.9) -> da.Array:
        """Give the shortest intervals, of shape (m, 2)."""
        return self._array("shortest_interval", confidence=confidence)

    def crps(self, y: Any) -> da.Array:
        """Give the CRPS, of shape (m,)."""
        return self._array("crps", y=y)

    def mean(self) -> da.Array:
        """Give the means, of shape (m,)."""
        return self._array("mean")

    def std(self) -> da.Array:
        """Give the standard deviations, of shape (m,)."""
        return self._array("std")

    def median(self) -> da.Array:
        """Give the medians, of shape (m,)."""
        return self._array("median")

    @property
    def test_mass(self) -> da.Array:
        """The probability that the data cannot place, of shape (m,)."""
        return self._rows.array([block.test_mass for block in self._blocks], np.empty(0))

    def summary(self, quantiles: Any = 0.5, confidence: Any = 0.9, *, mean: bool = True) -> Any:
        """Give `PredictiveDistribution.summary` as a Dask frame, running the model once.

        It has the index and the partitions of `X`. For an array, the index is the rows' positions.
        """
        import dask.dataframe as dd

        options = deepcopy({"quantiles": quantiles, "confidence": confidence, "mean": mean})
        X, table = self._rows.collection, partial(_table, options)
        meta = table(self._empty, no_rows(X), 0)
        if self._call.takes_columns:
            # Dask then knows that the result lines up with X, whatever its index.
            function = partial(_table_of_columns, table, self._call.function, self._output)
            return dd.map_partitions(
                function, X, self._model, *self._call.by_row.values(),
                meta=meta, align_dataframes=False, enforce_metadata=False,
            )  # fmt: skip
        is_frame = hasattr(X, "divisions")
        starts = [0] * len(self._blocks) if is_frame else self._rows.starts()
        tables = list(map(dask.delayed(table), self._blocks, self._rows.blocks, starts))
        divisions = X.divisions if is_frame else None
        return dd.from_delayed(tables, meta, divisions, verify_meta=False)

    def _array(self, method: str, **arguments: Any) -> da.Array:
        call = _Call(self._rows, method, arguments)
        return self._rows.array(call.on_blocks(self._blocks), call.on_no_rows(self._empty))


def _table(options: Any, distribution: Any, X: Any, start: int) -> Any:
    import pandas as pd

    index = X.index if hasattr(X, "iloc") else pd.RangeIndex(start, start + len(distribution))
    return distribution.like(pd.DataFrame(index=index)).summary(**options)


def _table_of_columns(
    table: Any, predict: Any, output: int | None, X: Any, model: Any, *columns: Any
) -> Any:
    answer = predict(0, model, X, *columns)
    return table(answer if output is None else answer[output], X, 0)
