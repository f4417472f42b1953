"""The distributions of cross-conformal and full systems, against the definitions."""

import pickle
from fractions import Fraction

import matplotlib.pyplot as plt
import numpy as np
import pytest
from hypothesis import HealthCheck, given, settings
from hypothesis import strategies as st
from sklearn.linear_model import Ridge

import oracle
from shiftcps import (
    CrossConformalRegressor,
    InsufficientCalibrationWarning,
    KernelRidgePredictionMachine,
    LeastSquaresPredictionMachine,
    PredictiveSystem,
    evaluate,
)
from shiftcps.distributions import CrossDistribution, Folds, ListedDistribution, Weights

pytestmark = [
    pytest.mark.usefixtures("default_backend"),
    pytest.mark.filterwarnings("ignore::shiftcps.InsufficientCalibrationWarning"),
]
LEVELS = [Fraction(step, 20) for step in (0, 1, 2, 5, 10, 15, 18, 19, 20)]
POINTS = st.lists(st.tuples(st.integers(-6, 6), st.integers(0, 4)), min_size=1, max_size=8)
FOLDS = st.lists(st.tuples(st.integers(-3, 3), st.integers(1, 3), POINTS), min_size=1, max_size=5)


@pytest.mark.parametrize("kind", ["pooled", "average", "listed"])
@settings(max_examples=40, suppress_health_check=list(HealthCheck))
@given(FOLDS.filter(lambda folds: any(w for *_, ps in folds for _, w in ps)), st.integers(0, 5))
def test_against_the_oracle(kind, folds, test):
    y_hat, sigmas = (np.array([[float(fold[at])] for fold in folds]) for at in (0, 1))
    codes = np.repeat(np.arange(len(folds), dtype=np.uint32), [len(fold[2]) for fold in folds])
    scores, ratios = np.array([point for fold in folds for point in fold[2]], float).T.copy()
    atoms, weights = y_hat[codes, 0] + sigmas[codes, 0] * scores, Weights(ratios, len(ratios))
    own = weights.of_test([test], 1)
    if kind == "listed":
        dist = ListedDistribution(None, atoms[None], weights, own)
    else:
        table = Folds(scores, weights, codes, True)
        dist = CrossDistribution(table, y_hat, sigmas, own, kind == "average")
    atoms, exact = atoms.tolist(), [Fraction(ratio) for ratio in ratios]
    if kind == "average":
        totals = [sum(w for _, w in fold[2]) for fold in folds]
        exact = [w / (totals[at] + test or 1) for w, at in zip(exact, codes, strict=True)]
        test = sum(Fraction(test, total + test) if total else 1 for total in totals)

    labels = [-np.inf, *sorted(set(atoms)), 0.5, np.inf]
    for tau in (0, 0.25, 1):
        expected = [float(oracle.cdf(atoms, exact, test, y, tau)) for y in labels]
        np.testing.assert_allclose(dist.cdf([labels], tau)[0], expected, atol=1e-12)
    for side in ("lower", "upper", "point"):
        expected = [oracle.quantile(atoms, exact, test, level, side) for level in LEVELS]
        found = dist.quantile([float(level) for level in LEVELS], side=side)
        np.testing.assert_allclose(found[0], expected, atol=1e-12)
    for y in (-30, atoms[0], 0.5):
        assert dist.crps(y)[0] == pytest.approx(float(oracle.crps(atoms, exact, y)), abs=1e-12)
    mean = np.average(atoms, weights=np.array(exact, float))
    variance = np.average((atoms - mean) ** 2, weights=np.array(exact, float))
    np.testing.assert_allclose([dist.mean(), dist.std()], [[mean], [variance**0.5]], atol=1e-12)
    assert dist.test_mass[0] == pytest.approx(float(test / (sum(exact) + test)))
    (low, high), tau = dist.interval(0.5, tau=0.3)[0], Fraction(3, 10)
    for y in labels[1:-1]:
        assert (low <= y <= high) == (0.25 <= oracle.cdf(atoms, exact, test, y, tau) <= 0.75)


@pytest.mark.parametrize("size", [300, 20_000])
@pytest.mark.parametrize("shape", ["standard_normal", "standard_cauchy", "poisson"])
def test_many_atoms_match_one_table(size, shape):
    rng = np.random.default_rng(0)
    scores, ratios = getattr(rng, shape)(size=size) * 1.0, rng.lognormal(0, 2, size)
    ratios[::7] = 0
    codes, y_hat = np.arange(size, dtype=np.uint32) % 150, rng.integers(-4, 4, (150, 1)) / 2
    weights, atoms = Weights(ratios, size), y_hat[codes, 0] + scores
    test, levels = weights.of_test(2.0, 1), np.linspace(0, 1, 41)
    expected = PredictiveSystem(atoms, likelihood_ratios=ratios).predict(0, likelihood_ratios=2)
    for dist in (
        ListedDistribution(None, atoms[None], weights, test),
        CrossDistribution(Folds(scores, weights, codes, False), y_hat, None, test, False),
    ):
        np.testing.assert_allclose(dist.quantile(levels), expected.quantile(levels), atol=1e-12)
        np.testing.assert_allclose(dist.crps(0.3), expected.crps(0.3), rtol=1e-11)
        np.testing.assert_allclose(dist.cdf(0.3), expected.cdf(0.3), rtol=1e-12)


def test_a_label_whose_score_is_inside_is_inside():
    folds = Folds(np.full(99, 0.1 - 0.7), Weights(None, 99), np.arange(99, dtype="u4") % 3, False)
    dist = CrossDistribution(folds, np.full((3, 1), 0.7), None, 1.0, False)
    low, high = dist.interval()[0]
    assert low <= 0.1 <= high
    assert (dist.cdf(0.1, 0), dist.cdf(0.1, 1)) == (0, 1)


def tilt(X):
    return np.exp(X[:, 0] / 3)


@pytest.fixture(
    params=[
        CrossConformalRegressor(Ridge(), ratio=tilt, difficulty=tilt, random_state=0),
        CrossConformalRegressor(Ridge(), cv=3, aggregation="average", ratio=tilt, random_state=0),
        LeastSquaresPredictionMachine(ratio=tilt),
        KernelRidgePredictionMachine(ratio=tilt),
    ],
    ids=["pooled", "average", "linear", "kernel"],
)
def case(request, default_backend):
    rng = np.random.default_rng(0)
    X = rng.normal(size=(1000, 2))
    y = X[:, 0] + rng.normal(size=1000)
    return request.param.fit(X[:300], y[:300]), X[300:], y[300:]


def test_a_row_does_not_depend_on_its_batch(case):
    model, X, y = case
    dist, rows, tau = model.predict_distribution(X), [0, 699, 450], np.linspace(0, 1, 700)
    queries = [
        lambda d, at: d.cdf(y[at], tau[at]),
        lambda d, at: d.cdf(y[at, None] + [0, 1], tau[at]),
        lambda d, at: d.cdf([np.linspace(-2, 2, 40)], tau[at]),
        lambda d, at: d.interval(0.8, tau=tau[at]),
        lambda d, at: d.interval(0.0),
        lambda d, at: d.quantile([0.1, 0.5, 0.7]),
        lambda d, at: d.crps(y[at]),
        lambda d, at: d.std(),
        lambda d, at: d.expect(np.minimum, y[at]),
        lambda d, at: d.robust(1.2).interval(0.8),
        lambda d, at: d.test_mass,
    ]
    for query in queries:
        whole = query(dist, np.arange(700))
        for at in (rows, rows[1:2], []):
            for part in (model.predict_distribution(X[at]), pickle.loads(pickle.dumps(dist[at]))):
                found = query(part, np.array(at, int))
                assert (found.shape, found.dtype) == (whole[at].shape, whole.dtype)
                np.testing.assert_allclose(found, whole[at], atol=1e-12)


def test_evaluate_sample_robust_and_plot(case):
    model, X, y = case
    dist = model.predict_distribution(X)
    result = evaluate(dist, y, random_state=0)
    assert abs(result.coverage - 0.9) < 3 * result.coverage_error
    assert result.crps == pytest.approx(model.evaluate(X, y).crps)
    draws = dist[:3].sample(4000, random_state=0)
    np.testing.assert_allclose(draws.mean(axis=1), dist[:3].mean(), atol=0.1)
    assert (np.diff(dist.robust(1.3).interval(0.8)) > np.diff(dist.interval(0.8))).all()
    assert len(dist[:2].plot().get_legend_handles_labels()[1]) == 2
    plt.close("all")
    with pytest.warns(InsufficientCalibrationWarning, match="700 of 700 rows"):
        assert np.isinf(dist.interval(0.9999)).all()
