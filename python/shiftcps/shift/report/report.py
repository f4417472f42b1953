"""The shift report, as text, as HTML and as plain data."""

from __future__ import annotations

import textwrap
from dataclasses import asdict, dataclass
from html import escape
from typing import Any

from ..._inputs import floats
from ..._reports import Finding, json_safe
from ..._typing import Array
from ...ratios.overlap import Verdict, share_unbounded
from .balance import FeatureBalance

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
    codes : tuple of str
        A name for each finding that stays the same between releases, for a monitor to act on.
    effective_sample_size : float
        The number of unweighted calibration rows, or groups, that the weighted ones are worth.
    domain_auc : float
        How well a classifier tells target rows from calibration rows that it has not seen:
        0.5 is no shift, and 1 is no overlap.
    balance : tuple of FeatureBalance
        Each feature's gap before and after weighting, the one that moved most first.
        Of more than 1,000 numeric features, the 1,000 whose means moved most.
    n_calibration : int
    calibration_ratios : ndarray of shape (n,)
        For an unweighted system, the ratios that weighting would give, of at most 5,000 rows.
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
    codes: tuple[str, ...]
    effective_sample_size: float
    domain_auc: float
    balance: tuple[FeatureBalance, ...]
    n_calibration: int
    calibration_ratios: Array
    target_ratios: Array
    #: The target rows' test masses, and whether a prediction has two tails or, as a set does, one.
    test_masses: Array
    tails: int
    #: The number of calibration groups, if there are groups.
    n_groups: int | None

    def unbounded_share(self, confidence: float = 0.9) -> float:
        """Return the share of target rows whose interval is infinite, or set holds every class."""
        miss = 1 - floats.scalar(confidence, "confidence", floats.PROBABILITY)
        return share_unbounded(self.test_masses, miss / self.tails)

    def to_dict(self) -> dict[str, Any]:
        """Return the verdict, the findings with their codes, and the figures, safe for JSON."""
        names = "verdict", "effective_sample_size", "domain_auc", "n_calibration", "n_groups"
        figures = {name: getattr(self, name) for name in names} | {
            "n_target": len(self.target_ratios),
            "unbounded_share": self.unbounded_share(),
            "findings": list(map(Finding, self.codes, self.findings)),
            "balance": list(map(asdict, self.balance)),
        }
        return dict(json_safe(figures))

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
        whole = f"{self.n_groups:,} groups" if self.n_groups else f"{self.n_calibration:,} rows"
        useless = "Unbounded 90% intervals" if self.tails == 2 else "90% sets of every class"
        m = len(self.target_ratios)
        return [
            ("Effective sample size", f"{self.effective_sample_size:,.0f} of {whole}"),
            (useless, f"{self.unbounded_share():.1%} of {m:,} target rows"),
            ("Domain AUC", f"{self.domain_auc:.2f} (0.5 is no shift, 1 is no overlap)"),
        ]

    def _feature_rows(self) -> list[tuple[str, str, str, str]]:
        return [("Moved most", "Gap before", "Gap after", "In the target")] + [
            (item.feature[:40], f"{item.before:.2f}", f"{item.after:.2f}", item.change)
            for item in self.balance[:_FEATURES_SHOWN]
        ]
