"""The adapter gives the right answer, or refuses, where crepes-weighted is silently wrong."""

import pickle
from pathlib import Path

import numpy as np
import pandas as pd
import pytest
from lightgbm import LGBMClassifier, LGBMRegressor
from numpy.testing import assert_allclose, assert_array_equal
from quantile_forest import RandomForestQuantileRegressor
from sklearn.compose import make_column_transformer
from sklearn.dummy import DummyClassifier
from sklearn.ensemble import BaggingRegressor, RandomForestClassifier, RandomForestRegressor
from sklearn.linear_model import LogisticRegression, Ridge
from sklearn.neighbors import KNeighborsClassifier, KNeighborsRegressor
from sklearn.pipeline import make_pipeline
from sklearn.tree import DecisionTreeRegressor

from shiftcps.crepes_weighted import (
    ConformalClassifier,
    ConformalPredictiveSystem,
    WrapClassifier,
    WrapProbabilisticRegressor,
    WrapRegressor,
)
from shiftcps.crepes_weighted.extras import DifficultyEstimator

pytestmark = pytest.mark.once
RNG = np.random.default_rng(0)
X, X_NEW, X_TEST = RNG.normal(size=(3, 600, 3))
Y, Y_NEW, Y_TEST = (3 * rows[:, 0] + RNG.normal(size=600) for rows in (X, X_NEW, X_TEST))


def forest(kind=RandomForestRegressor, **options):
    return kind(30, random_state=0, **{"oob_score": True} | options)


def coverage(model, **given):
    return 1 - model.evaluate(X_TEST, Y_TEST, confidence=0.9, metrics="error", **given)["error"]


def frame(rows):
    return pd.DataFrame(rows, columns=["a", "b", "c"])


class Sampler(Ridge):
    def predict(self, X):
        return super().predict(X)[:, None] + np.linspace(-2, 2, 9)


@pytest.fixture(scope="module")
def trained():
    return WrapRegressor(forest()).fit(X, Y)


@pytest.mark.parametrize("oob", [False, True])
@pytest.mark.parametrize(
    "change",
    [lambda v: v, lambda v: v[::-1], lambda v: v[1:], np.float32],
    ids=["same", "reversed", "less one", "float32"],
)
def test_training_rows_are_scored_out_of_bag(trained, change, oob):
    assert 0.86 < coverage(trained.calibrate(change(X), change(Y), oob=oob)) < 0.94


@pytest.mark.parametrize("wrapper", [WrapRegressor, WrapProbabilisticRegressor, WrapClassifier])
def test_training_rows_among_new_ones_are_left_out(wrapper):
    learner = {WrapRegressor: Ridge, WrapClassifier: LogisticRegression}.get(wrapper, Sampler)()
    y, y_new = (Y > 0, Y_NEW > 0) if wrapper is WrapClassifier else (Y, Y_NEW)
    model, order = wrapper(learner).fit(X, y), RNG.permutation(1200)
    ratios, bins = np.arange(1.0, 1201), np.arange(1200) % 2

    def answer(rows):
        given = {"likelihood_ratios": ratios[rows], "bins": pd.Series(bins[rows])}
        model.calibrate(np.r_[X, X_NEW][rows], np.r_[y, y_new][rows], **given)
        if wrapper is WrapClassifier:
            return model.predict_p(X_TEST, likelihood_ratios=1, bins=1, random_state=0)
        return model.predict_int(X_TEST, likelihood_ratios=1, bins=1)

    assert_allclose(answer(order), answer(np.arange(600, 1200)))


def test_training_rows_of_any_learner_are_scored_out_of_fold():
    model = WrapRegressor(KNeighborsRegressor(1)).fit(X, Y).calibrate(X[::-1], Y[::-1])
    assert 0.86 < coverage(model) < 0.96
    classifier = WrapClassifier(KNeighborsClassifier(3)).fit(X, Y > 0).calibrate(X, Y > 0)
    assert classifier.evaluate(X_TEST, Y_TEST > 0, confidence=0.9)["error"] < 0.14
    for rows, y in ((X[X[:, 0] > 1], Y[X[:, 0] > 1]), (X, Y + 5)):
        with pytest.raises(ValueError, match="rows that the learner never saw"):
            model.calibrate(rows, y)  # copies would fit these better than the learner does
    with pytest.raises(ValueError, match="rows that the learner never saw"):
        WrapRegressor(Ridge()).fit(X, Y, sample_weight=np.ones(600)).calibrate(X, Y)


def test_a_forest_that_was_trained_elsewhere_shows_its_rows(trained):
    assert 0.86 < coverage(WrapRegressor(trained.learner).calibrate(X, Y)) < 0.94
    appended = np.r_[X, X_NEW[:50]], np.r_[Y, Y_NEW[:50]]
    assert 0.86 < coverage(WrapRegressor(trained.learner).calibrate(*appended)) < 0.94
    classifier = WrapClassifier(forest(RandomForestClassifier).fit(X, Y > 0)).calibrate(X, Y > 0)
    assert classifier.evaluate(X_TEST, Y_TEST > 0, confidence=0.95)["error"] < 0.08


def test_a_tree_that_was_trained_elsewhere_shows_its_rows_in_any_order(trained):
    for learner in (DecisionTreeRegressor().fit(X, Y), trained.learner):
        mixed = WrapRegressor(learner).calibrate(np.r_[X_NEW, X][::-1], np.r_[Y_NEW, Y][::-1])
        assert 0.86 < coverage(mixed) < 0.94
    with pytest.raises(ValueError, match="rows that the learner never saw"):
        WrapRegressor(DecisionTreeRegressor().fit(X, Y)).calibrate(X[::-1], Y[::-1])


@pytest.mark.parametrize("learner", [forest(), BaggingRegressor(Ridge(), 30, oob_score=True)])
@pytest.mark.parametrize("rows", [(X[::-1], Y[::-1]), (X_NEW, Y_NEW)], ids=["reversed", "new"])
def test_oob_is_refused_for_other_rows_than_a_trained_learner_had(learner, rows):
    with pytest.raises(ValueError, match="rows that trained the learner"):
        WrapRegressor(learner.fit(X, Y)).calibrate(*rows, oob=True)


@pytest.mark.parametrize("flaw", ["copies", "not a mean"])
def test_folds_replace_bags_that_mislead(flaw):
    rows, y = (X[:300].repeat(3, 0), Y[:300].repeat(3)) if flaw == "copies" else (X, Y)
    learner = forest() if flaw == "copies" else forest(RandomForestQuantileRegressor)
    assert 0.85 < coverage(WrapRegressor(learner).fit(rows, y).calibrate(rows, y, oob=True)) < 0.95
    with pytest.raises(ValueError, match="rows that the learner never saw"):
        WrapRegressor(learner).calibrate(rows, y, oob=True)


@pytest.mark.filterwarnings("ignore:Some inputs do not have OOB scores")
def test_bags_that_are_drawn_by_weight_do_not_calibrate():
    rare = Y > 5.5
    model = WrapClassifier(forest(RandomForestClassifier, class_weight="balanced")).fit(X, rare)
    model.calibrate(X, rare, oob=True, class_cond=True)
    assert len(model.cc.alphas[1][1]) == rare.sum()
    assert model.predict_set(X_TEST, confidence=0.9)[Y_TEST > 5.5, 1].mean() > 0.75
    heavy = np.where(X[:, 1] > 1.5, 50.0, 1.0)
    model = WrapRegressor(forest()).fit(X, Y, sample_weight=heavy)
    if np.isin(np.flatnonzero(heavy > 1), model.learner.estimators_samples_[0]).all():
        with pytest.raises(ValueError, match="without weights"):
            model.calibrate(X, Y, oob=True)


@pytest.mark.filterwarnings("ignore:Some inputs do not have OOB scores")
def test_rows_that_are_in_every_bag_do_not_calibrate():
    model = WrapRegressor(RandomForestRegressor(3, oob_score=True, random_state=0))
    residuals = model.fit(X, Y + 100).calibrate(X, Y + 100, oob=True).cr.alphas
    assert 400 < len(residuals) < 500
    assert residuals.max() < 10


def test_an_offset_that_prediction_would_lack_is_refused():
    with pytest.raises(ValueError, match="init_score"):
        WrapRegressor(LGBMRegressor(verbose=-1)).fit(X, Y, init_score=Y)


@pytest.mark.parametrize("elsewhere", [False, True])
def test_columns_are_matched_by_name(elsewhere):
    options, other_order = {"n_estimators": 10, "verbose": -1}, ["c", "a", "b"]
    for wrapper, learner, y, y_new, method in (
        (WrapRegressor, LGBMRegressor(**options), Y, Y_NEW, "predict_int"),
        (WrapClassifier, LGBMClassifier(**options), Y > 0, Y_NEW > 0, "predict_set"),
    ):
        model = wrapper(learner)
        (learner if elsewhere else model).fit(frame(X), y)
        expected = getattr(model.calibrate(frame(X_NEW), y_new), method)(frame(X_TEST))
        model.calibrate(frame(X_NEW)[other_order], y_new)
        assert_array_equal(getattr(model, method)(frame(X_TEST)[other_order[::-1]]), expected)
        assert_array_equal(model.predict(frame(X)[other_order]), learner.predict(frame(X)))


def test_a_difficulty_matches_columns_by_name():
    for given in ({"residuals": Y}, {}, {"learner": forest().fit(frame(X), Y)}):
        difficulty = DifficultyEstimator().fit(frame(X), **given)
        expected = difficulty.apply(frame(X_NEW))
        assert_array_equal(difficulty.apply(frame(X_NEW)[["c", "a", "b"]]), expected)


def test_training_the_learner_again_changes_no_answer():
    ridge, logistic, trees = Ridge().fit(X, Y), LogisticRegression().fit(X, Y > 0), forest()
    questions = (
        WrapRegressor(ridge).calibrate(X_NEW, Y_NEW).predict_int,
        WrapRegressor(ridge).calibrate(X_NEW, Y_NEW).predict,
        WrapClassifier(logistic).calibrate(X_NEW, Y_NEW > 0).predict_set,
        DifficultyEstimator().fit(learner=trees.fit(X[:99], Y[:99])).apply,
    )
    before = [ask(X_TEST) for ask in questions]
    ridge.fit(X, Y + 5), logistic.fit(X, Y < 0), trees.fit(X[:99], 5 * Y[:99])
    np.testing.assert_equal([ask(X_TEST) for ask in questions], before)


def test_masked_rows_are_refused(trained):
    hidden = np.ma.masked_greater(X_NEW, 2)
    for call in (
        lambda: trained.calibrate(hidden, Y_NEW),
        lambda: trained.calibrate(X_NEW, Y_NEW).predict_int(hidden),
        lambda: DifficultyEstimator().fit(learner=trained.learner).apply(hidden),
    ):
        with pytest.raises(ValueError, match="X is masked"):
            call()


def test_a_seed_gives_each_row_its_own_tau_in_any_batch():
    scores, residuals = np.random.default_rng(0).random((2, 400, 1))
    classifier, system = ConformalClassifier().fit([2.0]), ConformalPredictiveSystem().fit([2.0])
    for ask in (
        lambda rows: classifier.predict_p(scores[rows], random_state=3)[:, 0],
        lambda rows: 1 - system.predict(residuals[rows, 0], y=0.0, random_state=3),
    ):
        alone = np.concatenate([ask([row]) for row in range(400)])
        assert_array_equal(alone, ask(slice(None)))
        assert 0.4 < np.mean(alone > 0.75) < 0.6


def test_rows_that_a_model_scores_alike_get_their_own_taus():
    model = WrapClassifier(DummyClassifier()).fit(X, np.arange(600) % 2).calibrate(X_NEW, Y_NEW > 0)
    sets = [model.predict_set([row], None, 0.9, True, random_state=3) for row in X_TEST[:300]]
    assert 0.84 < np.mean(sets) < 0.96


def test_released_pickles_open():
    saved = pickle.loads((Path(__file__).parents[1] / "fixtures/adapter-v1.pickle").read_bytes())
    assert len(saved) == 6
    for model, method, rows, options, expected in saved:
        assert_allclose(getattr(model, method)(rows, **options), expected)


def test_pickles_hold_no_cell():
    table = frame(X).assign(email=[f"person{row}@example.com" for row in range(600)])
    learner = make_pipeline(make_column_transformer(("passthrough", ["a"])), forest())
    model = WrapRegressor(learner).fit(table, Y).calibrate(table, Y, oob=True)
    difficulty = DifficultyEstimator().fit(table, y=Y, learner=learner, oob=True)
    saved = pickle.dumps((model, difficulty))
    assert b"@example.com" not in saved
    assert not any(value.tobytes() in saved for value in X[:20, 1])
    assert_array_equal(pickle.loads(saved)[1].apply(table[:5]), difficulty.apply()[:5])


@pytest.mark.parametrize("oob", [False, True])
def test_the_difficulty_of_a_classifier_is_as_in_crepes_weighted(oob):
    peer = pytest.importorskip("crepes_weighted.extras")
    learner = forest(RandomForestClassifier).fit(X, np.array(list("cab"))[np.digitize(Y, [-1, 1])])
    mine, theirs = (
        kind().fit(X, learner=learner, oob=oob)
        for kind in (DifficultyEstimator, peer.DifficultyEstimator)
    )
    assert_allclose(mine.apply(X if oob else X_NEW), theirs.apply(X if oob else X_NEW))


def test_a_difficulty_does_not_tell_its_own_rows_their_residuals():
    model = WrapRegressor(Ridge()).fit(X, Y)
    difficulty = DifficultyEstimator().fit(X_NEW, residuals=Y_NEW - model.predict(X_NEW), k=2)
    model.calibrate(X_NEW, Y_NEW, sigmas=difficulty.apply(X_NEW))
    assert coverage(model, sigmas=difficulty.apply(X_TEST)) > 0.86


def test_a_difficulty_knows_the_training_rows_one_by_one(trained):
    difficulty = DifficultyEstimator().fit(X, learner=trained.learner, oob=True)
    assert_array_equal(difficulty.apply(X[:0:-1]), difficulty.apply()[:0:-1])
