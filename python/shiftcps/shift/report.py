"""Say whether weighting can be trusted to carry a calibration set over to a target."""

from __future__ import annotations

import textwrap
from dataclasses import dataclass
from html import escape
from typing import Literal

from .._inputs import floats
from ..distributions.scores import effective_size
from ._overlap import share_above
from ._table import Floats
from .balance import FeatureBalance

Verdict = Literal["ok", "weak", "no overlap"]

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
    domain_auc: float
    balance: tuple[FeatureBalance, ...]
    n_calibration: int
    calibration_ratios: Floats
    target_ratios: Floats
    _least_masses: Floats | float = 0.0

    @property
    def effective_sample_size(self) -> float:
        """The number of unweighted calibration rows that the weighted ones are worth."""
        ratios = self.calibration_ratios
        return effective_size(ratios) * (self.n_calibration / len(ratios))

    def unbounded_share(self, confidence: float = 0.9) -> float:
        """Return the share of target rows whose central interval is infinite.

        A regressor's bins or averaged folds count, provided that it knows the rows' ratios.
        """
        tail = (1 - floats.scalar(confidence, "confidence", floats.PROBABILITY)) / 2
        ratios = self.calibration_ratios, self.target_ratios
        return share_above(*ratios, tail, self.n_calibration, self._least_masses)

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
        n, m = self.n_calibration, len(self.target_ratios)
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
