"""Kernels for `KernelRidgePredictionMachine`."""

from typing import Any

import numpy as np
from scipy import sparse
from scipy.spatial.distance import cdist
from sklearn.metrics.pairwise import pairwise_kernels

from ..._inputs import floats, options
from ..._typing import Array

NAMES = ("rbf", "laplacian", "linear", "poly", "polynomial", "cosine", "chi2")
_DISTANCES = {"rbf": "sqeuclidean", "laplacian": "cityblock"}
#: Up to this many columns, differences cost little more than dot products, and lose no digits.
_FEW_COLUMNS = 64
_DIAGONAL_BLOCK = 64


class Kernel:
    """A kernel with its parameters. Call it on two sets of rows for their matrix."""

    def __init__(self, metric: Any, **params: float) -> None:
        if not callable(metric):
            options.choice(metric, "kernel", NAMES)
        self._metric, self._params = metric, {} if callable(metric) else params
        self._distance = None if callable(metric) else _DISTANCES.get(metric)

    def __call__(self, A: Any, B: Any) -> Array:
        """Return a new C-ordered matrix with a row for each row of `A`."""
        if self._distance and not (sparse.issparse(A) or sparse.issparse(B)):
            if self._metric == "laplacian" or A.shape[1] <= _FEW_COLUMNS:
                exponents = cdist(A, B, self._distance)
                exponents *= -self._params["gamma"]
                return np.asarray(np.exp(exponents, out=exponents))
            A, B = A - B[0], B - B[0]  # so that a large mean does not cancel the distances
        matrix = pairwise_kernels(A, B, self._metric, filter_params=True, **self._params)
        return floats.array(matrix, "the kernel", copy=callable(self._metric))

    def diagonal(self, X: Any) -> Array:
        """Return the kernel of each row with itself."""
        if self._distance:
            return np.ones(X.shape[0])
        blocks = (X[at : at + _DIAGONAL_BLOCK] for at in range(0, X.shape[0], _DIAGONAL_BLOCK))
        return np.concatenate([self(block, block).diagonal() for block in blocks])


class LinearKernel(Kernel):
    """Dot products around a centre, which changes no fit with an intercept and saves digits."""

    def __init__(self, centre: Array | None) -> None:
        super().__init__("linear")
        self._centre = centre

    def __call__(self, A: Any, B: Any) -> Array:
        """Return a new C-ordered matrix with a row for each row of `A`."""
        if self._centre is not None:
            A, B = (np.asarray(rows - self._centre) for rows in (A, B))
        return super().__call__(A, B)
