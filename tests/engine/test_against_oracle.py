from fractions import Fraction
from math import inf, nextafter

import numpy as np
import pytest
from hypothesis import given
from hypothesis import strategies as st

import oracle
from shiftcps import PredictiveSystem

pytestmark = pytest.mark.filterwarnings("ignore::shiftcps.InsufficientCalibrationWarning")

scores = st.integers(-4, 4).map(float) | st.floats(-1e6, 1e6).map(lambda x: round(x, 6))
whole_weights = st.integers(0, 5).map(float)
weights = whole_weights | st.floats(-30, 30).map(lambda power: 10.0**power)
taus = st.sampled_from([0.0, 0.5, 1.0]) | st.floats(0, 1)
percents = st.integers(0, 100)


def calibrations(weights=weights):
    rows = st.lists(st.tuples(scores, weights), min_size=1, max_size=40)
    return rows.filter(lambda rows: any(w for _, w in rows)).map(
        lambda rows: tuple(zip(*rows, strict=True))
    )


def one_row(calibration, test_weight, backend, y_hat=0.0, sigma=None):
    system = PredictiveSystem(
        calibration[0], likelihood_ratios=calibration[1], sigmas=sigma and 1.0, backend=backend
    )
    return system, system.predict([y_hat], likelihood_ratios=[test_weight], sigmas=sigma)


@given(calibrations(), weights, scores | st.sampled_from([-inf, inf]), taus)
def test_cdf(backend, calibration, test_weight, y, tau):
    system, dist = one_row(calibration, test_weight, backend)
    expected = float(oracle.cdf(*calibration, test_weight, y, tau))
    assert dist.cdf(y, tau)[0] == pytest.approx(expected, rel=1e-14, abs=1e-15)
    assert system.cdf_one(y, 0.0, test_weight, tau) == dist.cdf(y, tau)[0]


@pytest.mark.parametrize("side", ["lower", "upper", "point"])
@given(calibrations(whole_weights), whole_weights, percents)
def test_quantiles_are_exact_at_decimal_levels(backend, side, calibration, test_weight, percent):
    system, dist = one_row(calibration, test_weight, backend)
    expected = oracle.quantile(*calibration, test_weight, Fraction(percent, 100), side)
    assert dist.quantile(percent / 100, side=side)[0] == expected
    assert system.quantile_one(percent / 100, 0.0, test_weight, side=side) == expected


@pytest.mark.parametrize("side", ["lower", "upper", "point"])
@given(calibrations(), weights, st.sampled_from([0.0, 1.0]) | st.floats(1e-9, 1 - 1e-9))
def test_quantiles_with_weights_of_any_size(backend, side, calibration, test_weight, level):
    _, dist = one_row(calibration, test_weight, backend)
    rounding = Fraction(2, 10**15) if 0 < level < 1 else 0
    least, most = (
        oracle.quantile(*calibration, test_weight, Fraction(level) + sign * rounding, side)
        for sign in (-1, 1)
    )
    assert least <= dist.quantile(level, side=side)[0] <= most


@given(calibrations(), scores, st.sampled_from([0.0, 1e9, -1e12]))
def test_crps(backend, calibration, y, offset):
    moved = [score + offset for score in calibration[0]], calibration[1]
    _, dist = one_row(moved, 1.0, backend)
    expected = float(oracle.crps(*moved, y + offset))
    assert dist.crps(y + offset)[0] == pytest.approx(expected, rel=1e-13, abs=1e-300)


@given(calibrations(), weights, st.lists(scores, min_size=2), st.lists(taus, min_size=2))
def test_it_is_a_randomised_predictive_system(backend, calibration, test_weight, labels, taus):
    _, dist = one_row(calibration, test_weight, backend)
    grid = np.array([[-inf, *sorted({*labels, *calibration[0]}), inf]])
    values = np.vstack([dist.cdf(grid, tau) for tau in [0, *sorted(taus), 1]])
    assert (np.diff(values, axis=0) >= 0).all()
    assert (np.diff(values, axis=1) >= 0).all()
    # A larger label at tau = 0 falls short of a smaller one at tau = 1 by the test mass at most.
    assert (values[0, 1:] + dist.test_mass + 1e-15 >= values[-1, :-1]).all()
    assert (values[0, 0], values[-1, -1]) == (0, 1)


@given(
    calibrations(whole_weights), whole_weights, percents, scores, st.none() | st.floats(0.01, 99)
)
def test_a_label_whose_score_is_inside_is_inside(
    backend, calibration, test_weight, percent, y_hat, sigma
):
    system, dist = one_row(calibration, test_weight, backend, y_hat, sigma)
    low, high = dist.interval(percent / 100)[0]
    assert system.interval_one(y_hat, percent / 100, test_weight, sigma=sigma) == (low, high)
    tail = Fraction(100 - percent, 200)
    for end, outward, level, side in [(low, -inf, tail, "lower"), (high, inf, 1 - tail, "upper")]:
        score = oracle.quantile(*calibration, test_weight, level, side)
        plain = y_hat + (sigma or 1) * score
        assert end == pytest.approx(plain, abs=1e-15 * (abs(y_hat) + abs(plain - y_hat)))
        if np.isfinite(end) and (score or y_hat):
            beyond = (nextafter(end, outward) - y_hat) / (sigma or 1)
            assert beyond < score if side == "lower" else beyond > score


@given(calibrations(whole_weights), whole_weights, percents, st.integers(0, 8), scores)
def test_randomised_interval_holds_the_labels_with_central_q(
    backend, calibration, test_weight, percent, eighths, y_hat
):
    _, dist = one_row(calibration, test_weight, backend, y_hat)
    low, high = dist.interval(percent / 100, tau=eighths / 8)[0]
    tail = Fraction(100 - percent, 200)
    atoms = [y_hat + score for score in calibration[0]]
    for y in [nextafter(atom, toward) for atom in atoms for toward in (-inf, atom, inf)]:
        q = oracle.cdf(*calibration, test_weight, y - y_hat, eighths / 8)
        assert (low <= y <= high) == (tail <= q <= 1 - tail)


@given(calibrations(whole_weights), whole_weights, st.integers(1, 100))
def test_symmetric_interval(backend, calibration, test_weight, percent):
    _, dist = one_row(calibration, test_weight, backend)
    sizes = [abs(score) for score in calibration[0]]
    radius = oracle.quantile(sizes, calibration[1], test_weight, Fraction(percent, 100), "upper")
    assert dist.symmetric_interval(percent / 100).tolist() == [[-radius, radius]]


@given(calibrations(whole_weights), st.data(), whole_weights, scores, taus, percents)
def test_each_bin_is_a_system_of_its_own(backend, calibration, data, test_weight, y, tau, percent):
    residuals, ratios = map(np.array, calibration)
    bins = np.array([data.draw(st.integers(-1, 2)) for _ in residuals])
    system = PredictiveSystem(residuals, likelihood_ratios=ratios, bins=bins, backend=backend)
    dist = system.predict(0.0, likelihood_ratios=test_weight, bins=range(-2, 4))
    for row, label in enumerate(range(-2, 4)):
        own = residuals[bins == label].tolist(), ratios[bins == label].tolist()
        expected = float(oracle.cdf(*own, test_weight, y, tau))
        assert dist.cdf(y, tau)[row] == pytest.approx(expected, abs=1e-15)
        assert system.cdf_one(y, 0, test_weight, tau, bin=label) == dist.cdf(y, tau)[row]
        for side in ("lower", "upper", "point"):
            bound = oracle.quantile(*own, test_weight, Fraction(percent, 100), side)
            np.testing.assert_array_equal(dist.quantile(percent / 100, side=side)[row], bound)
        if any(own[1]):
            mean = np.average(own[0], weights=own[1])
            variance = np.average((own[0] - mean) ** 2, weights=own[1])
            assert dist.crps(y)[row] == pytest.approx(float(oracle.crps(*own, y)), rel=1e-13)
            assert dist.mean()[row] == pytest.approx(mean, abs=1e-9)
            assert dist.std()[row] == pytest.approx(np.sqrt(variance), abs=1e-9)
            assert dist.expect(lambda y: y)[row] == pytest.approx(mean, abs=1e-9)
        else:
            assert dist.crps(y)[row] == inf
            assert np.isnan([dist.mean()[row], dist.std()[row], dist.expect(abs)[row]]).all()
