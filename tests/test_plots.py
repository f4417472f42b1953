import datetime as dt
import importlib
from pathlib import Path

import matplotlib.pyplot as plt
import numpy as np
import pandas as pd
import polars as pl
import pytest
from matplotlib.mathtext import MathTextParser
from numpy.testing import assert_allclose, assert_array_equal
from scipy.stats import binomtest, kstest
from sklearn.calibration import calibration_curve

from shiftcps import PredictiveSystem, evaluate, plot_calibration, plot_intervals, plot_p_values
from shiftcps.evaluation.plots import plot_reliability

SYSTEM = PredictiveSystem(range(-49, 50), likelihood_ratios=1)
DIST = SYSTEM.predict([20, 0, 10], likelihood_ratios=1)
P_VALUES = np.random.default_rng(0).random(500) ** 2
DAYS = [dt.datetime(2024, 1, day) for day in (3, 1, 2)]


@pytest.fixture(autouse=True)
def _close_figures():
    yield
    plt.close("all")


def line(ax, label):
    return next(each for each in ax.lines if each.get_label().startswith(label))


def legend(ax):
    return [text.get_text() for text in ax.get_legend().get_texts()]


def band(ax, index=0):
    return set(ax.collections[index].get_paths()[0].vertices[:, 1])


@pytest.mark.parametrize(
    ("plot", "data"),
    [(plot_intervals, DIST), (plot_p_values, P_VALUES), (plot_calibration, P_VALUES)],
)
def test_a_plot_draws_on_the_given_axes_or_new_ones(plot, data):
    figure, (given, other) = plt.subplots(2)
    assert plot(data, ax=given) is given
    assert given.has_data()
    assert not other.has_data()
    assert plot(data).figure is not figure


def test_the_fan_holds_each_interval_and_marks_the_misses():
    ax = plot_intervals(DIST, [100, 45, -35.5])
    assert [band(ax, 0), band(ax, 1)] == [set(DIST.interval(level).flat) for level in (0.9, 0.5)]
    assert_array_equal(line(ax, "Median").get_ydata(), [0, 10, 20])
    assert_array_equal(line(ax, "Inside").get_xydata(), [[0, 45]])
    assert_array_equal(line(ax, "Outside").get_xydata(), [[1, -35.5], [2, 100]])
    assert legend(ax)[:2] == ["90% interval: covers 33.3%", "50% interval: covers 0.0%"]


def test_an_unbounded_row_reaches_the_edge_and_is_marked():
    ax = plot_intervals(SYSTEM.predict([0, 1, 2, 3], likelihood_ratios=[1, 1, 1000, 1]))
    assert set(ax.get_ylim()) <= band(ax)
    assert_array_equal(line(ax, "Unbounded: 25.0%").get_xydata(), [[2, ax.get_ylim()[0]]])


@pytest.mark.parametrize("bins", [["a"], ["new"], ["a", "new"]])
def test_one_row_and_rows_without_atoms_are_drawn(bins):
    ax = plot_intervals(PredictiveSystem(range(99), bins="a").predict(0.0, bins=bins), 5.0)
    ax.figure.canvas.draw()
    assert np.isfinite(ax.get_ylim()).all()
    assert len(ax.collections) == 2


@pytest.mark.parametrize(
    "x",
    [
        [3, 1, 2],
        np.array([[3], [1], [2]]),
        pd.Series([3, 1, 2], index=[2, 1, 0], dtype="Int64"),
        DAYS,
        [day.date() for day in DAYS],
        pd.DatetimeIndex(DAYS),
        pd.Series(pd.DatetimeIndex(DAYS, tz="UTC")),
        pl.Series(DAYS),
    ],
)
def test_rows_are_placed_by_numbers_or_dates(x):
    ax = plot_intervals(DIST, [20, 0, 10], x=x)
    ax.figure.canvas.draw()
    assert_array_equal(line(ax, "Inside").get_ydata(), [0, 10, 20])
    assert_allclose(np.diff(line(ax, "Inside").get_xydata()[:, 0]), 1)


def test_a_large_fan_is_thinned_but_counted_whole():
    y = np.where(np.arange(50_000) % 4, 0.0, 99.0)
    ax = plot_intervals(SYSTEM.predict(np.zeros(50_000), likelihood_ratios=1), y, confidence=0.9)
    assert len(line(ax, "Median").get_xdata()) == 2000
    assert legend(ax)[0] == "90% interval: covers 75.0%"


def test_the_histogram_and_the_curve_show_the_p_values():
    result = evaluate(SYSTEM.predict(0.0, likelihood_ratios=[1] * 500), 99 * P_VALUES - 50)
    counts = np.bincount((result.p_values * 5).astype(int))
    assert_allclose(plot_p_values(result, bins=5).patches[0].get_data().values, counts / 100)
    ax = plot_calibration(P_VALUES)
    levels, shares = line(ax, "Observed").get_data()
    assert_allclose(shares, np.mean(levels[:, None] >= P_VALUES, axis=1))
    assert legend(ax)[0] == f"Observed (KS {kstest(P_VALUES, 'uniform').statistic:.3f})"


def test_the_reliability_plot_shows_each_bins_share_and_its_interval():
    happened = np.random.default_rng(1).random(len(P_VALUES)) < P_VALUES
    ax = plot_reliability(P_VALUES, happened, bins=4)
    shares, means = calibration_curve(happened, P_VALUES, n_bins=4, strategy="quantile")
    assert_allclose(line(ax, "Observed").get_data(), [means, shares])
    size = len(P_VALUES) // 4
    wilson = binomtest(round(shares[0] * size), size).proportion_ci(method="wilson")
    assert_allclose(ax.collections[0].get_segments()[0][:, 1], wilson, atol=1e-4)


@pytest.mark.parametrize("plot", [plot_p_values, plot_calibration])
def test_methods_share_one_reference_line(plot):
    ax = plot(P_VALUES, plot(P_VALUES, label="_one"), label="two")
    assert [text.split()[0] for text in legend(ax)] == ["_one", "two", "Calibrated"]


@pytest.mark.parametrize("text", ["from $5 to $10", r"$\nonsense{$", r"a\$b $c$", "<b>&_{^"])
def test_users_text_is_drawn_as_it_is(text, monkeypatch):
    monkeypatch.setattr(MathTextParser, "parse", lambda *_, **__: pytest.fail("read as maths"))
    figure, (fan, named, histogram, curve) = plt.subplots(4)
    plot_intervals(DIST, ax=fan, xlabel=text, ylabel=text)
    plot_intervals(DIST, ax=named, x=pd.Series([1, 2, 3], name=text))
    plot_p_values(P_VALUES, histogram, label=text)
    plot_calibration(P_VALUES, curve, label=text).legend()  # even in a legend of the user's own
    drawn, renderer = [], type(figure.canvas.get_renderer())
    monkeypatch.setattr(renderer, "draw_text", lambda *given, **_: drawn.append(given[4]))
    figure.canvas.draw()
    assert sum(each.startswith(text) for each in drawn) == 5


@pytest.mark.parametrize(
    ("call", "message"),
    [
        (lambda: plot_intervals(DIST.interval()), "must be a PredictiveDistribution"),
        (lambda: plot_intervals(DIST[:0]), "at least one row"),
        (lambda: plot_intervals(DIST, [1, 2]), "y has length 2"),
        (lambda: plot_intervals(DIST, x=DAYS[:2]), "x has length 2"),
        (lambda: plot_intervals(DIST, x=[DAYS[0], None, DAYS[1]]), "position 1"),
        (lambda: plot_intervals(DIST, confidence=95), "Did you mean 0.95"),
        (lambda: plot_p_values([]), "empty"),
        (lambda: plot_reliability([0.5, 0.5], [1, 2]), "true or false"),
        (lambda: plot_p_values([0.5], bins=10**9), "at most 2,000"),
        (lambda: plot_calibration([0.5, np.nan]), "position 1"),
    ],
)
def test_bad_input_opens_no_figure(call, message):
    with pytest.raises((ValueError, TypeError), match=message):
        call()
    assert not plt.get_fignums()


def test_the_scripts_draw_the_manuals_pictures(tmp_path, monkeypatch, capsys):
    root = Path(__file__).parents[1]
    monkeypatch.syspath_prepend(root / "examples")
    importlib.import_module("plot_gallery").main(["--folder", str(tmp_path)])
    importlib.import_module("readme_figure").main(["--folder", str(tmp_path), "--trials", "5"])
    unweighted, weighted = (float(part[-5:]) for part in capsys.readouterr().out.strip().split(","))
    assert unweighted < 0.8 < 0.87 < weighted < 0.93
    drawn = list(tmp_path.iterdir())
    assert len(drawn) == 6
    assert all((root / "docs" / "images" / path.name).exists() for path in drawn)
