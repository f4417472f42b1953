"""Split conformal p-values and sets around any classifier."""

from __future__ import annotations

from typing import TYPE_CHECKING, Any, Literal, TypeVar

import numpy as np
from sklearn.base import ClassifierMixin

from .._inputs import floats, options
from .._inputs.labels import label_vector
from ..distributions.class_scores import CONFORMITY
from ..distributions.class_system import ClassSystem, Mask
from ..evaluation.class_metrics import SetEvaluation, evaluate_sets
from ..shift.label import class_ratios_of_rows, estimate_class_ratios, known_class_ratios
from ._classes import Classes, Vector, class_labels
from ._data import row_count
from ._shift import Shift
from ._split import HeldOut, SplitEstimator
from .binning import fit_binning, parse_binning

if TYPE_CHECKING:
    from collections.abc import Callable

    from numpy.typing import ArrayLike

    from .._inputs.options import RandomState
    from .._typing import Array, Indices

Answers = TypeVar("Answers", bound=Vector)


class WeightedConformalClassifier(ClassifierMixin, SplitEstimator):
    """Wrap a classifier so that it predicts sets of classes that keep their coverage under a shift.

    With the true ratios, a set holds the true class with at least the stated probability, and the
    true class's smoothed p-value is exactly uniform, on average over calibration sets and target
    rows. With estimated ratios, both are off by at most half of the ratios' mean absolute error.
    A class that too little calibration weight speaks against is in the set.

    Parameters
    ----------
    estimator : object
        A classifier or a pipeline. Its ``predict_proba`` is used; failing that, the softmax of its
        ``decision_function``; failing that, its ``predict``, of labels or probabilities.
    conformity : {"hinge", "margin", "aps", "raps"} or callable, default="hinge"
        How a class is scored. A function maps (m, classes) probabilities to scores of that shape,
        row by row, with higher scores for less plausible classes.
    class_conditional : bool, default=False
        Whether to calibrate each class on its own rows. Each class is then covered, and under any
        label shift, with no need for class ratios.
    shift : {"covariate", "label"}, default="covariate"
        A covariate shift leaves the label's dependence on the inputs as it was, and is given as
        for `WeightedConformalRegressor`. A label shift changes only how frequent the classes are.
        Give it as `ratio`; or as ``likelihood_ratios`` at calibration alone; or as ``X_target``,
        and then half of the held-out rows go to `estimate_class_ratios` and half calibrate.
    ratio : callable, LikelihoodRatioEstimator, mapping or array-like, optional
        For a label shift, each class's frequency in the target over that in the source: a mapping
        from classes, a function of them, or a list in the order of `classes_`.
    binning : callable, str, int or tuple, optional
        As for `WeightedConformalRegressor`. A number cuts the highest probability into bins.
    calibration : float, int or "oob", default=0.25
        As for `WeightedConformalRegressor`.
    random_state : int, Generator or None, default=None
        For the split, the learnt ratio and the p-values of `evaluate`.

    Attributes
    ----------
    estimator_ : object
        The trained model.
    classes_ : ndarray of shape (classes,)
        The model's classes, and any others among the labels.
    class_ratios_ : ndarray of shape (classes,) or None
        Those of a label shift. A class whose ratio is unknown has NaN, and is in every set.
    system_ : ClassSystem
    binning_ : callable or None

    Examples
    --------
    >>> import numpy as np
    >>> from sklearn.linear_model import LogisticRegression
    >>> rng = np.random.default_rng(0)
    >>> y = rng.integers(0, 3, 2000)
    >>> X = (y + 0.6 * rng.normal(size=2000))[:, None]
    >>> model = WeightedConformalClassifier(LogisticRegression(), random_state=0).fit(X, y)
    >>> model.predict_set([[-1.0], [1.5]], 0.9)
    array([[ True, False, False],
           [False,  True,  True]])
    """

    def __init__(
        self,
        estimator: Any,
        *,
        conformity: str | Callable[[Array], ArrayLike] = "hinge",
        class_conditional: bool = False,
        shift: Literal["covariate", "label"] = "covariate",
        ratio: Any = None,
        binning: Any = None,
        calibration: float | Literal["oob"] = 0.25,
        random_state: RandomState = None,
    ) -> None:
        self.estimator = estimator
        self.conformity = conformity
        self.class_conditional = class_conditional
        self.shift = shift
        self.ratio = ratio
        self.binning = binning
        self.calibration = calibration
        self.random_state = random_state

    def predict(self, X: Any) -> Vector:
        """Give the wrapped model's predicted classes.

        Parameters
        ----------
        X : array-like of shape (m, d)

        Returns
        -------
        ndarray of shape (m,)
        """
        self._fitted_shift()
        predicts_labels = self._classes.method != "predict" and hasattr(self.estimator_, "predict")
        if predicts_labels and (rows := row_count(X)):
            return label_vector(self.estimator_.predict(X), "the model's prediction", rows)
        return np.asarray(self.classes_[self.predict_proba(X).argmax(axis=1)])

    def predict_proba(self, X: Any) -> Array:
        """Give the wrapped model's probabilities, which calibration leaves as they are.

        Parameters
        ----------
        X : array-like of shape (m, d)

        Returns
        -------
        ndarray of shape (m, classes)
        """
        self._fitted_shift()
        return self._classes.probabilities(self.estimator_, X)

    def predict_p(
        self,
        X: Any,
        *,
        smoothing: bool = False,
        likelihood_ratios: ArrayLike | None = None,
        random_state: RandomState = None,
    ) -> Array:
        """Give a p-value for each row and class, in the order of `classes_`.

        Parameters
        ----------
        X : array-like of shape (m, d)
        smoothing : bool, default=False
            Whether to break ties at random, so that the true class's p-value is exactly uniform
            rather than conservative.
        likelihood_ratios : array-like of shape (m,), optional
            Needed if, and only if, calibration was given them for a covariate shift.
        random_state : int, Generator or None, default=None
            For the smoothing.

        Returns
        -------
        ndarray of shape (m, classes)
        """
        scores, extras = self._test_rows(X, likelihood_ratios)
        tau = options.taus(len(scores), random_state) if smoothing else 1.0
        return self._admit_unknown(self.system_.p_values(scores, tau=tau, **extras))

    def predict_set(
        self,
        X: Any,
        confidence: float = 0.9,
        *,
        smoothing: bool = False,
        likelihood_ratios: ArrayLike | None = None,
        random_state: RandomState = None,
    ) -> Mask:
        """Say which classes have a p-value above ``1 - confidence``, in the order of `classes_`.

        Parameters
        ----------
        X : array-like of shape (m, d)
        confidence : float, default=0.9
        smoothing, likelihood_ratios, random_state : optional
            As for `predict_p`. Smoothed sets cover with exactly the stated probability.

        Returns
        -------
        ndarray of bool, of shape (m, classes)
        """
        scores, extras = self._test_rows(X, likelihood_ratios)
        tau = options.taus(len(scores), random_state) if smoothing else None
        return self._admit_unknown(self.system_.sets(scores, confidence, tau=tau, **extras))

    def evaluate(
        self,
        X: Any,
        y: ArrayLike,
        *,
        confidence: float = 0.9,
        likelihood_ratios: ArrayLike | None = None,
    ) -> SetEvaluation:
        """Score the sets on labelled target rows that played no part in fitting.

        Parameters
        ----------
        X : array-like of shape (m, d)
        y : array-like of shape (m,)
            A class outside `classes_` counts as missed.
        confidence : float, default=0.9
        likelihood_ratios : array-like of shape (m,), optional
            As for `predict_p`.

        Returns
        -------
        SetEvaluation
        """
        confidence = floats.scalar(confidence, "confidence", floats.PROBABILITY)
        scores, extras = self._test_rows(X, likelihood_ratios)
        columns = self._classes.columns(class_labels(y, len(scores)))
        if columns.min() >= len(self.classes_):
            raise ValueError(f"y has none of the classes {self.classes_.tolist()!r:.80}")
        tau = options.taus(len(scores), self.random_state)
        return evaluate_sets(
            self._admit_unknown(self.system_.sets(scores, confidence, **extras)),
            self._admit_unknown(self.system_.p_values(scores, tau=tau, **extras)),
            columns,
            confidence,
            self.system_._calibration_weights(),
        )

    def _test_rows(self, X: Any, likelihood_ratios: Any) -> tuple[Array, dict[str, Any]]:
        """Return the rows' scores, and the system's other arguments for them."""
        probabilities = self.predict_proba(X)
        if self._is_label_shift and likelihood_ratios is not None:
            raise ValueError(
                "likelihood_ratios is not used at prediction with shift='label': the estimator "
                "applies each class's ratio by itself"
            )
        ratios: Any = self._class_weights
        if ratios is None:
            ratios = self.shift_.test_ratios(X, likelihood_ratios)
            if ratios is not None:  # the system would take a matrix, for a ratio for each class
                ratios = floats.column(
                    ratios, "likelihood_ratios", floats.RATIO, len(probabilities)
                )
        bins = None if self.binning_ is None else self.binning_(X, probabilities.max(axis=1))
        return self._scores(probabilities), {"likelihood_ratios": ratios, "bins": bins}

    def _scores(self, probabilities: Array) -> Array:
        scores = np.asarray(self._conformity(probabilities))
        if scores.shape != probabilities.shape:
            raise ValueError(
                f"conformity must keep its input's shape, but turned {probabilities.shape} into "
                f"{scores.shape}"
            )
        return scores

    def _admit_unknown(self, answers: Answers) -> Answers:
        """Rule out no class whose ratio is unknown."""
        if self.class_ratios_ is not None:
            answers[:, np.isnan(self.class_ratios_)] = 1
        return answers

    def _check_params(self) -> None:
        options.choice(self.shift, "shift", ("covariate", "label"))
        if not callable(self.conformity):
            options.choice(self.conformity, "conformity", tuple(CONFORMITY))
        if self.binning is not None:
            parse_binning(self.binning, False)

    def _check_labels(self, y: Any, rows: int) -> Vector:
        return class_labels(y, rows)

    def _resolve_shift(
        self, X: Any, labels: Any, rows: Indices | None, X_target: Any, likelihood_ratios: Any
    ) -> Shift:
        if self.shift == "covariate":
            return super()._resolve_shift(X, labels, rows, X_target, likelihood_ratios)
        ways = {"ratio": self.ratio, "X_target": X_target, "likelihood_ratios": likelihood_ratios}
        if len(given := [name for name, value in ways.items() if value is not None]) > 1:
            raise ValueError(f"{given[0]} and {given[1]} both describe the shift; give only one")
        return Shift()  # the rows' inputs get no weight

    def _calibrate_on(
        self, source: HeldOut, rows: Indices | None, X_target: Any, likelihood_ratios: Any
    ) -> None:
        self._classes = Classes(self.estimator_, source.X, source.labels)
        self.classes_ = self._classes.labels
        self._is_label_shift = self.shift == "label"
        self.class_ratios_ = self._known_class_ratios(source.labels, likelihood_ratios)
        super()._calibrate_on(source, rows, X_target, likelihood_ratios)

    def _known_class_ratios(self, labels: Vector, likelihood_ratios: Any) -> Array | None:
        if not self._is_label_shift or (self.ratio is None and likelihood_ratios is None):
            return None
        if likelihood_ratios is None:
            return known_class_ratios(self.ratio, "ratio", self.classes_)
        size = np.size(likelihood_ratios)
        if isinstance(likelihood_ratios, dict) or size == len(self.classes_) != len(labels):
            return known_class_ratios(likelihood_ratios, "likelihood_ratios", self.classes_)
        columns = self._classes.columns(labels)
        return class_ratios_of_rows(likelihood_ratios, columns, len(self.classes_))

    def _needs_spare_rows(self, X_target: Any) -> bool:
        return self._is_label_shift and X_target is not None and not self.class_conditional

    def _learn_from_spare(self, spare: HeldOut, X_target: Any) -> None:
        if not row_count(X_target, "X_target"):
            raise ValueError("X_target has no rows to estimate the class ratios from")
        self.class_ratios_ = estimate_class_ratios(
            self._held_out_probabilities(spare),
            self._classes.columns(spare.labels),
            self._classes.probabilities(self.estimator_, X_target),
        )

    def _held_out_probabilities(self, rows: HeldOut) -> Array:
        if rows.out_of_bag:
            return self._classes.aligned(rows.out_of_bag[0], len(rows.labels))
        return self._classes.probabilities(self.estimator_, rows.X)

    def _calibrate(self, rows: HeldOut, shift: Shift) -> None:
        chosen = self.conformity
        self._conformity = chosen if callable(chosen) else CONFORMITY[chosen]
        probabilities = self._held_out_probabilities(rows)
        columns, highest = self._classes.columns(rows.labels), probabilities.max(axis=1)
        ratios, self._class_weights = shift.calibration_ratios, None
        # Within a class's own rows, its ratio cancels.
        if self.class_ratios_ is not None and not self.class_conditional:
            self._class_weights = np.nan_to_num(self.class_ratios_)[None]
            ratios = self._class_weights[0, columns]
        self.binning_ = fit_binning(self.binning, highest)
        self.system_ = ClassSystem(
            self._scores(probabilities)[np.arange(len(columns)), columns],
            likelihood_ratios=ratios,
            bins=None if self.binning_ is None else self.binning_(rows.X, highest),
            classes=columns if self.class_conditional else None,
        )
