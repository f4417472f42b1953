"""From a fitted estimator's record to the plain data that `Predictor` serves."""

from collections.abc import Callable
from dataclasses import replace
from functools import partial
from math import inf
from os import PathLike
from typing import Any

import numpy as np

from .. import _io
from .._inputs import caller
from .._inputs.columns import MISSING_TEXT
from .._inputs.rows import collected, row_count, take_rows
from .._typing import Array
from ..distributions import ClassSystem, PredictiveSystem, QuantileSystem, System
from ..export.embedding import embed
from ..export.features import UnsupportedError
from ..ratios.kinds import Ratio
from ..ratios.model import TableRatio
from ..scores import aps, hinge, margin, raps
from ..serving.bins import Bins, row_keys
from ..serving.classes import Classes
from ..serving.exported import Difficulty, Exported, Supplied
from ..serving.learner import Learner
from ..serving.predictor import Predictor
from ..serving.single_rows import cell_of
from ..serving.weights import Weights
from ..shapes import LabelRange
from .fitting.fitted import Fitted
from .fitting.source import checked_rows
from .models.classes import ClassModel
from .models.point import PointModel
from .models.quantiles import QuantileModel
from .wrapped.calls import call

#: A copy of the model is compared with it on at most this many rows.
_TRIAL_ROWS = 2000


def export(fitted: Fitted, path: str | PathLike[str], X: Any) -> None:
    """Write every part that can be saved, and name those that cannot."""
    model: Any = fitted.models[0]
    system = getattr(fitted.system, "system", fitted.system)
    is_known = isinstance(model, PointModel | QuantileModel | ClassModel)
    if not is_known or not isinstance(system, PredictiveSystem | QuantileSystem | ClassSystem):
        raise TypeError("export is for an estimator with one model and one label a row")
    draft = _Draft(fitted, _trial_rows(fitted, X))
    exported = draft.exported(model, system)
    root = exported.to_part()
    Predictor(_io.decode(_io.encode(root)))  # Never replace a file with one that would be refused.
    _io.write(path, root)
    if draft.reasons:
        notes = (
            f"{name} ({draft.reasons[part]})"
            for part, name in exported.arguments._asdict().items()
            if name
        )
        caller.warn(f"The server must give these for each row: {'; '.join(notes)}.", UserWarning)


def _trial_rows(fitted: Fitted, X: Any) -> Any:
    if X is None and fitted.scored is None:
        raise ValueError(
            "export checks its copy of the model on real rows, and this estimator was saved "
            "without them. Give some as X."
        )
    X = (
        checked_rows(fitted.schema, collected(X))
        if X is not None
        else fitted.with_rows("").source.X
    )
    if not (rows := row_count(X)):
        raise ValueError("X has no rows to check the copy of the model on")
    return take_rows(X, np.arange(0, rows, -(-rows // _TRIAL_ROWS)))


class _Draft:
    """Converts the parts one by one, and keeps the reason for each that must stay out."""

    def __init__(self, fitted: Fitted, X: Any) -> None:
        self.fitted, self.schema, self.X = fitted, fitted.schema, X
        self.reasons: dict[str, str] = {}

    def exported(self, model: Any, system: System) -> Exported:
        classes = self._classes(model) if isinstance(model, ClassModel) else None
        learners: tuple[Learner, ...] = ()
        if "outputs" not in self.reasons:
            learners = self._attempt("outputs", "the model", self._learners, model) or ()
        low, high = self.fitted.y_range
        ends = -inf if low is None else low, inf if high is None else high
        names = self.schema.names and tuple(
            n if type(n) is int else str(n) for n in self.schema.names
        )
        bins = self._bins(system, has_outputs=not classes or classes.conformity != "given")
        exported = Exported(
            replace(self.schema, names=names),
            system.with_numbered_bins() if bins and bins.source == "columns" else system,
            np.reshape(model.outputs(self.X).values[0], -1).size,
            learners,
            self._weights(),
            self._difficulty(getattr(model, "difficulty", None)),
            bins,
            range=None if classes else LabelRange(*ends, *ends),
            classes=classes,
        )
        return self._with_ties_kept(exported) if classes else exported

    def _attempt(self, part: str, what: str, build: Callable[..., Any], *arguments: Any) -> Any:
        try:
            return build(*arguments)
        except UnsupportedError as error:
            self.reasons[part] = f"{what} is not in the file, since {error}"
            return None

    def _learners(self, model: Any) -> tuple[Learner, ...]:
        if isinstance(model, QuantileModel):
            listed = (
                model.estimator if isinstance(model.estimator, list | tuple) else [model.estimator]
            )
            return tuple(
                embed(each, partial(_predict, each), self.schema, self.X) for each in listed
            )
        if isinstance(model, PointModel):
            model = replace(model, difficulty=None)
        elif model.own_columns is not None:
            raise UnsupportedError("the labels have a class that it was not trained on")
        return (embed(model.estimator, lambda X: model.outputs(X).values, self.schema, self.X),)

    def _difficulty(self, difficulty: Any) -> Difficulty | None:
        def learner() -> Learner:
            function = difficulty.function
            model = function.args[0] if isinstance(function, partial) and function.args else None
            model = getattr(function, "__self__", model)
            if difficulty.floor is None or not hasattr(model, "predict"):
                raise UnsupportedError("it is a function")
            return embed(model, partial(_predict, model), self.schema, self.X)

        if difficulty is None:
            return None
        return Difficulty(
            self._attempt("sigmas", "the difficulty", learner), difficulty.floor or 0.0
        )

    def _weights(self) -> Weights:
        ratio = self.fitted.ratio
        rule = Ratio(ratio.kind, None, None, ratio.by_class, ratio.scale, ratio.pooling, ratio.cap)
        function = ratio.learner.ratio_.function if ratio.learner else ratio.function
        if isinstance(function, TableRatio) and function.schema == self.schema:
            return Weights(rule, function.model, ratio.learner.clip_ if ratio.learner else (0, inf))
        if ratio.kind not in ("given", "known", "learnt"):
            return Weights(rule)
        self.reasons["ratios"] = {
            "given": "as at calibration",
            "known": "the values of the function that is its ratio",
            "learnt": "the values of ratio_, which reads text, other columns or your own classifier",
        }[ratio.kind]
        # The values of `ratio_` have been through the rule already.
        return Weights(Ratio("given") if ratio.kind == "learnt" else replace(rule, kind="given"))

    def _bins(self, system: System, has_outputs: bool) -> Bins | None:
        if (binning := self.fitted.binning) is None:
            return None
        if binning.source in ("prediction", "difficulty") and has_outputs:
            return Bins(binning.source, binning.rule)
        if binning.source == "column":
            names, width = self.schema.names or (), self.schema.width
            columns = [
                names.index(key) if isinstance(key, str) else key % width for key in binning.rule
            ]
            labels = [label if len(columns) > 1 else [label] for label in system.bins or ()]
            cells = np.array([list(map(self._cell, columns, label)) for label in labels])  # type: ignore[call-overload]
            if len(np.unique(row_keys(cells))) == len(cells):
                return Bins("columns", columns=np.array(columns, np.int64), cells=cells)
        self.reasons["bins"] = "the values of binning_"
        return Bins("given")

    def _cell(self, column: int, label: Any) -> float:
        is_missing = isinstance(label, str) and label == MISSING_TEXT
        return np.nan if is_missing else cell_of(self.schema, column, label)

    def _classes(self, model: ClassModel) -> Classes:
        conformity, options = self.fitted.system.conformity, {}
        if isinstance(conformity, partial) and conformity.func is raps:
            conformity, options = raps, conformity.keywords
        labels = model.labels.tolist()
        if conformity is hinge or conformity is margin:
            return Classes(labels, conformity.__name__)
        if conformity is aps or conformity is raps:
            options = (
                (raps.__kwdefaults__ or {})
                | options
                | ({"penalty": 0} if conformity is aps else {})
            )
            return Classes(labels, "raps", float(options["penalty"]), int(options["free_ranks"]))
        self.reasons["outputs"] = "your conformity function's, of the probabilities"
        return Classes(labels, "given")

    def _with_ties_kept(self, exported: Exported) -> Exported:
        """Lower the calibration's plausibilities by more than a copy's rounding.

        Otherwise every row that ties with the threshold could lose its class.
        """
        error = 0.0
        if exported.learners:
            alone = replace(exported, bins=None)
            found = alone.prepare(self.schema.read(self.X), Supplied(ratios=1.0)).outputs
            error = np.abs(found - self.fitted.models[0].outputs(self.X).values).max()
        part = exported.system.to_part()
        table = part.fields["table"].fields
        table["scores"] = table["scores"] - max(4 * error, 1e-13)
        return replace(exported, system=System.from_part(part))


def _predict(model: Any, X: Any) -> Array:
    return np.asarray(call(model, "predict", X), float)
