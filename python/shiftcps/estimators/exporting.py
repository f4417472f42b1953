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
from ..export.features import Feature, UnsupportedError
from ..ratios.kinds import Ratio
from ..ratios.model import TableRatio
from ..scores import aps, hinge, margin, raps
from ..serving.bins import Bins, row_keys
from ..serving.classes import Classes
from ..serving.exported import Difficulty, Exported, Supplied
from ..serving.learner import Learner, Reins
from ..serving.predictor import Predictor
from ..serving.single_rows import cell_of
from ..serving.weights import Weights
from ..shapes import LabelRange
from .fitting.fitted import Fitted
from .fitting.records import Outputs
from .fitting.source import checked_rows
from .models.blended import BlendedModel
from .models.boosters import TableBooster
from .models.classes import ClassModel
from .models.point import PointModel
from .models.quantiles import QuantileModel
from .models.shaped import ShapedModel
from .wrapped.calls import call, predictions

#: A copy of the model is compared with it on at most this many rows.
_TRIAL_ROWS = 2000


def export(fitted: Fitted, path: str | PathLike[str], X: Any) -> None:
    """Write every part that can be saved, and name those that cannot."""
    system, model = getattr(fitted.system, "system", fitted.system), _unblended(fitted.models[0])
    is_known = isinstance(model, PointModel | ShapedModel | QuantileModel | ClassModel)
    if not is_known or not isinstance(system, PredictiveSystem | QuantileSystem | ClassSystem):
        raise TypeError("export is for an estimator with one model and one label a row")
    draft = _Draft(fitted, _trial_rows(fitted, X))
    exported = draft.exported(system)
    root = exported.to_part()
    Predictor(_io.decode(_io.encode(root)))  # Never replace a file with one that would be refused.
    _io.write(path, root)
    needs = {name: draft.reasons[at] for at, name in exported.arguments._asdict().items() if name}
    if needs:
        notes = "".join(f"\n- {name}: {reason}." for name, reason in needs.items())
        caller.warn(f"The file lacks these, so the server must give them:{notes}", UserWarning)


def _unblended(model: Any) -> Any:
    return model.inner if isinstance(model, BlendedModel) else model


def _trial_rows(fitted: Fitted, X: Any) -> Any:
    if X is not None:
        X = checked_rows(fitted.schema, collected(X))
    elif fitted.scored is not None:
        X = fitted.scored.source.X
    if X is None or not (rows := row_count(X)):
        raise ValueError(
            "export checks its copy of the model on real rows, and a saved estimator has none. "
            "Give some as X."
        )
    return take_rows(X, np.arange(0, rows, -(-rows // _TRIAL_ROWS)))


class _Draft:
    """Converts the parts one by one, and says what the server gives for each that stays out."""

    def __init__(self, fitted: Fitted, X: Any) -> None:
        self.fitted, self.schema, self.X = fitted, fitted.schema, X
        self.model: Any = fitted.models[0]
        self.reasons: dict[str, str] = {}

    def exported(self, system: System) -> Exported:
        model, tempering = self.model, getattr(self.fitted.ratio, "tempering", None)
        classes = self._classes() if isinstance(system, ClassSystem) else None
        takes_scores = classes is not None and classes.conformity == "given"
        learners = () if takes_scores else self._attempt("outputs", "estimator_", self._learners)
        low, high = self.fitted.y_range
        ends = -inf if low is None else low, inf if high is None else high
        names = [name if type(name) is int else str(name) for name in self.schema.names or ()]
        bins, levels = self._bins(system, not takes_scores), [0]
        if isinstance(model, QuantileModel):
            levels = model.levels.tolist()
        exported = Exported(
            replace(self.schema, names=tuple(names) or None),
            system.with_numbered_bins() if bins and bins.source == "columns" else system,
            len(classes.labels if classes else levels),
            learners or (),
            self._weights(is_tempered=tempering is not None),
            self._difficulty(getattr(model, "difficulty", None)),
            bins,
            tempering,
            getattr(model, "shape", None),
            getattr(model, "blend", None),
            None if classes else model.ends if tempering else LabelRange(*ends, *ends),
            classes,
            self._reins(),
            ends,
        )
        return self._with_ties_kept(exported) if classes else exported

    def _attempt(self, part: str, owner: str, build: Callable[[], Any]) -> Any:
        try:
            return build()
        except UnsupportedError as error:
            self.reasons[part] = f"the outputs of {owner}, which is not copied since {error}"
            return None

    def _learners(self) -> tuple[Learner, ...]:
        model = _unblended(self.model)
        if isinstance(model, QuantileModel):
            is_list = isinstance(model.estimator, list | tuple)
            return tuple(map(self._copy, model.estimator if is_list else [model.estimator]))
        if not isinstance(model, ClassModel):
            return (self._copy(model.estimator, partial(predictions, model.estimator)),)
        if model.own_columns is not None:
            raise UnsupportedError("the labels have a class that it was not trained on")
        return (self._copy(model.estimator, lambda X: model.outputs(X).values),)

    def _copy(self, model: Any, predict: Callable[[Any], Array] | None = None) -> Learner:
        predict = predict or (lambda X: np.asarray(call(model, "predict", X), float))
        if not isinstance(model, TableBooster):
            of_quantiles = isinstance(self.model, QuantileModel)
            return embed(model, predict, self.schema, self.X, of_quantiles=of_quantiles)
        features = [Feature(column) for column in range(self.schema.width)]
        for column, levels in model.levels_.items():
            features[column] = features[column].coded(levels)
        return embed(model.booster_, predict, self.schema, self.X, features)

    def _reins(self) -> Reins | None:
        if not len(columns := getattr(getattr(self.model, "reins", None), "columns", ())):
            return None
        reins = self.model.reins
        if "outputs" in self.reasons:
            ranges = zip(map(self.schema.name, columns), reins.values, strict=True)
            self.reasons["outputs"] += (
                ". First clip each row to these ranges, or one far outside them gets no bounds: "
                + ", ".join(f"{name} from {low} to {high}" for name, (low, high) in ranges)
            )
        return Reins(reins.columns, reins.low, reins.high)

    def _difficulty(self, difficulty: Any) -> Difficulty | None:
        def learner() -> Learner:
            function = difficulty.function
            model = function.args[0] if isinstance(function, partial) and function.args else None
            model = getattr(function, "__self__", model)
            if difficulty.floor is None or not hasattr(model, "predict"):
                raise UnsupportedError("it is a function")
            return self._copy(model)

        if difficulty is None:
            return None
        return Difficulty(self._attempt("sigmas", "difficulty_", learner), difficulty.floor or 0.0)

    def _weights(self, is_tempered: bool) -> Weights:
        ratio, function = self.fitted.ratio, self.fitted.ratio.function
        rule = Ratio(ratio.kind, None, None, ratio.by_class, ratio.scale, ratio.pooling, ratio.cap)
        if ratio.learner:
            function = getattr(function, "learnt", ratio.learner.ratio_).function
        if isinstance(function, TableRatio) and function.schema == self.schema:
            return Weights(rule, function.model, ratio.learner.clip_ if ratio.learner else (0, inf))
        if ratio.kind in ("given", "known"):
            self.reasons["ratios"] = "from the function or the values that calibration was given"
        elif ratio.kind == "learnt":
            self.reasons["ratios"] = (
                f"the outputs of {'fitted_.ratio.function' if is_tempered else 'ratio_'}, which "
                "is not copied since it reads text, other columns or your own classifier"
            )
            rule = rule if is_tempered else Ratio()  # `ratio_` has applied the rule already.
        return Weights(replace(rule, kind="given") if "ratios" in self.reasons else rule)

    def _bins(self, system: System, has_outputs: bool) -> Bins | None:
        if (binning := self.fitted.binning) is None:
            return None
        if binning.source in ("prediction", "difficulty") and has_outputs:
            # Given outputs that mark each position, the model shows which two span its spread.
            marks = np.eye(len(getattr(self.model, "levels", [0])))
            signs = self.model.centres_and_spreads(Outputs(marks))[1] if len(marks) > 1 else marks
            return Bins(binning.source, binning.rule, int(signs.argmin()), int(signs.argmax()))
        if binning.source == "column":
            names, width = self.schema.names or (), self.schema.width
            columns = [
                names.index(key) if isinstance(key, str) else key % width for key in binning.rule
            ]
            labels: Any = [label if len(columns) > 1 else [label] for label in system.bins or ()]
            cells = np.array([list(map(self._cell, columns, label)) for label in labels])
            if len(np.unique(row_keys(cells))) == len(cells):
                return Bins("columns", columns=np.array(columns, np.int64), cells=cells)
        self.reasons["bins"] = "the outputs of binning_"
        return Bins("given")

    def _cell(self, column: int, label: Any) -> float:
        is_missing = isinstance(label, str) and label == MISSING_TEXT
        return np.nan if is_missing else cell_of(self.schema, column, label)

    def _classes(self) -> Classes:
        conformity, options = self.fitted.system.conformity, {}
        if isinstance(conformity, partial) and conformity.func is raps:
            options, conformity = conformity.keywords, raps
        labels = self.model.labels.tolist()
        if conformity is hinge or conformity is margin:
            return Classes(labels, conformity.__name__)
        if conformity is aps or conformity is raps:
            options = (
                (raps.__kwdefaults__ or {})
                | options
                | ({"penalty": 0} if conformity is aps else {})
            )
            return Classes(labels, "raps", float(options["penalty"]), int(options["free_ranks"]))
        self.reasons["outputs"] = "the outputs of your conformity function"
        return Classes(labels, "given")

    def _with_ties_kept(self, exported: Exported) -> Exported:
        """Lower the calibration's plausibilities by more than a copy's rounding.

        Otherwise every row that ties with the threshold could lose its class.
        """
        cells, own = self.schema.read(self.X), self.model.outputs(self.X).values
        error = 0.0
        if exported.learners:
            found = replace(exported, bins=None).prepare(cells, Supplied(ratios=1.0)).outputs
            error = np.abs(found - own).max()
        part = exported.system.to_part()
        table = part.fields["table"].fields
        table["scores"] = table["scores"] - max(4 * error, 1e-13)
        return replace(exported, system=System.from_part(part))
