"""Pictures of intervals and of calibration. They need matplotlib, which is the extra `plot`."""

from __future__ import annotations

from typing import TYPE_CHECKING, Any

import numpy as np

from .._inputs import floats, options
from ..distributions import PredictiveDistribution, axes, padded_range
from .sampling import ks_distance
from .summary import Summary

if TYPE_CHECKING:
    from matplotlib.axes import Axes
    from numpy.typing import ArrayLike

    from .._typing import Array
    from .class_metrics import SetEvaluation
    from .metrics import Evaluation

#: The most rows of a fan, and points of a curve, that are drawn; a picture can show no more.
MAX_DRAWN = 2_000
_MISSED = "#d62728"


def plot_intervals(
    distribution: PredictiveDistribution,
    y: ArrayLike | None = None,
    ax: Axes | None = None,
    *,
    x: ArrayLike | None = None,
    confidence: ArrayLike = (0.5, 0.9),
    xlabel: str | None = None,
    ylabel: str = "Label y",
    color: Any = "C0",
) -> Axes:
    """Draw a fan of central intervals around the medians, and the labels that came true.

    An infinite end runs to the edge of the picture, where a triangle marks it. Of more than 2,000
    rows, an evenly spaced 2,000 are drawn; the legend's shares count them all.

    Parameters
    ----------
    distribution : PredictiveDistribution
        Of m rows.
    y : array-like of shape (m,), optional
        The true labels. Those outside the widest interval are crosses.
    ax : matplotlib.axes.Axes, optional
        Where to draw. The default is a new figure.
    x : array-like of shape (m,), optional
        Numbers or dates to place the rows by. By default they stand in order of their medians.
    confidence : float or array-like, default=(0.5, 0.9)
    xlabel, ylabel : str, optional
        Shown as they are, never as mathematics. `xlabel` defaults to the name of `x`.
    color : matplotlib colour, default="C0"

    Returns
    -------
    matplotlib.axes.Axes

    Examples
    --------
    >>> from shiftcps import PredictiveSystem
    >>> dist = PredictiveSystem(range(-49, 50)).predict([0, 10, 20, 30])
    >>> plot_intervals(dist, [0, 20, 40, 99], confidence=0.9).get_legend_handles_labels()[1]
    ['90% interval: covers 75.0%', 'Median', 'Inside', 'Outside']
    """
    if not isinstance(distribution, PredictiveDistribution):
        raise TypeError(
            "distribution must be a PredictiveDistribution, as predict_distribution gives; "
            f"got {type(distribution).__name__}"
        )
    levels = np.unique(floats.vector(confidence, "confidence", floats.PROBABILITY))[::-1].tolist()
    if not (rows := len(distribution)) or not levels:
        raise ValueError("there must be at least one row and one confidence to plot")
    labels = None if y is None else floats.vector(y, "y", rows=rows)
    distribution = distribution.quiet()
    medians = distribution.median()
    keys = medians if x is None else _positions(x, rows)
    ranks = _evenly_spaced(rows)
    shown = np.argsort(keys)[ranks]
    places = ranks if x is None else keys[shown]
    fans = [distribution.interval(level) for level in levels]
    known = [medians] if labels is None else [medians, labels]
    bottom, top = padded_range(*(values[shown] for values in (*fans, *known)))

    ax = axes(ax)
    # A lone place has no neighbour for its band to reach towards, so it gets a bar.
    band, style = ax.fill_between, {"step": "mid" if x is None else None, "linewidth": 0}
    if places[0] == places[-1]:
        band, style = ax.vlines, {"linewidth": 20}  # type: ignore[assignment]
    for depth, (level, bounds) in enumerate(zip(levels, fans, strict=True)):
        name = f"{100 * level:g}% interval"
        if labels is not None:
            name += f": covers {_inside(bounds, labels).mean():.1%}"
        alpha = 0.2 + 0.15 * depth / max(1, len(levels) - 1)
        ends = bounds[shown].clip(bottom, top).T
        band(places, *ends, color=color, alpha=alpha, label=name, **style)  # type: ignore[arg-type]
    ax.plot(places, medians[shown], color=color, linewidth=1.2, label="Median")
    if (unbounded := np.isinf(fans[0])).any():
        name = f"Unbounded: {unbounded.any(axis=1).mean():.1%}"
        for side, edge, marker in ((0, bottom, "v"), (1, top, "^")):
            if len(at := places[unbounded[shown, side]]):
                marks: Any = {"color": color, "markersize": 4, "clip_on": False, "label": name}
                ax.plot(at, np.full(len(at), edge), marker, **marks)
                name = "_"  # one entry in the legend for both edges
    if labels is not None:
        _draw_labels(ax, places, labels[shown], _inside(fans[0][shown], labels[shown]))
    if xlabel is None:
        xlabel = "Rows, in order of their median" if x is None else getattr(x, "name", None)
    ax.set_xlabel(str("x" if xlabel is None else xlabel), parse_math=False, usetex=False)
    ax.set_ylabel(str(ylabel), parse_math=False, usetex=False)
    ax.set_ylim(bottom, top)
    ax.set_xmargin(0.01)
    ax.legend(loc="best", fontsize="small")
    return ax


def plot_p_values(
    p_values: Evaluation | SetEvaluation | ArrayLike,
    ax: Axes | None = None,
    *,
    bins: int = 10,
    label: str | None = None,
) -> Axes:
    """Draw the histogram of p-values, which is flat if the distributions are calibrated.

    A U shape means that they are too narrow, a hump too wide, and a slope that they are biased.
    Call it again with the same `ax` to compare methods.

    Parameters
    ----------
    p_values : Evaluation, SetEvaluation or array-like of shape (m,)
    ax : matplotlib.axes.Axes, optional
        Where to draw. The default is a new figure.
    bins : int, default=10
        At most 2,000.
    label : str, optional
        For the legend; shown as it is, never as mathematics.

    Returns
    -------
    matplotlib.axes.Axes

    Examples
    --------
    >>> plot_p_values([0.1, 0.2, 0.3, 0.9], bins=2).patches[0].get_data().values
    array([1.5, 0.5])
    """
    values = _checked_p_values(p_values)
    density, edges = np.histogram(values, _checked_bins(bins), range=(0, 1), density=True)
    ax = axes(ax)
    name = _legend_text("Observed" if label is None else label)
    bars = ax.stairs(density, edges, fill=True, alpha=0.2, label=name)
    ax.stairs(density, edges, color=bars.get_facecolor(), alpha=1, linewidth=1.5)
    ax.set_ylim(0, max(ax.get_ylim()[1], 1.3 * density.max()))
    ax.set(xlim=(0, 1), xlabel="p-value of the true label", ylabel="Density")
    return _with_reference(ax, [1, 1], "upper center")


def plot_calibration(
    p_values: Evaluation | SetEvaluation | ArrayLike,
    ax: Axes | None = None,
    *,
    label: str | None = None,
) -> Axes:
    """Draw how often the label fell below each predicted quantile; the diagonal is calibrated.

    The legend gives the curve's greatest distance from it. Call it again with the same `ax` to
    compare methods.

    Parameters
    ----------
    p_values : Evaluation, SetEvaluation or array-like of shape (m,)
    ax : matplotlib.axes.Axes, optional
        Where to draw. The default is a new figure.
    label : str, optional
        For the legend; shown as it is, never as mathematics.

    Returns
    -------
    matplotlib.axes.Axes

    Examples
    --------
    >>> plot_calibration([0.25, 0.75], label="Mine").get_legend_handles_labels()[1]
    ['Mine (KS 0.250)', 'Calibrated']
    """
    ordered = np.sort(_checked_p_values(p_values))
    ranks = _evenly_spaced(len(ordered))
    name = _legend_text(f"{'Observed' if label is None else label} (KS {ks_distance(ordered):.3f})")
    ax = axes(ax)
    shares = np.r_[0, (ranks + 1) / len(ordered), 1]
    ax.step(np.r_[0, ordered[ranks], 1], shares, where="post", linewidth=1.8, label=name)
    ax.set(xlim=(0, 1), ylim=(0, 1), xlabel="Quantile level", ylabel="Share of labels below it")
    return _with_reference(ax, [0, 1], "upper left")


def plot_reliability(
    probabilities: ArrayLike,
    outcomes: ArrayLike,
    ax: Axes | None = None,
    *,
    bins: int = 10,
    label: str | None = None,
) -> Axes:
    """Draw how often an event happened against its probability; the diagonal is calibrated.

    The bins hold about equally many rows, and each bar is a 95% Wilson interval. The legend gives
    the Brier score. Call it again with the same `ax` to compare models.

    Parameters
    ----------
    probabilities : array-like of shape (m,)
        Of one class, as in ``model.predict_proba(X)[:, 1]``.
    outcomes : array-like of bool, of shape (m,)
        Whether each row had that class, as in ``y == model.classes_[1]``.
    ax : matplotlib.axes.Axes, optional
        Where to draw. The default is a new figure.
    bins : int, default=10
        At most 2,000.
    label : str, optional
        For the legend; shown as it is, never as mathematics.

    Returns
    -------
    matplotlib.axes.Axes

    Examples
    --------
    >>> plot_reliability([0.2, 0.2, 0.9, 0.9], [0, 1, 1, 1], bins=2).lines[0].get_xydata()
    array([[0.2, 0.5],
           [0.9, 1. ]])
    """
    predicted = floats.vector(probabilities, "probabilities", floats.PROBABILITY)
    happened = floats.vector(outcomes, "outcomes", floats.NUMBER, rows=len(predicted))
    if not len(happened) or not np.isin(happened, (0, 1)).all():
        raise ValueError("outcomes must be true or false, or 1 or 0, for at least one row")
    edges = np.quantile(predicted, np.linspace(0, 1, _checked_bins(bins) + 1)[1:-1])
    _, cells, sizes = np.unique(edges.searchsorted(predicted), False, True, True)
    means, shares = (np.bincount(cells, each) / sizes for each in (predicted, happened))
    slack = 1.96**2 / sizes
    half = np.sqrt(slack * (shares * (1 - shares) + slack / 4))
    low, high = ((shares + slack / 2 + side * half) / (1 + slack) for side in (-1, 1))
    brier = np.square(predicted - happened).mean()
    name = _legend_text(f"{'Observed' if label is None else label} (Brier {brier:.3f})")
    ax = axes(ax)
    (curve,) = ax.plot(means, shares, "o-", markersize=4, label=name, clip_on=False)
    ax.vlines(means, low, high, color=curve.get_color(), alpha=0.5)
    ax.set(xlim=(0, 1), ylim=(0, 1), xlabel="Predicted probability", ylabel="Share that happened")
    return _with_reference(ax, [0, 1], "upper left")


def _checked_bins(bins: int) -> int:
    if options.count(bins, "bins", 1) > MAX_DRAWN:
        raise ValueError(f"bins must be at most {MAX_DRAWN:,}, got {bins:,}")
    return bins


def _checked_p_values(p_values: Any) -> Array:
    given = p_values.p_values if isinstance(p_values, Summary) else p_values
    values = floats.vector(given, "p_values", floats.PROBABILITY)
    if not len(values):
        raise ValueError("p_values is empty: there is nothing to plot")
    return values


def _positions(x: Any, rows: int) -> Any:
    """Check where the rows go, which may be dates."""
    given = np.asarray(x)
    if given.dtype == object and given.size and hasattr(given.flat[0], "isoformat"):
        # Times in a zone are drawn as that zone's clock shows them.
        local = [t.replace(tzinfo=None) if getattr(t, "tzinfo", None) else t for t in given.flat]
        given = np.array([t if t == t else None for t in local], "datetime64[us]")
    if given.dtype.kind != "M":
        return floats.vector(x, "x", rows=rows)
    floats.vector(np.where(np.isnat(given), np.nan, 0.0), "x", rows=rows)
    return np.broadcast_to(given.reshape(-1), rows)


def _evenly_spaced(rows: int) -> Any:
    return np.linspace(0, rows - 1, min(rows, MAX_DRAWN)).round().astype(np.int64)


def _inside(bounds: Array, labels: Array) -> Any:
    return (bounds[:, 0] <= labels) & (labels <= bounds[:, 1])


def _draw_labels(ax: Axes, places: Any, labels: Array, inside: Any) -> None:
    size = float(np.clip(50 / np.sqrt(len(labels)), 2, 5))
    ax.plot(places[inside], labels[inside], "o", color="0.25", ms=size, mew=0, label="Inside")
    ax.plot(places[~inside], labels[~inside], "x", color=_MISSED, ms=size + 1.5, label="Outside")


def _with_reference(ax: Axes, heights: list[int], corner: Any) -> Axes:
    """Draw the line of perfect calibration once, however many methods share the axes."""
    for line in [line for line in ax.lines if line.get_gid() == "calibrated"]:
        line.remove()
    ax.plot([0, 1], heights, "--", color="0.3", linewidth=1, label="Calibrated", gid="calibrated")
    ax.legend(loc=corner, framealpha=0.9)
    return ax


def _legend_text(text: object) -> str:
    """Keep dollars from being read as mathematics, and an underscore from hiding the entry.

    Unlike ``parse_math=False``, an escape lasts when the legend is drawn again.
    """
    from matplotlib import rcParams

    parsed = rcParams["text.parse_math"] or rcParams["text.usetex"]
    literal = str(text).replace("$", r"\$") if parsed else str(text)
    return f" {literal}" if literal.startswith("_") else literal
