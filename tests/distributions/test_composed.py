"""Distributions that are built from others, and the answers that every kind shares."""

import pickle

import numpy as np
import pandas as pd
import polars as pl
import pytest
from numpy.testing import assert_allclose, assert_array_equal

from shiftcps import InsufficientCalibrationWarning, PredictiveSystem, QuantileSystem
from shiftcps.distributions import (
    Convolution,
    Difference,
    EffectBounds,
    PairedEffect,
    Stitched,
    WithAtoms,
)

pytestmark = pytest.mark.filterwarnings("ignore::shiftcps.InsufficientCalibrationWarning")
Y = np.array([0.3, -1.0, 2.0, 0.0, 5.0])
QUESTIONS = [
    lambda d, y: d.cdf(y, 0.3),
    lambda d, y: d.cdf([[0, 1]]),
    lambda d, y: d.p_value(y, random_state=0),
    lambda d, y: d.exceedance(y),
    lambda d, y: d.quantile([0.2, 0.5]),
    lambda d, y: d.interval([0.5, 0.8]),
    lambda d, y: d.interval(0.6, tau=0.4),
    lambda d, y: d.shortest_interval(0.6),
    lambda d, y: d.robust(1.2).interval(0.6),
    lambda d, y: d.within(0, whole=True).crps(y),
    lambda d, y: d.sample(2, random_state=0),
    lambda d, y: d.expect(np.maximum, y),
    lambda d, y: np.column_stack([d.crps(y), d.mean(), d.std(), d.test_mass]),
]


def split(size=80, seed=0):
    rng = np.random.default_rng(seed)
    system = PredictiveSystem(rng.normal(size=size), likelihood_ratios=rng.uniform(1, 2, size))
    return system, system.predict(rng.normal(size=5), likelihood_ratios=rng.uniform(1, 2, 5))


def knots():
    rng = np.random.default_rng(1)
    system = QuantileSystem(rng.normal(size=50), rng.normal(size=(50, 3)))
    return system.predict(rng.normal(size=(5, 3)))


@pytest.mark.parametrize("ask", QUESTIONS)
def test_a_stitched_row_answers_as_its_part(ask):
    first, second, rows = split()[1], knots(), [np.array([4, 0, 2]), np.array([1, 3])]
    dist = Stitched([first[rows[0]], second[rows[1]]], rows)
    expected = ask(second, Y)
    expected[rows[0]] = ask(first, Y)[rows[0]]
    assert_allclose(ask(dist, Y), expected, atol=1e-12)
    assert_allclose(ask(dist[[3, 3, 0]], Y[[3, 3, 0]])[::2], expected[[3, 0]], atol=1e-12)
    assert ask(dist[[]], Y[:0]).shape == (0, *expected.shape[1:])


def test_given_atoms_make_the_summaries_and_leave_the_bounds():
    inner, chance = split()[1].within(0, 1, whole=True), np.array([0.1, 0.3, 0.6, 0.9, 1.0])
    dist = WithAtoms(inner, np.array([0.0, 1.0]), np.column_stack([1 - chance, chance]))
    for summary in (dist.mean(), dist.exceedance(0), np.sqrt(dist.crps(0)), dist.robust(2).mean()):
        assert_allclose(summary, chance)
    assert_array_equal(dist.median(), chance > 0.5)
    assert_allclose(dist.sample(4000, random_state=0).mean(axis=1), chance, atol=0.03)
    assert_array_equal(dist.interval(0.5), inner.interval(0.5))
    assert_array_equal(dist.p_value(1, tau=0.3), inner.p_value(1, tau=0.3))


def test_an_effect_of_any_two_arms_matches_the_exact_one():
    (a, treated), (b, control) = split(), split(60, 2)
    exact = Convolution(Difference(a.calibration, b.calibration), treated, control)
    paired, grid = PairedEffect(treated, control), [[-np.inf, -4, -2.1, 0, 3, 5, np.inf]]
    for tau in (0.0, 1.0):
        assert_allclose(paired.cdf(grid, tau), exact.cdf(grid, tau), atol=0.005)
        bounds = (EffectBounds(each).robust(1.1).cdf(grid, tau) for each in (paired, exact))
        assert_allclose(*bounds, atol=1e-12)
    assert_allclose(paired.crps(Y), exact.crps(Y), rtol=0.01)
    assert_allclose(paired[[3, 1]].interval(0.7), exact.interval(0.7)[[3, 1]], atol=0.05)


def test_an_effect_without_atoms_in_one_arm_has_no_summaries():
    unseen = PredictiveSystem([1, 2], bins="a").predict(Y, bins="b")
    effect = PairedEffect(split()[1], unseen)
    assert np.isinf(effect.interval(0.5)).all()
    assert np.isinf(effect.crps(0)).all()
    assert np.isnan([effect.median(), effect.exceedance(0), effect.expect(abs)]).all()


def test_several_confidences_are_each_one():
    for dist in (split()[1], knots(), knots().robust(1.1), split()[1].within(0, whole=True)):
        for confidences, tau in (([0.9, 0.5], None), ([0, 1, 0.3], None), ([0.5, 0.8], 0.3)):
            each = np.stack([dist.interval(level, tau=tau) for level in confidences], axis=1)
            assert_array_equal(dist.interval(confidences, tau=tau), each)
        assert dist.interval([]).shape == (5, 0, 2)


@pytest.mark.parametrize("ratio", [1.0, 1e12])
def test_exceedance_is_the_share_of_atoms_above(ratio):
    system = PredictiveSystem([0, 0, 0, 2], likelihood_ratios=[1, 1, 4, 2])
    dist = system.predict([0, 1], likelihood_ratios=ratio)
    effect = Convolution(Difference(system.calibration, system.calibration), dist, dist)
    assert_allclose(dist.exceedance([[-1, 0, 2]]), [[1, 0.25, 0], [1, 1, 0.25]])
    assert_allclose(dist.robust(2).exceedance([0, 1]), 0.25)
    assert_allclose(effect.exceedance(0), 0.25 * 0.75)
    assert_allclose(PairedEffect(dist, dist).exceedance(0), 0.25 * 0.75, atol=0.002)


@pytest.mark.filterwarnings("error")
def test_quiet_silences_every_later_answer():
    dist = PredictiveSystem([1, 2], bins="a").predict([0, 0], bins="b")
    with pytest.warns(InsufficientCalibrationWarning):
        assert np.isnan(dist.exceedance(0)).all()
    quiet = dist.quiet()[:1].robust(2).within(0)
    assert quiet.interval().tolist() == [[0, np.inf]]
    assert np.isnan(quiet.mean()).all()


def test_a_summary_has_the_library_and_the_index_of_the_rows():
    dist, index = split()[1], pd.Index(list("vwxyz"), name="id")
    names = ["mean", "q0.1", "q0.5", "lower_0.8", "upper_0.8"]
    expected = np.column_stack([dist.mean(), dist.quantile([0.1, 0.5]), dist.interval(0.8)])
    indexed = pickle.loads(pickle.dumps(dist.like(pd.DataFrame({"a": Y}, index=index))))
    wanted = pd.DataFrame(expected, index, names)
    pd.testing.assert_frame_equal(indexed.summary([0.1, 0.5], 0.8), wanted)
    assert indexed.robust(2).within(0)[[3, 0]].summary().index.tolist() == ["y", "v"]
    polars = dist.like(pl.DataFrame({"a": Y})).summary([0.1, 0.5], 0.8)
    assert polars.equals(pl.DataFrame(expected, names))
    pd.testing.assert_frame_equal(pd.DataFrame(dist.summary([0.1, 0.5], 0.8), index), wanted)
    assert indexed.summary([], [], mean=False).shape == (5, 0)
    with pytest.raises(ValueError, match="X has length 2"):
        dist.like(pd.Series([1, 2]))


def test_labels_at_scores_are_the_quantiles():
    dist = knots()
    scores = dist.inner.quantile([0.1, 0.9])
    assert_allclose(dist.within(0).labels_at(scores, [-1, 1]), dist.interval(0.8, y_min=0))
    scaled = PredictiveSystem([1], sigmas=1).predict([0, 10], sigmas=[1, 2])
    assert_array_equal(scaled.labels_at([-1, 3]), [[-1, 3], [8, 16]])
