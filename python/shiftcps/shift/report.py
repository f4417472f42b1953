"""Say whether weighting can be trusted to carry a calibration set over to a target."""

from __future__ import annotations

import textwrap
from dataclasses import dataclass
from html import escape
from typing import Any, Literal, NamedTuple

import numpy as np

from shiftcps.shift._overlap import auc, effective_size, share_above, share_without_overlap
from shiftcps.shift._table import Floats, Schema
from shiftcps.shift.balance import FeatureBalance, feature_balance

Verdict = Literal["ok", "weak", "no overlap"]

_ENOUGH_EFFECTIVE_ROWS = 50
_TOLERATED_UNBOUNDED = 0.05
_TOLERATED_GAP = 0.1
_FEATURES_SHOWN = 5


@dataclass(frozen=True, eq=False, repr=False)
class ShiftReport:
    """How far a target is from the calibration rows, and whether weighting bridges the gap.

    `diagnose` makes one. It prints as text, and as a table in a notebook. Every figure is computed
    before clipping, which would hide a lack of overlap. It looks at the features alone, so it
    cannot see a change in Y given X.

    Attributes
    ----------
    verdict : {"ok", "weak", "no overlap"}
        "no overlap": much of the target lies where the source has no rows. "weak": the weights
        rest on few rows, leave many intervals unbounded, or do not match this target.
    findings : tuple of str
        The reasons for the verdict, each with what to do next.
    domain_auc : float
        How well a classifier tells target rows from calibration rows that it has not seen:
        0.5 is no shift, and 1 is no overlap.
    balance : tuple of FeatureBalance
        Each feature's gap before and after weighting, the one that moved most first.
        Of more than 1,000 numeric features, the 1,000 whose means moved most.
    calibration_ratios : ndarray of shape (n,)
    target_ratios : ndarray of shape (m,)

    Examples
    --------
    >>> import numpy as np
    >>> from shiftcps import LikelihoodRatioEstimator
    >>> source, target = np.random.default_rng(0).normal(size=(2, 500, 3))
    >>> target[:, 1] += 0.5
    >>> ratio = LikelihoodRatioEstimator(random_state=0).fit(source, target)
    >>> report = ratio.diagnose(source, target)
    >>> report.verdict, report.balance[0].feature, report.balance[0].change
    ('ok', 'x1', 'higher')
    """

    verdict: Verdict
    findings: tuple[str, ...]
    domain_auc: float
    balance: tuple[FeatureBalance, ...]
    calibration_ratios: Floats
    target_ratios: Floats

    @property
    def effective_sample_size(self) -> float:
        """The number of unweighted calibration rows that the weighted ones are worth."""
        return effective_size(self.calibration_ratios)

    def unbounded_share(self, confidence: float = 0.9) -> float:
        """Return the share of target rows whose central interval is infinite.

        This counts the calibration rows as one set. With bins the share is higher.
        """
        if not 0 <= confidence <= 1:
            raise ValueError(f"confidence must be in [0, 1]; got {confidence}.")
        source = self.calibration_ratios
        return share_above(source, self.target_ratios, (1 - confidence) / 2, len(source))

    def __repr__(self) -> str:
        lines = [f"Shift report: {self.verdict}", ""]
        lines += [textwrap.fill(finding, 88) for finding in self.findings]
        lines += ["", *(f"{name:<25}{value}" for name, value in self._figures()), ""]
        rows = self._feature_rows()
        width = max(len(row[0]) for row in rows)
        lines += [f"{a:<{width}}  {b:>10}  {c:>9}  {d}" for a, b, c, d in rows]
        return "\n".join(lines)

    def _repr_html_(self) -> str:
        def row(cells: tuple[str, ...], tag: str = "td") -> str:
            parts = (f'<{tag} style="text-align:left">{escape(cell)}</{tag}>' for cell in cells)
            return f"<tr>{''.join(parts)}</tr>"

        header, *features = self._feature_rows()
        findings = "".join(f"<p>{escape(finding)}</p>" for finding in self.findings)
        return (
            '<div class="tex2jax_ignore mathjax_ignore">'
            f"<h4>Shift report: {self.verdict}</h4>{findings}"
            f"<table>{''.join(map(row, self._figures()))}</table>"
            f"<table>{row(header, 'th')}{''.join(map(row, features))}</table></div>"
        )

    def _figures(self) -> list[tuple[str, ...]]:
        n, m = len(self.calibration_ratios), len(self.target_ratios)
        return [
            ("Effective sample size", f"{self.effective_sample_size:,.0f} of {n:,} rows"),
            ("Unbounded 90% intervals", f"{self.unbounded_share():.1%} of {m:,} target rows"),
            ("Domain AUC", f"{self.domain_auc:.2f} (0.5 is no shift, 1 is no overlap)"),
        ]

    def _feature_rows(self) -> list[tuple[str, str, str, str]]:
        return [("Moved most", "Gap before", "Gap after", "In the target")] + [
            (item.feature[:40], f"{item.before:.2f}", f"{item.after:.2f}", item.change)
            for item in self.balance[:_FEATURES_SHOWN]
        ]


class Ratios(NamedTuple):
    """The ratios of the calibration rows and of the target rows."""

    calibration: Floats
    target: Floats


def build_report(
    schema: Schema,
    X_calibration: Any,
    X_target: Any,
    *,
    learnt: Ratios,
    used: Ratios | None,
    clip: tuple[float, float] = (0.0, np.inf),
) -> ShiftReport:
    """Judge the ratios in use against those `learnt` for this very target.

    `used` is None for an unweighted system. Its report shows what weighting would do.
    """
    ratios = used or learnt
    calibration = schema.read(X_calibration, "X_calibration")
    target = schema.read(X_target, "X_target")
    balance = feature_balance(schema, calibration, target, ratios.calibration)
    names = ", ".join(repr(item.feature) for item in balance[:3] if item.before > _TOLERATED_GAP)
    problems = _mismatches(balance, learnt, used) + _shortages(ratios)
    verdict: Verdict = "weak" if problems else "ok"
    if share := share_without_overlap(*learnt, len(calibration)):
        verdict, problems = "no overlap", [no_overlap_message(share, names)]
    outside = np.mean((ratios.target < clip[0]) | (ratios.target > clip[1]))
    if outside > 0:
        problems.append(
            f"clip changes the ratios of {outside:.1%} of the target rows, which weakens the "
            "guarantee. These figures are from before clipping."
        )
    if verdict == "ok":
        problems.insert(
            0,
            "The calibration rows can stand in for the target. Coverage holds if Y given X is "
            "unchanged, which only labels can show: evaluate on some when you have them.",
        )
    return ShiftReport(
        verdict, tuple(problems), auc(*learnt), balance, *(np.array(part) for part in ratios)
    )


def no_overlap_message(share: float, features: str = "") -> str:
    """Say what a lack of overlap means and what to do about it."""
    return (
        f"There is no overlap for {share:.0%} of the target rows: they lie where the source has "
        "almost no rows, and no weighting can calibrate them. Label some target rows and calibrate "
        "on those. If the cause is a column that does not bear on the label, such as an identifier "
        "or a date, drop it. "
        + (f"Look first at {features}." if features else "diagnose() shows which features moved.")
    )


def _mismatches(
    balance: tuple[FeatureBalance, ...], learnt: Ratios, used: Ratios | None
) -> list[str]:
    """Find differences from the target that remain after weighting and exceed sampling noise."""
    weights = np.ones(len(learnt.calibration)) if used is None else used.calibration
    noise = np.sqrt(1 / effective_size(weights) + 1 / len(learnt.target))
    # The Dvoretzky-Kiefer-Wolfowitz bound, at 0.2% over all the features.
    limit = max(_TOLERATED_GAP, noise * np.sqrt(np.log(1000 * len(balance)) / 2))
    off = [item.feature for item in balance if (item.after if used else item.before) > limit]
    # A change of correlation moves no single feature, but a classifier sees it.
    separable = auc(*learnt, weights) - 0.5 > max(_TOLERATED_GAP / 2, 3.5 * noise / np.sqrt(12))
    if not off and not separable:
        return []
    where = f" in {', '.join(map(repr, off[:3]))}" if off else ""
    if used is None:
        return [
            f"The target differs from the calibration rows{where}, and the predictions are not "
            "weighted. Call calibrate(X, y, X_target=...). The figures show what that would give."
        ]
    return [
        f"After weighting, the calibration rows still differ from this target{where}, so coverage "
        "may be off. If the ratios were not learnt for this target, call calibrate(X, y, "
        "X_target=...). If they were, give more rows or another classifier."
    ]


def _shortages(ratios: Ratios) -> list[str]:
    found = []
    size = effective_size(ratios.calibration)
    if size < _ENOUGH_EFFECTIVE_ROWS:
        found.append(
            f"The calibration rows are worth only {size:.0f} unweighted ones, so the coverage of "
            f"a 90% interval can be off by about {min(0.3 / np.sqrt(size), 0.3):.0%}. Calibrate on "
            "more rows, above all ones like the target's."
        )
    unbounded = share_above(*ratios, 0.05, len(ratios.calibration))
    if unbounded > _TOLERATED_UNBOUNDED:
        found.append(
            f"{unbounded:.0%} of the target rows have too few calibration rows like them, and get "
            "an unbounded 90% interval. Label more rows like those, or lower the confidence."
        )
    return found
