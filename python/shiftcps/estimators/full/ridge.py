"""Ridge regressions, factorised once so that adding a test row to them needs no refit.

Each treats its n training rows and the test row alike, which is what makes a full conformal system
exact. That includes the intercept: it is a coefficient without a penalty, fitted to all n + 1 rows.
"""

from abc import ABC, abstractmethod
from typing import Any

import numpy as np
from scipy import linalg, sparse
from scipy.linalg import blas, lapack

from ... import _engine
from ..._inputs import floats
from ..._typing import Array
from .kernels import Kernel

_EPSILON = float(np.finfo(np.float64).eps)


class RidgeFit(ABC):
    """What a full conformal system needs of a fit; see `distributions.listed.Lister`."""

    chunk_rows: int
    #: One minus a leverage below this is mostly rounding error.
    _LEAST_FREEDOM = 1e-10

    @abstractmethod
    def _predict(self, X: Any) -> Array:
        """Return the predictions for a chunk of rows."""

    @abstractmethod
    def _extend(self, X: Any) -> tuple[Array, Array, Array]:
        """Return the influences (m, n), predictions and inflations of a chunk of test rows.

        An influence is the weight of a training label in a prediction. An inflation is the variance
        of a test residual over that of the noise.
        """

    def predict(self, X: Any) -> Array:
        """Return the predictions for any number of rows."""
        out = np.empty(X.shape[0])
        for start in range(0, len(out), self.chunk_rows):
            out[start : start + self.chunk_rows] = self._predict(X[start : start + self.chunk_rows])
        return out

    def atoms(self, X: Any) -> Array:
        """Return the (m, n) labels at which a test row's score meets each training row's."""
        if not X.shape[0]:
            return np.empty((0, len(self._training[0])))
        with np.errstate(over="ignore", invalid="ignore"):
            influences, y_hat, inflations = self._extend(X)
        if not floats.all_finite(inflations):
            raise ValueError("X has values so large that the fit overflows")
        engine = _engine.load(_engine.backend())
        return engine.ridge_atoms(self._training, influences, y_hat, inflations)

    def _set_training(self, y: Array, residuals: Array, freedoms: Array) -> None:
        if not (free := freedoms > self._LEAST_FREEDOM).all():
            raise ValueError(
                f"row {np.argmin(free)} of n_samples={len(y)} is fitted exactly whatever its label "
                "(its leverage is one), so its residual says nothing. Raise alpha, or add rows."
            )
        gaps = np.abs(y - np.median(y))
        spread = float(np.median(gaps[gaps > 0])) if gaps.any() else 0.0
        tolerance = 1e-9 * spread + 4 * _EPSILON * float(np.abs(y).max())
        self._training = y.copy(), floats.vector(residuals, "the residuals"), freedoms, tolerance


class LinearFit(RidgeFit):
    """Ridge regression by QR, which loses nothing to columns of unlike scale."""

    _LEAST_FREEDOM = 1e-22

    def __init__(self, X: Any, y: Array, alpha: float, fit_intercept: bool) -> None:
        X, (rows, width) = _dense(X), X.shape
        self._centre = X.mean(axis=0) if fit_intercept else np.zeros(width)
        self._level = float(np.median(y)) if fit_intercept else 0.0
        # The intercept's column comes last. Centring only keeps it well apart from the others.
        design = np.zeros((rows + width, width + fit_intercept), order="F")
        np.subtract(X, self._centre, out=design[:rows, :width])
        design[:rows, width:] = 1.0
        np.fill_diagonal(design[rows:], np.sqrt(alpha))
        basis, triangle = linalg.qr(design, overwrite_a=True, mode="economic")
        independent = np.abs(triangle.diagonal()) > 1e-12 * np.abs(triangle).max(axis=0)
        if not independent.all():
            raise ValueError(
                f"the columns of X are linearly dependent with n_samples={rows}, and alpha={alpha} "
                "is too small to choose among the fits. Raise it, or drop a column."
            )
        self._basis = np.ascontiguousarray(basis[:rows].T)
        inverse = linalg.solve_triangular(triangle, np.eye(len(triangle)))
        if not floats.all_finite(np.ascontiguousarray(inverse)):
            raise ValueError("X has values too small to invert. Bring them to a scale near one.")
        self._whitening, self._offset = inverse[:width], inverse[width:].sum(axis=0)
        centred = y - self._level
        self._fitted = self._basis @ centred
        self.coef = self._whitening @ self._fitted
        self._base = self._level + float(self._offset @ self._fitted)
        self.intercept = self._base - float(self._centre @ self.coef)
        freedoms = 1 - np.einsum("ij,ij->j", self._basis, self._basis)
        residuals = centred - self._fitted @ self._basis
        for row in np.flatnonzero(freedoms < 1e-3):
            # Both have cancelled. The rest of the row's projection gives them without doing so.
            others = basis @ basis[row]
            leverage, others[row] = others[row], 0.0
            freedoms[row] = others @ others / leverage
            residuals[row] = freedoms[row] * centred[row] - others[:rows] @ centred
        self._set_training(y, residuals, freedoms)
        self.chunk_rows = max(8, (1 << 17) // rows)

    def _predict(self, X: Any) -> Array:
        return np.asarray((_dense(X) - self._centre) @ self.coef + self._base)

    def _extend(self, X: Any) -> tuple[Array, Array, Array]:
        whitened = (_dense(X) - self._centre) @ self._whitening + self._offset
        inflations = 1 + np.square(whitened).sum(axis=1)
        return whitened @ self._basis, whitened @ self._fitted + self._level, inflations


class KernelFit(RidgeFit):
    """Kernel ridge regression. It holds one n by n matrix: the inverse of a Cholesky factor."""

    def __init__(self, X: Any, y: Array, alpha: float, fit_intercept: bool, kernel: Kernel) -> None:
        self._X, self._alpha, self._kernel, rows = X.copy(), alpha, kernel, len(y)
        # The product is no faster for more than about a thousand rows, and the temporaries grow.
        self.chunk_rows = min(1024, max(8, (1 << 21) // rows))
        gram = np.zeros((rows, rows))
        for start in range(0, rows, step := min(self.chunk_rows, 256)):
            # One triangle is enough, and its transpose is in the order that LAPACK works in.
            gram[start : start + step, start:] = kernel(X[start : start + step], X[start:])
        gram.flat[:: rows + 1] += alpha
        factor, failure = lapack.dpotrf(gram.T, lower=True, overwrite_a=True)
        if failure:
            raise _indefinite(alpha)
        self._inverse = lapack.dtrtri(factor, lower=True, overwrite_c=True)[0]

        self._level = float(np.median(y)) if fit_intercept else 0.0
        ones, labels = self._apply(np.array([np.ones(rows), y - self._level]))
        # The intercept's precision is the squared length of the whitened ones.
        self._scale = 1 / float(np.linalg.norm(ones)) if fit_intercept else 0.0
        self._unit = ones * self._scale
        along = float(self._unit @ labels)
        self.intercept = self._level + along * self._scale
        solved = self._apply(np.array([self._unit, labels - along * self._unit]), transposed=True)
        self.dual_coef = solved[1]
        precisions = np.einsum("ij,ij->j", self._inverse, self._inverse) - solved[0] ** 2
        self._set_training(y, alpha * self.dual_coef, alpha * precisions)

    def _apply(self, vectors: Array, transposed: bool = False) -> Array:
        """Multiply each row of a matrix by the inverse factor, or its transpose, in place."""
        if len(vectors) == 1:
            return np.asarray(
                blas.dtrmv(self._inverse, vectors[0], lower=1, trans=transposed)[None]
            )
        options = {"lower": 1, "trans_a": transposed, "overwrite_b": 1}
        return np.asarray(blas.dtrmm(1.0, self._inverse, vectors.T, **options).T)

    def _predict(self, X: Any) -> Array:
        return np.asarray(self._kernel(X, self._X) @ self.dual_coef + self.intercept)

    def _extend(self, X: Any) -> tuple[Array, Array, Array]:
        similarities = self._kernel(X, self._X)
        y_hat = similarities @ self.dual_coef + self.intercept
        whitened = self._apply(similarities)
        unexplained = self._kernel.diagonal(X) - np.einsum("ij,ij->i", whitened, whitened)
        if (unexplained <= -self._alpha).any():
            raise _indefinite(self._alpha)
        # What the intercept adds: the part of a constant that the kernel does not reproduce.
        missing = self._scale - whitened @ self._unit if self._scale else np.zeros(len(whitened))
        whitened += missing[:, None] * self._unit
        inflations = 1 + (unexplained + missing**2) / self._alpha
        return self._apply(whitened, transposed=True), y_hat, inflations


def _indefinite(alpha: float) -> ValueError:
    return ValueError(
        f"the kernel matrix plus alpha={alpha} is not positive definite. Raise alpha, scale X, or "
        "use a positive definite kernel."
    )


def _dense(X: Any) -> Any:
    return X if type(X) is np.ndarray or not sparse.issparse(X) else X.toarray()
