"""Weighted full conformal predictive systems: exact, with no rows set aside."""

from __future__ import annotations

from abc import abstractmethod
from typing import TYPE_CHECKING, Any, Self

import numpy as np
from scipy import sparse
from sklearn.base import clone
from sklearn.utils.validation import validate_data

from .._inputs import floats, options
from ..distributions.listed import ListedDistribution
from ..distributions.weights import Weights
from ._base import DistributionRegressor
from ._data import numeric_labels, require_y, row_count
from ._kernels import Kernel, LinearKernel
from ._ridge import KernelFit, LinearFit, RidgeFit
from ._shift import resolve_shift

if TYPE_CHECKING:
    from numpy.typing import ArrayLike

    from .._inputs.options import RandomState
    from .._typing import Array

#: The most values in the dense matrix of a least squares fit: 2 GB.
MAX_VALUES = 250_000_000


class PredictionMachine(DistributionRegressor):
    """A ridge regression whose studentised residuals are the scores of a full conformal system."""

    def fit(
        self,
        X: Any,
        y: ArrayLike,
        *,
        X_target: Any = None,
        likelihood_ratios: ArrayLike | None = None,
    ) -> Self:
        """Factorise the regression. The ratios weight the distributions, not the fit.

        Parameters
        ----------
        X : array-like or sparse matrix of shape (n, d)
            Source rows, which must be numbers.
        y : array-like of shape (n,)
        X_target : array-like of shape (m, d), optional
            Unlabelled target rows, from which the likelihood ratio is learnt.
        likelihood_ratios : array-like of shape (n,), optional
            Each source row's known ratio. Prediction then needs the test rows' too.

        Returns
        -------
        self
        """
        with self._all_or_nothing():
            require_y(y, self)
            if not isinstance(self.fit_intercept, bool | np.bool_):
                raise ValueError(f"fit_intercept must be True or False, got {self.fit_intercept!r}")
            numbers = validate_data(self, X, accept_sparse="csr", dtype=np.float64, order="C")
            labels = numeric_labels(y, numbers.shape[0])
            self._fit = self._solve(numbers, labels)
            shift = resolve_shift(
                X,
                None,
                ratio=self.ratio,
                X_target=X_target,
                likelihood_ratios=likelihood_ratios,
                random_state=self.random_state,
            )
            self._weights, self.shift_ = Weights(shift.calibration_ratios, len(labels)), shift
        return self

    def calibrate(self, X: Any, y: ArrayLike, **shift: Any) -> Self:
        """Do as `fit`, with its arguments: here the rows that calibrate are those that train."""
        return self.fit(X, y, **shift)

    def predict(self, X: Any) -> Array:
        """Give the ridge regression's point predictions.

        Parameters
        ----------
        X : array-like or sparse matrix of shape (m, d)

        Returns
        -------
        ndarray of shape (m,)
        """
        self._fitted_shift()
        return self._fit.predict(self._numbers(X))

    def predict_distribution(
        self, X: Any, *, likelihood_ratios: ArrayLike | None = None
    ) -> ListedDistribution:
        """Give a calibrated distribution for each row.

        That of a large batch keeps a copy of `X`, and each query works through it in chunks. So ask
        for several quantiles in one call.

        Parameters
        ----------
        X : array-like or sparse matrix of shape (m, d)
        likelihood_ratios : array-like of shape (m,), optional
            Needed if, and only if, `fit` was given them.

        Returns
        -------
        PredictiveDistribution
        """
        shift, numbers = self._fitted_shift(), self._numbers(X)
        test = self._weights.of_test(shift.test_ratios(X, likelihood_ratios), numbers.shape[0])
        return ListedDistribution(self._fit, numbers.copy(), self._weights, test)

    @abstractmethod
    def _solve(self, X: Any, y: Array) -> RidgeFit:
        """Check the parameters and the problem's size, then fit."""

    def _numbers(self, X: Any) -> Any:
        # scikit-learn's check takes several times as long as one row's interval.
        is_plain = type(X) is np.ndarray and X.dtype == np.float64
        if (
            is_plain
            and X.shape[1:] == (self.n_features_in_,)
            and not hasattr(self, "feature_names_in_")
            and floats.all_finite(X)
        ):
            return X
        if isinstance(X, list) and not X:
            return np.empty((0, self.n_features_in_))
        return validate_data(
            self, X, reset=False, accept_sparse="csr", dtype=np.float64, ensure_min_samples=0
        )

    def __sklearn_tags__(self) -> Any:
        tags = super().__sklearn_tags__()
        tags.input_tags.sparse = True
        return tags


class LeastSquaresPredictionMachine(PredictionMachine):
    """Ridge regression that predicts distributions, with every row training and calibrating.

    The shift is given as for `WeightedConformalRegressor`. With the true ratio, p-values are
    exactly uniform and intervals cover at least as stated, on average over source and target rows,
    whether or not the truth is linear. That assumes independent rows, a label that depends on the
    inputs in the same way in source and target, and that neither `alpha` nor a scaling of `X` was
    chosen from these rows.

    A test row takes time in proportion to n times d. The smaller of n and d times their sum may be
    at most 250 million.

    Parameters
    ----------
    alpha : float, default=1.0
        The penalty on the squared coefficients, as in scikit-learn's ``Ridge``. It may be zero if
        no row alone decides a coefficient.
    fit_intercept : bool, default=True
        Whether to add an intercept, which is not penalised and keeps the system exact.
    ratio : callable or LikelihoodRatioEstimator, optional
        A function from `X` to each row's target density over its source density, up to a
        constant; or the estimator that learns it from ``X_target``.
    random_state : int, Generator or None, default=None
        For the learnt ratio and the p-values of `evaluate`.

    Attributes
    ----------
    coef_ : ndarray of shape (d,)
    intercept_ : float

    Examples
    --------
    >>> import numpy as np
    >>> rng = np.random.default_rng(0)
    >>> X = rng.normal(size=(500, 1))
    >>> y = X[:, 0] + rng.normal(size=500)
    >>> model = LeastSquaresPredictionMachine(ratio=lambda X: np.exp(X[:, 0] / 2)).fit(X, y)
    >>> model.predict_interval(np.array([[2.0]]), 0.9).round()
    array([[0., 4.]])
    """

    def __init__(
        self,
        alpha: float = 1.0,
        *,
        fit_intercept: bool = True,
        ratio: Any = None,
        random_state: RandomState = None,
    ) -> None:
        self.alpha = alpha
        self.fit_intercept = fit_intercept
        self.ratio = ratio
        self.random_state = random_state

    def _solve(self, X: Any, y: Array) -> RidgeFit:
        alpha, (rows, width) = floats.scalar(self.alpha, "alpha", floats.RATIO), X.shape
        if min(rows, width) * (rows + width) > MAX_VALUES:
            raise ValueError(
                f"X of shape {X.shape} is too large: the smaller of its sizes times their sum may "
                f"be at most {MAX_VALUES:,}. Use CrossConformalRegressor(Ridge()) instead."
            )
        if width <= rows:
            fit = LinearFit(X, y, alpha, bool(self.fit_intercept))
            self.coef_, self.intercept_ = fit.coef.copy(), fit.intercept
            return fit
        if not alpha:
            raise ValueError(f"alpha must be above zero for {width} columns and n_samples={rows}")
        centre = X.mean(axis=0) if self.fit_intercept and not sparse.issparse(X) else None
        dual = KernelFit(X, y, alpha, bool(self.fit_intercept), LinearKernel(centre))
        self.coef_ = (X if centre is None else X - centre).T @ dual.dual_coef
        self.intercept_ = dual.intercept - (0.0 if centre is None else float(centre @ self.coef_))
        return dual


class KernelRidgePredictionMachine(PredictionMachine):
    """Kernel ridge regression that predicts distributions, using every row twice.

    The shift is given as for `WeightedConformalRegressor`. With the true ratio, p-values are
    exactly uniform and intervals cover at least as stated, on average over source and target rows,
    whatever the kernel. That assumes independent rows, a label that depends on the inputs in the
    same way in source and target, and that neither the parameters nor a scaling of `X` was chosen
    from these rows.

    Fitting takes time in proportion to n cubed, and holds 8 n**2 bytes. A test row takes n squared.

    Parameters
    ----------
    alpha : float, default=1.0
        The penalty, as in scikit-learn's ``KernelRidge``. It must be above zero.
    kernel : str or callable, default="rbf"
        ``"rbf"``, ``"laplacian"``, ``"linear"``, ``"poly"``, ``"cosine"`` or ``"chi2"``; a kernel
        from ``sklearn.gaussian_process.kernels``; or a positive definite function of two rows.
    gamma : float, optional
        For the named kernels that have one. The default is one over the number of columns.
    degree : int, default=3
    coef0 : float, default=1.0
        For the polynomial kernel.
    fit_intercept : bool, default=True
        Whether to add an intercept, which is not penalised and keeps the system exact.
    max_rows : int, default=10_000
        More training rows are refused before their matrix is allocated; these take 0.8 GB.
    ratio : callable or LikelihoodRatioEstimator, optional
        A function from `X` to each row's target density over its source density, up to a
        constant; or the estimator that learns it from ``X_target``.
    random_state : int, Generator or None, default=None
        For the learnt ratio and the p-values of `evaluate`.

    Attributes
    ----------
    dual_coef_ : ndarray of shape (n,)
    intercept_ : float

    Examples
    --------
    >>> import numpy as np
    >>> rng = np.random.default_rng(0)
    >>> X = rng.normal(size=(300, 1))
    >>> y = 5 * np.cos(X[:, 0]) + rng.normal(size=300)
    >>> model = KernelRidgePredictionMachine(ratio=lambda X: np.exp(X[:, 0] / 2)).fit(X, y)
    >>> model.predict_interval(np.array([[0.0]]), 0.9).round()
    array([[3., 6.]])
    """

    def __init__(
        self,
        alpha: float = 1.0,
        *,
        kernel: Any = "rbf",
        gamma: float | None = None,
        degree: int = 3,
        coef0: float = 1.0,
        fit_intercept: bool = True,
        max_rows: int = 10_000,
        ratio: Any = None,
        random_state: RandomState = None,
    ) -> None:
        self.alpha = alpha
        self.kernel = kernel
        self.gamma = gamma
        self.degree = degree
        self.coef0 = coef0
        self.fit_intercept = fit_intercept
        self.max_rows = max_rows
        self.ratio = ratio
        self.random_state = random_state

    def _solve(self, X: Any, y: Array) -> RidgeFit:
        if (rows := row_count(X)) > options.count(self.max_rows, "max_rows", 1):
            raise ValueError(
                f"X has {rows:,} rows, more than max_rows={self.max_rows:,}: their kernel matrix "
                f"would take {8e-9 * rows**2:,.1f} GB. Raise max_rows, take a random subsample, or "
                "use CrossConformalRegressor."
            )
        gamma = 1 / X.shape[1] if self.gamma is None else self.gamma
        kernel = Kernel(
            clone(self.kernel) if hasattr(self.kernel, "get_params") else self.kernel,
            gamma=floats.scalar(gamma, "gamma", floats.POSITIVE),
            degree=options.count(self.degree, "degree", 1),
            coef0=floats.scalar(self.coef0, "coef0"),
        )
        alpha = floats.scalar(self.alpha, "alpha", floats.POSITIVE)
        fit = KernelFit(X, y, alpha, bool(self.fit_intercept), kernel)
        self.dual_coef_, self.intercept_ = fit.dual_coef.copy(), fit.intercept
        return fit
