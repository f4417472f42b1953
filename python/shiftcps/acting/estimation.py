"""A model's score on a target whose labels are unknown.

A model of each row's loss is averaged over the target, and its errors on the held-out rows are
weighted to correct that average. The result is consistent if either the model or the weights are
right. Uneven weights make the correction noisy, so the value takes it only as far as it stands out
from its own noise, while the interval always allows for all of it.
"""

from __future__ import annotations

from dataclasses import asdict, dataclass
from math import inf, sqrt
from typing import TYPE_CHECKING, Any, NamedTuple

import numpy as np
from scipy.special import stdtrit

from .._reports import Finding, json_safe
from .metrics import SHARES, class_metric

if TYPE_CHECKING:
    from collections.abc import Hashable

    from .._typing import Array, Codes, Indices, Mask
    from .metrics import Answers, Metric

#: With more of the target beyond the source, or fewer effective rows, no interval is given.
MOST_BEYOND, FEWEST_ROWS = 0.05, 10
#: A forest flattens the ends of a trend, and may miss this share of the change that it sees.
_FLATTENING = 0.2


@dataclass(frozen=True, repr=False)
class ScoreEstimate:
    """A score on the target, estimated without its labels.

    Attributes
    ----------
    metric : str
    value : float
    low, high : float
        An approximate interval for the score on the rows given, and on their population. Where
        the source cannot tell, it is the metric's whole range, and `value` is an extrapolation.
    confidence : float
    source : float
        The same metric on the held-out source rows.
    effective_sample_size : float
        How many target rows the held-out rows are worth.
    findings : tuple of (code, message)
        Empty, unless the source cannot tell. The codes are ``"no_overlap"`` and ``"too_few_rows"``.
    left_out : tuple
        Columns that set the target apart, but show no bearing on the label or the errors. The
        estimate takes them to have none.
    """

    metric: str
    value: float
    low: float
    high: float
    confidence: float
    source: float
    effective_sample_size: float
    findings: tuple[Finding, ...]
    left_out: tuple[Hashable, ...] = ()

    def to_dict(self) -> dict[str, Any]:
        """Give the fields as strict JSON holds them: None for NaN or infinity."""
        return dict(json_safe(asdict(self)))

    def __float__(self) -> float:
        return self.value

    def __repr__(self) -> str:
        figures = (
            f"{self.metric} on the target: {self.value:.4g} ({100 * self.confidence:g}% interval "
            f"{self.low:.4g} to {self.high:.4g}); on the source: {self.source:.4g}"
        )
        if self.left_out:
            figures += f"\nTaken not to matter: {', '.join(map(repr, self.left_out))}."
        return "\n".join([figures, *(each.message for each in self.findings)])


class Side(NamedTuple):
    """The held-out rows, or the target's."""

    ratios: Array
    #: The held-out rows' calibration weights, or how many units each target row stands for.
    weights: Array
    groups: Codes | Indices | None = None

    def variance(self, shares: Array, values: Array) -> float:
        """Return the variance of ``shares @ values``, in which groups are independent."""
        deviations = values - shares @ values
        totals: Any = shares * deviations
        if self.groups is not None:
            totals = np.bincount(self.groups, totals)
        # A few heavy rows sit near the mean that they decide, and so would hide their spread.
        return float(max(totals @ totals, (shares @ shares) * (shares @ np.square(deviations))))

    def size(self, shares: Array) -> float:
        """Return how many independent rows the `shares` are worth, at least."""
        totals = shares if self.groups is None else np.bincount(self.groups, shares)
        return float(1 / (totals @ totals))


class Modelled(NamedTuple):
    """What a model of the loss says, before it is corrected."""

    value: float
    #: Each target row's expected loss.
    expected: Array
    #: Each held-out row's loss, less what the model expected without seeing it.
    residuals: Array
    source: float


def modelled_losses(losses: Array, fitted: Array, expected: Array, target: Side) -> Modelled:
    """Describe a mean loss, from a model's `fitted` held-out losses and `expected` target ones."""
    value = float(np.average(expected, weights=target.weights))
    return Modelled(value, expected, losses - fitted, float(losses.mean()))


def modelled_classes(
    metric: Metric, known: Mask, chances: Array, answers: Answers, target: Side
) -> Modelled:
    """Describe a metric of classes, from a model's `chances` of each class.

    `known` marks the held-out rows' classes. The others hold those rows, and then the target's.
    """
    rows, truth = len(known), np.zeros(chances.shape)
    truth[:rows] = known
    held = answers._replace(
        probabilities=answers.probabilities[:rows], predicted=answers.predicted[:rows]
    )
    source = class_metric(metric, truth[:rows] / rows, held).value
    masses = chances * np.append(np.zeros(rows), target.weights / target.weights.sum())[:, None]
    value, losses = class_metric(metric, masses, answers)
    expected, residuals = (chances * losses).sum(axis=1), ((truth - chances) * losses).sum(axis=1)
    return Modelled(value, expected[rows:], residuals[:rows], source)


def capped_shares(weights: Array) -> Array:
    """Give each row's share, with none above sqrt(n) times the mean: a bias that fades with n."""
    relative = weights / weights.max() if weights.any() else np.ones(len(weights))
    capped = np.minimum(relative, relative.mean() * sqrt(len(weights)))
    return np.asarray(capped / capped.sum())


def estimate(
    metric: Metric, modelled: Modelled, source: Side, target: Side, confidence: float
) -> ScoreEstimate:
    """Correct a model's score, and give its interval."""
    unit = float(np.abs(modelled.residuals).max()) or 1.0  # in which no square overflows
    modelled = Modelled._make(each / unit for each in modelled)
    shares, units = capped_shares(source.weights), target.weights / target.weights.sum()
    residuals, size = modelled.residuals, source.size(shares)
    correction, noise = float(shares @ residuals), source.variance(shares, residuals)
    # The target's labels will stray from what is expected as the held-out ones did.
    stray = shares @ np.square(residuals - correction)
    sampling = target.variance(units, modelled.expected) + stray / target.size(units)
    z = float(stdtrit(max(size - 1, 1), (1 + confidence) / 2))
    # Nothing within two standard errors, and nearly all of it far beyond them.
    taken = correction - 4 * noise / correction if correction**2 > 4 * noise else 0.0
    value = modelled.value + taken
    beyond = float(units @ (target.ratios > source.weights.sum()))
    unseen = beyond * float(np.quantile(np.abs(residuals), 0.99))
    reach = z * sqrt(noise + sampling) + unseen
    if metric in SHARES:  # rows without an error do not show that there are none
        reach = max(reach, z * z / (size + z * z) / unit)
    own = z * sqrt(source.variance(np.full(len(shares), 1 / len(shares)), residuals) + sampling)
    own += _FLATTENING * abs(modelled.value - modelled.source)
    low = min(modelled.value + correction - reach, value - own)
    high = max(modelled.value + correction + reach, value + own)
    if findings := _findings(beyond, size):
        low, high = -inf, inf
    figures = unit * np.array([value, low, high, modelled.source])
    if not callable(metric):
        figures = figures.clip(0, 1 if metric in SHARES else inf)
    if metric == "rmse":
        figures = np.sqrt(figures)
    value, low, high, on_source = figures.tolist()
    name = metric if isinstance(metric, str) else getattr(metric, "__name__", "loss")
    return ScoreEstimate(name, value, low, high, confidence, on_source, size, findings)


def _findings(beyond: float, size: float) -> tuple[Finding, ...]:
    if beyond > MOST_BEYOND:
        cause = f"{beyond:.0%} of the target lies where the source has no rows"
        return (Finding("no_overlap", f"The overlap is too poor to tell: {cause}."),)
    if size < FEWEST_ROWS:
        message = f"There are too few rows, or too little overlap, to tell: in effect {size:.1f}."
        return (Finding("too_few_rows", message),)
    return ()
