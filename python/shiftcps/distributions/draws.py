"""Random numbers for rows, which under a seed do not depend on how the rows are batched."""

from typing import Any

import numpy as np

from .._inputs import options
from .._inputs.options import RandomState
from .._inputs.rows import mixed
from .._typing import Array, Vector

#: Low bits of a value that are rounded off: a model's last bits may differ from batch to batch.
_NOISY_BITS = 16
_ODD = np.uint64(0x9E3779B97F4A7C15)


def is_seed(random_state: RandomState) -> bool:
    """Say whether draws start afresh at each call, unlike those of a generator."""
    return isinstance(random_state, int | np.integer)


def row_uniforms(random_state: RandomState, *row_values: Any, size: int | None = None) -> Array:
    """Draw uniform numbers of shape (m,), or (m, size), for rows with (m,) or (m, k) values.

    A seed is hashed with each row's values, so rows that are asked about one at a time get
    different numbers, and the same as in a batch. Copies of a row within one call get its first,
    second and later draws, since one shared number would leave tied p-values far from uniform.
    """
    rng, rows = options.generator(random_state), len(row_values[0])
    if not is_seed(random_state):
        return rng.random(rows if size is None else (rows, size))
    bits = np.fmin(np.column_stack(row_values) + 0.0, np.inf, dtype=np.float64).view(np.uint64)
    bits = (bits + np.uint64(1 << _NOISY_BITS - 1)) >> np.uint64(_NOISY_BITS)
    keys = rng.integers(1 << 64, size=bits.shape[1] + 1, dtype=np.uint64)
    hashes = mixed(bits @ (keys[1:] | np.uint64(1)) + keys[0])
    hashes = mixed(hashes + _earlier_copies(hashes))
    steps = np.arange(1 if size is None else size, dtype=np.uint64) * _ODD
    uniforms: Array = (mixed(hashes[:, None] + steps) >> np.uint64(11)) * 2.0**-53
    return uniforms[:, 0] if size is None else uniforms


def second_uniforms(uniforms: Any) -> Any:
    """Return the numbers' later digits, which are uniform and as good as independent of them."""
    scaled = uniforms * 2.0**26
    later = scaled - np.floor(scaled)
    return later + uniforms * (later == 0)  # so a round number, such as 0 or 1, stays


def _earlier_copies(hashes: Vector) -> Vector:
    """Count, for each hash, the equal ones before it."""
    ordered, counts = np.sort(hashes), np.zeros(len(hashes), np.uint64)
    if (repeats := ordered[1:] == ordered[:-1]).any():
        places = np.arange(len(hashes))
        firsts = np.maximum.accumulate(np.where(np.append(False, repeats), 0, places))
        counts[np.argsort(hashes, kind="stable")] = places - firsts
    return counts
