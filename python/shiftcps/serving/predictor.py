"""An exported estimator, which answers batches and single rows with NumPy alone."""

from __future__ import annotations

from collections.abc import Hashable, Mapping
from functools import partial
from typing import TYPE_CHECKING, Any, Self

import numpy as np

from .. import _engine, _io
from .._inputs import floats
from ..distributions import ClassSystem, PredictiveSystem, QuantileSystem
from .exported import Exported, Prepared, Supplied
from .single_rows import cell_of, in_order, keys_of, plain_row, row_cells

if TYPE_CHECKING:
    from os import PathLike

    from numpy.typing import ArrayLike

    from .._typing import Array, Mask, Vector
    from ..distributions import PredictiveDistribution

_ANY_FAULT = (ValueError, TypeError, LookupError, OverflowError)
_PARTS = ("wrapped model", "ratio", "difficulty", "binning")


class Predictor:
    """A fitted estimator that `export` wrote to a file. It gives that estimator's answers.

    It needs NumPy alone, and narwhals for data frames. It never changes, so threads may share one.

    Where a part could not be saved, `needs` names the argument that gives its value for each row:

    - ``y_hat``: the wrapped model's predictions, (m,), or its quantiles, (m, k);
    - ``probabilities``: a classifier's, (m, classes), or ``scores`` for a conformity of your own;
    - ``likelihood_ratios``, ``sigmas`` and ``bins``: (m,), from the estimator's `ratio`,
      `difficulty` and `binning`. For one row they are ``likelihood_ratio``, ``sigma`` and ``bin``.

    Examples
    --------
    >>> import numpy as np, pathlib, tempfile
    >>> from sklearn.linear_model import Ridge
    >>> from shiftcps import WeightedConformalRegressor
    >>> X = np.random.default_rng(0).normal(size=(400, 2))
    >>> model = WeightedConformalRegressor(Ridge()).fit(X[:, :1], X.sum(axis=1))
    >>> with tempfile.TemporaryDirectory() as folder:
    ...     model.export(path := pathlib.Path(folder, "model.npz"))
    ...     served = Predictor.load(path)
    >>> np.allclose(served.interval_one([0.5], 0.9), model.predict_interval([[0.5]], 0.9))
    True
    """

    def __init__(self, part: _io.Part) -> None:
        self._parts = parts = Exported.from_part(part)
        schema, server = parts.schema, _engine.load(_engine.backend()).Server
        self._server = server and server(part, list(keys_of(schema)), partial(cell_of, schema))

    @classmethod
    def load(cls, path: str | PathLike[str]) -> Self:
        """Read a file from an estimator's `export`. It runs no code from the file.

        Raises
        ------
        ValueError
            If the file is damaged, inconsistent or from a newer release.
        """
        return _io.read(path, cls)

    @property
    def embeds_model(self) -> bool:
        """Whether the file holds the wrapped model. If not, every call needs its outputs."""
        return bool(self._parts.learners)

    @property
    def needs(self) -> tuple[str, ...]:
        """The arguments that every call must give, for parts that could not be saved."""
        return tuple(filter(None, self._parts.arguments))

    @property
    def columns(self) -> tuple[Hashable, ...]:
        """The columns' names, in order. Those of an array are x0, x1, ..."""
        return keys_of(self._parts.schema)

    @property
    def classes_(self) -> Vector:
        """A classifier's classes, in the order of its sets."""
        if self._parts.classes is None:
            raise AttributeError("a regressor has no classes")
        labels = self._parts.classes.labels
        return np.array(labels, object if len({type(each) is str for each in labels}) > 1 else None)

    def predict(self, X: Any, **supplied: Any) -> Vector:
        """Give the (m,) point predictions or medians, or the most probable classes."""
        parts, rows = self._parts, self._prepare(X, supplied)
        if parts.classes:
            return np.asarray(self.classes_[parts.classes.scores(rows.outputs).argmin(axis=1)])
        centres = rows.wrapped[:, 0] if parts.tempering else parts.centres(rows.outputs)
        return centres.clip(*parts.y_range)

    def predict_distribution(self, X: Any, **supplied: Any) -> PredictiveDistribution:
        """Give a calibrated distribution for each row.

        Parameters
        ----------
        X : array-like of shape (m, d)
            A frame, or a list of mappings, may have its columns in any order.
        **supplied
            The arguments that `needs` names.
        """
        return self._distribution(self._prepare(X, supplied)).like(X)

    def predict_interval(self, X: Any, confidence: ArrayLike = 0.9, **supplied: Any) -> Array:
        """Give (m, 2) central intervals, or (m, k, 2) for k confidences."""
        return self._distribution(self._prepare(X, supplied)).interval(confidence)

    def predict_proba(self, X: Any, **supplied: Any) -> Array:
        """Give a classifier's (m, classes) probabilities."""
        if self._parts.classes is None or self._parts.classes.conformity == "given":
            raise TypeError("this file has no probabilities of classes")
        return self._prepare(X, supplied).outputs

    def predict_p(self, X: Any, **supplied: Any) -> Array:
        """Give a classifier's (m, classes) p-values, without smoothing."""
        return self._of_classes(ClassSystem.p_values, self._prepare(X, supplied))

    def predict_set(self, X: Any, confidence: float = 0.9, **supplied: Any) -> Mask:
        """Say which classes are in each row's set, (m, classes), in the order of `classes_`."""
        return self._of_classes(ClassSystem.sets, self._prepare(X, supplied), confidence=confidence)

    def interval_one(
        self, row: Any, confidence: float = 0.9, **supplied: Any
    ) -> tuple[float, float]:
        """Give one row's central interval. An infinite bound comes without a warning.

        Parameters
        ----------
        row : sequence of length d, or mapping
            A value for every column, in order or by name. None and NaN are missing values.
        confidence : float, default=0.9
        **supplied
            This row's values of what `needs` names.
        """
        if self._server:
            try:
                given = self._of_one(supplied) if supplied else _NOTHING
                return self._server.interval(plain_row(row, self._parts.schema), confidence, given)
            except _ANY_FAULT:
                pass  # What follows gives the same answer, or says what is wrong.
        confidence = floats.scalar(confidence, "confidence", floats.PROBABILITY)
        bounds = self._distribution(self._prepare_one(row, supplied)).quiet().interval(confidence)
        return bounds.item(0), bounds.item(1)

    def set_one(self, row: Any, confidence: float = 0.9, **supplied: Any) -> Mask:
        """Say which classes are in one row's set, (classes,). Arguments are as `interval_one`'s."""
        if self._server:
            try:
                given = self._of_one(supplied) if supplied else _NOTHING
                return self._server.set(plain_row(row, self._parts.schema), confidence, given)
            except _ANY_FAULT:
                pass
        rows = self._prepare_one(row, supplied)
        return np.asarray(
            self._of_classes(ClassSystem.sets, rows, confidence=confidence, warn=False)[0]
        )

    def __repr__(self) -> str:
        task = "regressor" if self._parts.classes is None else "classifier"
        needs = f", needs {', '.join(self.needs)}" * bool(self.needs)
        return f"<Predictor: {task} of {self._parts.schema.width} columns{needs}>"

    def __reduce__(self) -> tuple[Any, ...]:
        return type(self), (self._parts.to_part(),)

    def _prepare(self, X: Any, supplied: Mapping[str, Any]) -> Prepared:
        parts, given = self._parts, _checked(supplied, self._parts.arguments)
        floats.refuse_lazy(X, "X")
        if isinstance(X, list) and X and isinstance(X[0], Mapping):
            X = list(map(partial(in_order, keys=self.columns), X))
        return parts.prepare(parts.schema.read_in_place(X, "X", parts.columns), given)

    def _prepare_one(self, row: Any, supplied: Mapping[str, Any]) -> Prepared:
        parts, (outputs, ratio, sigma, bin) = self._parts, self._of_one(supplied)
        cells = row_cells(plain_row(row, parts.schema), parts.schema, parts.columns)
        return parts.prepare(cells, Supplied(outputs and [outputs], ratio, sigma, bin))

    def _of_one(self, supplied: Mapping[str, Any]) -> Supplied:
        name, *others = self._parts.arguments
        names = Supplied(name, *(each and each.removesuffix("s") for each in others))
        outputs, *values = _checked(supplied, names)
        if name:
            outputs = [outputs] if isinstance(outputs, float) else np.ravel(outputs).tolist()
        return Supplied(outputs, *values)

    def _distribution(self, rows: Prepared) -> PredictiveDistribution:
        system, labels = self._parts.system, self._parts.range
        shared: Any = {"likelihood_ratios": rows.weights, "bins": rows.bins}
        found: PredictiveDistribution
        if isinstance(system, QuantileSystem):
            found = system.predict(rows.outputs, **shared)
        elif isinstance(system, PredictiveSystem):
            found = system.predict(rows.outputs[:, 0], sigmas=rows.sigmas, **shared)
        else:
            raise TypeError("a classifier gives sets, not bounds: call predict_set or set_one")
        assert labels is not None
        return found.within(*labels.ends(rows.beyond), whole=labels.whole)

    def _of_classes(self, query: Any, rows: Prepared, **options: Any) -> Vector:
        classes, ratio, weights = self._parts.classes, self._parts.weights.ratio, rows.weights
        if classes is None:
            raise TypeError("a regressor gives intervals, not sets: call predict_interval")
        if ratio.by_class is not None:
            weights = np.nan_to_num(ratio.by_class * ratio.scale)[None]
        options |= {"likelihood_ratios": weights, "bins": rows.bins}
        answers: Vector = query(self._parts.system, classes.scores(rows.outputs), **options)
        if ratio.by_class is not None:
            answers[:, np.isnan(ratio.by_class)] = 1  # No class of unknown ratio is ruled out.
        return answers


_NOTHING = Supplied()


def _checked(supplied: Mapping[str, Any], names: Supplied) -> Supplied:
    """Put the caller's arguments in order, if they are exactly those named."""
    for name, value in supplied.items():
        if value is not None and name not in names:
            needs = ", ".join(filter(None, names)) or "nothing but the features"
            raise ValueError(f"{name} is not used: this file takes {needs}")
    for name, part in zip(names, _PARTS, strict=True):
        if name and supplied.get(name) is None:
            raise ValueError(f"{name} must be given, since the {part} is not in the file")
    return Supplied(*map(supplied.get, names))
