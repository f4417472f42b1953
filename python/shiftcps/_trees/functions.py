"""The base of trained functions of cells, which the extension evaluates where it is installed."""

from abc import ABC, abstractmethod
from typing import Any

import numpy as np

from .. import _engine
from .._inputs.rows import is_sparse
from .._io import Part
from .._typing import Array


class CellFunction(ABC):
    """Plain arrays that map (m, columns) cells to (m, k) outputs; see ``src/functions``.

    Some also take a matrix of extras: what earlier functions gave, such as a prediction.
    """

    @abstractmethod
    def to_part(self) -> Part:
        """Describe the function, for a file or for the extension."""

    @abstractmethod
    def in_numpy(self, cells: Any, *extras: Array) -> Array:
        """Do the extension's arithmetic in NumPy, which takes sparse cells too."""

    def evaluate(self, cells: Any, *extras: Array) -> Array:
        """Return the (m, k) outputs of dense or CSR cells."""
        compiler = _engine.load(_engine.backend()).Compiled
        if compiler is None or is_sparse(cells):
            return self.in_numpy(cells, *extras)
        if "_compiled" not in self.__dict__:
            self.__dict__["_compiled"] = compiler(self)
        outputs: Array = self.__dict__["_compiled"](*map(in_one_block, (cells, *extras)))
        return outputs

    def __getstate__(self) -> dict[str, Any]:
        return {name: value for name, value in self.__dict__.items() if name != "_compiled"}


def in_one_block(cells: Array) -> Array:
    """Return float64 cells in C or Fortran order, copying only if they are not."""
    is_ready = cells.dtype == np.float64 and cells.flags.forc and cells.flags.aligned
    return cells if is_ready else np.array(cells, np.float64)
