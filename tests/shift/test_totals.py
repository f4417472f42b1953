"""A target that is known only by its means and shares."""

import datetime as dt

import numpy as np
import pandas as pd
import polars as pl
import pytest
from scipy import sparse

from shiftcps import PredictiveSystem
from shiftcps.shift.totals import ratio_from_means


def people(n=600, seed=0):
    rng = np.random.default_rng(seed)
    age = rng.uniform(18, 80, n)
    return pd.DataFrame(
        {
            "age": age,
            "region": rng.choice(["north", "south", "east"], n, p=[0.5, 0.3, 0.2]),
            "band": (age + 10 * rng.normal(size=n)).clip(0, 89) // 30,
            "owns": rng.random(n) < age / 100,
        }
    )


MARGINS = {
    "region": {"north": 0.2, "south": 0.3, "east": 0.5},
    "band": {0: 0.1, 1: 0.3, 2: 0.6},
    "owns": {True: 0.7, False: 0.3},
}


@pytest.mark.parametrize("seed", range(3))
def test_shares_alone_give_the_weights_of_raking(seed):
    X = people(seed=seed)
    design = np.random.default_rng(seed).uniform(1, 5, len(X))
    raked = design / design.sum()
    for _ in range(200):
        for name, shares in MARGINS.items():
            for level, share in shares.items():
                raked[X[name] == level] *= share / raked[X[name] == level].sum()
    ratios = ratio_from_means(X, MARGINS, design)(X)
    np.testing.assert_allclose(ratios * design / design.sum(), raked, rtol=1e-6)


@pytest.mark.parametrize("form", [pd.DataFrame, lambda X: pl.DataFrame(X.to_dict("list"))])
def test_means_and_shares_are_met_together(form):
    X = people().assign(joined=np.datetime64("2020-01-01") + np.arange(600).astype("m8[D]"))
    X.loc[:40, "age"], X.loc[30:60, "region"] = np.nan, None
    totals = {"age": 58, "region": {"east": 0.4, None: 0.1}, "owns": 0.5}
    totals["joined"] = dt.date(2021, 1, 1)
    table = form(X.astype({"region": object}).replace({"region": {np.nan: None}}))
    w = ratio_from_means(table, totals)(table)
    assert w.mean() == pytest.approx(1)
    assert np.average(X.age[41:], weights=w[41:]) == pytest.approx(58)
    for values, mean in [(X.region == "east", 0.4), (X.region.isna(), 0.1), (X.owns, 0.5)]:
        assert np.average(values, weights=w) == pytest.approx(mean)
    assert np.average(np.arange(600), weights=w) == pytest.approx(366)


@pytest.mark.parametrize("form", [np.asarray, sparse.csr_array, np.ndarray.tolist])
def test_an_array_takes_a_mean_for_each_column_on_any_scale(form):
    X = np.random.default_rng(0).normal(size=(300, 2)) * [1e-9, 1e9]
    w = ratio_from_means(form(X), [5e-10, -1e9])(form(X))
    np.testing.assert_allclose(w @ X / w.sum(), [5e-10, -1e9], rtol=1e-7)


def test_a_level_with_no_share_gets_no_weight_and_a_far_row_has_no_bound():
    X = people()
    ratio = ratio_from_means(X, {"region": {"north": 0.333, "south": 0.667}, "age": 50})
    assert ratio(X)[X.region == "east"].max() < 1e-20
    assert ratio(X)[X.region == "south"].sum() == pytest.approx(0.667 * 600)
    assert ratio(X[:1].assign(age=-1000)) > 1e9


@pytest.mark.parametrize(
    ("totals", "message"),
    [
        ({"age": 90}, "mean of 90 in 'age': the source rows run from 18"),
        ({"age": np.nan}, "mean of nan"),
        ({"age": "old"}, "other values"),
        ({"region": {"west": 0.1}}, r"no source row has \['west'\]"),
        ({"region": {"north": 30, "south": 70}}, "sum to 1"),
        ({"owns": {True: 0.3, False: 0.3}}, "sum to 1"),
        ({"region": 0.5}, "share for each"),
        ({"age": 19, "band": {2: 0.5}}, "together"),
        ({"height": 1.7}, r"target_means names \['height'\]"),
        ({}, "must map"),
        (44.0, "must map"),
    ],
)
def test_totals_out_of_reach_are_refused(totals, message):
    with pytest.raises(ValueError, match=message):
        ratio_from_means(people(), totals)


def test_shares_that_contradict_each_other_are_refused():
    X = pd.DataFrame({"a": list("xxyy") * 9, "b": list("uuvv") * 9})
    with pytest.raises(ValueError, match="together"):
        ratio_from_means(X, {"a": {"x": 0.3}, "b": {"u": 0.6}})


def test_totals_restore_coverage():
    def draw(rng, n, mean, share):
        X = np.column_stack([rng.normal(mean, size=n), rng.random(n) < share])
        return X, np.exp(0.6 * X[:, 0] + X[:, 1]) * rng.normal(size=n)

    covered = []
    for rng in map(np.random.default_rng, range(40)):
        (X, y), (target, y_target) = draw(rng, 1000, 0, 0.3), draw(rng, 500, 0.7, 0.6)
        for ratio in (ratio_from_means(X, {0: 0.7, 1: {1: 0.6}}), lambda X: np.ones(len(X))):
            system = PredictiveSystem(y, likelihood_ratios=ratio(X))
            dist = system.predict(np.zeros(500), likelihood_ratios=ratio(target))
            low, high = dist.quiet().interval(0.9).T
            covered.append(np.mean((low <= y_target) & (y_target <= high)))
    assert np.mean(covered[::2]) == pytest.approx(0.9, abs=0.02)
    assert np.mean(covered[1::2]) < 0.8
