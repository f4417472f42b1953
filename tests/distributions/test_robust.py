"""`robust` and `ImprecisePredictiveSystem`, against every corner of the box and by simulation."""

import pickle
from fractions import Fraction
from itertools import product
from math import inf

import numpy as np
import pytest
from hypothesis import given, settings
from hypothesis import strategies as st
from numpy.testing import assert_allclose, assert_array_equal

import oracle
from shiftcps import (
    ImprecisePredictiveSystem,
    InsufficientCalibrationWarning,
    PredictiveDistribution,
    PredictiveSystem,
    evaluate,
)

pytestmark = pytest.mark.filterwarnings("ignore::shiftcps.InsufficientCalibrationWarning")
LABELS = [-inf, *np.arange(-0.5, 4, 0.5), inf]
WEIGHTS = st.sampled_from([0.0, 0.25, 1.0, 1.0, 3.0, 2.0**-12, 2.0**12])
SCORES = st.integers(0, 3)
LEVELS = st.sampled_from([1 / 64, 0.125, 0.25, 0.375, 0.5, 0.75, 0.9375])


def imprecise(scores, lower, upper, backend=None):
    """The distribution of one row, whose bounds come last."""
    system = ImprecisePredictiveSystem(
        scores, lower_ratios=lower[:-1], upper_ratios=upper[:-1], backend=backend
    )
    return system.predict([0.0], lower_ratios=lower[-1], upper_ratios=upper[-1])


def check_against_corners(dist, scores, lower, upper, level, tau):
    corners = [(c[:-1], c[-1]) for c in set(product(*zip(lower, upper, strict=True))) if any(c)]
    for y in LABELS:
        for edge, extreme in ((0, min), (1, max)):
            expected = extreme(oracle.cdf(scores, w, v, y, edge) for w, v in corners)
            assert dist.cdf(y, edge)[0] == pytest.approx(float(expected), abs=1e-12)
    ends = {}
    for side, extreme in (("lower", min), ("upper", max)):
        for at in (level, 1 - level):
            ends[side, at] = extreme(oracle.quantile(scores, w, v, at, side) for w, v in corners)
            assert dist.quantile(at, side=side)[0] == pytest.approx(ends[side, at], abs=1e-12)
    tail = min(level, 1 - level)
    expected = [ends["lower", tail], ends["upper", 1 - tail]]
    assert_allclose(dist.interval(1 - 2 * tail)[0], expected, atol=1e-12)
    low, high = dist.interval(1 - 2 * tail, tau=tau)[0]
    for y in LABELS[1:-1]:
        p = dist._p_values(float(y), tau)[0]
        assert (low <= y <= high) == (tail - 1e-14 <= p <= 1 - tail + 1e-14)
        for w, v in corners:  # No ratio in the box gives a less extreme p-value.
            q = oracle.cdf(scores, w, v, y, tau) - Fraction(1, 2)
            assert abs(p - 0.5) <= abs(q) + 1e-12


@settings(max_examples=40)
@given(
    st.lists(st.tuples(SCORES, WEIGHTS, WEIGHTS), min_size=2, max_size=5),
    LEVELS,
    st.sampled_from([0.0, 0.25, 1.0]),
)
def test_row_bounds_match_corner_enumeration(backend, rows, level, tau):
    scores = [row[0] for row in rows[:-1]]
    lower, upper = ([pick(row[1:]) for row in rows] for pick in (min, max))
    upper[0] = upper[0] or 1.0
    check_against_corners(
        imprecise(scores, lower, upper, backend), scores, lower, upper, level, tau
    )


@settings(max_examples=30)
@given(
    st.lists(st.tuples(SCORES, WEIGHTS), min_size=2, max_size=5),
    st.sampled_from([1.0, 1.5, 2.0, 8.0]),
    LEVELS,
    st.sampled_from([0.0, 0.25, 1.0]),
)
def test_robust_matches_corner_enumeration(backend, rows, gamma, level, tau):
    scores, weights = [row[0] for row in rows[:-1]], np.array([row[1] for row in rows])
    weights[0] = weights[0] or 1.0
    system = PredictiveSystem(scores, likelihood_ratios=weights[:-1], backend=backend)
    dist = system.predict([0.0], likelihood_ratios=weights[-1]).robust(gamma)
    check_against_corners(dist, scores, weights, weights * gamma**2, level, tau)


@pytest.fixture
def pair(backend):
    """The same box in both forms, with sigmas, a weightless bin and an unseen one."""
    rng = np.random.default_rng(0)
    residuals, w, sigmas = rng.normal(size=400).round(1), *rng.lognormal(0, 0.5, (2, 400))
    bins = rng.choice(["a", "b", "c"], 400)
    w[bins == "c"] = 0
    y_hat, v, scales = rng.lognormal(0, 0.5, (3, 40))
    given = {"sigmas": sigmas, "bins": bins, "backend": backend}
    test = {"sigmas": scales, "bins": np.resize(["a", "b", "c", "a", "new"], 40)}
    plain = PredictiveSystem(residuals, likelihood_ratios=w, **given)
    boxed = ImprecisePredictiveSystem(residuals, lower_ratios=w, upper_ratios=2.25 * w, **given)
    return (
        plain.predict(y_hat, likelihood_ratios=v, **test),
        boxed.predict(y_hat, lower_ratios=v, upper_ratios=2.25 * v, **test),
    )


def answers(dist):
    y, tau = np.linspace(-1, 3, len(dist)), np.linspace(0, 1, len(dist))
    return np.column_stack(
        [
            dist.cdf(y),
            dist.cdf([[-inf, 0.3, 1.1, inf]], tau),
            # In a bin without weight, only the bounds for each row can tell that Q is tau.
            dist.p_value(y, random_state=0) * (dist.test_mass < 1),
            dist.interval(0.7),
            dist.quantile([0, 0.2, 0.5, 0.8, 1]),
            dist.quantile([0, 0.7, 1], side="lower"),
            dist.quantile([0, 0.3, 1], side="upper"),
            dist.test_mass,
            dist.mean(),
            dist.std(),
            dist.crps(y),
            dist.expect(np.abs),
            dist.sample(2, random_state=0),
        ]
    )


def test_both_forms_agree_and_survive_slicing_and_pickling(pair):
    plain, boxed = pair
    expected = answers(plain.robust(1.5))
    assert np.isfinite(expected[0, 6:8]).all()
    for dist in (boxed, plain.robust(1.2).robust(1.25)):
        assert_allclose(answers(dist), expected, atol=1e-12)
        assert_array_equal(answers(pickle.loads(pickle.dumps(dist))), answers(dist))
        assert_array_equal(dist[3:7].interval(0.7), dist.interval(0.7)[3:7])
        assert dist[:0].interval().shape == (0, 2)
        assert dist[:0].cdf(0.0).shape == (0,)
    tau, rows = np.linspace(0, 1, 40), plain.test_mass < 1
    randomised = (dist.interval(0.7, tau=tau)[rows] for dist in (boxed, plain.robust(1.5)))
    assert_allclose(*randomised)
    assert_allclose(answers(boxed.robust(2)), answers(plain.robust(3)), atol=1e-12)


def test_summaries_are_unchanged_and_an_infinite_bound_warns(pair):
    plain = pair[0][:2]
    assert_array_equal(answers(plain.robust(3))[:, -6:], answers(plain)[:, -6:])
    with pytest.warns(InsufficientCalibrationWarning, match="2 of 2 rows"):
        assert_array_equal(plain.robust(1e200).interval(0.5), [[-inf, inf]] * 2)


def test_a_kind_with_only_the_primitives_can_be_widened():
    split = PredictiveSystem(range(1, 100)).predict([0.0])

    class Bare(PredictiveDistribution):
        __len__, _take, _cdf, _atoms = split.__len__, split._take, split._cdf, split._atoms
        _atom_count = 99

    assert_allclose(answers(Bare().robust(1.5)), answers(split.robust(1.5)), atol=1e-12)
    with pytest.raises(TypeError, match="only central"):
        Bare().robust(2).symmetric_interval()


@pytest.mark.parametrize("scale", [1e-320, 1.0, 4e307])
def test_the_scale_of_the_bounds_is_immaterial(scale):
    dist = imprecise(range(1, 100), [scale] * 100, [4 * scale] * 100)
    assert_array_equal(dist.interval(0.0), [[20, 80]])


def test_guarantees_hold_under_a_hidden_shift_and_fail_without_widening():
    """The true ratio is exp(x / 2), times 2 in the label's top fifth and 1/2 elsewhere."""
    rng, trials, n, tail = np.random.default_rng(0), 4000, 80, 0.2
    x, residuals = rng.normal(size=trials * n), rng.random(trials * n)
    w, v = np.exp(x / 2), np.exp(rng.normal(0.5, size=trials) / 2)
    y = np.where(rng.random(trials) < 0.5, rng.uniform(0.8, 1, trials), rng.uniform(0, 0.8, trials))
    bins, rows = np.repeat(np.arange(trials), n), np.arange(trials)  # fresh data for each trial
    plain = PredictiveSystem(residuals, likelihood_ratios=w, bins=bins)
    plain = plain.predict(0.0, likelihood_ratios=v, bins=rows)
    boxed = ImprecisePredictiveSystem(residuals, lower_ratios=w / 2, upper_ratios=2 * w, bins=bins)
    boxed = boxed.predict(0.0, lower_ratios=v / 2, upper_ratios=2 * v, bins=rows)
    tau, limit = rng.random(trials), tail + 3 * np.sqrt(tail * (1 - tail) / trials)

    def misses(dist):
        return np.mean(
            [
                y > dist.quantile(1 - tail),
                y > dist.interval(1 - 2 * tail, tau=tau)[:, 1],
                dist.p_value(y, random_state=1) > 1 - tail,
                evaluate(dist, y, random_state=1).p_values > 1 - tail,
            ],
            axis=1,
        )

    assert (misses(plain) > 2 * tail).all()
    for dist in (plain.robust(2), boxed):
        assert (tail / 2 < misses(dist)).all()
        assert (misses(dist) < limit).all()
    # The symmetric interval has one tail, here the upper one.
    assert np.mean(y > plain.symmetric_interval(1 - tail)[:, 1]) > 2 * tail
    assert np.mean(y > plain.robust(2).symmetric_interval(1 - tail)[:, 1]) < limit


@pytest.mark.parametrize("gamma", [0.5, -2, inf, np.nan, None, "2", [1, 2]])
def test_bad_gamma(gamma):
    with pytest.raises(ValueError, match="gamma must"):
        PredictiveSystem([1, 2]).predict([0]).robust(gamma)


@pytest.mark.parametrize(
    ("lower", "upper", "message"),
    [
        ([1, 3, 1], [2, 2, 2], "3.0 > 2.0 at position 1"),
        ([1, 1, 3], [2, 2, 2], "3.0 > 2.0 at position 0"),
        ([-1, 1, 1], [2, 2, 2], "lower_ratios must be finite and not negative"),
        ([1, 1, 1], [2, inf, 2], "upper_ratios must be finite"),
        ([0, 0, 0], [0, 0, 1], "upper_ratios are all zero"),
        ([1, 1], [2, 2, 2], "lower_ratios has length 1"),
    ],
)
def test_bad_bounds(lower, upper, message):
    with pytest.raises(ValueError, match=message):
        imprecise([1, 2], lower, upper)


@pytest.mark.parametrize(("gamma", "rows"), [(1, 19), (1.5, 43), (2, 76), (3, 171)])
def test_the_fewest_rows_for_a_finite_interval(gamma, rows):
    enough, too_few = (PredictiveSystem(range(n)).predict(0.0) for n in (rows, rows - 1))
    assert np.isfinite(enough.robust(gamma).interval(0.9)).all()
    with pytest.warns(UserWarning, match="no finite answer"):
        too_few.robust(gamma).interval(0.9)
