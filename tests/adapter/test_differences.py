"""Each difference that docs/migration.md states: what the peer does, and what the adapter does."""

import os
import warnings

import numpy as np
import pytest
from numpy import inf
from numpy.testing import assert_allclose, assert_array_equal
from sklearn.ensemble import RandomForestRegressor
from sklearn.linear_model import LinearRegression, LogisticRegression

import shiftcps.crepes_weighted as ours
from shiftcps import InsufficientCalibrationWarning, PredictiveSystem, WeightedConformalRegressor

R = np.arange(1.0, 100)
ONE, ZERO = np.ones(1), np.zeros(1)
CENTRAL = {"lower_percentiles": 5, "higher_percentiles": 95}
pytestmark = pytest.mark.filterwarnings("ignore:the no. of calibration examples")


def system(package, *arguments, **named):
    return package.ConformalPredictiveSystem().fit(*arguments, **named)


def test_percentiles_are_a_rank_narrower(peer):
    scores = np.arange(1.0, 101)
    assert_array_equal(system(peer, scores).predict(ZERO, **CENTRAL), [[4, 97]])
    assert_array_equal(system(ours, scores).predict(ZERO, **CENTRAL), [[5, 96]])


def test_weighted_symmetric_intervals_are_a_rank_narrower(peer):
    theirs, mine = (
        each.ConformalRegressor()
        .fit(np.arange(1.0, 101), likelihood_ratios=np.ones(100))
        .predict(ZERO, likelihood_ratios=ONE, confidence=0.9)
        for each in (peer, ours)
    )
    assert_array_equal([theirs, mine], [[[-92, 92]], [[-91, 91]]])


def test_no_row_overwrites_another(peer):
    asked = {"likelihood_ratios": np.array([1, 1, 1000.0]), "higher_percentiles": 80.5}
    theirs, mine = (system(each, R, likelihood_ratios=np.ones(99)) for each in (peer, ours))
    assert_array_equal(theirs.predict(np.zeros(3), **asked), [99, 82, inf])
    with pytest.warns(InsufficientCalibrationWarning, match="1 of 3 rows"):
        assert_array_equal(mine.predict(np.zeros(3), **asked), [81, 81, inf])


def test_every_percentile_is_clipped(peer):
    asked = {"higher_percentiles": [10, 30, 50, 70, 90], "y_min": 20, "y_max": 60}
    assert system(peer, R).predict(ZERO, **asked).max() > 60
    assert_array_equal(system(ours, R).predict(ZERO, **asked), [[20, 30, 50, 60, 60]])


def test_a_limit_of_none_is_no_limit(peer):
    assert system(peer, R).predict(1000 * ONE, lower_percentiles=5, y_max=None) == 99
    assert system(ours, R).predict(1000 * ONE, lower_percentiles=5, y_max=None) == 1005


def test_an_unseen_bin_is_unbounded(peer):
    theirs, mine = (system(each, R, bins=np.zeros(99, int)) for each in (peer, ours))
    assert_array_equal(theirs.predict(np.zeros(2), bins=np.array([0, 7]), **CENTRAL)[1], [0, 0])
    with pytest.warns(InsufficientCalibrationWarning, match="bin 7") as caught:
        bounds, atoms = mine.predict([0, 0], bins=[7, 0], return_cpds=True, **CENTRAL)
    assert_array_equal(bounds, [[-inf, inf], [5, 95]])
    assert [each.shape for each in atoms] == [(0, 2), (99, 2)]
    assert [each.filename for each in caught] == [__file__]


def test_a_bin_with_too_few_rows_has_every_class(peer):
    theirs, mine = (
        each.ConformalClassifier().fit(R[:3], bins=np.zeros(3)) for each in (peer, ours)
    )
    assert_array_equal(theirs.predict_set(np.array([[1.0, 50]]), bins=ZERO), [[0, 0]])
    with pytest.warns(InsufficientCalibrationWarning):
        assert_array_equal(mine.predict_set([[1, 50]], bins=ZERO), [[1, 1]])


def test_a_level_that_ties_exactly_is_not_lost_to_rounding(peer):
    theirs, mine = (
        each.ConformalRegressor().fit(R[:19]).predict(ZERO, confidence=0.9) for each in (peer, ours)
    )
    assert_array_equal([theirs, mine], [[[-19, 19]], [[-18, 18]]])


def test_crps_scales_by_sigma_once_and_renormalises(peer):
    def crps(package, sigma):
        fitted = system(package, np.array([-1.0, 0, 1, 2]), sigmas=np.ones(4))
        if package is ours:
            return fitted.evaluate(ZERO, sigma / 2, sigma, metrics=["CRPS"])["CRPS"]
        # Its evaluate fails with sigmas, so this goes through the function that it calls.
        atoms = fitted.predict(ZERO, sigma, return_cpds=True)
        mine = ours.base.calculate_crps(atoms, fitted.alphas, sigma, sigma / 2)
        assert mine == pytest.approx(crps(ours, sigma))
        return peer.base.calculate_crps(atoms, fitted.alphas, sigma, sigma / 2)

    assert_allclose([crps(ours, ONE), crps(ours, 10 * ONE)], [0.375, 3.75])
    assert_allclose([crps(peer, ONE), crps(peer, 10 * ONE)], [0.46, 28])


def test_the_upper_end_from_samples_is_the_end_of_its_step(peer):
    samples, scores = np.array([[10.0, 20, 30, 40]]), np.full(99, 0.5)
    theirs, mine = (
        each.base.ConformalPredictiveSystemWithCDF().fit(scores).predict(samples, **CENTRAL)
        for each in (peer, ours)
    )
    assert_array_equal([theirs, mine], [[[20, 20]], [[20, 30]]])


def test_a_narrow_sampler_gets_finite_intervals_that_cover(peer):
    class Narrow:
        def predict(self, X):
            return X + np.linspace(-0.5, 0.5, 20)

    X, (y_cal, y_test) = np.zeros((2000, 1)), np.random.default_rng(0).normal(size=(2, 2000))

    def coverage(package):
        model = package.WrapProbabilisticRegressor(Narrow())
        model.calibrate(X, y_cal)
        low, high = model.predict_int(X[:1], confidence=0.9)[0]
        assert np.isfinite([low, high]).all()
        return np.mean((low <= y_test) & (y_test <= high))

    assert coverage(peer) < 0.5
    assert coverage(ours) == pytest.approx(0.9, abs=0.03)


def test_equal_values_share_a_bin(peer):
    values = np.full(40, 7.0)
    assert len(set(peer.extras.binning(values, 2)[0])) == 2
    assert len(set(ours.extras.binning(values, 2)[0])) == 1


def test_new_rows_get_the_variance_of_every_member(peer, data):
    forest = RandomForestRegressor(30, max_depth=3, random_state=0).fit(data.cal.X, data.cal.y)
    theirs, mine = (
        each.extras.DifficultyEstimator().fit(data.cal.X, learner=forest, oob=True, beta=0)
        for each in (peer, ours)
    )
    expected = np.var([tree.predict(data.test.X) for tree in forest], axis=0)
    assert_allclose(mine.apply(data.test.X), expected)
    assert not np.allclose(theirs.apply(data.test.X), expected)


def test_classes_are_calibrated_within_bins(peer, data):
    cal, test, y = data.cal, data.test, data.cal.y > 0
    learner = LogisticRegression().fit(cal.X, y)
    theirs, mine = (
        each.WrapClassifier(learner).calibrate(cal.X, y, bins=cal.bins, class_cond=True)
        for each in (peer, ours)
    )
    assert_array_equal(theirs.predict_set(test.X, test.bins), theirs.predict_set(test.X))
    own = cal.bins == 1
    alone = ours.WrapClassifier(learner).calibrate(cal.X[own], y[own], class_cond=True)
    assert_array_equal(
        mine.predict_p(test.X, 1, random_state=0), alone.predict_p(test.X, random_state=0)
    )
    assert mine.cc.alphas[0][:3] == [(0, False), (0, True), (1, False)]


def refit(package):
    X = R[:, None]
    model = package.WrapRegressor(LinearRegression().fit(X, R)).calibrate(X, R)
    model.fit(X, -R)
    return model.predict_int(X)


class Samples:
    def predict(self, X):
        return X + R


SILENT_THERE = {
    "likelihood_ratios must be given": lambda p: system(p, R, likelihood_ratios=R).predict(
        ZERO, y=1.0
    ),
    "sigmas was not given": lambda p: system(p, R).predict(ZERO, sigmas=ONE, y=1.0),
    "bins was not given": lambda p: system(p, R).predict(ZERO, bins=ONE, y=1.0),
    "likelihood_ratios was not given": lambda p: (
        p.ConformalRegressor().fit(R).predict(ZERO, likelihood_ratios=ONE)
    ),
    "position 0 is nan": lambda p: system(p, np.r_[np.nan, R]),
    "not negative, but position 0 is -1": lambda p: system(p, R, likelihood_ratios=-R),
    "got 'crps'": lambda p: system(p, R).evaluate(ZERO, ONE, metrics=["crps"]),
    "position 1 is 9": lambda p: p.extras.binning(np.array([1.0, 9]), [0, 2, 4]),
    "sigmas cannot be used": lambda p: p.WrapProbabilisticRegressor(Samples()).calibrate(
        R[:, None], R, sigmas=R
    ),
    "not calibrated": refit,
}


@pytest.mark.parametrize(("message", "call"), SILENT_THERE.items(), ids=list(SILENT_THERE))
def test_a_mistake_is_an_error(peer, message, call):
    call(peer)
    with pytest.raises((ValueError, RuntimeError), match=message):
        call(ours)


HALVES, TEST_BINS = np.arange(198) // 99, np.array([1, 0, 1])
BINNED = np.r_[R, R + 100]
NAMES = np.array(["a", "b"])
Y = np.array([150.5, 50.5, 100.0])
FAILING_THERE = {
    "bins with y": (
        lambda p: system(p, BINNED, bins=HALVES).predict(np.zeros(3), bins=TEST_BINS, y=Y),
        pytest.approx([0.505, 0.505, 0.005], abs=0.005),
    ),
    "string bins": (
        lambda p: system(p, BINNED, bins=NAMES[HALVES]).predict(
            np.zeros(3), bins=NAMES[TEST_BINS], lower_percentiles=5
        ),
        pytest.approx([105, 5, 105]),
    ),
    "a regressor with bins": (
        lambda p: (
            p.ConformalRegressor().fit(BINNED, bins=HALVES).predict(np.zeros(3), bins=TEST_BINS)
        )[:, 1],
        pytest.approx([195, 95, 195]),
    ),
    "cpds by row with percentiles": (
        lambda p: [
            atoms[0, 0]
            for atoms in system(p, BINNED, bins=HALVES).predict(
                np.zeros(3), bins=TEST_BINS, lower_percentiles=5, return_cpds=True
            )[1]
        ],
        [101, 1, 101],
    ),
    "CRPS with sigmas": (
        lambda p: system(p, R, sigmas=np.ones(99)).evaluate(ZERO, ZERO, 2 * ONE)["CRPS"],
        pytest.approx(2 * (R.mean() - np.abs(R - R[:, None]).mean() / 2)),
    ),
    "dispersion without CRPS": (
        lambda p: system(p, R).evaluate(np.zeros(2), np.array([0, 100]), metrics=["dispersion"]),
        pytest.approx({"dispersion": 0.25}, abs=0.01),
    ),
    "y in predict_int": (
        lambda p: (
            p.WrapRegressor(LinearRegression().fit([[0]], [0]))
            .calibrate(np.zeros((99, 1)), R, cps=True)
            .predict_int([[0]], confidence=0.9, y=ONE)[0]
        ),
        pytest.approx([5, 95]),
    ),
    "ratios in a classifier": (
        lambda p: (
            p.ConformalClassifier()
            .fit(R[:4], likelihood_ratios=[1, 1, 1, 5])
            .predict_set([[4, 4.5]], confidence=0.5, likelihood_ratios=[2])[0]
        ),
        pytest.approx([1, 0]),
    ),
}


@pytest.mark.parametrize(("call", "expected"), FAILING_THERE.values(), ids=list(FAILING_THERE))
def test_a_call_that_fails_there_works(peer, call, expected):
    with pytest.raises((TypeError, ValueError, UnboundLocalError, IndexError)):
        call(peer)
    assert call(ours) == expected


def test_randomness_comes_from_random_state_alone():
    def p_values(**seed):
        return system(ours, R).predict(np.zeros(5), y=1.0, **seed)

    before = np.random.get_state()[1:3]  # noqa: NPY002
    assert not np.array_equal(p_values(), p_values())
    assert_array_equal(p_values(random_state=3), p_values(random_state=3))
    np.testing.assert_equal(np.random.get_state()[1:3], before)  # noqa: NPY002


@pytest.mark.skipif(not hasattr(os, "fork"), reason="needs fork")
@pytest.mark.filterwarnings("ignore::DeprecationWarning")
def test_a_forked_child_draws_other_random_numbers():
    fitted, (reader, writer) = system(ours, R), os.pipe()
    if not (child := os.fork()):
        try:
            os.write(writer, fitted.predict(ZERO, y=1.0).tobytes())
        finally:
            os._exit(0)
    os.close(writer)
    os.waitpid(child, 0)
    with open(reader, "rb") as pipe:
        assert np.frombuffer(pipe.read()).item() != fitted.predict(ZERO, y=1.0).item()


def test_too_many_atoms_are_refused():
    with pytest.raises(ValueError, match="fewer rows at a time"):
        system(ours, np.arange(20_000)).predict(np.zeros(20_000), return_cpds=True)


def test_crepes_rounds_a_tied_level_outward_and_scales_crps_twice():
    with warnings.catch_warnings(action="ignore"):
        crepes = pytest.importorskip("crepes")
        assert system(crepes, R[:19]).predict_int(ZERO, confidence=0.9)[0, 0] == -inf
        theirs = system(crepes, np.array([-1.0, 1]), sigmas=np.ones(2))
        assert theirs.evaluate(ZERO, ZERO, sigmas=3 * ONE, metrics=["CRPS"])["CRPS"] == 4.5
    assert_array_equal(PredictiveSystem(R[:19]).predict(ZERO).interval(0.9), [[1, 19]])
    assert PredictiveSystem([-1, 1], sigmas=1).predict(ZERO, sigmas=3).crps(0) == 1.5


def test_mapie_gives_symmetric_intervals_and_refuses_too_few_rows(data):
    mapie = pytest.importorskip("mapie.regression", reason="mapie is in the bench group")
    X, y, learner = data.cal.X, data.cal.y, LinearRegression().fit(data.test.X, data.test.y)
    theirs = mapie.SplitConformalRegressor(learner).conformalize(X, y).predict_interval(X)[1]
    model = WeightedConformalRegressor(learner).calibrate(X, y)
    assert_allclose(model.predict_interval(X, kind="symmetric")[..., None], theirs)
    with pytest.raises(ValueError, match="too low"):
        mapie.SplitConformalRegressor(learner).conformalize(X[:5], y[:5]).predict_interval(X)
    with pytest.warns(InsufficientCalibrationWarning):
        assert np.isinf(model.calibrate(X[:5], y[:5]).predict_interval(X)).all()
