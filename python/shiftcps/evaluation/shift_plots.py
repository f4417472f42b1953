"""Pictures of a shift report. They need matplotlib, which is the extra `plot`."""

from __future__ import annotations

from typing import TYPE_CHECKING

import numpy as np

from .._inputs import options
from ..distributions import axes

if TYPE_CHECKING:
    from matplotlib.axes import Axes

    from ..shift.report import ShiftReport

_DECADES = 3


def plot_weights(report: ShiftReport, ax: Axes | None = None, *, confidence: float = 0.9) -> Axes:
    """Draw the likelihood ratios of the calibration rows and of the target rows.

    The less the two histograms overlap, the fewer calibration rows carry the weight. Target rows
    to the right of the dashed line get an unbounded interval.

    Parameters
    ----------
    report : ShiftReport
    ax : matplotlib.axes.Axes, optional
        Where to draw. The default is a new figure.
    confidence : float, default=0.9
        The central interval that the dashed line is for.

    Examples
    --------
    >>> import numpy as np
    >>> from shiftcps import LikelihoodRatioEstimator, plot_weights
    >>> source, target = np.random.default_rng(0).normal(size=(2, 300, 2))
    >>> ratio = LikelihoodRatioEstimator(random_state=0).fit(source, target + 0.5)
    >>> plot_weights(ratio.diagnose(source, target + 0.5)).get_xscale()
    'log'
    """
    unbounded = report.unbounded_share(confidence)
    ax = axes(ax)
    n = report.n_calibration
    top = report.calibration_ratios.max()
    mean = top * (report.calibration_ratios / top).mean()
    limits = 10.0**-_DECADES, max(10.0**_DECADES, 10 * n)
    # Rows beyond the axis go into its end bins, so that every row is drawn.
    samples = {
        "Calibration": (report.calibration_ratios / mean).clip(*limits),
        "Target": (report.target_ratios / mean).clip(*limits),
    }
    pooled = np.concatenate(list(samples.values()))
    edges = np.geomspace(min(pooled.min(), 0.5) / 1.01, max(pooled.max(), 2) * 1.01, 42)
    for label, ratios in samples.items():
        share = np.histogram(ratios, edges)[0] / len(ratios)
        ax.stairs(share, edges, fill=True, alpha=0.55, label=label)
    if confidence < 1:
        label = f"{confidence * 100:g}% interval unbounded beyond here ({unbounded:.1%} of target)"
        edge = n * (1 - confidence) / (1 + confidence)
        ax.axvline(edge, color="0.2", linestyle="--", label=label)
    ax.set(
        xscale="log",
        xlabel="Likelihood ratio, relative to the calibration mean",
        ylabel="Share of rows",
        ylim=(0, 1.35 * ax.get_ylim()[1]),
        title=f"Effective sample size {report.effective_sample_size:,.0f} of {n:,}",
    )
    ax.xaxis.set_major_formatter("{x:g}")  # the default is mathematics, which may be switched off
    ax.xaxis.set_minor_formatter("")
    ax.legend(loc="upper left", framealpha=1)
    return ax


def plot_balance(report: ShiftReport, ax: Axes | None = None, *, max_features: int = 15) -> Axes:
    """Draw each feature's gap from the target, before and after weighting.

    Parameters
    ----------
    report : ShiftReport
    ax : matplotlib.axes.Axes, optional
        Where to draw. The default is a new figure.
    max_features : int, default=15
        How many features to show, starting from the one that moved most.

    Examples
    --------
    >>> import numpy as np
    >>> from shiftcps import LikelihoodRatioEstimator, plot_balance
    >>> source, target = np.random.default_rng(0).normal(size=(2, 300, 2))
    >>> target[:, 1] += 1
    >>> ratio = LikelihoodRatioEstimator(random_state=0).fit(source, target)
    >>> ax = plot_balance(ratio.diagnose(source, target))
    >>> [label.get_text() for label in ax.get_yticklabels()]
    ['x1', 'x0']
    """
    shown = report.balance[: options.count(max_features, "max_features", 1)]
    ax = axes(ax)
    rows = np.arange(len(shown))
    before, after = [item.before for item in shown], [item.after for item in shown]
    ax.hlines(rows, before, after, color="0.75", zorder=1)
    ax.scatter(before, rows, facecolor="white", edgecolor="C3", label="Before weighting")
    ax.scatter(after, rows, color="C0", label="After weighting")
    ax.set_yticks(rows, [item.feature[:40] for item in shown], parse_math=False, usetex=False)
    ax.set(
        xlim=(0, 1.08 * max(*before, *after, 0.2)),
        ylim=(len(shown) - 0.5, -0.7 - len(shown) / 10),
        xlabel="Gap from the target's distribution (0 is the same, 1 is disjoint)",
        title="Feature balance",
    )
    ax.legend(loc="upper center", ncols=2, frameon=False)
    return ax
