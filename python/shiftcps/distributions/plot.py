"""The picture of a distribution function. It needs matplotlib, which is the extra `plot`."""

from __future__ import annotations

from typing import TYPE_CHECKING, Any

import numpy as np

if TYPE_CHECKING:
    from matplotlib.axes import Axes

    from .._typing import Array
    from .primitives import Primitives

#: More rows than this would hide each other.
MAX_ROWS = 5
_GRID = 1000


def axes(ax: Axes | None) -> Axes:
    """Return `ax`, or the axes of a new figure."""
    if ax is not None:
        return ax
    from matplotlib import pyplot

    return pyplot.subplots(layout="constrained")[1]


def padded_range(*values: Any) -> tuple[float, float]:
    """Return axis limits that hold all the finite values, with a margin."""
    pooled = np.concatenate([np.ravel(each) for each in values])
    pooled = pooled[np.isfinite(pooled)]
    low, high = (float(pooled.min()), float(pooled.max())) if len(pooled) else (0.0, 0.0)
    margin = 0.08 * (high - low) or max(1.0, 0.08 * abs(low))
    return low - margin, high + margin


def plot_cdf(dist: Primitives, ax: Axes | None, confidence: float) -> Axes:
    """Draw the band and the central interval of each of the first few rows."""
    if not len(dist):
        raise ValueError("the distribution has no rows to plot")
    shown = dist._take(np.arange(min(len(dist), MAX_ROWS)))
    intervals = shown._central(np.array([confidence]))
    left, right = padded_range(shown._draw(np.array([[0.002, 0.998]])), intervals)
    ax = axes(ax)
    for row, (low, high) in enumerate(intervals):
        labels = _labels(one := shown._take(np.array([row])), left, right)
        lower, upper = (one._cdf(labels[None], tau)[0] for tau in (0.0, 1.0))
        name = f"Row {row}: " if len(dist) > 1 else ""
        name += f"{100 * confidence:g}% in [{low:.4g}, {high:.4g}]".replace("inf", "\N{INFINITY}")
        colour = ax.plot(labels, lower, linewidth=1, label=name)[0].get_color()
        ax.plot(labels, upper, linewidth=1, color=colour)
        ax.fill_between(labels, lower, upper, color=colour, alpha=0.25, linewidth=0)
        # Under the curves, the interval; an infinite end is an arrow off the axis.
        height = -0.04 * (row + 1)
        ends = np.clip([low, high], left, right)
        ax.plot(ends, [height, height], color=colour, linewidth=2)
        for end, bound, arrow in zip(ends, (low, high), "<>", strict=True):
            marker = arrow if np.isinf(bound) else "|"
            ax.plot(end, height, marker=marker, color=colour, markersize=8, clip_on=False)
    ax.set(xlabel="Label y", ylabel="Q(y, \N{GREEK SMALL LETTER TAU})", yticks=np.linspace(0, 1, 6))
    ax.set_xmargin(0)
    if len(dist) > MAX_ROWS:
        ax.set_title(f"The first {MAX_ROWS} of {len(dist):,} rows")
    # Curves can cross any corner, so the legend gets room of its own above them.
    entries = len(ax.get_legend_handles_labels()[1])
    ax.set_ylim(min(ax.get_ylim()[0], -0.04 * (len(shown) + 1)), 1.08 + 0.08 * entries)
    ax.legend(loc="upper left", fontsize="small", frameon=False)
    return ax


def _labels(row: Primitives, left: float, right: float) -> Array:
    """Return where to evaluate one row: a fine grid, and the atoms that make visible steps."""
    atoms = row._draw(np.linspace(0, 1, _GRID // 4)[None])[0]
    atoms = atoms[(left < atoms) & (atoms < right)]
    beside = (right - left) * 1e-9
    return np.unique(np.r_[np.linspace(left, right, _GRID), atoms - beside, atoms + beside])
