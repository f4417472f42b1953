"""The adapter has crepes-weighted's names, signatures and shapes, and its values where right."""

import inspect
import pickle
from importlib import import_module
from itertools import combinations

import numpy as np
import pandas as pd
import pytest
from numpy.testing import assert_allclose, assert_array_equal
from sklearn.ensemble import RandomForestClassifier, RandomForestRegressor
from sklearn.linear_model import LinearRegression

import shiftcps.crepes_weighted as ours

OPTIONAL = ("sigmas", "bins", "likelihood_ratios")
SUBSETS = [names for size in range(4) for names in combinations(OPTIONAL, size)]
UNBINNED = [names for names in SUBSETS if "bins" not in names]
pytestmark = pytest.mark.usefixtures("_on_each_backend")


def pick(rows, names):
    return {name: getattr(rows, name) for name in names}


def outline(result):
    """Reduce a result to its containers, keys, shapes and kinds of number."""
    if isinstance(result, dict):
        return [(key, outline(value)) for key, value in result.items()]
    if isinstance(result, list | tuple):
        return type(result), [outline(item) for item in result]
    return np.shape(result), np.asarray(result).dtype.kind


def parameters(function):
    """List the parameters, leaving out the keyword-only ones, which are additions."""
    return [
        (each.name, each.kind, getattr(each.default, "__name__", each.default))
        for each in inspect.signature(function).parameters.values()
        if each.kind is not each.KEYWORD_ONLY
    ]


class Sampler:
    def fit(self, X, y):
        pass

    def predict(self, X):
        return np.sum(X, axis=1)[:, None] + np.linspace(-4, 4, 200)


@pytest.mark.parametrize("module", ["", ".base", ".extras"])
def test_every_public_name_has_the_same_signature(peer, module):
    theirs = import_module(f"crepes_weighted{module}")
    mine = import_module(f"shiftcps.crepes_weighted{module}")
    public = {
        name: member
        for name, member in vars(theirs).items()
        if not name.startswith("_")
        and getattr(member, "__module__", "").startswith(theirs.__name__)
    }
    assert len(public) >= 5
    for name, member in public.items():
        assert parameters(getattr(mine, name)) == parameters(member), name
        for method, function in inspect.getmembers(member, inspect.isfunction):
            if not method.startswith("_"):
                assert parameters(getattr(getattr(mine, name), method)) == parameters(function)


def test_the_published_example_runs_with_only_the_import_changed():
    rng = np.random.default_rng(0)
    X = rng.normal(size=(2000, 4))
    y = 210 + X @ [27.4, 13.7, 13.7, 13.7] + rng.normal(size=2000)
    ratios = np.exp(X @ [-1, 0.5, -0.25, -0.1])
    (X_train_prop, X_cal, X_test), (y_train_prop, y_cal, y_test) = (
        np.split(each, [500, 1000]) for each in (X, y)
    )
    _, shifted_likelihood_cal, shifted_likelihood_test = np.split(ratios, [500, 1000])
    idx_shift = rng.choice(1000, 250, p=shifted_likelihood_test / shifted_likelihood_test.sum())

    from shiftcps.crepes_weighted import WrapRegressor

    rf_wcps = WrapRegressor(RandomForestRegressor(n_estimators=100, random_state=17))
    rf_wcps.fit(X_train_prop, y_train_prop)
    rf_wcps.calibrate(X_cal, y_cal, likelihood_ratios=shifted_likelihood_cal, cps=True)
    with pytest.warns(UserWarning, match="no finite answer"):
        int_wcps = rf_wcps.predict_int(
            X_test[idx_shift],
            y=y_test[idx_shift],
            likelihood_ratios=shifted_likelihood_test[idx_shift],
        )
    dist_wcps = rf_wcps.predict_cps(
        X_test, y=y_test, likelihood_ratios=shifted_likelihood_test, return_cpds=True
    )
    p_values_wcps = rf_wcps.predict_cps(X_test, y=y_test, likelihood_ratios=shifted_likelihood_test)

    assert outline(int_wcps) == ((250, 2), "f")
    assert outline(dist_wcps) == outline((np.zeros(1000), np.zeros((1000, 500, 2))))
    assert outline(p_values_wcps) == ((1000,), "f")
    assert (
        np.mean((int_wcps[:, 0] <= y_test[idx_shift]) & (y_test[idx_shift] <= int_wcps[:, 1])) > 0.9
    )


@pytest.mark.parametrize("names", SUBSETS, ids="+".join)
def test_a_system_gives_the_same_shapes_and_atoms(peer, data, names):
    cal, test = data.cal, data.test
    systems = [
        each.ConformalPredictiveSystem().fit(cal.y - cal.y_hat, **pick(cal, names))
        for each in (ours, peer)
    ]

    def both(**asked):
        return [system.predict(test.y_hat, **pick(test, names), **asked) for system in systems]

    requests = [
        {},
        {"lower_percentiles": 10},
        {"higher_percentiles": [50, 80]},
        {"lower_percentiles": [10, 20], "higher_percentiles": 80},
        {"return_cpds": True},
        {"return_cpds": True, "cpds_by_bins": True, "lower_percentiles": 10},
    ]
    if "bins" not in names:
        requests += [{"y": 0.5}, {"y": test.y, "lower_percentiles": 10, "return_cpds": True}]
    for request in requests:
        mine, theirs = both(**request)
        assert outline(mine) == outline(theirs), request
    assert_allclose(*both(return_cpds=True), rtol=1e-12)
    for attribute in ("alphas", "likelihood_ratios_cal", "normalized", "mondrian", "fitted"):
        np.testing.assert_equal(*(getattr(system, attribute) for system in systems))
    assert repr(systems[0]) == repr(systems[1])


@pytest.mark.parametrize("names", UNBINNED, ids="+".join)
def test_p_values_are_the_same_for_the_same_random_numbers(peer, data, names, monkeypatch):
    cal, test = data.cal, data.test
    monkeypatch.setattr(np.random, "rand", np.random.default_rng(1).random)
    mine, theirs = (
        each.ConformalPredictiveSystem()
        .fit(cal.y - cal.y_hat, **pick(cal, names))
        .predict(test.y_hat, y=test.y, **pick(test, names), **seed)
        for each, seed in ((ours, {"random_state": np.random.default_rng(1)}), (peer, {}))
    )
    assert_allclose(mine, theirs, atol=1e-12)


@pytest.mark.parametrize("names", [(), ("sigmas",)], ids="+".join)
def test_an_unweighted_regressor_gives_the_same_intervals_and_metrics(peer, data, names):
    cal, test = data.cal, data.test
    mine, theirs = (
        each.WrapRegressor(LinearRegression().fit(cal.X, cal.y_hat)).calibrate(
            cal.X, cal.y, **pick(cal, names)
        )
        for each in (ours, peer)
    )
    asked = {**pick(test, names), "confidence": 0.8, "y_min": -2, "y_max": 3}
    assert_allclose(mine.predict_int(test.X, **asked), theirs.predict_int(test.X, **asked))
    asked["metrics"] = ["eff_med", "error", "eff_mean", "CRPS"]
    expected = theirs.evaluate(test.X, test.y, **asked)
    assert mine.evaluate(test.X, test.y, **asked) == pytest.approx(expected)
    assert_allclose(mine.cr.alphas, theirs.cr.alphas)
    assert repr(mine) == repr(theirs)
    assert mine.cps is None


@pytest.mark.parametrize("kind", ["intervals", "system", "samples"])
@pytest.mark.parametrize("metrics", [None, ["time_fit", "CRPS", "error"], "error"])
def test_wrappers_give_the_same_shapes_and_metric_names(peer, data, kind, metrics):
    cal, test, results = data.cal, data.test, []
    for package in (ours, peer):
        if kind == "samples":
            model, options = package.WrapProbabilisticRegressor(Sampler()), {}
        else:
            model, options = package.WrapRegressor(LinearRegression()), {"cps": kind == "system"}
        model.fit(cal.X, cal.y)
        model.calibrate(cal.X, cal.y, likelihood_ratios=cal.likelihood_ratios, **options)
        ratios = {"likelihood_ratios": test.likelihood_ratios}
        results.append(
            [
                model.predict(test.X),
                model.predict_int(test.X, **ratios),
                model.evaluate(test.X, test.y, metrics=metrics, **ratios),
                model.cps and model.predict_cps(test.X, y=test.y, return_cpds=True, **ratios),
            ]
        )
    assert outline(results[0]) == outline(results[1])


def test_a_system_of_samples_gives_the_same_p_values(peer, data, monkeypatch):
    cal, test = data.cal, data.test
    scores = np.mean(Sampler().predict(cal.X) <= cal.y[:, None], axis=1)
    monkeypatch.setattr(np.random, "rand", np.random.default_rng(1).random)
    mine, theirs = (
        each.base.ConformalPredictiveSystemWithCDF()
        .fit(scores, **pick(cal, OPTIONAL[1:]))
        .predict(Sampler().predict(test.X), y=test.y, **pick(test, OPTIONAL[1:]), **seed)
        for each, seed in ((ours, {"random_state": np.random.default_rng(1)}), (peer, {}))
    )
    assert_allclose(mine, theirs, atol=1e-12)


@pytest.mark.parametrize("score", ["hinge", "margin"])
@pytest.mark.parametrize("mode", ["plain", "bins", "class_cond", "oob"])
def test_a_classifier_gives_the_same_sets_and_metrics(peer, data, score, mode):
    cal, test = data.cal, data.test
    y_cal, y_test = (np.array(["c", "a", "b"])[np.digitize(r.y, [-1, 1])] for r in (cal, test))
    forest = RandomForestClassifier(30, oob_score=True, random_state=0)
    forest.fit(cal.X if mode == "oob" else cal.X[:, ::-1], y_cal)
    options = {} if mode == "plain" else {mode: cal.bins if mode == "bins" else True}
    mine, theirs = (
        each.WrapClassifier(forest).calibrate(
            cal.X, y_cal, nc=getattr(each.extras, score), **options
        )
        for each in (ours, peer)
    )
    asked = {"bins": test.bins} if mode == "bins" else {}
    assert outline(mine.predict_p(test.X, **asked)) == outline(theirs.predict_p(test.X, **asked))
    asked["confidence"] = 0.75
    sets = [model.predict_set(test.X, **asked) for model in (mine, theirs)]
    assert_array_equal(*sets, strict=True)
    results = [model.evaluate(test.X, y_test, **asked) for model in (mine, theirs)]
    assert outline(results[0]) == outline(results[1])
    for name in ("error", "avg_c", "one_c", "empty"):
        assert results[0][name] == pytest.approx(results[1][name])
    np.testing.assert_equal(mine.cc.alphas, theirs.cc.alphas)
    assert repr(mine) == repr(theirs)


@pytest.mark.parametrize("measure", ["distance", "y", "residuals", "learner"])
@pytest.mark.parametrize("scaler", [False, True])
@pytest.mark.parametrize("oob", [False, True])
def test_difficulties_are_the_same(peer, data, measure, scaler, oob):
    X, y = data.cal.X[:150] * [1, 10, 100], data.cal.y[:150]
    given = {} if measure == "distance" else {measure: y}
    if measure == "learner":
        given[measure] = RandomForestRegressor(30, max_depth=3, random_state=0).fit(X, y)
    mine, theirs = (
        each.extras.DifficultyEstimator().fit(X, k=7, scaler=scaler, beta=0.1, oob=oob, **given)
        for each in (ours, peer)
    )
    rows = X if oob and measure == "learner" else data.test.X * [2, 20, 200]
    assert_allclose(mine.apply(rows), theirs.apply(rows))
    if oob:
        assert_allclose(mine.apply(), theirs.apply())
    assert repr(mine) == repr(theirs)


def test_small_functions_are_the_same(peer, data):
    values = np.random.default_rng(0).normal(size=5000)
    for seed in range(3):
        assert_array_equal(ours.extras.get_oob(seed, 50), peer.extras.get_oob(seed, 50))
    (assigned, boundaries), theirs = ours.extras.binning(values), peer.extras.binning(values)
    assert outline((assigned, boundaries)) == outline(theirs)
    assert_array_equal(assigned, theirs[0])
    for others in (data.test.y, values[::-1] * 2):
        assert_array_equal(*(each.extras.binning(others, boundaries) for each in (ours, peer)))
    atoms, errors = np.arange(5.0) ** 2, np.array([0.1, 0.3, 0.6, 0.9])
    for y in (-1.0, 0.5, 5.0, 15.0, 20.0):
        row = atoms.searchsorted(y) - 1, errors**2, (1 - errors) ** 2, np.diff(atoms), 1.0, atoms, y
        assert ours.base.get_crps(*row) == pytest.approx(peer.base.get_crps(*row))


def test_lists_series_and_pickles_give_the_same_answer(data):
    cal, test = data.cal, data.test

    def answer(form, copy=lambda model: model):
        model = ours.WrapRegressor(LinearRegression().fit(cal.X, cal.y))
        model.calibrate(cal.X, form(cal.y), *map(form, pick(cal, OPTIONAL).values()), cps=True)
        asked = map(form, pick(test, (*OPTIONAL, "y")).values())
        return copy(model).predict_cps(test.X, *asked, [10, 20], 90, random_state=0)

    expected = answer(np.asarray)
    assert_array_equal(answer(list), expected)
    assert_array_equal(answer(lambda v: pd.Series(v, index=np.arange(len(v))[::-1])), expected)
    assert_array_equal(answer(lambda values: values[:, None]), expected)
    assert_array_equal(answer(list, lambda model: pickle.loads(pickle.dumps(model))), expected)
