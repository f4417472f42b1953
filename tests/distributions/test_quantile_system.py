import pickle

import numpy as np
import pytest
from hypothesis import given
from hypothesis import strategies as st
from scipy import stats

from shiftcps import InsufficientCalibrationWarning, PredictiveSystem, QuantileSystem, _engine
from shiftcps.distributions.primitives import Primitives

pytestmark = pytest.mark.filterwarnings("ignore::shiftcps.InsufficientCalibrationWarning")
SEEDS = st.integers(0, 10**6)


def messy(seed, backend):
    """Crossing and equal quantiles, tied labels, zero ratios and an unseen bin."""
    rng = np.random.default_rng(seed)
    n, k, unit = rng.integers(1, 60), rng.integers(1, 6), rng.choice([0.1, 1, 1e-9, 1e7 / 3])
    origin = rng.choice([0, 0.7, 1e4]) * unit

    def draw(*shape, reach=3):
        return origin + unit * rng.integers(-reach, reach, shape)

    binned, weighted = rng.random(2) < 0.5
    system = QuantileSystem(
        draw(n, reach=6),
        draw(n, k),
        levels=rng.choice(np.linspace(0, 1, 21), k, replace=False) if seed % 2 else None,
        likelihood_ratios=np.append(1, rng.integers(0, 4, n - 1)) if weighted else None,
        bins=rng.integers(0, 2, n) if binned else None,
        backend=backend,
    )
    dist = system.predict(
        draw(6, k),
        likelihood_ratios=rng.integers(0, 3, 6) if weighted else None,
        bins=[0, 1, 2] * 2 if binned else None,
    )
    return dist, origin + unit * np.arange(-8, 8, 0.5)[None], unit


@given(SEEDS, st.lists(st.integers(1, 3), min_size=1, max_size=4))
def test_blocks_are_joined_and_sorted(backend, seed, widths):
    rng = np.random.default_rng(seed)
    blocks = [rng.normal(size=(9, width)).round() for width in widths]
    expected = np.sort(np.hstack(blocks))
    np.testing.assert_array_equal(_engine.load(backend).sorted_rows(blocks), expected)


@given(SEEDS, st.integers(2, 9))
def test_scores_interpolate_and_then_extrapolate(backend, seed, count):
    rng = np.random.default_rng(seed)
    knots, levels = np.sort(rng.normal(size=(2, count)))
    y, levels = np.append(3 * rng.normal(size=20), knots), stats.norm.cdf(levels)
    slope = np.ptp(levels) / np.ptp(knots)
    expected = np.interp(y, knots, levels) + slope * (y - y.clip(knots[0], knots[-1]))
    engine, scale = _engine.load(backend), (knots[None], levels, float(np.ptp(knots)), 0.0)
    scores = engine.knot_scores(*scale, y[None])
    np.testing.assert_allclose(scores[0], expected, atol=1e-12)
    np.testing.assert_allclose(engine.knot_labels(*scale, scores, 0 * y)[0], y, atol=1e-9)


@given(SEEDS, st.sampled_from([0.3, 0.5, 0.8]))
def test_a_label_whose_score_is_inside_is_inside(backend, seed, confidence):
    dist, grid, unit = messy(seed, backend)
    tail, (low, high) = (1 - confidence) / 2, dist.interval(confidence).T[:, :, None]
    assert (np.diff(dist.cdf(grid)) >= 0).all()
    for outside, tau, sign in ((low, 1.0, -1), (high, 0.0, 1)):
        bounded = np.isfinite(outside)
        beyond = sign * (dist.cdf(np.nextafter(outside, sign * np.inf), tau) - 0.5)
        within = sign * (dist.cdf(outside - sign * 1e-6 * unit, tau) - 0.5)
        assert (beyond[bounded] >= 0.5 - tail - 1e-12).all()
        assert (within[bounded] < 0.5 - tail).all()
    np.testing.assert_array_equal(dist.quantile([tail, 1 - tail]), np.hstack([low, high]))


@given(SEEDS)
def test_summaries_match_sums_over_the_atoms(backend, seed):
    dist, grid, unit = messy(seed, backend)
    y, levels = np.append(grid[0, seed % 5 :: 6][:5], np.inf), np.array([[0.137, 0.871]])
    close = {"rtol": 1e-9, "atol": 1e-9 * unit}
    np.testing.assert_allclose(dist.mean(), Primitives._mean(dist), **close)
    np.testing.assert_allclose(dist.std(), Primitives._std(dist), **close)
    np.testing.assert_allclose(dist.crps(y), Primitives._crps(dist, y), **close)
    np.testing.assert_allclose(
        dist.quantile(levels[0], side="point"), Primitives._draw(dist, levels), **close
    )


@given(SEEDS)
def test_backends_rows_and_pickles_agree(seed):
    (rust, grid, _), (twin, _, _) = messy(seed, "rust"), messy(seed, "numpy")
    np.testing.assert_allclose(rust.cdf(grid), twin.cdf(grid), atol=1e-12)
    for other in (twin, pickle.loads(pickle.dumps(rust))):
        np.testing.assert_array_equal(rust.interval(0.5), other.interval(0.5))
    np.testing.assert_array_equal(rust[4].interval(0.5), rust.interval(0.5)[[4]])


def test_a_batch_split_among_threads_matches_the_twin(monkeypatch):
    monkeypatch.setenv("SHIFTCPS_NUM_THREADS", "2")
    rng = np.random.default_rng(0)
    knots, y, ratios = rng.normal(size=(70_000, 3)), rng.normal(size=70_000), rng.random(70_000)
    rust, twin = (
        QuantileSystem(y[:99], knots[:99], likelihood_ratios=1, backend=backend).predict(
            knots, likelihood_ratios=ratios
        )
        for backend in ("rust", "numpy")
    )
    np.testing.assert_array_equal(rust.interval(), twin.interval())
    np.testing.assert_allclose(rust.cdf(y), twin.cdf(y), atol=1e-12)


@pytest.mark.parametrize("offsets", [[0], [0, 0, 0], [-1e-6, 1e-6], [2, -2]])
def test_a_model_that_only_moves_gives_the_plain_system(backend, offsets):
    rng = np.random.default_rng(0)
    y_hat, residuals = rng.normal(size=(2, 99))
    knots = y_hat[:, None] + offsets
    dist = QuantileSystem(y_hat + residuals, knots, backend=backend).predict(knots)
    expected = PredictiveSystem(residuals).predict(y_hat)
    np.testing.assert_allclose(dist.interval(), expected.interval(), atol=1e-8)
    np.testing.assert_allclose(dist.robust(1.2).interval(), expected.robust(1.2).interval(), 1e-7)


def test_rows_of_equal_quantiles_do_not_inflate_the_others(backend):
    y = np.random.default_rng(0).normal(size=2000)
    knots = np.tile([[-1.64, 0, 1.64], [-1.64, 0, 1.64], [0, 0, 1e-15]], (667, 1))[:2000]
    intervals = QuantileSystem(y, knots, backend=backend).predict(knots[:3]).interval()
    assert np.abs(intervals).max() < 5


@pytest.mark.parametrize("model", ["narrow", "samples", "tied"])
def test_p_values_are_uniform_only_with_weights(model):
    rng = np.random.default_rng(0)
    trials, n = 5000, 30

    def sample(rows, centre):
        x = rng.normal(centre, size=rows)
        y, knots = x + np.exp(x / 2) * rng.normal(size=rows), rng.normal(size=(rows, 4))
        if model == "tied":
            return x, y.round(), (knots / 2).round()
        return x, y, knots if model == "samples" else np.tile([-1e-3, 0, 1e-3], (rows, 1))

    (x, y, knots), (x_test, y_test, test_knots) = sample(trials * n, 0), sample(trials, 1)
    bins = np.arange(trials)  # each trial has a calibration set of its own

    def outcome(ratios, test_ratios):
        system = QuantileSystem(y, knots, likelihood_ratios=ratios, bins=bins.repeat(n))
        dist = system.predict(test_knots, likelihood_ratios=test_ratios, bins=bins)
        low, high = dist.interval(0.8, tau=rng.random(trials)).T
        uniformity = stats.kstest(dist.p_value(y_test, random_state=rng), "uniform").pvalue
        return uniformity, np.mean((low <= y_test) & (y_test <= high))

    uniformity, coverage = outcome(np.exp(x), np.exp(x_test))
    assert uniformity > 1e-3
    assert abs(coverage - 0.8) < 4 * np.sqrt(0.16 / trials)
    uniformity, coverage = outcome(None, None)
    assert uniformity < 1e-20
    assert coverage < 0.75


def test_an_unseen_bin_is_named_and_no_rows_are_fine(backend):
    system = QuantileSystem(range(50), [[0, 9]] * 50, bins="a", backend=backend)
    with pytest.warns(InsufficientCalibrationWarning, match="never saw the bin 'b'"):
        assert system.predict([[0, 9]], bins="b").interval().tolist() == [[-np.inf, np.inf]]
    empty = system.predict(np.empty((0, 2)), bins=[])
    assert empty.interval().shape == empty.sample(2).shape == empty.cdf([[1, 2]]).shape == (0, 2)
    assert empty.crps(0).shape == empty.mean().shape == empty.std().shape == (0,)
    assert system.predict([[0, 9]], bins="a").quantile([]).shape == (1, 0)


def test_any_layout_is_read_and_copied(backend):
    knots = np.arange(60.0).reshape(20, 3)
    system = QuantileSystem(np.arange(20) * 4, knots, backend=backend)
    dist = system.predict(knots)
    expected = dist.interval()
    for form in (np.asfortranarray(knots), knots.astype(">f4"), knots[:, ::-1], knots.tolist()):
        np.testing.assert_array_equal(system.predict(form).interval(), expected)
    knots[:] = 0
    np.testing.assert_array_equal(dist.interval(), expected)


@pytest.mark.parametrize(
    ("arguments", "message"),
    [
        ({"predictions": [[0, 1], [0, np.nan]]}, "predictions must be finite.*\\(1, 1\\) is nan"),
        ({"predictions": [0, 1]}, "shape \\(rows, samples\\)"),
        ({"predictions": np.empty((0, 2)), "y": []}, "at least one row"),
        ({"levels": [0.1, 0.5, 0.9]}, "shape \\(rows, 3\\)"),
        ({"levels": [0.5, 0.5]}, "distinct"),
        ({"levels": [5, 95]}, "Did you mean 0.05"),
        ({"y": [1, 2, 3]}, "y has length 3"),
        ({"y": [1, np.inf]}, "y must be finite"),
    ],
)
def test_bad_input(arguments, message):
    with pytest.raises(ValueError, match=message):
        QuantileSystem(**{"y": [1, 2], "predictions": [[0, 1], [0, 2]], **arguments})
