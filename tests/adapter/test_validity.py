"""Under a shift each wrapper covers with its ratios, and not without them."""

import numpy as np
import pytest
from hypothesis import given
from hypothesis import strategies as st
from numpy.testing import assert_allclose, assert_array_equal
from scipy.stats import kstest

from shiftcps import PredictiveSystem
from shiftcps.crepes_weighted import WrapClassifier, WrapProbabilisticRegressor, WrapRegressor
from shiftcps.crepes_weighted._steps import StepDistribution
from shiftcps.crepes_weighted.base import ConformalPredictiveSystemWithCDF, calculate_crps

TRIALS, ROWS = 2000, 100
ERROR = 3 * np.sqrt(0.8 * 0.2 / TRIALS)
pytestmark = pytest.mark.filterwarnings("ignore::shiftcps.InsufficientCalibrationWarning")


class Model:
    classes_ = np.array([False, True])

    def __init__(self, samples=0.0):
        self.samples = samples

    def predict(self, X):
        return 0 * X + self.samples

    def predict_proba(self, X):
        unsure = 0.5 / (1 + np.exp(-X))
        return np.hstack([1 - unsure, unsure])


def trials(weighted):
    """Each trial is a bin, so that each test row has a calibration set of its own."""
    rng = np.random.default_rng(0)
    for centre, bins in ((0, np.repeat(np.arange(TRIALS), ROWS)), (1, np.arange(TRIALS))):
        x = rng.normal(centre, size=len(bins))
        given = {"bins": bins, "likelihood_ratios": np.exp(x) if weighted else None}
        yield x[:, None], np.exp(x / 2) * rng.normal(size=len(x)), given


@pytest.mark.parametrize("kind", ["intervals", "system", "samples", "scores"])
@pytest.mark.parametrize("weighted", [True, False])
def test_regression_covers_only_with_ratios(kind, weighted):
    (X, y, known), (X_test, y_test, asked) = trials(weighted)
    sampler = Model(np.linspace(-6, 6, 25))
    if kind == "scores":
        model = ConformalPredictiveSystemWithCDF()
        model.fit(np.mean(sampler.predict(X) <= y[:, None], axis=1), **known)
        X_test = sampler.predict(X_test)
    elif kind == "samples":
        model = WrapProbabilisticRegressor(sampler).calibrate(X, y, **known)
    else:
        model = WrapRegressor(Model()).calibrate(X, y, cps=kind == "system", **known)
    results = model.evaluate(X_test, y_test, confidence=0.8, random_state=0, **asked)
    assert (results["error"] < 0.2 + ERROR) == weighted
    if kind != "intervals":
        predict = model.predict if kind == "scores" else model.predict_cps
        p_values = predict(X_test, y=y_test, random_state=0, **asked)
        assert (kstest(p_values, "uniform").pvalue > 0.001) == weighted
        assert results["dispersion"] == pytest.approx(p_values.var())
        deciles = predict(X_test, lower_percentiles=range(10, 100, 10), **asked)
        shares = [results[f"coverage_q{percent}"] for percent in range(10, 100, 10)]
        assert_allclose(shares, np.mean(y_test[:, None] <= deciles, axis=0))


@pytest.mark.parametrize("weighted", [True, False])
def test_smoothed_sets_cover_only_with_ratios(weighted):
    (X, y, known), (X_test, y_test, asked) = trials(weighted)
    model = WrapClassifier(Model()).calibrate(X, y > 1, **known)
    results = model.evaluate(
        X_test, y_test > 1, confidence=0.8, smoothing=True, random_state=0, **asked
    )
    assert (abs(results["error"] - 0.2) < ERROR) == weighted


@pytest.mark.parametrize("wrapper", [WrapRegressor, WrapProbabilisticRegressor])
def test_cpds_are_what_evaluate_scores(wrapper, data):
    points = wrapper is WrapRegressor
    model = wrapper(Model(0.0 if points else np.arange(-2.0, 3)))
    cal, test, options = data.cal, data.test, {"cps": True} if points else {}
    model.calibrate(cal.X[:, :1], cal.y, None, cal.bins, cal.likelihood_ratios, **options)
    asked = {"bins": test.bins, "likelihood_ratios": test.likelihood_ratios}
    rows = model.predict_cps(test.X[:, :1], return_cpds=True, **asked)
    expected = model.evaluate(test.X[:, :1], test.y, **asked)["CRPS"]
    assert calculate_crps(rows, None, None, test.y) == pytest.approx(expected)


@given(
    points=st.lists(st.tuples(st.integers(0, 4), st.integers(1, 3)), min_size=1, max_size=12),
    samples=st.lists(st.integers(-3, 3), min_size=4, max_size=4),
    level=st.sampled_from([0.1, 0.25, 0.5, 0.75, 0.9]),
)
def test_steps_match_their_definition(backend, points, samples, level):
    counts, weights = np.transpose(points)
    system = PredictiveSystem(counts / 4, likelihood_ratios=weights, backend=backend)
    dist = StepDistribution(system.predict([0], likelihood_ratios=1), np.array([samples], float))
    labels = np.arange(-4, 4.5, 0.5)
    own, total = np.sum(labels[:, None] >= samples, axis=1)[:, None], weights.sum() + 1
    lower, upper = (counts < own) @ weights / total, ((counts <= own) @ weights + 1) / total
    assert_allclose([dist.cdf(labels[None], tau)[0] for tau in (0, 1)], [lower, upper])
    assert_array_equal(labels >= dist.quantile(level, side="lower"), upper > level)
    assert_array_equal(labels < dist.quantile(level, side="upper"), lower < level)
    atoms = np.sort(samples)[np.maximum(counts, 1) - 1]
    assert_allclose(dist.mean(), np.average(atoms, weights=weights), atol=1e-12)
