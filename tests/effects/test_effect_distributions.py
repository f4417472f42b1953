"""The three kinds of effect distribution, against their definitions on listed atoms."""

import pickle
from fractions import Fraction
from math import inf

import numpy as np
import pytest
from hypothesis import given, settings
from hypothesis import strategies as st

from shiftcps import PredictiveSystem, evaluate
from shiftcps.distributions.effects import convolution, difference
from shiftcps.distributions.effects.bounds import EffectBounds
from shiftcps.distributions.effects.convolution import Convolution
from shiftcps.distributions.effects.difference import Difference

pytestmark = pytest.mark.filterwarnings("ignore::shiftcps.InsufficientCalibrationWarning")

# Scores with their weights, a prediction and a test weight.
ARMS = st.tuples(
    st.lists(st.tuples(st.integers(-6, 6), st.integers(0, 4)), min_size=1, max_size=14).filter(
        lambda points: any(weight for _, weight in points)
    ),
    st.integers(-3, 3),
    st.integers(0, 3),
)
GRID = np.arange(-40, 41) / 2
LEVELS = [Fraction(twentieths, 20) for twentieths in range(21)]


def convolve(backend, treated, control):
    systems, outcomes = [], []
    for points, y_hat, ratio in (treated, control):
        scores, weights = np.transpose(points)
        systems.append(PredictiveSystem(scores, likelihood_ratios=weights, backend=backend))
        outcomes.append(systems[-1].predict(y_hat, likelihood_ratios=ratio))
    return Convolution(Difference(*(system.calibration for system in systems)), *outcomes)


def random_arm(rng, size, rows=3):
    points = np.column_stack([rng.standard_t(4, size), rng.lognormal(size=size)])
    return points, rng.normal(size=rows), rng.lognormal(size=rows)


def masses(arm):
    points, y_hat, test = arm
    total = sum(weight for _, weight in points) + test
    return [(y_hat + score, Fraction(weight, total)) for score, weight in points if weight]


@pytest.fixture(scope="module", params=["listed", "swept"])
def path(request):
    with pytest.MonkeyPatch.context() as patch:
        if request.param == "swept":
            patch.setattr(convolution, "MAX_LISTED", 0)
        yield


@settings(max_examples=40)
@given(ARMS, ARMS)
def test_convolution_matches_exact_fractions(backend, path, treated, control):
    dist = convolve(backend, treated, control)
    atoms = sorted((a - b, p * q) for a, p in masses(treated) for b, q in masses(control))
    values, cumulative = [value for value, _ in atoms], np.cumsum([mass for _, mass in atoms])
    unplaced = 1 - cumulative[-1]
    below, up_to = (
        np.append(0, cumulative)[np.searchsorted(values, GRID, side)].astype(float)
        for side in ("left", "right")
    )
    for tau in (0.0, 0.3, 1.0):
        expected = below + tau * (up_to - below + float(unplaced))
        np.testing.assert_allclose(dist.cdf([GRID], tau)[0], expected, atol=1e-14)
    np.testing.assert_allclose(dist.test_mass, float(unplaced), atol=1e-15)

    steps = list(zip([-inf, *values], [0, *cumulative], strict=True))
    expected = {
        "lower": [next((v for v, c in steps if c + unplaced > q), inf) for q in LEVELS],
        "upper": [next((v for v, c in steps if c >= q), inf) for q in LEVELS],
        "point": [next(v for v, c in steps[1:] if c >= q * cumulative[-1]) for q in LEVELS],
    }
    for side, quantiles in expected.items():
        found = dist.quantile(np.array(LEVELS, float), side=side)[0]
        np.testing.assert_allclose(found, quantiles, atol=1e-13)


def test_summaries_of_a_convolution(backend, path):
    rng = np.random.default_rng(0)
    dist = convolve(backend, random_arm(rng, 30), random_arm(rng, 20))
    values, mass = dist.atoms()
    np.testing.assert_allclose(mass.sum(axis=1), 1 - dist.test_mass)
    mass /= mass.sum(axis=1, keepdims=True)
    y, mean = rng.normal(size=3), (values * mass).sum(axis=1)
    crps = [
        p @ abs(v - label) - p @ abs(v - v[:, None]) @ p / 2
        for v, p, label in zip(values, mass, y, strict=True)
    ]
    np.testing.assert_allclose(dist.crps(y), crps)
    np.testing.assert_allclose(dist.mean(), mean)
    np.testing.assert_allclose(dist.std() ** 2, (values**2 * mass).sum(axis=1) - mean**2)
    above = dist.expect(lambda effect, cost: effect > cost, y)
    np.testing.assert_allclose(above, ((values > y[:, None]) * mass).sum(axis=1))
    drawn = dist.sample(20_000, random_state=0)
    np.testing.assert_allclose((drawn > y[:, None]).mean(axis=1), above, atol=0.015)


@pytest.mark.parametrize("shape", ["standard_normal", "standard_cauchy", "lognormal"])
def test_coarsening_hardly_changes_the_crps(backend, shape, monkeypatch):
    rng = np.random.default_rng(0)
    arms = [
        (np.column_stack([getattr(rng, shape)(size=n), rng.lognormal(size=n)]), np.zeros(5), 1.0)
        for n in (1500, 1100)
    ]
    y = [-30, -1, 0, 2, 1e4]
    coarse = convolve(backend, *arms).crps(y)
    monkeypatch.setattr(difference, "MAX_LISTED", 1500**2)
    np.testing.assert_allclose(coarse, convolve(backend, *arms).crps(y), rtol=1e-5)


@settings(max_examples=40)
@given(ARMS, ARMS)
def test_bounds_give_each_arm_half_of_a_tail(backend, treated, control):
    dist = EffectBounds(convolve(backend, treated, control))

    def tail(sign, limit):
        """Twice the least, over where Y(1) is cut, of the larger of the arms' masses beyond."""
        return float(
            min(
                min(1, 2 * max(
                    1 - sum(p for a, p in masses(treated) if sign * a > cut),
                    1 - sum(q for b, q in masses(control) if sign * b <= cut - limit),
                ))
                for cut in np.arange(-40, 41) / 4
            )
        )  # fmt: skip

    for effect in (-7, -2.5, 0, 1, 6):
        assert dist.cdf(effect, 1.0)[0] == pytest.approx(tail(1, effect))
        assert dist.cdf(effect, 0.0)[0] == pytest.approx(1 - tail(-1, -effect))


@pytest.mark.parametrize("gamma", [1.0, 1.3])
def test_bounds_invert_their_cdf_and_hold_the_convolution(backend, gamma):
    rng = np.random.default_rng(1)
    independent = convolve(backend, random_arm(rng, 400), random_arm(rng, 300))
    dist = EffectBounds(independent).robust(gamma)
    low, high = dist.interval(0.6).T
    assert (dist.cdf(low - 1e-9, 1.0) <= 0.2).all()
    assert (dist.cdf(low, 1.0) > 0.2).all()
    assert (dist.cdf(high + 1e-9, 0.0) >= 0.8).all()
    assert (dist.cdf(high, 0.0) < 0.8).all()
    np.testing.assert_array_equal(dist.quantile([0.2, 0.8]), dist.interval(0.6))
    np.testing.assert_allclose(dist.cdf(-inf, 1.0), dist.test_mass)
    assert (dist.cdf([GRID], 0.0) <= independent.cdf([GRID], 0.0)).all()
    assert (dist.cdf([GRID], 1.0) >= independent.cdf([GRID], 1.0)).all()


def test_robust_convolution_allows_for_both_ratios(backend):
    rng = np.random.default_rng(2)
    arms = [random_arm(rng, 200, rows=1) for _ in range(2)]
    widened = convolve(backend, *arms).robust(1.2).robust(1.1)
    # The worst case: the treated arm's weight moves down and the control arm's up.
    for (points, _, ratio), sign in zip(arms, (-1, 1), strict=True):
        points[:, 1] *= 1.32 ** np.sign(sign * points[:, 0])
        ratio *= 1.32
    assert (convolve(backend, *arms).cdf([GRID], 1.0) <= widened.cdf([GRID], 1.0)).all()


@pytest.mark.parametrize("kind", [lambda dist: dist, EffectBounds], ids=["independent", "any"])
def test_the_common_interface(backend, path, kind):
    rng = np.random.default_rng(3)
    dist = kind(convolve(backend, random_arm(rng, 90, rows=6), random_arm(rng, 70, rows=6)))
    y, tau = rng.normal(size=6), rng.random(6)
    for query in (
        lambda dist, rows: dist.cdf(y[rows], tau[rows]),
        lambda dist, rows: dist.cdf(np.c_[y, -y][rows], tau[rows]),
        lambda dist, rows: dist.interval(0.5, tau=tau[rows]),
        lambda dist, rows: dist.quantile([0.3, 0.5, 0.8]),
        lambda dist, rows: dist.crps(y[rows]),
    ):
        whole = query(dist, slice(None))
        np.testing.assert_allclose(query(pickle.loads(pickle.dumps(dist[4])), [4]), whole[[4]])
        assert query(dist[:0], slice(0)).shape == (0, *whole.shape[1:])
    assert dist.cdf([[-inf, inf]], 0.0)[:, 0].tolist() == [0] * 6
    np.testing.assert_allclose(dist.cdf(inf, 1.0), 1)
    assert evaluate(dist, y, confidence=0.5).crps == pytest.approx(dist.crps(y).mean())
    assert dist[0].plot().get_legend_handles_labels()[1][0].startswith("90% in")


def test_huge_arms_are_answered_without_listing_pairs(backend):
    # The difference of two uniform samples on 0 .. n - 1 is triangular.
    n = 100_000
    arm = np.column_stack([np.arange(n), np.ones(n)]), 0.0, 0.0
    dist = convolve(backend, arm, arm)
    counts = np.cumsum(n - abs(np.arange(1 - n, n)))
    expected = np.searchsorted(counts, [n * n // 20, n * n // 2]) + 1 - n
    np.testing.assert_allclose(dist.quantile([0.05, 0.5])[0], expected, atol=1e-9)
    assert dist.cdf(0)[0] == pytest.approx(0.5, abs=1e-14)
    assert dist.crps(0)[0] == pytest.approx(n / 10, rel=1e-5)
    assert dist.sample(3).shape == (1, 3)
    with pytest.raises(ValueError, match="sample"):
        dist.expect(abs)
