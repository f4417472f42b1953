"""How well prediction sets match the classes that came true."""

from __future__ import annotations

from dataclasses import dataclass
from typing import TYPE_CHECKING

import numpy as np

from .._inputs import floats
from .._inputs.labels import Labels, label_vector
from .._reports import Finding
from .sampling import Sample, ks_distance
from .summary import Summary

if TYPE_CHECKING:
    from collections.abc import Hashable, Iterator

    from numpy.typing import ArrayLike

    from .._typing import Array, Indices


@dataclass(frozen=True, repr=False, eq=False, kw_only=True)
class SetEvaluation(Summary):
    """The quality of prediction sets on labelled rows. It prints as a table.

    Attributes
    ----------
    rows : int
    confidence : float
    coverage, coverage_error : float
        The share of rows whose set holds their class, and its standard error, from both the test
        rows and the calibration set.
    classes : tuple
    class_coverage : ndarray of shape (classes,)
        The coverage of each class's rows; NaN where there are none.
    worst_class : object
        The class with the lowest coverage.
    size : float
        The mean number of classes in a set.
    singletons, empty : float
        The shares of sets with one class, and with none.
    unknown : float
        The share of rows whose class is not among `classes`. They count as missed.
    ks : float
        The Kolmogorov-Smirnov distance of `p_values` from uniform.
    p_unchanged : float
        As in `Evaluation`: it is small if the true classes are less plausible than calibration
        allows.
    p_values : ndarray of shape (m,)
        The smoothed p-values of the true classes; zero for an unknown class.
    by : dict of SetEvaluation
        One for each subgroup, if any were asked for.
    findings : tuple of (code, message)
        The codes are ``"low_coverage"``, ``"changed"``, ``"too_few_rows"``,
        ``"low_subgroup_coverage"`` and ``"unknown_class"``.
    """

    classes: tuple[Hashable, ...]
    class_coverage: Array
    worst_class: Hashable
    size: float
    singletons: float
    empty: float
    unknown: float

    def _findings(self) -> Iterator[Finding]:
        yield from super()._findings()
        if self.unknown:
            yield Finding(
                "unknown_class",
                f"{100 * self.unknown:.3g}% of the rows have a class that no set can hold. "
                "Fit again with rows of that class.",
            )

    def __repr__(self) -> str:
        worst = np.fmin.reduce(self.class_coverage)
        return self._layout(
            "sets",
            {
                "worst class": f"{worst:.3f}, for {self.worst_class!r}",
                "mean size": f"{self.size:.3f}",
                "share of one class": f"{self.singletons:.3f}",
                "share empty": f"{self.empty:.3f}",
            },
        )


def evaluate_sets(
    sets: ArrayLike,
    p_values: ArrayLike,
    y: ArrayLike,
    confidence: float = 0.9,
    calibration_weights: ArrayLike = (),
    *,
    classes: ArrayLike | None = None,
    by: ArrayLike | None = None,
    groups: ArrayLike | None = None,
    target_weight: ArrayLike | None = None,
    calibration_size: float | None = None,
) -> SetEvaluation:
    """Score prediction sets, such as a `ClassSystem`'s, against their true classes.

    Parameters
    ----------
    sets : array-like of bool, of shape (m, classes)
    p_values : array-like of shape (m, classes)
        Smoothed, with a uniform random ``tau`` for each row.
    y : array-like of shape (m,)
    confidence : float, default=0.9
        The one that the sets were made for.
    calibration_weights : array-like of shape (n,), optional
        The system's ``calibration_weights``. Without these or `calibration_size`, the sampling
        errors count the test rows alone.
    classes : array-like of shape (classes,), optional
        The class of each column. The default is 0, 1, 2 and so on.
    by, groups, target_weight, calibration_size : optional
        As for `evaluate`.

    Returns
    -------
    SetEvaluation

    Examples
    --------
    >>> from shiftcps import ClassSystem
    >>> system, scores = ClassSystem(range(1, 20)), [[1, 30], [2, 30]]
    >>> sets, p_values = system.sets(scores), system.p_values(scores, tau=[0.3, 0.8])
    >>> result = evaluate_sets(sets, p_values, ["cat", "dog"], classes=["cat", "dog"])
    >>> result.coverage, result.worst_class
    (0.5, 'dog')
    """
    held, p_matrix = np.asarray(sets), floats.array(p_values, "p_values", floats.PROBABILITY)
    if held.dtype != bool or held.ndim != 2 or held.shape != p_matrix.shape:
        raise ValueError(
            "sets must be booleans of shape (rows, classes), and p_values of the same shape; got "
            f"{held.dtype} of shape {held.shape}, and {p_matrix.shape}"
        )
    rows, width = held.shape
    confidence = floats.scalar(confidence, "confidence", floats.PROBABILITY)
    sample = Sample.of(rows, groups, target_weight, calibration_weights, calibration_size)
    names = tuple(range(width) if classes is None else label_vector(classes, "classes").tolist())
    if not len(names) == len(set(names)) == width:
        raise ValueError(f"classes must name each of the {width} columns once; got {names!r:.80}")
    columns = np.broadcast_to(Labels(names).encode_rows(y, "y", rows)[0], rows).clip(max=width)
    if not (known := columns < width).any():
        raise ValueError(f"y has none of the classes {list(names)!r:.80}")
    own = np.arange(rows), np.where(known, columns, 0)
    covered, sizes, own_p = held[own] & known, held.sum(axis=1), p_matrix[own] * known

    def summarise(
        part: Sample, at: Indices | slice, by: dict[Hashable, SetEvaluation]
    ) -> SetEvaluation:
        hits, size, p = covered[at], sizes[at], own_p[at]
        totals = np.bincount(columns[at], part.weights, width)[:width]
        inside = np.bincount(columns[at], part.weights * hits, width)[:width]
        shares = inside / np.where(totals, totals, np.nan)
        return SetEvaluation(
            rows=len(p),
            confidence=confidence,
            coverage=part.mean(hits),
            coverage_error=part.coverage_error(hits, confidence, tails=1),
            classes=names,
            class_coverage=shares,
            worst_class=names[np.nanargmin(shares)] if totals.any() else None,
            size=part.mean(size),
            singletons=part.mean(size == 1),
            empty=part.mean(size == 0),
            unknown=part.mean(~known[at]),
            ks=ks_distance(p, part.weights),
            p_unchanged=part.p_unchanged(p, tails=1),
            p_values=p,
            by=by,
        )

    subgroups = () if by is None else sample.subgroups(by)
    parts = {label: summarise(sample.take(at), at, {}) for label, at in subgroups}
    return summarise(sample, slice(None), parts)
