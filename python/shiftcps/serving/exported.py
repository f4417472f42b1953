"""All that an exported file holds, and the way from cells to a system's arguments.

It is the twin of ``src/model``.
"""

from collections.abc import Callable
from dataclasses import dataclass
from typing import Any, NamedTuple, Self, TypeVar, get_args

import numpy as np

from .._engine.caching import cached_property
from .._inputs import floats
from .._inputs.columns import Kind
from .._inputs.rows import dense
from .._inputs.tables import Schema
from .._io import Part
from .._typing import Array, Floats, Indices, Mask
from ..distributions import ClassSystem, PredictiveSystem, QuantileSystem, System
from ..ratios.maps import require
from ..scores import medians, probability_matrix
from ..shapes import LabelRange, Shape, Tempering
from ..shapes.blend import ClassBlend
from .bins import Bins
from .classes import Classes
from .learner import Learner, Reins
from .weights import Weights

T = TypeVar("T")


class Difficulty(NamedTuple):
    """Sigmas are the learner's outputs, raised to `floor`. Without one, the caller gives them."""

    learner: Learner | None
    floor: float = 0.0


class Supplied(NamedTuple):
    """What the caller gives in place of the parts that could not be saved."""

    outputs: Any = None
    ratios: Any = None
    sigmas: Any = None
    bins: Any = None


class Prepared(NamedTuple):
    """Rows as the system takes them."""

    #: Predictions, (m, 1), or sorted quantiles or class probabilities, (m, k).
    outputs: Array
    weights: Floats | None
    sigmas: Floats | None
    bins: Any
    beyond: Mask
    #: The wrapped model's own outputs, before a shape or a blend.
    wrapped: Array


@dataclass(frozen=True, eq=False)
class Exported:
    """A fitted estimator as plain data. ``docs/file-format.md`` describes the parts."""

    schema: Schema
    system: System
    #: The number of the wrapped model's outputs.
    outputs: int
    #: Their outputs stand side by side. Without any, the caller gives those.
    learners: tuple[Learner, ...]
    weights: Weights
    difficulty: Difficulty | None = None
    bins: Bins | None = None
    tempering: Tempering | None = None
    shape: Shape | None = None
    blend: ClassBlend | None = None
    range: LabelRange | None = None
    classes: Classes | None = None
    reins: Reins | None = None
    #: What point predictions are clipped to.
    y_range: tuple[float, float] = (-np.inf, np.inf)

    @cached_property
    def columns(self) -> Indices:
        """The columns that some part reads."""
        sigma = self.difficulty and self.difficulty.learner
        parts: list[Any] = [self.weights.model, self.tempering, self.shape, self.bins, self.reins]
        parts.append(self.blend and self.blend.maps)
        used = [each.used_columns() for each in (*self.learners, sigma) if each]
        used += [part.columns.tolist() for part in parts if part]
        return np.array(sorted({column for own in used for column in own}), np.int64)

    @cached_property
    def arguments(self) -> Supplied:
        """The name of each argument that the caller must give, or None."""
        name = "y_hat" if self.classes is None else "probabilities"
        name = "scores" if self.classes and self.classes.conformity == "given" else name
        return Supplied(
            None if self.learners else name,
            "likelihood_ratios" if self.weights.ratio.kind == "given" else None,
            "sigmas" if self.difficulty and not self.difficulty.learner else None,
            "bins" if self.bins and self.bins.source == "given" else None,
        )

    def prepare(self, cells: Any, supplied: Supplied) -> Prepared:
        """Run every part but the system."""
        rows, outputs = cells.shape[0], self._outputs(cells, supplied.outputs)
        wrapped, sigmas, beyond = outputs, supplied.sigmas, np.zeros(rows, bool)
        if self.difficulty and self.difficulty.learner:
            learnt = _answered(self.difficulty.learner.evaluate(cells))
            sigmas = np.maximum(learnt[:, 0], self.difficulty.floor)
        elif self.difficulty:
            sigmas = floats.column(sigmas, "sigmas", floats.POSITIVE, rows)
        if supplied.ratios is None:
            ratios = self.weights.ratios(cells)
        else:
            given = floats.column(supplied.ratios, "likelihood_ratios", floats.RATIO, rows)
            ratios = np.full(rows, given)
        ratios = np.asarray(self.weights.ratio.weigh(ratios))
        if self.shape:
            outputs = self.shape.knots(
                cells, outputs[:, 0], ratios if self.tempering else np.ones(rows)
            )
        elif self.blend:
            outputs = self.blend.evaluate(cells, outputs)
        elif isinstance(self.system, QuantileSystem):
            outputs = self.system.checked(outputs)
        if self.tempering:
            beyond = self.tempering.beyond(cells, ratios)
            if self.reins and not self.learners:
                beyond |= self.reins.far(cells)
            ratios = self.tempering.weights(ratios, beyond)
        weights = ratios if self.system.given.ratios else None
        bins = self._bins(cells, outputs, sigmas) if supplied.bins is None else supplied.bins
        return Prepared(outputs, weights, sigmas, bins, beyond, wrapped)

    def centres(self, outputs: Array) -> Array:
        """Return the predictions, the medians of quantiles, or the highest probabilities."""
        if not isinstance(self.system, QuantileSystem):
            return np.asarray(outputs.max(axis=1))
        return medians(outputs, self.system.levels)

    def to_part(self) -> Part:
        """Describe the estimator for a file."""
        names = ("weights", "bins", "tempering", "shape", "blend", "range", "classes", "reins")
        learner, floor = self.difficulty or (None, None)
        difficulty = Part("difficulty", learner=learner and learner.to_part(), floor=floor)
        return Part(
            "model",
            names=self.schema.names and list(self.schema.names),
            kinds=list(self.schema.kinds),
            columns=self.columns,
            outputs=self.outputs,
            y_range=np.array(self.y_range, float),
            learners=[each.to_part() for each in self.learners],
            difficulty=self.difficulty and difficulty,
            **{name: (own := getattr(self, name)) and own.to_part() for name in names},
            system=self.system.to_part(),
        )

    @classmethod
    def from_part(cls, part: Part) -> Self:
        """Check and rebuild what `to_part` gave."""
        if part.kind != "model":
            raise ValueError("it holds no exported estimator. A saved system has its own load")
        kinds = tuple(part.each("kinds", str))
        names = tuple(part.get("names", list)) if "names" in part else None
        require(part, {*kinds} <= {*get_args(Kind)}, {*map(type, names or ())} <= {str, int})
        require(part, names is None or len({*names}) == len(names) == len(kinds))

        def optional(name: str, build: Callable[[Part], T], within: Part = part) -> T | None:
            return build(within.get(name, Part)) if name in within else None

        def difficulty(own: Part) -> Difficulty:
            return Difficulty(optional("learner", Learner.from_part, own), own.get("floor", float))

        exported = cls(
            Schema(names, kinds),
            System.from_part(part.get("system", Part)),
            part.get("outputs", int),
            tuple(map(Learner.from_part, part.each("learners", Part))),
            Weights.from_part(part.get("weights", Part)),
            optional("difficulty", difficulty),
            optional("bins", Bins.from_part),
            optional("tempering", Tempering.from_part),
            optional("shape", Shape.from_part),
            optional("blend", ClassBlend.from_part),
            optional("range", LabelRange.from_part),
            optional("classes", Classes.from_part),
            optional("reins", Reins.from_part),
            tuple(part.array("y_range", float).tolist()),
        )
        columns = part.array("columns", np.int64)
        if not exported._is_consistent() or not np.array_equal(columns, exported.columns):
            raise ValueError("its parts do not match each other, or its columns")
        return exported

    def _is_consistent(self) -> bool:
        system, ratio = self.system, self.weights.ratio
        refined = len(self.shape.levels) if self.shape else self.outputs
        if isinstance(system, ClassSystem):
            counts: list[Any] = [self.classes and self.classes.labels, ratio.by_class]
            counts.append(self.blend and self.blend.offsets)
            fits = bool(self.classes) and not (self.shape or self.difficulty)
            fits &= all(len(each) == self.outputs for each in counts if each is not None)
            fits &= all((column or 0) < self.outputs for _, column in system.groups)
        else:
            count = len(system.levels) if isinstance(system, QuantileSystem) else 1
            fits = isinstance(system, PredictiveSystem | QuantileSystem) and refined == count
            fits &= bool(self.range) and not (self.classes or self.blend or ratio.kind == "class")
        sigma = self.difficulty and self.difficulty.learner
        is_weighted = ratio.kind != "none" or bool(self.tempering)
        return bool(
            fits
            and len(self.y_range) == 2
            and system.given == (is_weighted, bool(self.difficulty), bool(self.bins))
            and (self.columns < self.schema.width).all()
            and sum(len(each.intercept) for each in self.learners) in (0, self.outputs)
            and (not self.bins or self.bins.last < refined)
            and (self.outputs == 1 if self.shape else self.outputs > 0)
            and (not sigma or len(sigma.intercept) == 1)
        )

    def _outputs(self, cells: Any, given: Any) -> Array:
        if self.learners:
            cells = self.reins(cells) if self.reins else cells
            each = [learner.evaluate(cells) for learner in self.learners]
            return _answered(each[0] if len(each) == 1 else np.hstack(each))
        name, shape = self.arguments.outputs, (cells.shape[0], self.outputs)
        read = probability_matrix if name == "probabilities" else floats.array
        outputs = read(given, name)
        outputs = outputs.reshape(-1, 1) if outputs.ndim < 2 and self.outputs == 1 else outputs
        if outputs.shape != shape:
            raise ValueError(f"{name} must have shape {shape}, but has shape {outputs.shape}")
        return outputs

    def _bins(self, cells: Any, outputs: Array, sigmas: Any) -> Indices | None:
        if self.bins is None:
            return None
        if self.bins.source == "columns":
            return self.bins.of_cells(dense(cells[:, self.bins.columns]))
        spreads = (
            outputs[:, self.bins.last] - outputs[:, self.bins.first] if sigmas is None else sigmas
        )
        return self.bins.of_numbers(self.centres(outputs), np.full(len(outputs), spreads))


def _answered(outputs: Array) -> Array:
    if not np.isfinite(outputs).all():
        raise ValueError(
            f"the model has no answer for row {np.isfinite(outputs).all(axis=1).argmin()}, which "
            "has a missing, infinite or unknown value that it was not made to take"
        )
    return outputs
