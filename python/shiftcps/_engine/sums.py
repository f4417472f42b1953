"""Running sums that keep their rounding error: the twin of ``src/sum.rs``."""

import numpy as np

from .._typing import Array, Indices


def two_sum(a: Array, b: Array) -> tuple[Array, Array]:
    """Return the rounded sum, and exactly what the rounding lost."""
    total = a + b
    from_b = total - a
    return total, (a - (total - from_b)) + (b - from_b)


def _accurate_cumsum(terms: Array) -> Array:
    totals = np.cumsum(terms, axis=-1)
    totals[..., 1:] += np.cumsum(two_sum(totals[..., :-1], terms[..., 1:])[1], axis=-1)
    return totals


def running_sums(terms: Array, edges: Indices) -> Array:
    """Sum cumulatively, starting afresh at each edge.

    Runs of like length are summed as the rows of one matrix, so the loop is over powers of two.
    """
    lengths = np.diff(edges)
    if lengths.max() == len(terms):
        return _accurate_cumsum(terms)
    totals = np.empty_like(terms)
    size_classes = np.frexp(lengths)[1]
    for size_class in np.flatnonzero(np.bincount(size_classes[lengths > 0])):
        runs = np.flatnonzero(size_classes == size_class)
        steps = np.arange(lengths[runs].max())
        inside = steps < lengths[runs, None]
        positions = np.where(inside, edges[runs, None] + steps, 0)
        totals[positions[inside]] = _accurate_cumsum(terms[positions])[inside]
    return totals


def running_sums_from_above(terms: Array, edges: Indices) -> Array:
    """As `running_sums`, from the end of each run."""
    return running_sums(terms[::-1], len(terms) - edges[::-1])[::-1]
