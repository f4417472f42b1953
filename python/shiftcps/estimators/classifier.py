"""Split conformal p-values and sets around any classifier."""

from __future__ import annotations

from dataclasses import replace
from functools import partial
from typing import TYPE_CHECKING, Any, Literal

from .._inputs import options
from ..scores import CONFORMITY
from .binning import checked_binning
from .classification import SetClassifier, class_system
from .fitting.fitted import Recipe
from .fitting.label_shift import check_classes_target, weigh_classes
from .fitting.plans import out_of_bag, plan_for
from .joint import has_several_outputs
from .models.classes import ClassLearner
from .models.multilabel import LabelsLearner

if TYPE_CHECKING:
    from collections.abc import Callable

    from numpy.typing import ArrayLike

    from .._inputs.options import RandomState
    from .._typing import Array


class WeightedConformalClassifier(SetClassifier):
    """Wrap a classifier so that it predicts sets of classes that keep their coverage under a shift.

    With the true ratios, a set holds the true class with at least the stated probability, and the
    true class's smoothed p-value is exactly uniform, on average over calibration sets and target
    rows. With learnt ratios, both are approximate.
    A class that too little calibration weight speaks against is in the set. `y` may also have a
    column of ones and zeros for each of several labels.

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
    calibration : float, int, splitter or "oob", default=0.25
        As for `WeightedConformalRegressor`.
    keep_rows : bool, default=False
        Whether a pickle keeps the source rows, which `retarget` needs.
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
        calibration: Any = 0.25,
        keep_rows: bool = False,
        random_state: RandomState = None,
    ) -> None:
        self.estimator = estimator
        self.conformity = conformity
        self.class_conditional = class_conditional
        self.shift = shift
        self.ratio = ratio
        self.binning = binning
        self.calibration = calibration
        self.keep_rows = keep_rows
        self.random_state = random_state

    @property
    def class_ratios_(self) -> Array | None:
        """The ratios of a label shift."""
        return self._fitted().ratio.by_class

    def _recipe_for(self, y: Any) -> Recipe:
        recipe = self._recipe()
        if not has_several_outputs(y):
            return recipe
        is_plain = self.shift == "covariate" and not self.class_conditional
        if not is_plain or recipe.plan is out_of_bag:
            raise ValueError(
                "with several labels a row, shift='label', class_conditional=True and "
                "calibration='oob' are not available"
            )
        return replace(recipe, learners=(LabelsLearner(self.estimator),))

    def _recipe(self) -> Recipe:
        options.choice(self.shift, "shift", ("covariate", "label"))
        if not callable(conformity := self.conformity):
            options.choice(conformity, "conformity", tuple(CONFORMITY))
            conformity = CONFORMITY[conformity]
        recipe = Recipe(
            learners=(ClassLearner(self.estimator),),
            plan=plan_for(self.calibration),
            calibrate=partial(class_system, conformity, bool(self.class_conditional)),
            ratio=self.ratio,
            binning=checked_binning(self.binning, False),
            random_state=self.random_state,
        )
        if self.shift == "covariate":
            return recipe
        weigh = partial(weigh_classes, bool(self.class_conditional))
        return replace(recipe, check_target=check_classes_target, weigh=weigh)
