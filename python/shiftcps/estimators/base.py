"""What every estimator shares: the calls that fit it, and those that need no kind of label."""

from __future__ import annotations

from abc import ABCMeta, abstractmethod
from collections.abc import Callable
from copy import copy, deepcopy
from dataclasses import dataclass, replace
from typing import TYPE_CHECKING, Any, ClassVar, Self

import numpy as np
from sklearn.base import BaseEstimator, is_classifier
from sklearn.exceptions import NotFittedError
from sklearn.utils import get_tags

from .._inputs import floats
from .._inputs.rows import as_frame, collected, row_count
from .._inputs.tables import Schema
from ..shift.report import ShiftReport, diagnose
from .exporting import export
from .fitting import fitted as stages
from .fitting.fitted import Fitted, Recipe
from .fitting.source import Source, Target, accept_rows, checked_rows, group_keys
from .fitting.weighing import untrained_ratio
from .pipelines import check_pipeline
from .wrapped.calls import in_training_order, refuse_misspelt

if TYPE_CHECKING:
    from os import PathLike

    from numpy.typing import ArrayLike

    from .._typing import Array


@dataclass(frozen=True)
class OnRows:
    """A fitted function of rows, which takes a frame's columns in any order."""

    schema: Schema
    function: Callable[..., Any]

    def __call__(self, X: Any, *others: Any) -> Any:
        """Apply the function."""
        return self.function(checked_rows(self.schema, X), *others)


class ShiftEstimator(BaseEstimator, metaclass=ABCMeta):
    """An estimator that is calibrated for a target. All that it has learnt is in `fitted_`."""

    fitted_: Fitted
    __metadata_request__fit: ClassVar = {"sample_weight": True, "groups": True}
    __metadata_request__score: ClassVar = {"sample_weight": False}
    #: How many tails an answer has, each of which must hold the test mass.
    _tails = 2

    @abstractmethod
    def _recipe(self) -> Recipe:
        """Check the parameters, and return the parts that they ask for."""

    @abstractmethod
    def _test_masses(self, fitted: Fitted, X: Any, likelihood_ratios: Any) -> Array | None:
        """Return the share of each row's answer that the calibration rows cannot place."""

    def fit(
        self,
        X: Any,
        y: ArrayLike,
        *,
        X_target: Any = None,
        y_target: ArrayLike | None = None,
        likelihood_ratios: ArrayLike | None = None,
        target_means: Any = None,
        groups: ArrayLike | None = None,
        target_groups: ArrayLike | None = None,
        source_weight: ArrayLike | None = None,
        target_weight: ArrayLike | None = None,
        **fit_params: Any,
    ) -> Self:
        """Train copies of the model, and calibrate them for the target on rows that they never saw.

        A `FrozenEstimator` is not trained, so every row is left for calibration. Copies of a row
        stay on one side of every split.

        Parameters
        ----------
        X : array-like of shape (n, d)
            Source rows, in any form that the model takes.
        y : array-like of shape (n,), or (n, k) for a regression with several outputs
        X_target : array-like of shape (m, d), optional
            Target rows, from which the likelihood ratio is learnt. They need no labels.
        y_target : array-like of shape (m,), optional
            Their labels, missing where there is none. Those rows calibrate beside the source's.
        likelihood_ratios : array-like of shape (n,), optional
            Each source row's known ratio. Prediction then needs the test rows' too.
        target_means : mapping, optional
            In place of target rows: for each of some columns its mean, or its levels' shares.
        groups, target_groups : array-like of shape (n,) and (m,), optional
            Labels that dependent rows share, such as a patient's visits. No split parts a group,
            each counts once, and the answers are for a row of a new group.
        source_weight, target_weight : array-like of shape (n,) and (m,), optional
            Survey weights: how many units of its population each sampled row stands for.
        **fit_params
            For the model's ``fit``. Those with a value for each row are split with the rows.
            ``sample_weight`` is one of them: it trains the model, and weighs nothing else.

        Returns
        -------
        self
        """
        refuse_misspelt(fit_params, self.fit)
        target = Target(
            X_target, y_target, target_groups, target_weight, target_means, likelihood_ratios
        )
        return self._fit(X, y, groups, source_weight, target, fit_params)

    def calibrate(
        self,
        X: Any,
        y: ArrayLike,
        *,
        X_target: Any = None,
        y_target: ArrayLike | None = None,
        likelihood_ratios: ArrayLike | None = None,
        target_means: Any = None,
        groups: ArrayLike | None = None,
        target_groups: ArrayLike | None = None,
        source_weight: ArrayLike | None = None,
        target_weight: ArrayLike | None = None,
    ) -> Self:
        """Calibrate on these rows in place of any earlier ones, and train no wrapped model.

        It uses the models that `fit` trained, and knows their rows and groups one by one: each is
        scored by a model that never saw it, or left out. Before `fit`, it uses a copy of
        `estimator` as it stands, which must not have learnt from these rows. The arguments are
        those of `fit`.

        Returns
        -------
        self
        """
        target = Target(
            X_target, y_target, target_groups, target_weight, target_means, likelihood_ratios
        )
        return self._fit(X, y, groups, source_weight, target, None)

    def retarget(
        self,
        X_target: Any = None,
        *,
        y_target: ArrayLike | None = None,
        likelihood_ratios: ArrayLike | None = None,
        target_means: Any = None,
        target_groups: ArrayLike | None = None,
        target_weight: ArrayLike | None = None,
    ) -> Self:
        """Return a new estimator for another target, and leave this one as it is.

        It trains no wrapped model, and needs no labelled rows. The arguments are those of `fit`,
        and replace whatever described the old target. A saved estimator needs ``keep_rows=True``.

        Returns
        -------
        estimator
        """
        scored = self._fitted().with_rows("retarget")
        if X_target is not None:
            X_target = checked_rows(scored.source.schema, collected(X_target), "X_target")
        target = Target(
            X_target, y_target, target_groups, target_weight, target_means, likelihood_ratios
        )
        moved = copy(self)
        moved.ratio = None if X_target is None else untrained_ratio(self.ratio)
        recipe = moved._recipe_for(scored.source.y)
        recipe.check_target(recipe.ratio, scored.source, target)
        moved.fitted_ = recipe.finish(recipe, scored, target)
        return moved

    def diagnose(
        self,
        X_target: Any,
        *,
        likelihood_ratios: ArrayLike | None = None,
        target_groups: ArrayLike | None = None,
    ) -> ShiftReport:
        """Report how well the calibration rows can stand in for unlabelled target rows.

        For an unweighted estimator, the report shows what weighting would do.

        Parameters
        ----------
        X_target : array-like of shape (m, d)
            The target given at calibration, or another, to see whether the ratios still suit it.
        likelihood_ratios : array-like of shape (m,), optional
            Those of the target rows, if calibration was given them. The default is to learn them.
        target_groups : array-like of shape (m,), optional
            As in `fit`.

        Returns
        -------
        ShiftReport
        """
        fitted = self._fitted()
        X, ratio = checked_rows(fitted.schema, collected(X_target), "X_target"), fitted.ratio
        fitted.schema.read(X, "X_target", [])
        ratios = masses = None
        if ratio.kind != "given" or likelihood_ratios is not None:
            masses = self._test_masses(fitted, X, likelihood_ratios)
            if ratio.is_clipped:
                ratios = ratio.learner.predict_unclipped(X)
            elif ratio.kind in ("given", "known", "learnt"):
                ratios = np.full(row_count(X), ratio.weights(X, likelihood_ratios))
        reference, own = fitted.reference()
        return diagnose(
            reference, X, calibration_ratios=own, left_out=fitted.left_out, target_ratios=ratios,
            learner=ratio.learner, test_masses=masses, tails=self._tails,
            target_groups=target_groups,
        )  # fmt: skip

    def export(self, path: str | PathLike[str], X: Any = None) -> None:
        """Write one file, free of pickles, from which `Predictor`, Rust or C give the same answers.

        It holds no row. It holds the wrapped model if that is linear or an ensemble of trees, and
        a copy of it predicts alike on real rows. A warning names any part that the server must
        supply. An existing file is replaced in one step.

        Parameters
        ----------
        path : str or path-like
        X : array-like of shape (m, d), optional
            Rows to check the copy on. The default is the source's, which a pickle drops.
        """
        export(self._fitted(), path, X)

    @property
    def estimator_(self) -> Any:
        """The trained model."""
        return self._fitted().models[0].estimator

    @property
    def system_(self) -> Any:
        """The calibrated system, which takes the values of the fitted functions below."""
        return self._fitted().system

    @property
    def ratio_(self) -> Callable[[Any], Array] | None:
        """``ratio_(X)`` gives the likelihood ratios that `system_` takes.

        It is None if the inputs have no weights, or if ratios were given for each row.
        """
        fitted = self._fitted()
        has_none = fitted.ratio.kind in ("none", "given", "class")
        return None if has_none else OnRows(fitted.schema, fitted.ratio)

    @property
    def binning_(self) -> Callable[..., Any] | None:
        """``binning_(X, y_hat, sigmas)`` gives the bins that `system_` takes."""
        fitted = self._fitted()
        return fitted.binning and OnRows(fitted.schema, fitted.binning)

    @property
    def n_features_in_(self) -> int:
        """The number of columns."""
        return self._fitted().schema.width

    @property
    def feature_names_in_(self) -> np.ndarray[Any, Any]:
        """The columns' names, if they are all strings."""
        names = self._fitted().schema.names
        if names is None or not all(isinstance(name, str) for name in names):
            raise AttributeError(f"{type(self).__name__} was fitted without column names")
        return np.array(names, object)

    def _fitted(self) -> Fitted:
        """Return the record. A call reads it once, so that another thread may replace it."""
        try:
            return self.fitted_
        except AttributeError:
            raise NotFittedError(
                f"This {type(self).__name__} instance is not fitted yet. Call fit, or calibrate "
                "if it wraps a trained model."
            ) from None

    def _recipe_for(self, y: Any) -> Recipe:
        return self._recipe()

    def _fit(
        self, X: Any, y: Any, groups: Any, weights: Any, target: Target, fit_params: dict[str, Any]
        | None, recipe: Recipe | None = None, arms: Any = None,
    ) -> Self:  # fmt: skip
        """Check the arguments and replace the record. Without `fit_params`, train nothing."""
        if y is None:  # in the words that scikit-learn's checks expect
            raise ValueError(
                f"{type(self).__name__} requires y to be passed, but the target y is None"
            )
        check_pipeline(self, target.X, target.means)
        recipe, earlier = recipe or self._recipe_for(y), getattr(self, "fitted_", None)
        if fit_params is not None or (earlier and earlier.training.seen is None):
            earlier = None
        if not earlier and (fit_params is None or recipe.learners[0].is_frozen):
            given = recipe.learners[0].estimator
            X = in_training_order(given[0] if isinstance(given, list | tuple) else given, X)
        schema, X, X_target = accept_rows(X, y, target.X, earlier and earlier.schema)
        rows = row_count(X)
        if weights is not None:
            weights = floats.vector(weights, "source_weight", floats.POSITIVE, rows=rows)
        labels, keys = recipe.learners[0].labels(y, rows), group_keys(groups, "groups", rows)
        source = Source(schema, X, labels, keys, weights, arms, X_target)
        target = target._replace(X=X_target)
        self.fitted_ = stages.build(
            recipe, source, target, fit_params, earlier and earlier.training
        )
        return self

    def _evaluation_options(self, fitted: Fitted, X: Any, by: Any, **others: Any) -> dict[str, Any]:
        """Return what `evaluate` passes on. `by` may name a column."""
        if isinstance(by, str):
            if (frame := as_frame(X)) is None or by not in frame.columns:
                raise ValueError(f"by names the column {by!r}, which X does not have")
            by = frame.get_column(by).to_native()
        return {"by": by, "calibration_size": fitted.group_size, **others}

    def __sklearn_is_fitted__(self) -> bool:
        return hasattr(self, "fitted_")

    @property
    def _model(self) -> Any:
        """The untrained model that is wrapped, if there is one."""
        return getattr(self, "estimator", None)

    def __sklearn_tags__(self) -> Any:
        tags, model = super().__sklearn_tags__(), self._model
        if isinstance(model, BaseEstimator):
            # X reaches the model untouched, but a split would cut only the rows of a kernel.
            tags.input_tags = replace(get_tags(model).input_tags, pairwise=False)
        return tags

    def __getstate__(self) -> dict[str, Any]:
        state = dict(super().__getstate__())
        if "fitted_" in state and not self.keep_rows:
            state["fitted_"] = state["fitted_"].without_rows(keeps_labels=is_classifier(self))
        return state

    def __deepcopy__(self, memo: dict[int, Any]) -> Self:
        # A copy in memory is not a saved object, so it keeps its rows.
        twin = copy(self)
        twin.__dict__.update(deepcopy(vars(self), memo))
        return twin

    def __copy__(self) -> Self:
        twin = object.__new__(type(self))
        twin.__dict__.update(vars(self))
        return twin
