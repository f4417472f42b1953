"""How well prediction sets match the classes that came true."""

from __future__ import annotations

from dataclasses import dataclass
from typing import TYPE_CHECKING, Any

import numpy as np

from .metrics import coverage_error, ks_distance, table

if TYPE_CHECKING:
    from .._typing import Array, Indices
    from ..distributions.class_system import Mask


@dataclass(frozen=True, repr=False, eq=False)
class SetEvaluation:
    """The quality of prediction sets on labelled rows. It prints as a table.

    Attributes
    ----------
    rows : int
    confidence : float
    coverage : float
        The share of rows whose set holds their class.
    coverage_error : float
        The approximate standard error of `coverage`, from the test rows and the calibration set.
    class_coverage : ndarray of shape (classes,)
        The coverage of each class's rows, in the order of ``classes_``; NaN where there are none.
    size : float
        The mean number of classes in a set.
    singletons, empty : float
        The shares of sets with one class, and with none.
    ks : float
        The Kolmogorov-Smirnov distance of `p_values` from uniform.
    p_values : ndarray of shape (m,)
        The smoothed p-values of the true classes; zero for a class outside ``classes_``.
    """

    rows: int
    confidence: float
    coverage: float
    coverage_error: float
    class_coverage: Array
    size: float
    singletons: float
    empty: float
    ks: float
    p_values: Array

    def __repr__(self) -> str:
        measured = self.class_coverage[~np.isnan(self.class_coverage)]
        return table(
            f"{self.rows} rows, {100 * self.confidence:g}% sets",
            {
                "coverage": f"{self.coverage:.3f} +/- {self.coverage_error:.3f}",
                "worst class": f"{measured.min(initial=1.0):.3f}",
                "mean size": f"{self.size:.3f}",
                "share of one class": f"{self.singletons:.3f}",
                "share empty": f"{self.empty:.3f}",
                "KS distance": f"{self.ks:.3f}",
            },
        )


def evaluate_sets(
    sets: Mask, p_values: Array, columns: Indices, confidence: float, calibration_weights: Array
) -> SetEvaluation:
    """Score (m, classes) sets and smoothed p-values; a column past the last is a new class."""
    rows, width = sets.shape
    known = columns < width
    own: Any = np.arange(rows), np.where(known, columns, 0)
    covered, sizes, own_p = sets[own] & known, sets.sum(axis=1), p_values[own] * known
    counts = np.bincount(columns, minlength=width)[:width]
    hits = np.bincount(columns, covered, width)[:width]
    return SetEvaluation(
        rows=rows,
        confidence=confidence,
        coverage=float(covered.mean()),
        coverage_error=coverage_error(calibration_weights, rows, confidence),
        class_coverage=hits / np.where(counts, counts, np.nan),
        size=float(sizes.mean()),
        singletons=float(np.mean(sizes == 1)),
        empty=float(np.mean(sizes == 0)),
        ks=ks_distance(own_p),
        p_values=own_p,
    )
