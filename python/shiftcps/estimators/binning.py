"""Mondrian bins: groups of rows that are each calibrated on their own."""

from __future__ import annotations

from dataclasses import dataclass
from numbers import Integral
from typing import TYPE_CHECKING, Any

import narwhals.stable.v2 as nw
import numpy as np
from scipy import sparse

from .._inputs import floats, options
from .._inputs.labels import label_vector
from ._data import row_count

if TYPE_CHECKING:
    from numpy.typing import ArrayLike

    from .._typing import Array, Indices

_CHUNK = 1 << 15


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


def bin_of(values: Array, edges: Array) -> Indices:
    """Count the increasing `edges` below each value."""
    if len(values) < 2_000 or len(edges) > 64:
        return edges.searchsorted(values)
    # A vectorised pass for each edge beats a binary search that mispredicts its branches.
    bins = np.zeros(len(values), np.uint8)
    for start in range(0, len(values), _CHUNK):
        part, counts = values[start : start + _CHUNK], bins[start : start + _CHUNK]
        for edge in edges:
            counts += (part > edge).view(np.uint8)
    return bins.astype(np.int64)


@dataclass(frozen=True)
class Binning:
    """A fitted ``binning=``. Call it on rows, their predictions and sigmas to get their bins."""

    #: "function", "column", "prediction" or "difficulty".
    source: str
    #: The function, the column's name or position, or the bins' inner edges.
    rule: Any

    def __call__(self, X: Any, y_hat: Array, sigmas: Array | None = None) -> Any:
        """Return each row's bin."""
        if self.source in ("prediction", "difficulty"):
            return bin_of(
                y_hat if self.source == "prediction" or sigmas is None else sigmas, self.rule
            )
        if not (rows := row_count(X)):
            return np.empty(0, np.int64)
        bins = self.rule(X) if self.source == "function" else _column(X, self.rule)
        if getattr(bins, "shape", None) == (rows,):
            return bins  # a series numbers its own categories faster than an array of them could
        labels = label_vector(bins, "binning(X)", rows)
        return labels if len(labels) == rows else labels.repeat(rows)


def parse_binning(binning: Any, has_difficulty: bool) -> tuple[str, Any]:
    """Check a ``binning=`` argument other than None, and return its source and its detail."""
    match binning:
        case Integral():
            return "prediction", options.count(binning, "binning", 1)
        case str():
            return "column", binning
        case ("column", column):
            return "column", column
        case ("difficulty", _) if not has_difficulty:
            raise ValueError(f"binning={binning!r} needs a difficulty to cut into bins")
        case ("prediction" | "difficulty" as source, number):
            return source, options.count(number, "the number of bins", 1)
        case _ if callable(binning):
            return "function", binning
    raise ValueError(
        "binning must be a function of X, a column's name, a number of bins, ('column', position) "
        f"or ('difficulty', number); got {binning!r:.60}"
    )


def fit_binning(binning: Any, y_hat: Array, sigmas: Array | None = None) -> Binning | None:
    """Settle a ``binning=`` argument from the calibration rows' predictions and sigmas."""
    if binning is None:
        return None
    source, detail = parse_binning(binning, sigmas is not None)
    if source == "prediction":
        detail = equal_mass_edges(y_hat, detail)
    elif source == "difficulty" and sigmas is not None:
        detail = equal_mass_edges(sigmas, detail)
    return Binning(source, detail)


def _column(X: Any, key: Any) -> Any:
    """Read one column by its name, or by its position if it is an integer."""
    table = nw.from_native(X, eager_only=True, pass_through=True)
    is_frame = isinstance(table, nw.DataFrame)
    if not isinstance(key, Integral):
        if not is_frame or key not in table.columns:
            raise ValueError(
                f"binning names the column {key!r}, which X does not have. For a column of an "
                "array, give ('column', position)."
            )
        return table.get_column(key).to_native()
    if not (is_frame or sparse.issparse(X) or isinstance(X, np.ndarray)):
        table = np.array(X, dtype=object)
    if len(table.shape) != 2 or not -table.shape[1] <= int(key) < table.shape[1]:
        raise ValueError(f"binning names column {key}, but X has shape {table.shape}")
    if is_frame:
        return table.get_column(table.columns[int(key)]).to_native()
    return sparse.csr_array(X)[:, [key]].toarray() if sparse.issparse(X) else table[:, key]
