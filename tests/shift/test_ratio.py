"""The learnt ratio: is it accurate, out of sample, and one fixed function of the row?"""

import os
import pickle
import subprocess
import sys
from contextlib import ExitStack

import numpy as np
import pytest
from sklearn.base import clone
from sklearn.ensemble import HistGradientBoostingClassifier, RandomForestClassifier
from sklearn.exceptions import NotFittedError
from sklearn.linear_model import LogisticRegression
from sklearn.neighbors import KNeighborsClassifier
from sklearn.svm import LinearSVC
from sklearn.utils.estimator_checks import parametrize_with_checks
from threadpoolctl import threadpool_info, threadpool_limits

from shiftcps.shift.ratio import LikelihoodRatioEstimator, NoOverlapWarning
from shiftcps.shift.train.logistic import Logistic
from shiftcps.shift.train.threads import one_thread

pytestmark = pytest.mark.once


def normal(n, m, d, seed=0):
    rng = np.random.default_rng(seed)
    return rng.normal(size=(n, d)), rng.normal(size=(m, d))


def fit(source, target, classifier=None, **options):
    return LikelihoodRatioEstimator(classifier, random_state=0, **options).fit(source, target)


def distance(ratios, log_truth):
    """Total variation between the two weightings, which bounds the error in coverage."""
    truth = np.exp(log_truth)
    return np.abs(ratios / ratios.sum() - truth / truth.sum()).sum() / 2


def effective_share(ratios):
    return ratios.mean() ** 2 / (ratios**2).mean()


MIX = np.array([[1, 0.8, 0], [0, 0.6, 0], [0, 0, 1]])
SHIFTS = {
    "mean": (lambda X: X + np.array([1, -0.5, 0]), lambda X: X[:, 0] - X[:, 1] / 2),
    "variance": (lambda X: X * [0.5, 1, 1], lambda X: -1.5 * X[:, 0] ** 2),
    "correlation": (
        lambda X: X @ MIX,
        lambda X: X[:, 1] ** 2 / 2 - (X[:, 1] - 0.8 * X[:, 0]) ** 2 / 0.72,
    ),
}


@pytest.mark.parametrize("kind", SHIFTS)
def test_recovers_the_true_ratio(kind):
    move, log_truth = SHIFTS[kind]
    source, target = normal(1500, 1000, 3)
    ratios = fit(source, move(target)).predict(source)
    assert distance(np.ones(1500), log_truth(source)) > 0.3
    assert distance(ratios, log_truth(source)) < 0.1
    assert ratios.mean() == pytest.approx(1, abs=0.15)


def test_finds_a_shift_spread_thinly_over_many_features():
    source, target = normal(1000, 400, 30)
    ratios = fit(source, target + 0.12).predict(source)
    truth = 0.12 * source.sum(axis=1)
    assert distance(ratios, truth) < 0.65 * distance(np.ones(1000), truth)


def test_trees_come_in_for_a_shape_that_terms_cannot_express():
    def log_truth(X):
        return np.where(X.prod(axis=1) > 0, 0, -2.0)

    source, pool = normal(2500, 4500, 3)
    target = pool[np.random.default_rng(1).random(4500) < np.exp(log_truth(pool))]
    ratio = fit(source, target)
    assert ratio.model_ == "logistic and boosted trees"
    truth = log_truth(source)
    assert distance(ratio.predict(source), truth) < 0.7 * distance(np.ones(2500), truth)


@pytest.mark.parametrize(("n", "m"), [(5000, 60), (100, 5000)])
def test_unequal_samples_keep_the_scale(n, m):
    source, target = normal(n, m, 2)
    fresh, _ = normal(4000, 1, 2, seed=1)
    ratios = fit(source, target + np.array([0.8, 0])).predict(fresh)
    assert distance(ratios, 0.8 * fresh[:, 0]) < 0.17
    assert ratios.mean() == pytest.approx(1, abs=0.3)


def test_a_subsample_is_enough():
    source, target = normal(20_000, 20_000, 2)
    ratios = fit(source, target + np.array([1, 0]), max_rows=1000).predict(source)
    assert distance(ratios, source[:, 0]) < 0.08


@pytest.mark.parametrize("seed", range(4))
def test_no_shift_gives_an_almost_constant_ratio(seed):
    source, target = normal(500, 400, 20, seed)
    assert effective_share(fit(source, target).predict(source)) > 0.9


def test_an_overconfident_classifier_is_calmed_where_there_is_no_shift():
    source, target = normal(500, 400, 20)
    ratio = fit(source, target, HistGradientBoostingClassifier(max_iter=10, learning_rate=1))
    assert effective_share(ratio.predict(source)) > 0.9
    assert ratio.predict(target).max() < 5


def test_class_weights_do_not_change_the_scale():
    source, target = normal(2000, 200, 2)
    ratios = fit(source, target + 0.5, LogisticRegression(class_weight="balanced")).predict(source)
    assert ratios.mean() == pytest.approx(1, abs=0.1)


class Spy(LogisticRegression):
    """Fails if it is asked about a row that it was trained on."""

    def fit(self, X, y):
        self.seen_ = {row.tobytes() for row in X}
        return super().fit(X, y)

    def predict_proba(self, X):
        assert not any(row.tobytes() in self.seen_ for row in X)
        return super().predict_proba(X)


def test_no_row_is_scored_by_a_model_that_saw_it_or_a_copy():
    source, pool = normal(300, 100, 3)
    target = np.vstack([np.repeat(pool + 0.5, 10, axis=0), source[:20]])
    ratio = fit(source, target, Spy())
    assert ratio.predict(np.vstack([source, target])).std() > 0


@pytest.mark.parametrize("classifier", [None, KNeighborsClassifier(3)])
def test_the_given_target_rows_are_weighted_like_new_ones(classifier):
    source, target = normal(600, 1200, 4)
    target[:, 0] += 1
    ratio = fit(source, np.repeat(target[:600], 2, axis=0), classifier)
    given, new = np.log(ratio.predict(target)).reshape(2, -1)
    assert given.mean() == pytest.approx(new.mean(), abs=0.2)


@pytest.mark.parametrize("classifier", [None, LogisticRegression()])
def test_a_row_does_not_depend_on_its_batch(classifier):
    source, target = normal(300, 300, 3)
    ratio = fit(source, target + 0.5, classifier)
    together = ratio.predict(target)
    alone = [ratio.predict(row[None])[0] for row in target[:30]]
    np.testing.assert_allclose(alone, together[:30], rtol=1e-12)
    many = ratio.predict(np.tile(target[::-1], (30, 1)))
    np.testing.assert_allclose(many[-300:], together[::-1], rtol=1e-12)
    assert ratio.predict(target[:0]).shape == ratio.predict([]).shape == (0,)


def test_another_process_gives_the_same_ratios():
    rng = np.random.default_rng(0)
    source, target = (
        [[rng.normal() + move, str(rng.choice(["a", "b"]))] for _ in range(100)] for move in (0, 1)
    )
    ratio = fit(source, target)
    script = (
        "import pickle, sys; ratio, rows = pickle.load(sys.stdin.buffer); "
        "pickle.dump(ratio.predict(rows), sys.stdout.buffer)"
    )
    output = subprocess.check_output(
        [sys.executable, "-c", script],
        input=pickle.dumps((ratio, target)),
        env={**os.environ, "PYTHONHASHSEED": "random"},
    )
    np.testing.assert_array_equal(pickle.loads(output), ratio.predict(target))


def test_randomness_comes_from_random_state_alone():
    source, target = normal(200, 200, 2)
    ratio = LikelihoodRatioEstimator(RandomForestClassifier(5), random_state=3)
    before = pickle.dumps(np.random.get_state())  # noqa: NPY002
    first, second = (clone(ratio).fit(source, target + 1).predict(target) for _ in range(2))
    assert first.std() > 0
    np.testing.assert_array_equal(first, second)
    assert pickle.dumps(np.random.get_state()) == before  # noqa: NPY002
    assert ratio.classifier.random_state is None


@pytest.mark.parametrize(("clip", "limits"), [(2, (0, 2)), ((0.5, 3), (0.5, 3))])
def test_clip(clip, limits):
    source, target = normal(300, 300, 2)
    free = fit(source, target + 1).predict(source)
    clipped = fit(source, target + 1, clip=clip)
    assert free.max() > 3
    np.testing.assert_array_equal(clipped.predict(source), free.clip(*limits))
    np.testing.assert_array_equal(clipped.predict_unclipped(source), free)


@pytest.mark.parametrize("options", [{}, {"clip": 2}, {"classifier": LogisticRegression()}])
def test_no_overlap_warns(options):
    source, target = normal(300, 300, 2)
    with pytest.warns(NoOverlapWarning, match="no overlap"):
        ratio = fit(source, target + 8, **options)
    assert np.isfinite(ratio.predict(target + 8)).all()


@pytest.mark.parametrize(
    ("options", "error", "message"),
    [
        ({"clip": 0}, ValueError, "clip"),
        ({"clip": np.nan}, ValueError, "clip"),
        ({"clip": (3, 2)}, ValueError, "clip"),
        ({"clip": "auto"}, ValueError, "clip"),
        ({"max_rows": 3}, ValueError, "max_rows"),
        ({"ignore": ["id"]}, ValueError, "ignore names"),
        ({"ignore": "id"}, ValueError, "list of columns"),
        ({"ignore": 0}, ValueError, "list of columns"),
        ({"ignore": [0, 1]}, ValueError, "no columns"),
        ({"ignore": [0], "classifier": LogisticRegression()}, ValueError, "default model"),
        ({"classifier": LinearSVC()}, TypeError, "predict_proba"),
    ],
)
def test_bad_options(options, error, message):
    with pytest.raises(error, match=message):
        fit(*normal(50, 50, 2), **options)


def test_a_failed_fit_changes_nothing():
    source, target = normal(100, 100, 2)
    with pytest.raises(NotFittedError):
        LikelihoodRatioEstimator().predict(source)
    ratio = fit(source, target + 1)
    before = ratio.predict(source)
    with pytest.raises(ValueError, match=r"X_target has too few rows.*=3"):
        ratio.fit(source, target[:3])
    ratio.set_params(classifier=LogisticRegression())
    with pytest.raises(ValueError, match="too few distinct rows"):
        ratio.fit(source, np.repeat(target[:2], [7, 3], axis=0))
    np.testing.assert_array_equal(ratio.predict(source), before)


def test_overlapping_fits_leave_the_thread_limits_as_they_were():
    def limits():
        return {info["num_threads"] for info in threadpool_info() if info["user_api"] == "blas"}

    with threadpool_limits(2):
        before = limits()
        with ExitStack() as first, ExitStack() as second:
            first.enter_context(one_thread("blas"))
            second.enter_context(one_thread("blas"))
            assert limits() <= {1}
            first.close()
        assert limits() == before


def test_newton_solver_agrees_with_scikit_learn():
    X = np.vstack(normal(200, 100, 4))
    is_target = np.arange(300) >= 200
    X[is_target] += 0.7
    weights, design = np.random.default_rng(1).uniform(0.5, 2, 300), np.c_[np.ones(300), X].T
    coef = Logistic(is_target, weights).fit(design, np.r_[1e-9, [2.0] * 4], np.full(5, 3.0))
    oracle = LogisticRegression(C=0.5, tol=1e-10).fit(X, is_target, weights)
    np.testing.assert_allclose(coef, np.r_[oracle.intercept_, oracle.coef_[0]], atol=5e-3)


class AgainstItself(LikelihoodRatioEstimator):
    """The checks pass labels where the target goes, so this takes the rows as their own target."""

    def fit(self, X, y=None):
        return super().fit(X, X)


@parametrize_with_checks([AgainstItself()])
def test_scikit_learn_checks(estimator, check):
    check(estimator)


@pytest.mark.parametrize("classifier", [None, LogisticRegression()])
@pytest.mark.parametrize("side", ["source", "target"])
def test_survey_weights_give_the_ratio_of_the_populations(side, classifier):
    """Both populations are standard normal, but one was sampled with a chance of exp(x / 2)."""
    even, tilted = normal(3000, 3000, 1)
    tilted += 0.5
    samples = (tilted, even) if side == "source" else (even, tilted)
    ratio = LikelihoodRatioEstimator(classifier, random_state=0)
    assert effective_share(ratio.fit(*samples).predict(samples[0])) < 0.85
    ratio.fit(*samples, **{f"{side}_weight": 1e6 * np.exp(-tilted[:, 0] / 2)})
    assert effective_share(ratio.predict(samples[0])) > 0.98


def test_a_row_of_no_weight_is_no_row():
    source, target = normal(300, 300, 2)
    source[200:] += 40
    ratio = LikelihoodRatioEstimator(random_state=0)
    ratio.fit(source, target + 1, source_weight=np.arange(300) < 200)
    np.testing.assert_array_equal(
        ratio.predict(source), fit(source[:200], target + 1).predict(source)
    )


def test_a_group_counts_once_however_many_rows_it_has():
    source, target = normal(400, 400, 1)
    groups = np.repeat(np.arange(400), np.where(source[:, 0] > 0, 9, 1))
    ratio = LikelihoodRatioEstimator(random_state=0)
    assert effective_share(ratio.fit(source[groups], target).predict(source)) < 0.8
    ratio.fit(source[groups], target, groups=groups, target_groups=np.arange(400))
    assert effective_share(ratio.predict(source)) > 0.97


@pytest.mark.parametrize(
    ("given", "message"),
    [
        ({"groups": np.arange(49)}, "groups"),
        ({"target_groups": [None] * 50}, "target_groups"),
        ({"source_weight": -np.ones(50)}, "source_weight"),
        ({"target_weight": np.zeros(50)}, "target_weight is zero"),
    ],
)
def test_bad_groups_and_weights(given, message):
    with pytest.raises(ValueError, match=message):
        LikelihoodRatioEstimator().fit(*normal(50, 50, 2), **given)


def test_the_arrays_hold_only_what_the_ratio_reads():
    source, target = normal(500, 500, 6)
    model = fit(source, target + np.eye(6)[2], ignore=[4]).ratio_.model
    assert 2 in model.maps.columns
    assert len(set(model.maps.columns)) <= 2
    assert model.columns.tolist() == [0, 1, 2, 3, 5]
