"""Weighted full conformal predictive systems: exact, with no rows set aside."""

from __future__ import annotations

from abc import abstractmethod
from collections.abc import Callable
from dataclasses import dataclass
from typing import TYPE_CHECKING, Any, NamedTuple, Self

import numpy as np
from scipy import sparse
from sklearn.base import clone
from sklearn.utils import check_array

from ..._inputs import floats, options
from ..._inputs.rows import has_parts, row_count
from ..._inputs.tables import Schema
from ...distributions import ListedDistribution, Weights
from ..fitting.fitted import Fitted, Recipe
from ..fitting.plans import Trained
from ..fitting.records import Learner, Member, Outputs
from ..fitting.seen import NEW, TRAINED
from ..fitting.source import Source, Target, checked_rows
from ..regression import DistributionRegressor, label_range
from ..wrapped.calls import check_fit_params
from .kernels import Kernel, LinearKernel
from .ridge import KernelFit, LinearFit, RidgeFit

if TYPE_CHECKING:
    from ..._inputs.options import RandomState
    from ..._typing import Array
    from ..fitting.scoring import Scored
    from ..fitting.weighing import Weighed

#: The most values in the dense matrix of a least squares fit: 2 GB.
MAX_VALUES = 250_000_000


class Machine(NamedTuple):
    """A factorised regression, with its rows' weights."""

    fit: RidgeFit
    weights: Weights
    #: Those of the columns for least squares, and of the rows for a kernel.
    coefficients: Array
    intercept: float


Solution = tuple[RidgeFit, "Array", float]


@dataclass(frozen=True)
class _NoModel(Learner):
    """A full system has no model apart from its calibration, so this only checks the rows."""

    check_size: Callable[[int, int], None] | None = None
    estimator: Any = None

    def train(self, rows: Source, fit_params: dict[str, Any], seed: int) -> _NoModel:
        check_fit_params(fit_params, trains=False)
        return self.wrap(None, rows)

    def wrap(self, trained: Any, source: Source) -> _NoModel:
        assert self.check_size is not None
        self.check_size(*_numbers(source.X, source.schema.width).shape)
        return _NoModel()

    def outputs(self, X: Any) -> Outputs:
        return Outputs(np.zeros(row_count(X)))

    def centres_and_spreads(self, outputs: Outputs) -> tuple[Array, None]:
        return outputs.values, None


def _one_row_of_each_unit(
    learner: Learner, source: Source, fit_params: dict[str, Any], rng: np.random.Generator
) -> Trained:
    """Keep a random row of each group or set of copies: the rest would shrink its residual."""
    model, order = learner.train(source, fit_params, 0), rng.permutation(len(source))
    roles = np.full(len(source), TRAINED)
    roles[order[np.unique(source.units[order], return_index=True)[1]]] = NEW
    return Trained([Member(model)], roles)


def _numbers(X: Any, width: int) -> Any:
    is_plain = type(X) is np.ndarray and X.dtype == np.float64 and X.ndim == 2
    if isinstance(X, list) and not X:
        return np.empty((0, width))
    if has_parts(X) or (isinstance(X, np.ndarray) and X.dtype.names):
        X = Schema(None, tuple("number" for _ in range(width))).read(X)
    if not (is_plain and width and floats.all_finite(X)):  # the check outlasts one row's interval
        X = check_array(X, accept_sparse="csr", dtype=np.float64, order="C", ensure_min_samples=0)
    if X.shape[1] != width:
        raise ValueError(
            f"X has {X.shape[1]} features, but shiftcps is expecting {width} features as input"
        )
    return X


class PredictionMachine(DistributionRegressor):
    """A ridge regression whose studentised residuals are the scores of a full conformal system.

    The ratios weight the distributions, not the fit. The distribution of a large batch keeps a copy
    of `X`, and each query works through it in chunks, so ask for several quantiles in one call.
    """

    @abstractmethod
    def _check_size(self, rows: int, width: int) -> None:
        """Refuse a problem that is too large, before anything is allocated."""

    @abstractmethod
    def _solve(self, X: Any, y: Array) -> Solution:
        """Check the parameters and fit. Return the coefficients and the intercept too."""

    @property
    def intercept_(self) -> float:
        """The regression's intercept."""
        return float(self.system_.intercept)

    def _fit(
        self,
        X: Any,
        y: Any,
        groups: Any,
        weights: Any,
        target: Target,
        fit_params: Any,
        *others: Any,
    ) -> Self:
        # The rows that calibrate are those that train, so `calibrate` does as `fit`.
        return super()._fit(X, y, groups, weights, target, fit_params or {}, *others)

    def _recipe_for(self, y: Any) -> Recipe:
        return self._recipe()  # a box of several outputs needs held-out rows, and there are none

    def _recipe(self) -> Recipe:
        if not isinstance(self.fit_intercept, bool | np.bool_):
            raise ValueError(f"fit_intercept must be True or False, got {self.fit_intercept!r}")
        return Recipe(
            learners=(_NoModel(self._check_size),),
            plan=_one_row_of_each_unit,
            calibrate=self._machine,
            ratio=self.ratio,
            random_state=self.random_state,
            y_range=label_range(self.y_min, self.y_max),
        )

    def _machine(self, scored: Scored, weighed: Weighed, bins: Any) -> Machine:
        held = weighed.rows
        # One row stands for its whole group, unless it is one of a target group's labelled rows.
        weights = weighed.weights
        if weights is not None and weighed.ratios is not None:
            weights = np.where(held.positions < 0, weights, weighed.ratios)
        fit, coefficients, intercept = self._solve(
            _numbers(held.rows.X, held.rows.schema.width), held.rows.y
        )
        return Machine(fit, Weights(weights, len(held)), coefficients, intercept)

    def _centres(self, fitted: Fitted, X: Any) -> Array:
        machine: Machine = fitted.system
        return machine.fit.predict(_numbers(X, fitted.schema.width))

    def _distribution(self, fitted: Fitted, X: Any, likelihood_ratios: Any) -> ListedDistribution:
        X, machine = checked_rows(fitted.schema, X), fitted.system
        numbers = _numbers(X, fitted.schema.width)
        test = machine.weights.of_test(fitted.ratio.weights(X, likelihood_ratios), numbers.shape[0])
        return ListedDistribution(machine.fit, numbers.copy(), machine.weights, test)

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
    y_min, y_max : float, optional
        The range that labels are known to lie in. Every answer keeps to it.
    keep_rows : bool, default=False
        Whether a pickle keeps what `retarget` needs. The fit itself is made of the source rows.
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
        y_min: float | None = None,
        y_max: float | None = None,
        keep_rows: bool = False,
        random_state: RandomState = None,
    ) -> None:
        self.alpha = alpha
        self.fit_intercept = fit_intercept
        self.ratio = ratio
        self.y_min = y_min
        self.y_max = y_max
        self.keep_rows = keep_rows
        self.random_state = random_state

    @property
    def coef_(self) -> Array:
        """The coefficient of each column."""
        return np.array(self.system_.coefficients)

    def _check_size(self, rows: int, width: int) -> None:
        if min(rows, width) * (rows + width) > MAX_VALUES:
            raise ValueError(
                f"X of shape {rows, width} is too large: the smaller of its sizes times their sum "
                f"may be at most {MAX_VALUES:,}. Use CrossConformalRegressor(Ridge()) instead."
            )

    def _solve(self, X: Any, y: Array) -> Solution:
        alpha, (rows, width) = floats.scalar(self.alpha, "alpha", floats.RATIO), X.shape
        if width <= rows:
            fit = LinearFit(X, y, alpha, bool(self.fit_intercept))
            return fit, fit.coef, fit.intercept
        if not alpha:
            raise ValueError(f"alpha must be above zero for {width} columns and n_samples={rows}")
        centre = X.mean(axis=0) if self.fit_intercept and not sparse.issparse(X) else None
        dual = KernelFit(X, y, alpha, bool(self.fit_intercept), LinearKernel(centre))
        coef = (X if centre is None else X - centre).T @ dual.dual_coef
        return dual, coef, dual.intercept - (0.0 if centre is None else float(centre @ coef))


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
    y_min, y_max : float, optional
        The range that labels are known to lie in. Every answer keeps to it.
    keep_rows : bool, default=False
        Whether a pickle keeps what `retarget` needs. The fit itself is made of the source rows.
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
        y_min: float | None = None,
        y_max: float | None = None,
        keep_rows: bool = False,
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
        self.y_min = y_min
        self.y_max = y_max
        self.keep_rows = keep_rows
        self.random_state = random_state

    @property
    def dual_coef_(self) -> Array:
        """The coefficient of each training row."""
        return np.array(self.system_.coefficients)

    def _check_size(self, rows: int, width: int) -> None:
        if rows > options.count(self.max_rows, "max_rows", 1):
            raise ValueError(
                f"X has {rows:,} rows, more than max_rows={self.max_rows:,}: their kernel matrix "
                f"would take {8e-9 * rows**2:,.1f} GB. Raise max_rows, take a random subsample, or "
                "use CrossConformalRegressor."
            )

    def _solve(self, X: Any, y: Array) -> Solution:
        gamma = 1 / X.shape[1] if self.gamma is None else self.gamma
        kernel = Kernel(
            clone(self.kernel) if hasattr(self.kernel, "get_params") else self.kernel,
            gamma=floats.scalar(gamma, "gamma", floats.POSITIVE),
            degree=options.count(self.degree, "degree", 1),
            coef0=floats.scalar(self.coef0, "coef0"),
        )
        alpha = floats.scalar(self.alpha, "alpha", floats.POSITIVE)
        fit = KernelFit(X, y, alpha, bool(self.fit_intercept), kernel)
        return fit, fit.dual_coef, fit.intercept
