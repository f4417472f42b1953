"""The sorted columns of a table: the twin of ``src/table``.

Each bin takes the stretch ``-inf, z_1 .. z_K, inf`` of `scores` and ``0, S_1 .. S_K, inf`` of
`weights`. A last, empty bin stands for those that calibration never saw.
"""

from typing import Any

import numpy as np

from ..._typing import Array, Codes, Indices
from ..caching import cached_property
from ..sums import running_sums, running_sums_from_above


def _keyed(bins: Any, values: Any) -> Any:
    """Pair bins with values as complex numbers, which NumPy orders by one and then the other."""
    keys = np.empty(np.broadcast_shapes(np.shape(bins), np.shape(values)), np.complex128)
    keys.real, keys.imag = bins, values
    return keys


class Columns:
    """Distinct scores and their cumulative weights, for each bin."""

    def __init__(self, scores: Array, ratios: Array | None, bins: Codes | None) -> None:
        self._given = scores + 0.0, None if ratios is None else ratios.copy(), bins
        scores, ratios, edges = self.points(stable=False)
        counts = np.diff(edges)
        self.scale = np.ones(len(edges))
        self.scale[:-1][counts > 0] = np.maximum(
            np.maximum.reduceat(ratios, edges[:-1][counts > 0]), 5e-324
        )
        weights = ratios / (self.scale[0] if bins is None else np.repeat(self.scale[:-1], counts))
        if not weights.all():
            kept = np.flatnonzero(weights)
            scores, weights, edges = scores[kept], weights[kept], np.searchsorted(kept, edges)
        self._weighted_points = scores, weights, edges

        is_last = np.ones(len(scores), bool)
        is_last[:-1] = scores[:-1] != scores[1:]
        is_last[edges[edges > 0] - 1] = True
        self._lasts = lasts = np.flatnonzero(is_last)
        atom_edges = np.append(np.searchsorted(lasts, edges), len(lasts))
        self._pads = np.column_stack([atom_edges[:-1], atom_edges[1:]]).ravel()
        self._edges = atom_edges + 2 * np.arange(len(atom_edges))
        self.scores = self._padded(scores[lasts], -np.inf, np.inf)
        self.weights = self._padded(running_sums(weights, edges)[lasts], 0.0, np.inf)
        #: Each bin's first position, and the one after its last score.
        self.first, self.end = self._edges[:-1] + 1, self._edges[1:] - 1
        self.total = self.weights[self.end - 1]

    def points(self, stable: bool = True) -> tuple[Array, Array, Indices]:
        """Return scores and ratios in order of bin and score, and the bins' edges."""
        scores, ratios, bins = self._given
        edges = np.array([0, len(scores)])
        if ratios is None and bins is None:
            return np.sort(scores), np.ones(len(scores)), edges
        order = np.argsort(scores, kind="stable" if stable else None)
        if bins is not None:
            edges = np.append(0, np.cumsum(np.bincount(bins)))
            # NumPy sorts 16-bit keys by radix.
            narrow = bins.astype(np.min_scalar_type(len(edges)))
            order = order[np.argsort(narrow[order], kind="stable")]
        return scores[order], np.ones(len(scores)) if ratios is None else ratios[order], edges

    def _padded(self, atoms: Array, before: float, after: float) -> Array:
        return np.insert(atoms, self._pads, np.tile([before, after], len(self._pads) // 2))

    def find_score(self, bins: Any, targets: Any) -> Any:
        """Return the position of each bin's first score that is at least the target."""
        if np.ndim(bins) == 0:
            return self._find_in_one(self.scores, bins, targets)
        return np.maximum(self._keyed_scores.searchsorted(_keyed(bins, targets)), self.first[bins])

    def find_weight(self, bins: Any, targets: Any) -> Any:
        """Return the position of each bin's first cumulative weight that is at least the target."""
        if np.ndim(bins) == 0:
            return self._find_in_one(self.weights, bins, targets)
        return np.maximum(self._keyed_weights.searchsorted(_keyed(bins, targets)), self.first[bins])

    def _find_in_one(self, column: Array, bin: int, targets: Any) -> Any:
        return self.first[bin] + column[self.first[bin] : self.end[bin]].searchsorted(targets)

    @cached_property
    def _bin_at(self) -> Indices:
        return np.repeat(np.arange(len(self.first)), np.diff(self._edges))

    @cached_property
    def _keyed_scores(self) -> Any:
        return _keyed(self._bin_at, self.scores)

    @cached_property
    def _keyed_weights(self) -> Any:
        return _keyed(self._bin_at, self.weights)

    @cached_property
    def gaps(self) -> tuple[Array, Array, Array]:
        """For the gap below each position: the CRPS of all other gaps, F^2 and (1 - F)^2."""
        _, weights, edges = self._weighted_points
        total = np.maximum(self.total, 1.0)[self._bin_at]
        firsts = np.append(0, self._lasts + 1)[:-1]
        above = (self._padded(running_sums_from_above(weights, edges)[firsts], 0, 0) / total) ** 2
        below = (np.nan_to_num(np.roll(self.weights, 1), posinf=0.0) / total) ** 2
        widths = np.nan_to_num(self.scores - np.roll(self.scores, 1), posinf=0.0, neginf=0.0)
        other_gaps = np.roll(running_sums(below * widths, self._edges), 1)
        other_gaps += np.roll(running_sums_from_above(above * widths, self._edges), -1) * (
            above > 0
        )
        other_gaps[self.first[self.total == 0]] = np.inf
        return other_gaps, below, above
