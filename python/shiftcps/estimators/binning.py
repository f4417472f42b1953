"""Mondrian bins: groups of rows that are each calibrated on their own."""

from __future__ import annotations

from dataclasses import dataclass
from numbers import Integral
from typing import TYPE_CHECKING, Any

import numpy as np

from .._inputs import floats, options
from .._inputs.labels import bin_labels
from .._inputs.rows import as_frame, dense, is_sparse, row_count
from .wrapped.calls import check_row_by_row, snapshot

if TYPE_CHECKING:
    from numpy.typing import ArrayLike

    from .._typing import Array


def equal_mass_edges(values: ArrayLike, n_bins: int) -> Array:
    """Find edges that cut values into bins of about equal size, keeping equal values together.

    Ties can leave fewer bins than asked for, but none under half of the size asked for.

    Parameters
    ----------
    values : array-like of shape (n,)
    n_bins : int

    Returns
    -------
    ndarray of shape (at most n_bins - 1,)
        The inner edges, each midway between two values. A value's bin is
        ``np.searchsorted(edges, value)``.

    Examples
    --------
    >>> equal_mass_edges([1, 2, 3, 4, 5, 6], 3)
    array([2.5, 4.5])
    >>> equal_mass_edges([7, 7, 7, 7], 2)
    array([], dtype=float64)
    """
    ordered = np.sort(floats.vector(values, "values"))
    rows = len(ordered)
    n_bins = min(options.count(n_bins, "n_bins", 1), rows)
    if n_bins < 2:
        return np.empty(0)
    wanted = np.arange(1, n_bins) * rows // n_bins
    # A cut inside a run of equal values moves to the run's nearer end.
    start, stop = (ordered.searchsorted(ordered[wanted], side) for side in ("left", "right"))
    cuts, least = [0], rows / n_bins / 2
    for cut in np.where(wanted - start <= stop - wanted, start, stop).tolist():
        if cut - cuts[-1] >= least and rows - cut >= least:
            cuts.append(cut)
    positions = np.array(cuts[1:], dtype=np.intp)
    below, above = ordered[positions - 1], ordered[positions]
    middle = below / 2 + above / 2
    return np.where((below <= middle) & (middle < above), middle, below)


@dataclass(frozen=True)
class Binning:
    """A fitted ``binning=``. Call it on rows, their predictions and sigmas to get their bins."""

    #: "function", "column", "prediction" or "difficulty".
    source: str
    #: The function, the columns' names or positions, or the bins' inner edges.
    rule: Any

    def __call__(self, X: Any, y_hat: Any = None, sigmas: Any = None) -> Any:
        """Return each row's bin."""
        if self.source in ("prediction", "difficulty"):
            return self.rule.searchsorted(y_hat if self.source == "prediction" else sigmas)
        if not (rows := row_count(X)):
            return np.empty(0, np.int64)
        columns = (
            [self.rule(X)] if self.source == "function" else [_column(X, key) for key in self.rule]
        )
        return bin_labels(columns, "binning(X)", rows)


def checked_binning(binning: Any, has_difficulty: bool) -> Any:
    """Refuse a bad ``binning=`` argument before anything trains."""
    if binning is not None:
        _parse(binning, has_difficulty)
    return binning


def depends_on_inputs_alone(binning: Any) -> bool:
    """Say whether a ``binning=`` argument needs no model's output."""
    return _parse(binning, True)[0] in ("function", "column")


def _parse(binning: Any, has_difficulty: bool) -> tuple[str, Any]:
    match binning:
        case Integral():
            return "prediction", options.count(binning, "binning", 1)
        case str():
            return "column", (binning,)
        case ("column", *columns) if columns:
            return "column", tuple(columns)
        case (str(), str(), *_) | [str()]:
            return "column", tuple(binning)
        case ("difficulty", _) if not has_difficulty:
            raise ValueError(f"binning={binning!r} needs a difficulty to cut into bins")
        case ("prediction" | "difficulty" as source, number):
            return source, options.count(number, "the number of bins", 1)
        case _ if callable(binning):
            return "function", binning
    raise ValueError(
        "binning must be a function of X, a column's name or several, a number of bins, "
        f"('column', position) or ('difficulty', number); got {binning!r:.60}"
    )


def fit_binning(binning: Any, X: Any, y_hat: Array, sigmas: Array | None) -> Binning:
    """Settle a ``binning=`` argument from the calibration rows, their predictions and sigmas."""
    source, detail = _parse(binning, sigmas is not None)
    if source == "prediction":
        detail = equal_mass_edges(y_hat, detail)
    elif source == "difficulty" and sigmas is not None:
        detail = equal_mass_edges(sigmas, detail)
    elif source == "function":
        check_row_by_row(detail, X, "binning")
        detail = snapshot(detail)
    return Binning(source, detail)


def _column(X: Any, key: Any) -> Any:
    """Read one column by its name, or by its position if it is an integer."""
    is_frame = (frame := as_frame(X)) is not None
    table = frame if is_frame else X
    if not isinstance(key, Integral):
        if not is_frame or key not in table.columns:
            raise ValueError(
                f"binning names the column {key!r}, which X does not have. For a column of an "
                "array, give ('column', position)."
            )
        return table.get_column(key).to_native()
    if not (is_frame or is_sparse(X) or isinstance(X, np.ndarray)):
        table = np.array(X, dtype=object)
    if len(table.shape) != 2 or not -table.shape[1] <= int(key) < table.shape[1]:
        raise ValueError(f"binning names column {key}, but X has shape {table.shape}")
    if is_frame:
        return table.get_column(table.columns[int(key)]).to_native()
    return dense(X.tocsr()[:, [key]]) if is_sparse(X) else table[:, key]
