import joblib
import numpy as np
import pandas as pd
import pytest
from scipy import sparse, stats
from sklearn.ensemble import RandomForestRegressor
from sklearn.feature_extraction.text import CountVectorizer
from sklearn.linear_model import Ridge
from sklearn.model_selection import (
    GroupKFold,
    KFold,
    LeaveOneOut,
    RepeatedKFold,
    TimeSeriesSplit,
)
from sklearn.pipeline import make_pipeline
from sklearn.utils.estimator_checks import parametrize_with_checks

from shiftcps import CrossConformalRegressor, PredictiveSystem
from shiftcps.estimators import cross

RNG = np.random.default_rng(0)
X, X_TEST = RNG.normal(size=(200, 2)), RNG.normal(size=(7, 2))
Y = X[:, 0] + np.exp(X[:, 0] / 2) * RNG.normal(size=200)


def tilt(X):
    return np.exp(np.asarray(X)[:, 0] / 2)


class Line:
    """Least squares through the origin, without scikit-learn's checks, which take far longer."""

    def fit(self, X, y):
        self.slope = X[:, 0] @ y / (X[:, 0] @ X[:, 0])

    def predict(self, X):
        return self.slope * X[:, 0]


@parametrize_with_checks([CrossConformalRegressor(Ridge())])
def test_scikit_learn_checks(estimator, check):
    check(estimator)


@pytest.mark.parametrize("cv", [4, "loo", LeaveOneOut(), KFold(3), list(KFold(5).split(X[:30]))])
def test_pooled_atoms_match_refits(cv, default_backend):
    rows, y = X[:30], Y[:30]
    model = CrossConformalRegressor(Ridge(), cv=cv, ratio=tilt, difficulty=tilt).fit(rows, y)
    atoms = np.empty((7, 30))
    for row, fold in enumerate(model.folds_):
        refit = Ridge().fit(rows[model.folds_ != fold], y[model.folds_ != fold])
        score = (y[row] - refit.predict(rows[[row]])) / tilt(rows[[row]])
        atoms[:, row] = refit.predict(X_TEST) + tilt(X_TEST) * score
    values, masses = model.predict_distribution(X_TEST).atoms()
    np.testing.assert_allclose(values, np.sort(atoms), rtol=0, atol=1e-9)
    totals = tilt(rows).sum() + tilt(X_TEST)[:, None]
    np.testing.assert_allclose(masses, tilt(rows)[np.argsort(atoms)] / totals)


def test_a_small_batch_and_a_large_one_agree_when_a_fold_has_no_weight(default_backend):
    model = CrossConformalRegressor(Ridge(), cv=KFold(4), aggregation="average")
    model.fit(X, Y, likelihood_ratios=np.arange(200) >= 50)
    dist = model.predict_distribution(np.tile(X, (50, 1)), likelihood_ratios=np.arange(10_000) % 3)
    np.testing.assert_allclose(dist.cdf(0.2)[:9], dist[:9].cdf(0.2))
    assert dist.test_mass[0] == 0.25


def test_the_fold_average_is_the_mean_of_split_systems(default_backend):
    model = CrossConformalRegressor(Ridge(), cv=4, aggregation="average", ratio=tilt).fit(X, Y)
    splits = [
        PredictiveSystem(
            model.residuals_[model.folds_ == fold], likelihood_ratios=tilt(X[model.folds_ == fold])
        ).predict(member.predict(X_TEST), likelihood_ratios=tilt(X_TEST))
        for fold, member in enumerate(model.estimators_)
    ]
    expected = np.mean([split.cdf([[-1, 0, 2]], 0.3) for split in splits], axis=0)
    np.testing.assert_allclose(model.predict_distribution(X_TEST).cdf([[-1, 0, 2]], 0.3), expected)
    each = [member.predict(X_TEST) for member in model.estimators_]
    np.testing.assert_allclose(model.predict(X_TEST), np.mean(each, axis=0))


@pytest.mark.parametrize(("cv", "rows"), [(5, 50), ("loo", 15)])
def test_calibration_under_shift_needs_the_weights(cv, rows):
    rng, found = np.random.default_rng(0), {"pooled": [], "average": [], "unweighted": []}
    for _ in range(600):
        x = np.append(rng.normal(size=rows), rng.normal(1))[:, None]
        y = x[:, 0] ** 2 + np.exp(x[:, 0]) * rng.normal(size=rows + 1)
        model = CrossConformalRegressor(Line(), cv=cv, ratio=np.exp, random_state=rng)
        model.fit(x[:-1], y[:-1])
        for name, p_values in found.items():
            if name == "unweighted":
                model.set_params(ratio=None, aggregation="pooled").calibrate(x[:-1], y[:-1])
            else:
                model.set_params(aggregation=name)
            p_values.append(model.predict_distribution(x[-1:]).p_value(y[-1], random_state=rng)[0])
    missed = {name: np.mean(np.abs(np.subtract(p, 0.5)) > 0.45) for name, p in found.items()}
    assert stats.kstest(found["pooled"], "uniform").pvalue > 0.01
    assert missed["average"] <= 0.2 < missed["unweighted"]


@pytest.mark.parametrize("difficulty", ["ensemble", "knn_residuals", Ridge()])
def test_jobs_change_nothing_and_difficulty_adapts(difficulty):
    forest = RandomForestRegressor(8, min_samples_leaf=5, random_state=0)
    model = CrossConformalRegressor(forest, cv=3, difficulty=difficulty, random_state=0)
    serial = model.fit(X, Y).predict_interval(X)
    with joblib.parallel_config("loky" if difficulty == "ensemble" else "threading"):
        model.set_params(n_jobs=2).fit(X, Y)
    np.testing.assert_array_equal(model.predict_interval(X), serial)
    assert np.corrcoef(np.diff(serial)[:, 0], X[:, 0])[0, 1] > 0.3


def test_progress_is_shown_only_on_request(capsys):
    CrossConformalRegressor(Ridge()).fit(X, Y)
    assert capsys.readouterr() == ("", "")
    CrossConformalRegressor(Ridge(), progress=True).fit(X, Y)
    assert "10/10" in capsys.readouterr().err


@pytest.mark.parametrize(("cv", "folds"), [(4, 4), ("loo", 20), (GroupKFold(5), 5)])
def test_groups_are_held_out_together(cv, folds):
    groups = np.array([f"site {row % 20}" for row in range(200)])
    model = CrossConformalRegressor(Ridge(), cv=cv).fit(X, Y, groups=groups)
    assert len(model.estimators_) == folds
    assert len(set(zip(groups, model.folds_, strict=True))) == 20


def test_splits_and_fit_parameters_reach_the_model():
    splits = [(np.arange(120, 200), np.arange(100)), (np.arange(80), np.arange(100, 200))]
    model = CrossConformalRegressor(Ridge(), cv=splits).fit(X, Y, sample_weight=tilt(X))
    expected = Ridge().fit(X[:80], Y[:80], sample_weight=tilt(X[:80]))
    np.testing.assert_allclose(model.estimators_[1].coef_, expected.coef_)


def test_rows_reach_the_model_untouched():
    def intervals(X, model=None):
        model = model or Ridge(fit_intercept=False, solver="cholesky")
        return CrossConformalRegressor(model, random_state=0).fit(X, Y).predict_interval(X)

    np.testing.assert_allclose(intervals(pd.DataFrame(X, RNG.permutation(200))), intervals(X))
    np.testing.assert_allclose(intervals(sparse.coo_array(X)), intervals(X))
    words = ["high" if label > 0 else "low" for label in Y]
    ends = intervals(words, make_pipeline(CountVectorizer(), Ridge()))
    assert ends[Y > 0, 0].min() > ends[Y <= 0, 0].max()


def test_the_three_ways_to_give_a_shift_and_a_new_target():
    target = X + np.array([0.7, 0])
    learnt = CrossConformalRegressor(Ridge(), random_state=0).fit(X, Y, X_target=target)
    ratio, expected = learnt.ratio_, learnt.predict_interval(X_TEST, 0.8)
    model = CrossConformalRegressor(Ridge(), ratio=ratio, random_state=0).fit(X, Y)
    np.testing.assert_allclose(model.predict_interval(X_TEST, 0.8), expected)
    model.set_params(ratio=None).calibrate(X, Y, likelihood_ratios=ratio(X))
    found = model.predict_interval(X_TEST, 0.8, likelihood_ratios=ratio(X_TEST))
    np.testing.assert_allclose(found, expected)
    assert np.diff(model.calibrate(X, Y).predict_interval(X_TEST, 0.8)).sum() < np.diff(found).sum()
    assert learnt.diagnose(target).effective_sample_size < 180


@pytest.mark.parametrize(
    ("call", "message"),
    [
        (lambda m: m.set_params(cv=1).fit(X, Y), "cv must be a whole number of at least 2"),
        (lambda m: m.set_params(cv=201).fit(X, Y), "n_samples=200"),
        (lambda m: m.set_params(cv="all").fit(X, Y), "cv must be a number of folds"),
        (lambda m: m.set_params(cv=RepeatedKFold()).fit(X, Y), "twice"),
        (lambda m: m.set_params(cv=TimeSeriesSplit()).fit(X, Y), "never holds out row 0"),
        (lambda m: m.set_params(cv=[([0, 1], [1])]).fit(X, Y), "both trains on row 1"),
        (lambda m: m.set_params(cv=[([0], [200])]).fit(X, Y), "does not fit 200 rows"),
        (lambda m: m.set_params(difficulty="ensemble").fit(X, Y), "several members"),
        (lambda m: m.fit(X, Y, groups=np.arange(200) % 3), "number of groups is 3"),
        (lambda m: m.fit(X[:, :1], Y, likelihood_ratios=np.zeros(200)), "all zero"),
        (lambda m: m.fit(X, Y[1:]), "y has length 199"),
        (lambda m: m.predict_interval(X, likelihood_ratios=1), "not given at calibration"),
        (lambda m: m.predict_interval(X, kind="symmetric"), "only kind='central'"),
        (lambda m: m.predict_interval(range(cross.MAX_PREDICTIONS)), "Predict in batches"),
    ],
)
def test_a_failed_call_changes_nothing(call, message):
    model = CrossConformalRegressor(Ridge()).fit(X, Y)
    before = model.predict_interval(X)
    with pytest.raises(ValueError, match=message):
        call(model)
    np.testing.assert_array_equal(model.predict_interval(X), before)
