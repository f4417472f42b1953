"""A system's checked scores: the engine's table, and what is derived from it on demand."""

from collections.abc import Sequence
from typing import Any, NamedTuple, Self

import numpy as np

from .. import _engine
from .._engine.caching import cached_property
from .._engine.protocol import Table
from .._inputs import floats
from .._inputs.labels import Labels
from .._io import Part, check_labels, check_version
from .._typing import Array, Backend, Codes, Given, Indices
from .segments import Segments

#: The most calibration rows in one system, so that positions in its table fit 32 bits.
MAX_POINTS = 500_000_000
OPTIONAL_INPUTS = "likelihood_ratios", "sigmas", "bins"


class Columns(NamedTuple):
    """Calibration rows, sorted by bin and score."""

    scores: Array
    ratios: Array | None
    codes: Codes | None


class Points(NamedTuple):
    """Sorted scores, weights that sum to one in each bin that has any, and the bins' edges."""

    scores: Array
    weights: Array
    edges: Indices


def effective_size(ratios: Array) -> float:
    """Return Kish's effective sample size, for ratios that are not all zero."""
    scaled = ratios / ratios.max()
    return float(scaled.sum() ** 2 / np.square(scaled).sum())


def check_size(rows: int, name: str) -> None:
    """Refuse a calibration set that is empty or too large."""
    if not rows:
        raise ValueError(f"{name} is empty: calibration needs at least one row")
    if rows > MAX_POINTS:
        raise ValueError(f"{name} has {rows:,} rows, but a system holds at most {MAX_POINTS:,}")


def check_given(name: str, value: Any, expected: bool) -> None:
    """Refuse a test row's argument that calibration lacked, or the lack of one that it had."""
    if expected and value is None:
        raise ValueError(f"{name} must be given at prediction, as it was at calibration")
    if not expected and value is not None:
        raise ValueError(f"{name} was not given at calibration, so it cannot be used now")


def checked_scores(
    scores: Any, name: str, likelihood_ratios: Any, *, weightless: bool = False
) -> tuple[Array, Array | None]:
    """Check calibration scores and their ratios, which may all be zero only if `weightless`."""
    floats.refuse_lazy(scores, name)
    if shape := getattr(scores, "shape", None):
        check_size(shape[0], name)  # before a copy is made
    values = floats.vector(scores, name)
    check_size(len(values), name)
    if likelihood_ratios is None:
        return values, None
    ratios = floats.vector(likelihood_ratios, "likelihood_ratios", floats.RATIO, rows=len(values))
    if not (weightless or ratios[0] or ratios.any()):
        raise ValueError(
            "likelihood_ratios are all zero, so no calibration row resembles the target"
        )
    return values, ratios


class Calibration:
    """Checked scores with their ratios and bins. It never changes, so it is freely shared."""

    def __init__(
        self, columns: Columns, labels: Labels | None, scaled: bool, backend: Backend
    ) -> None:
        self.table = _engine.load(backend).Table(*columns, scaled)
        self.size, self.labels, self.backend = len(columns.scores), labels, backend
        self.given = Given(columns.ratios is not None, scaled, columns.codes is not None)

    @classmethod
    def of(
        cls,
        residuals: Any,
        ratios: Any = None,
        sigmas: Any = None,
        bins: Any = None,
        backend: Backend | None = None,
        *,
        weightless: bool = False,
    ) -> Self:
        """Check the arguments of `PredictiveSystem`. With `weightless`, all ratios may be zero."""
        backend = _engine.resolve(backend)
        scores, ratios = checked_scores(residuals, "residuals", ratios, weightless=weightless)
        if sigmas is not None:
            with np.errstate(over="ignore"):
                scores = scores / floats.column(sigmas, "sigmas", floats.POSITIVE, len(scores))
            floats.vector(scores, "residuals / sigmas")
        labels, codes = (None, None) if bins is None else Labels.of_rows(bins, "bins", len(scores))
        return cls(Columns(scores, ratios, codes), labels, sigmas is not None, backend)

    @classmethod
    def merge(cls, parts: Sequence["Calibration"]) -> Self:
        """Pool several calibrations' rows, as if they had been given together in this order."""
        check_size(sum(part.size for part in parts), "the merged calibration set")
        first = parts[0]
        for at, part in enumerate(parts):
            for name, in_first, here in zip(OPTIONAL_INPUTS, first.given, part.given, strict=True):
                if in_first != here:
                    raise ValueError(f"only one of systems 0 and {at} has {name}; all must agree")
        scores, ratios, codes = zip(*(part.columns() for part in parts), strict=True)
        pooled = checked_scores(
            np.concatenate(scores), "scores", np.concatenate(ratios) if first.given.ratios else None
        )
        own_labels = [part.labels.codes for part in parts if part.labels is not None]
        if not own_labels:
            return cls(Columns(*pooled, None), None, first.given.sigmas, first.backend)
        labels = Labels.sorted(label for own in own_labels for label in own)
        renumbered = [
            np.array([labels.codes[label] for label in own], np.uint32)[own_codes]
            for own, own_codes in zip(own_labels, codes, strict=True)
        ]
        columns = Columns(*pooled, np.concatenate(renumbered))
        return cls(columns, labels, first.given.sigmas, first.backend)

    @staticmethod
    def from_part(part: Part, backend: Backend | None) -> "Calibration":
        """Check and rebuild what `to_part` gave."""
        part.expect("table")
        state = {
            "version": 1,
            "scaled": part.get("scaled", bool),
            "labels": labels_of(part),
            "scores": part.array("scores", np.float64),
            "ratios": part.array("ratios", np.float64) if "ratios" in part else None,
            "bins": part.array("bins", np.uint32) if "bins" in part else None,
        }
        return from_state(state, backend)

    def to_part(self) -> Part:
        """Describe the sorted rows for a file."""
        check_labels((fields := self._fields())["labels"])
        return Part("table", **fields)

    def __getstate__(self) -> dict[str, Any]:
        return {"version": 1} | self._fields()

    def __setstate__(self, state: dict[str, Any]) -> None:
        vars(self).update(vars(from_state(state, needs_weight=False)))

    def _fields(self) -> dict[str, Any]:
        scores, ratios, codes = self.columns()
        labels = None if self.labels is None else list(self.labels.codes)
        arrays = {"scores": scores, "ratios": ratios, "bins": codes}
        return {"scaled": self.given.sigmas, "labels": labels, **arrays}

    def columns(self) -> Columns:
        """Return a copy of the rows."""
        scores, ratios, edges = self.table.points()
        codes = None
        if self.given.bins:
            codes = np.repeat(np.arange(len(edges) - 1, dtype=np.uint32), np.diff(edges))
        return Columns(scores, ratios if self.given.ratios else None, codes)

    @cached_property
    def absolute_table(self) -> Table:
        """The table of the scores' absolute values."""
        scores, ratios, codes = self.columns()
        if scores.min() >= 0:
            return self.table
        return _engine.load(self.backend).Table(np.abs(scores), ratios, codes, self.given.sigmas)

    @cached_property
    def effective_sample_size(self) -> float:
        """Kish's effective sample size of all the rows."""
        return effective_size(self.table.points()[1])

    @property
    def weights_by_rank(self) -> Array:
        """All the rows' weights, summing to one, in order of their rank within their own bin."""
        _, ratios, edges = self.table.points()
        ratios /= ratios.max()
        if len(edges) > 2:
            bins = np.repeat(np.arange(len(edges) - 1), np.diff(edges))
            ratios = ratios[np.argsort(np.cumsum(self.points.weights) - bins)]
        return np.asarray(ratios / ratios.sum())

    @cached_property
    def points(self) -> Points:
        """The atoms of each bin."""
        scores, weights, edges = self.table.points()
        for reduce in (np.maximum, np.add):
            divisors = np.repeat(reduce.reduceat(weights, edges[:-1]), np.diff(edges))
            np.divide(weights, divisors, out=weights, where=divisors > 0)
        return Points(scores, weights, edges)

    @cached_property
    def segments(self) -> Segments:
        """Sums over any run of a bin's scores."""
        return Segments(*self.points)

    @cached_property
    def distinct_atoms(self) -> tuple[Array, Array]:
        """The different scores that have weight, and their weights, in a system without bins."""
        scores, weights, _ = self.points
        scores, weights = scores[weights > 0], weights[weights > 0]
        starts = np.flatnonzero(scores != np.append(np.nan, scores[:-1]))
        return scores[starts], np.add.reduceat(weights, starts)

    @cached_property
    def largest_bin(self) -> int:
        """The most rows in any bin."""
        return self.size if self.labels is None else int(np.diff(self.points.edges).max())

    @cached_property
    def moments(self) -> tuple[Array, Array]:
        """Each bin's mean and standard deviation, and NaN for an unseen bin after them."""
        scores, weights, edges = self.points
        starts = edges[:-1]
        means = np.add.reduceat(weights * scores, starts)
        spread = np.sqrt(weights) * (scores - np.repeat(means, np.diff(edges)))
        weighted = np.append(np.add.reduceat(weights, starts) > 0, False)
        mean, deviation = (
            np.where(weighted, np.append(moment, 0), np.nan)
            for moment in (means, np.abs(np.hypot.reduceat(spread, starts)))
        )
        return mean, deviation

    def atoms(self, bins: Indices) -> tuple[Array, Array]:
        """Return the scores and weights of some bins, padded to `largest_bin` columns."""
        scores, weights, edges = self.points
        if self.labels is None:
            return scores[None], weights[None]
        starts, ends = (edges.take(bins + side, mode="clip")[:, None] for side in (0, 1))
        positions = starts + np.arange(self.largest_bin)
        inside, positions = positions < ends, np.minimum(positions, ends - 1)
        return scores[positions], np.where(inside, weights[positions], 0.0)


def labels_of(part: Part) -> list[Any] | None:
    """Return a part's checked bin labels, if it has any. JSON holds a tuple as a list."""
    if "labels" not in part:
        return None
    labels = [tuple(each) if type(each) is list else each for each in part.get("labels", list)]
    check_labels(labels)
    return labels


def from_state(
    state: dict[str, Any], backend: str | None = None, needs_weight: bool = True
) -> Calibration:
    """Check a versioned state and rebuild its table. Old pickles refer to this function by name."""
    check_version(state["version"])
    values, ratios, codes = state["scores"], state["ratios"], state["bins"]
    values, ratios = checked_scores(values, "scores", ratios, weightless=not needs_weight)
    labels = None if state["labels"] is None else Labels(state["labels"])
    if (labels is None) != (codes is None):
        raise ValueError("it has only one of bins and their labels")
    falls = values[1:] < values[:-1]
    if labels is not None:
        known = len(labels.codes)
        if len(codes) != len(values):
            raise floats.length_error("bins", len(codes), len(values))
        if known != len(state["labels"]):
            raise ValueError("two of its bins have the same label")
        if codes.max() >= known or not np.bincount(codes, minlength=known).all():
            raise ValueError(f"its bins do not match its {known} labels")
        falls = np.where(codes[1:] == codes[:-1], falls, codes[1:] < codes[:-1])
    if falls.any():
        raise ValueError("its rows are not sorted by bin and score")
    columns = Columns(values, ratios, codes)
    return Calibration(columns, labels, state["scaled"], _engine.resolve(backend))
