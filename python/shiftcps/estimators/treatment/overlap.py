"""Say whether each arm of a study can stand in for the population of interest."""

from __future__ import annotations

import textwrap
from dataclasses import dataclass
from typing import TYPE_CHECKING, Any, NamedTuple

import numpy as np

from ..._inputs.caller import warn
from ..._reports import Finding, json_safe, table
from ...distributions import InsufficientCalibrationWarning
from ...ratios import overlap
from ...shift.ratio import NoOverlapWarning

if TYPE_CHECKING:
    from collections.abc import Hashable

    from ...ratios.overlap import Verdict
    from .arms import Arms
    from .study import Study

#: The fewest unweighted units that make a 90% interval finite.
_FEWEST_UNITS = 19


class ArmSupport(NamedTuple):
    """What one arm's calibration units can say about the population."""

    calibration_units: int
    effective_sample_size: float
    #: The estimated share of the population whose 90% interval for this outcome is infinite.
    unbounded_share: float


@dataclass(frozen=True, repr=False)
class OverlapReport:
    """How well each arm stands in for the population. It prints as text.

    It is the ``overlap_`` of a `TreatmentEffectRegressor`. It cannot see confounding by anything
    that is not in X.

    Attributes
    ----------
    verdict : {"ok", "weak", "no overlap"}
        "no overlap": over 5% of the population has almost no counterpart in one of the arms.
        "weak": an arm is worth under 50 unweighted units, or leaves over 5% of the 90% intervals
        unbounded.
    findings : tuple of str
        The reasons for the verdict, each with what to do next.
    arms : dict
        For each arm's label, its ``calibration_units``, ``effective_sample_size`` and
        ``unbounded_share``. With two arms, they are also `control` and `treated`.
    """

    verdict: Verdict
    coded_findings: tuple[Finding, ...]
    arms: dict[Hashable, ArmSupport]
    _names: Arms

    @property
    def findings(self) -> tuple[str, ...]:
        """The reasons for the verdict."""
        return tuple(finding.message for finding in self.coded_findings)

    @property
    def control(self) -> ArmSupport:
        """The control arm's figures."""
        return list(self.arms.values())[self._names.pair()[1]]

    @property
    def treated(self) -> ArmSupport:
        """The treated arm's figures."""
        return list(self.arms.values())[self._names.pair()[0]]

    def to_dict(self) -> dict[str, Any]:
        """Return the report as JSON-safe values, with a stable code for each finding."""
        arms = {str(label): support for label, support in self.arms.items()}
        return dict(
            json_safe({"verdict": self.verdict, "findings": self.coded_findings, "arms": arms})
        )

    def __repr__(self) -> str:
        lines = {
            f"{self._names.name(at)} arm": f"{arm.calibration_units:,} calibration units, worth "
            f"{arm.effective_sample_size:,.0f}; {arm.unbounded_share:.1%} of 90% "
            "intervals unbounded"
            for at, arm in enumerate(self.arms.values())
        }
        findings = (textwrap.fill(finding, 88) for finding in self.findings)
        return "\n".join([table(f"Overlap: {self.verdict}", lines), *findings])


def report_overlap(study: Study, population: int | None) -> OverlapReport:
    """Judge every arm, and warn of one that is too small or of poor overlap."""
    supports, gaps, small, weak = {}, [], [], []
    for arm, label in enumerate(study.arms.labels):
        name, system = study.arms.name(arm), study.outcome(arm, population)
        size, worth = len(system), system.effective_sample_size
        support = ArmSupport(size, worth, _share_beyond(study, arm, population, size))
        supports[label] = support
        far = support.unbounded_share
        if size < overlap.REFERENCE_ROWS:
            far = _share_beyond(study, arm, population, overlap.REFERENCE_ROWS)
        if far > overlap.TOLERATED_UNBOUNDED:
            gaps.append(
                f"Poor overlap: {far:.0%} of the population has almost no counterpart in the "
                f"{name} arm, and gets infinite intervals for its outcome and for the effect. "
                "Leave out units that have almost no chance of that arm, or try "
                f"population={name!r}."
            )
        if size < _FEWEST_UNITS:
            small.append(
                f"The {name} arm is too small: it has {size} calibration units, but a finite 90% "
                f"interval needs {_FEWEST_UNITS} for an outcome and {2 * _FEWEST_UNITS + 1} for "
                "the effect on a new unit. Collect more units, or raise calibration."
            )
        elif (
            worth < overlap.ENOUGH_EFFECTIVE_ROWS
            or support.unbounded_share > overlap.TOLERATED_UNBOUNDED
        ):
            weak.append(
                f"The {name} arm is worth only {worth:.0f} unweighted units, so its intervals vary "
                "much from one study to the next, or are infinite. Collect more units, or raise "
                "calibration."
            )
    if gaps:
        warn(" ".join(gaps), NoOverlapWarning)
    if small:
        warn(" ".join(small), InsufficientCalibrationWarning)
    verdict: Verdict = "no overlap" if gaps else "weak" if small or weak else "ok"
    coded = zip(("no_overlap", "too_few_rows", "too_few_rows"), (gaps, small, weak), strict=True)
    findings = tuple(Finding(code, message) for code, messages in coded for message in messages)
    return OverlapReport(verdict, findings, supports, study.arms)


def _share_beyond(study: Study, arm: int, population: int | None, size: int) -> float:
    """Estimate the share of the population whose test mass exceeds a tail, beside `size` units."""
    weights, own = study.weights(arm, population), study.treatment == arm
    members = np.ones(len(own)) if study.ratios is None else study.ratios / study.ratios.max()
    if population is not None:
        members *= study.treatment == population
    return overlap.share_unbounded(
        overlap.masses_among(weights[own], weights, size), shares=members
    )
