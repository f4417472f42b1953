"""Independent p-values from bounded memory: the twin of ``src/online/reference.rs``."""

import numpy as np

from ...._typing import Array
from .scalars import smoothed
from .tree import Tree


class Reference:
    """A random sample of past residuals; see `shiftcps._engine.streams.Reference`."""

    def __init__(self, memory: int) -> None:
        self._counts, self._memory = Tree(), memory

    def p_values(self, residuals: Array, draws: Array) -> Array:
        counts, p_values = self._counts, []
        for residual, tau, choice in zip(residuals.tolist(), *draws.T.tolist(), strict=True):
            held = counts.total
            p_values.append(smoothed(*counts.weights_around(residual), tau, held, 1.0))
            counts.add(residual + 0.0, 1)
            if held == self._memory:
                counts.remove(counts.reaching(min(int(choice * (held + 1)), held) + 1), 1)
        return np.array(p_values)

    def residuals(self) -> Array:
        return np.array([value for value, count in self._counts.entries() for _ in range(count)])
