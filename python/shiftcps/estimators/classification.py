"""What every classifier that predicts sets shares."""

from __future__ import annotations

from dataclasses import dataclass
from typing import TYPE_CHECKING, Any, TypeVar

import numpy as np
from sklearn.base import ClassifierMixin

from .._inputs import floats, options
from .._inputs.rows import row_hashes
from .._typing import Array, Mask, Vector
from ..distributions import ClassSystem, row_uniforms
from ..evaluation.class_metrics import SetEvaluation, evaluate_sets
from .acting.assured import draw, score_limits, uncapped, warn_of_safe_answers
from .acting.classifier import ActingClassifier
from .fitting.source import checked_rows
from .models.classes import ClassModel, class_labels
from .models.multilabel import truth_of

if TYPE_CHECKING:
    from collections.abc import Callable

    from numpy.typing import ArrayLike

    from .._inputs.options import RandomState
    from .acting.assured import Draw
    from .fitting.fitted import AskedRows, Fitted
    from .fitting.scoring import Scored
    from .fitting.weighing import Weighed

Answers = TypeVar("Answers", bound=Vector)


@dataclass(frozen=True)
class SetSystem:
    """A `ClassSystem`, with the function that turns probabilities into its scores."""

    system: ClassSystem
    conformity: Callable[[Array], Any]
    #: Whether each class is calibrated on its own rows.
    by_class: bool


def class_scores(conformity: Callable[[Array], Any], probabilities: Array) -> Array:
    """Score (m, classes) probabilities."""
    scores = np.asarray(conformity(probabilities))
    if scores.shape != probabilities.shape:
        raise ValueError(
            f"conformity must keep its input's shape, but turned {probabilities.shape} into "
            f"{scores.shape}"
        )
    return scores


def true_scores(scores: Array, truth: Mask) -> Array:
    """Return the score of each row's class, or the highest among its several labels."""
    return np.asarray(scores.max(axis=1, where=truth, initial=scores.min()))


def class_system(
    conformity: Callable[[Array], Any], by_class: bool, scored: Scored, weighed: Weighed, bins: Any
) -> SetSystem:
    """Calibrate on the scores of the true classes."""
    truth = truth_of(scored.models[0], weighed.rows.rows.y)
    system = ClassSystem(
        true_scores(class_scores(conformity, weighed.rows.outputs.values), truth),
        likelihood_ratios=weighed.weights,
        bins=bins,
        classes=truth.argmax(axis=1) if by_class else None,
    )
    return SetSystem(system, conformity, by_class)


def _system(fitted: Fitted) -> ClassSystem:
    system: SetSystem = fitted.system
    return system.system


def _model(fitted: Fitted) -> ClassModel:
    model: Any = fitted.models[0]
    return model  # type: ignore[no-any-return]


class SetClassifier(ClassifierMixin, ActingClassifier):
    """A classifier that gives p-values and sets, from a `SetSystem` around a `ClassModel`."""

    _tails = 1

    @property
    def classes_(self) -> Vector:
        """The model's classes, and any others among the labels."""
        return _model(self._fitted()).labels

    @property
    def system_(self) -> ClassSystem:
        """The calibrated system, which can be saved and served without scikit-learn."""
        return _system(self._fitted())

    def predict(self, X: Any) -> Vector:
        """Give the predicted classes.

        Parameters
        ----------
        X : array-like of shape (m, d)

        Returns
        -------
        ndarray of shape (m,)
        """
        fitted = self._fitted()
        return _model(fitted).predict(checked_rows(fitted.schema, X))

    def predict_proba(self, X: Any) -> Array:
        """Give probabilities: `ShiftClassifier` calibrates the wrapped model's, and no other does.

        Parameters
        ----------
        X : array-like of shape (m, d)

        Returns
        -------
        ndarray of shape (m, classes)
        """
        fitted = self._fitted()
        return _model(fitted).outputs(checked_rows(fitted.schema, X)).values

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
        fitted = self._fitted()
        scores, extras = self._test_rows(fitted, X, likelihood_ratios)
        tau = _taus(fitted, X, random_state) if smoothing else 1.0
        return _admit_unknown(fitted, _system(fitted).p_values(scores, tau=tau, **extras))

    def predict_set(
        self,
        X: Any,
        confidence: float = 0.9,
        *,
        delta: float | None = None,
        ratio_bound: float | None = None,
        smoothing: bool = False,
        likelihood_ratios: ArrayLike | None = None,
        random_state: RandomState = None,
    ) -> Mask:
        """Say which classes have a p-value above ``1 - confidence``, in the order of `classes_`.

        With several labels a row, the set holds them all with that confidence.

        Parameters
        ----------
        X : array-like of shape (m, d)
        confidence : float, default=0.9
        delta : float, optional
            Makes the promise hold for this calibration set, but for a chance of `delta`, and not
            only on average over calibration sets. The sets are larger.
        ratio_bound : float, optional
            With `delta`, a limit on the likelihood ratio: rows above it get every class. The
            default is read from the calibration ratios, and is about twice their largest.
        smoothing, likelihood_ratios, random_state : optional
            As for `predict_p`. Smoothed sets cover with exactly the stated probability.

        Returns
        -------
        ndarray of bool, of shape (m, classes)
        """
        fitted = self._fitted() if delta is None else uncapped(self._fitted())
        if sample := draw(fitted, delta, ratio_bound, self.random_state):
            if smoothing:
                raise ValueError("smoothing makes the average coverage exact, so it excludes delta")
            rows = fitted.test_rows(X, likelihood_ratios)
            return _admit_unknown(fitted, _assured_sets(fitted, rows, sample, confidence))
        scores, extras = self._test_rows(fitted, X, likelihood_ratios)
        tau = _taus(fitted, X, random_state) if smoothing else None
        return _admit_unknown(fitted, _system(fitted).sets(scores, confidence, tau=tau, **extras))

    def evaluate(
        self,
        X: Any,
        y: ArrayLike,
        *,
        confidence: float = 0.9,
        likelihood_ratios: ArrayLike | None = None,
        by: Any = None,
        groups: ArrayLike | None = None,
        target_weight: ArrayLike | None = None,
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
        by : str or array-like of shape (m,), optional
            A column's name or a label for each row, to score each subgroup too.
        groups, target_weight : array-like of shape (m,), optional
            The groups and survey weights of these rows.

        Returns
        -------
        SetEvaluation
        """
        fitted, confidence = (
            self._fitted(),
            floats.scalar(confidence, "confidence", floats.PROBABILITY),
        )
        system, (scores, extras) = (
            _system(fitted),
            self._test_rows(fitted, X, likelihood_ratios),
        )
        if fitted.calibration is not None and fitted.calibration.rows.y.ndim > 1:
            raise ValueError("evaluate scores sets that hold one class a row, not several labels")
        taus = options.generator(self.random_state).random(len(scores))
        return evaluate_sets(
            _admit_unknown(fitted, system.sets(scores, confidence, warn=False, **extras)),
            _admit_unknown(fitted, system.p_values(scores, tau=taus, **extras)),
            class_labels(y, len(scores)),
            confidence,
            system.calibration.weights_by_rank,
            classes=_model(fitted).labels,
            **self._evaluation_options(fitted, X, by, groups=groups, target_weight=target_weight),
        )

    def _test_rows(
        self, fitted: Fitted, X: Any, likelihood_ratios: Any
    ) -> tuple[Array, dict[str, Any]]:
        """Return the rows' scores, and the system's other arguments for them."""
        _, outputs, weights, bins = fitted.test_rows(X, likelihood_ratios)
        if fitted.ratio.kind == "class":
            weights = np.nan_to_num(fitted.ratio.by_class * fitted.ratio.scale)[None]  # type: ignore[operator]
        scores = class_scores(fitted.system.conformity, outputs.values)
        return scores, {"likelihood_ratios": weights, "bins": bins}

    def _test_masses(self, fitted: Fitted, X: Any, likelihood_ratios: Any) -> Array:
        # A set holds every class if even the class with the least test mass cannot be ruled out.
        scores, extras = self._test_rows(fitted, X, likelihood_ratios)
        p_values = _system(fitted).p_values(np.full(scores.shape, np.inf), **extras)
        return np.asarray(_admit_unknown(fitted, p_values).min(axis=1))


def _assured_sets(fitted: Fitted, rows: AskedRows, sample: Draw, confidence: float) -> Mask:
    held, (conformity, by_class) = (
        fitted.calibration,
        (fitted.system.conformity, fitted.system.by_class),
    )
    assert held is not None
    truth = truth_of(fitted.models[0], held.rows.y)
    scores = true_scores(class_scores(conformity, held.outputs.values), truth)
    classes = (truth.argmax(axis=1), truth.shape[1]) if by_class else (None, 1)
    highest = score_limits(fitted, rows, scores, sample, confidence, 1, *classes)[..., 1]
    warn_of_safe_answers(
        np.isinf(highest).any(axis=1), "keep a class whatever its score", "less confidence"
    )
    return np.asarray(class_scores(conformity, rows.outputs.values) <= highest)


def _taus(fitted: Fitted, X: Any, random_state: RandomState) -> Array:
    """Draw each row's own smoothing: from a seed, it follows the row into any batch."""
    hashes = row_hashes(fitted.schema.read(X))
    return row_uniforms(random_state, (hashes >> np.uint64(11)).astype(np.float64))


def _admit_unknown(fitted: Fitted, answers: Answers) -> Answers:
    """Rule out no class whose ratio is unknown."""
    if fitted.ratio.by_class is not None:
        answers[:, np.isnan(fitted.ratio.by_class)] = 1
    return answers
