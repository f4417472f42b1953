"""The regressor to start with: cross-fitting, a learnt shape and tempered weights."""

from __future__ import annotations

from dataclasses import dataclass, replace
from functools import partial
from typing import TYPE_CHECKING, Any

import numpy as np

from .._inputs import options
from ..ratios.support import UNSUPPORTED
from ..sharpening import labels
from ..sharpening.relevance import regression_targets
from ..sharpening.shape import Sample, learn_shape, surprises
from .binning import checked_binning
from .fitting.blocks import block_units
from .fitting.fitted import AskedRows, Fitted, Recipe, calibrate_for
from .fitting.plans import CrossFit
from .fitting.records import Outputs
from .fitting.source import checked_rows
from .fitting.tempered import TemperedRatio, screen, weigh_screened
from .models.boosters import BoostedRegressor
from .models.point import PointLearner
from .models.reins import Reins, probe
from .models.shaped import ShapedModel
from .quantile import quantile_system
from .regression import DistributionRegressor, label_range
from .wrapped.calls import predictions

if TYPE_CHECKING:
    from .._inputs.options import RandomState
    from .._inputs.tables import Schema
    from .._typing import Array
    from ..distributions import PredictiveDistribution
    from .fitting.records import Learner
    from .fitting.scoring import Scored
    from .fitting.source import Target
    from .fitting.weighing import Weighed


class ShiftRegressor(DistributionRegressor):
    """Predict each row's whole distribution, sharp and calibrated for a target population.

    Every row both trains the model and, by cross-fitting, calibrates it. The centre, spread and
    shape of each row's distribution are learnt from the out-of-sample errors. Calibration is
    weighted for the target, by ratios that are capped as far as the errors allow.

    Coverage is approximate. It is near the stated level if the label depends on the inputs in the
    same way in source and target, and either the ratio or the learnt distributions are about right.
    For a guarantee at any sample size, use `WeightedConformalRegressor` with ``shape=True``.

    A row beyond the source, in a column that bears on the label or the errors, gets infinite
    bounds. Other columns, such as dates and identifiers, do not cost the answer, and `diagnose`
    names those that the ratio leaves out.

    Parameters
    ----------
    estimator : object, optional
        A regressor or a pipeline; for `calibrate` alone, any trained object with ``predict``. The
        default is scikit-learn's histogram boosting, which here takes any table as it is.
    cv : int or splitter, default=5
        The folds whose models give out-of-sample predictions. One more model, of all the rows,
        then predicts. For rows in order of time, give a ``TimeSeriesSplit``.
    ratio : callable or LikelihoodRatioEstimator, optional
        As for `WeightedConformalRegressor`.
    binning : callable, str, int or tuple, optional
        As for `WeightedConformalRegressor`: bins that are each calibrated on their own rows.
    y_min, y_max : float, optional
        The range that labels are known to lie in. An end that is not given is inferred if the
        labels press against it, as spending does against zero. Whole numbers are recognised too.
    keep_rows : bool, default=False
        Whether a pickle keeps the source rows, which `retarget` needs.
    n_jobs : int, optional
        How many folds train at once.
    progress : bool, default=False
        Whether to show a progress bar while they do.
    random_state : int, Generator or None, default=None
        For the folds, the learnt ratio and the forests.

    Attributes
    ----------
    estimator_ : object
        The trained model, whose predictions `predict` gives. A distribution's ``mean`` and
        ``median`` are usually closer to the label.
    system_ : QuantileSystem
    ratio_ : callable or None
        ``ratio_(X)`` gives the tempered weights.

    Examples
    --------
    >>> import numpy as np
    >>> rng = np.random.default_rng(0)
    >>> X, X_target = rng.normal(size=(2000, 2)), rng.normal(0.5, size=(500, 2))
    >>> visits = rng.poisson(np.exp(X[:, 0]))
    >>> model = ShiftRegressor(random_state=0).fit(X, visits, X_target=X_target)
    >>> dist = model.predict_distribution([[-2.0, 0.0], [2.0, 0.0]])
    >>> dist.interval(0.9)[:, 0] > 0
    array([False,  True])
    >>> dist.exceedance(2).round()
    array([0., 1.])
    """

    def __init__(
        self,
        estimator: Any = None,
        *,
        cv: Any = 5,
        ratio: Any = None,
        binning: Any = None,
        y_min: float | None = None,
        y_max: float | None = None,
        keep_rows: bool = False,
        n_jobs: int | None = None,
        progress: bool = False,
        random_state: RandomState = None,
    ) -> None:
        self.estimator = estimator
        self.cv = cv
        self.ratio = ratio
        self.binning = binning
        self.y_min = y_min
        self.y_max = y_max
        self.keep_rows = keep_rows
        self.n_jobs = n_jobs
        self.progress = progress
        self.random_state = random_state

    @property
    def _model(self) -> Any:
        return BoostedRegressor() if self.estimator is None else self.estimator

    def _recipe(self) -> Recipe:
        y_range = label_range(self.y_min, self.y_max)
        return Recipe(
            learners=(PointLearner(self._model),),
            plan=CrossFit(self.cv, True, self.n_jobs, self.progress),
            calibrate=partial(quantile_system, spread_ties=True),
            ratio=self.ratio,
            binning=checked_binning(self.binning, True),
            random_state=self.random_state,
            weigh=partial(_sharpen, self.cv, y_range),
            finish=_finish,
            y_range=y_range,
        )

    def _centres(self, fitted: Fitted, X: Any) -> Array:
        model: Any = fitted.models[0]
        return np.asarray(model.predict(X))

    def _answer(self, fitted: Fitted, rows: AskedRows) -> PredictiveDistribution:
        model: Any = fitted.models[0]
        ends = model.ends.ends(np.asarray(rows.weights) >= UNSUPPORTED)
        low, high = (end if np.isfinite(end).any() else None for end in ends)
        return super()._answer(fitted, rows).within(low, high, model.ends.whole)


class ShapedFitted(Fitted):
    """A record whose model takes each row's ratio, which only the caller may know."""

    def test_rows(self, X: Any, likelihood_ratios: Any) -> AskedRows:
        """Read the cells and find the ratios once, for the shape and the weights alike."""
        X, (model,), ratio = checked_rows(self.schema, X), self.models, self.ratio
        assert isinstance(model, ShapedModel)
        assert isinstance(ratio, TemperedRatio)
        columns = np.union1d(model.shape.columns, ratio.tempering.columns)
        cells = self.schema.read_in_place(X, "X", columns)
        ratios = ratio.weigh(ratio.raw(X, likelihood_ratios))
        outputs = model.knots(X, cells, ratios)
        return AskedRows(X, outputs, ratio.tempered(cells, ratios), self.bins_of(X, outputs))


@dataclass(frozen=True)
class _Reined:
    """A trained model that is asked only within its reins."""

    estimator: Any
    schema: Schema
    reins: Reins

    def predict(self, X: Any) -> Array:
        return predictions(self.estimator, self.reins(self.schema, X))


def _sharpen(
    cv: Any,
    y_range: tuple[float | None, float | None],
    template: Any,
    learner: Learner,
    scored: Scored,
    target: Target,
    random_state: RandomState,
) -> Weighed:
    """Screen the columns, weigh the rows, learn the shape and temper the weights by its scores."""
    held, schema, (trained,) = scored.held, scored.source.schema, scored.models
    y, y_hat = held.rows.y, held.outputs.values
    screening = screen(scored, target, regression_targets(y, y_hat), random_state)
    matter, left_out, ranked = screening.columns
    idle = np.append(left_out, ranked[len(matter) :][::-1])
    predict, error = partial(predictions, trained.estimator), np.abs(y - y_hat).mean()
    reins, relied_on = probe(predict, held.rows.X, screening.cells, idle, error)

    reined = replace(trained, estimator=_Reined(trained.estimator, schema, reins))  # type: ignore[type-var]
    screened = weigh_screened(
        template, learner, replace(scored, models=(reined,)), target,
        screening.also_matter(relied_on), random_state,
    )  # fmt: skip
    held, ratio = screened.weighed.rows, screened.weighed.ratio
    y, ends = held.rows.y, labels.label_range(held.rows.y, *y_range)
    units = block_units(cv, scored.source, held)
    sample = Sample(screened.cells, y, held.outputs.values, screened.ratios, units)
    shape, knots = learn_shape(sample, schema.kinds, ranked, ends, options.generator(random_state))
    return screened.tempered(surprises(knots, shape.levels, y))._replace(
        rows=replace(held, outputs=Outputs(knots)),
        models=(ShapedModel(trained.estimator, schema, shape, ends, reins, ratio),),
    )


def _finish(recipe: Recipe, scored: Scored, target: Target) -> Fitted:
    return ShapedFitted(**vars(calibrate_for(recipe, scored, target)))
