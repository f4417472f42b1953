"""The plots draw the report's own figures."""

import numpy as np
import pandas as pd
import pytest
from matplotlib.figure import Figure

from shiftcps.evaluation.shift_plots import plot_balance, plot_weights
from shiftcps.shift.ratio import LikelihoodRatioEstimator


@pytest.fixture(scope="module")
def report():
    source, target = np.random.default_rng(0).normal(size=(2, 400, 2))
    source = pd.DataFrame(source, columns=["still", r"$\price$"]).assign(kind="old")
    target = pd.DataFrame(target + np.array([0, 1]), columns=source.columns[:2])
    target["kind"] = ["new"] * 20 + ["old"] * 380
    return LikelihoodRatioEstimator(random_state=0).fit(source, target).diagnose(source, target)


def test_every_row_is_drawn_and_the_line_marks_the_unbounded_ones(report):
    ax = Figure().subplots()
    assert plot_weights(report, ax, confidence=0.8) is ax
    assert [patch.get_data().values.sum() for patch in ax.patches] == pytest.approx([1, 1])
    beyond = report.target_ratios / report.calibration_ratios.mean() > ax.lines[0].get_xdata()[0]
    assert beyond.mean() == report.unbounded_share(0.8) >= 0.05


def test_balance_is_drawn_with_names_as_plain_text(report):
    ax = plot_balance(report, Figure().subplots(), max_features=2)
    ax.figure.draw_without_rendering()
    assert ax.get_yticklabels()[0].get_text() == r"$\price$"
    before, after = (points.get_offsets()[:, 0].tolist() for points in ax.collections[1:])
    assert list(zip(before, after, strict=True)) == [
        (item.before, item.after) for item in report.balance[:2]
    ]
