"""The classifier to start with: cross-fitting, calibrated probabilities and tempered weights."""

from __future__ import annotations

from dataclasses import replace
from functools import partial
from typing import TYPE_CHECKING, Any

import numpy as np
from scipy.stats import rankdata

from .._inputs import options
from ..scores import hinge
from ..sharpening.blending import Features, class_order, class_targets, learn_averages, learn_blend
from ..sharpening.tempering import first_cap
from .binning import checked_binning
from .classification import SetClassifier, class_system, true_scores
from .fitting.blocks import block_units
from .fitting.fitted import Recipe
from .fitting.plans import CrossFit
from .fitting.records import Outputs
from .fitting.tempered import screen, weigh_screened
from .joint import has_several_outputs
from .models.blended import BlendedModel, BoostedClassifier
from .models.classes import ClassLearner
from .models.multilabel import LabelsLearner, truth_of
from .models.reins import probe

if TYPE_CHECKING:
    from .._inputs.options import RandomState
    from .fitting.records import Learner
    from .fitting.scoring import Scored
    from .fitting.source import Target
    from .fitting.weighing import Weighed

#: The share of the rows, by score, whose misses decide how far the weights are capped.
_WORST = 0.15


class ShiftClassifier(SetClassifier):
    """Predict probabilities and sets of classes that are calibrated for a target population.

    Every row both trains the model and, by cross-fitting, calibrates it. `predict_proba` blends the
    model's probabilities with a forest's, in the way that best fits the rows most like the target.
    The sets are weighted for the target, by ratios that are capped as far as their misses allow.

    Calibration and coverage are approximate. They need the class to depend on the inputs in the
    same way in source and target. For a guarantee at any sample size, for a label shift or for
    coverage of each class, use `WeightedConformalClassifier`.

    A row beyond the source, in a column that bears on the class or the errors, gets every class in
    its set. Other columns, such as dates and identifiers, do not cost the answer.

    Parameters
    ----------
    estimator : object, optional
        A classifier or a pipeline, as for `WeightedConformalClassifier`. The default is
        scikit-learn's histogram boosting, which here takes any table as it is.
    cv : int or splitter, default=5
        The folds whose models give out-of-sample probabilities. One more model, of all the rows,
        then predicts. For rows in order of time, give a ``TimeSeriesSplit``.
    ratio : callable or LikelihoodRatioEstimator, optional
        As for `WeightedConformalRegressor`.
    binning : callable, str, int or tuple, optional
        As for `WeightedConformalClassifier`: bins whose sets are calibrated on their own rows.
    keep_rows : bool, default=False
        Whether a pickle keeps the source rows, which `retarget` and `estimate_score` need.
    n_jobs : int, optional
        How many folds train at once.
    progress : bool, default=False
        Whether to show a progress bar while they do.
    random_state : int, Generator or None, default=None
        For the folds, the learnt ratio and the forest.

    Attributes
    ----------
    estimator_ : object
        The trained model. `predict` is not its own, but the most probable class once calibrated.
    classes_ : ndarray of shape (classes,)
    system_ : ClassSystem
    ratio_ : callable or None
        ``ratio_(X)`` gives the tempered weights.

    Examples
    --------
    >>> import numpy as np
    >>> rng = np.random.default_rng(0)
    >>> X, X_target = rng.normal(size=(1000, 2)), rng.normal(0.5, size=(500, 2))
    >>> y = np.where(X[:, 0] + rng.normal(size=1000) / 2 > 0, "yes", "no")
    >>> model = ShiftClassifier(random_state=0).fit(X, y, X_target=X_target)
    >>> model.predict_proba([[1.5, 0.0]]).round(1)
    array([[0., 1.]])
    >>> model.predict_set([[1.5, 0.0], [0.0, 0.0]], 0.95)
    array([[False,  True],
           [ True,  True]])
    """

    def __init__(
        self,
        estimator: Any = None,
        *,
        cv: Any = 5,
        ratio: Any = None,
        binning: Any = None,
        keep_rows: bool = False,
        n_jobs: int | None = None,
        progress: bool = False,
        random_state: RandomState = None,
    ) -> None:
        self.estimator = estimator
        self.cv = cv
        self.ratio = ratio
        self.binning = binning
        self.keep_rows = keep_rows
        self.n_jobs = n_jobs
        self.progress = progress
        self.random_state = random_state

    @property
    def _model(self) -> Any:
        return BoostedClassifier() if self.estimator is None else self.estimator

    def _recipe_for(self, y: Any) -> Recipe:
        recipe = self._recipe()
        if not has_several_outputs(y):
            return recipe
        return replace(recipe, learners=(LabelsLearner(recipe.learners[0].estimator),))

    def _recipe(self) -> Recipe:
        return Recipe(
            learners=(ClassLearner(self._model),),
            plan=CrossFit(self.cv, True, self.n_jobs, self.progress),
            calibrate=partial(class_system, hinge, False),
            ratio=self.ratio,
            binning=checked_binning(self.binning, False),
            random_state=self.random_state,
            weigh=partial(_blend, self.cv),
        )


def _blend(
    cv: Any,
    template: Any,
    learner: Learner,
    scored: Scored,
    target: Target,
    random_state: RandomState,
) -> Weighed:
    """Screen the columns, weigh the rows, learn the blend and temper the weights by its misses."""
    held, schema, (trained,) = scored.held, scored.source.schema, scored.models
    marks, own = truth_of(trained, held.rows.y).astype(np.float64), held.outputs.values
    screening = screen(scored, target, class_targets(marks, own), random_state)
    matter, left_out, ranked = screening.columns
    idle, error = np.append(left_out, ranked[len(matter) :][::-1]), np.abs(marks - own).mean()
    reins, relied_on = probe(
        lambda X: trained.outputs(X).values, held.rows.X, screening.cells, idle, error
    )

    model = BlendedModel(trained, schema, reins)
    screened = weigh_screened(
        template, learner, replace(scored, models=(model,)), target,
        screening.also_matter(relied_on), random_state,
    )  # fmt: skip
    held, weights = screened.weighed.rows, screened.weighed.weights
    truth, own, units = truth_of(trained, held.rows.y), held.outputs.values, held.rows.units
    marks = truth.astype(np.float64)
    features = Features(screened.cells, schema.kinds, ranked, block_units(cv, scored.source, held))
    forest = learn_averages(features, marks, class_order(own), options.generator(random_state))
    if weights is not None:
        cap = first_cap(screened.ratios, units)
        weights = weights * (cap / np.maximum(screened.ratios, cap))
    blend, probabilities = learn_blend(forest, own, marks, weights, held.rows.y.ndim > 1)
    misses = rankdata(true_scores(hinge(probabilities), truth)) > (1 - _WORST) * len(truth)
    return screened.tempered(misses.astype(np.float64))._replace(
        rows=replace(held, outputs=Outputs(probabilities)), models=(replace(model, blend=blend),)
    )
