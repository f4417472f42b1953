"""Say whether each arm of a study can stand in for the population of interest."""

from __future__ import annotations

import textwrap
from dataclasses import dataclass
from typing import TYPE_CHECKING, NamedTuple

import numpy as np

from .._inputs.caller import warn
from ..distributions.unbounded import InsufficientCalibrationWarning
from ..evaluation.metrics import table
from ..shift.ratio import NoOverlapWarning
from ._propensity import ARMS

if TYPE_CHECKING:
    from ..shift.report import Verdict
    from ._arms import Arms

#: The tail of a 90% interval, and the fewest unweighted units that make it finite.
_TAIL, _FEWEST_UNITS = 0.05, 19
#: Overlap is a property of the populations, so a small arm is judged as if it were this large.
_REFERENCE_UNITS = 500
_TOLERATED_SHARE = 0.05
_ENOUGH_EFFECTIVE_UNITS = 50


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
    control, treated : named tuple
        The arm's ``calibration_units``, ``effective_sample_size`` and ``unbounded_share``.
    """

    verdict: Verdict
    findings: tuple[str, ...]
    control: ArmSupport
    treated: ArmSupport

    def __repr__(self) -> str:
        lines = {
            f"{name} arm": f"{arm.calibration_units:,} calibration units, worth "
            f"{arm.effective_sample_size:,.0f}; {arm.unbounded_share:.1%} of 90% "
            "intervals unbounded"
            for name, arm in zip(ARMS, (self.control, self.treated), strict=True)
        }
        findings = (textwrap.fill(finding, 88) for finding in self.findings)
        return "\n".join([table(f"Overlap: {self.verdict}", lines), *findings])


def report_overlap(arms: Arms, population: str) -> OverlapReport:
    """Judge both arms, and warn of an arm that is too small or of poor overlap."""
    supports, gaps, small, weak = [], [], [], []
    systems = [arms.outcome(arm, population) for arm in (0, 1)]
    for arm, (name, system) in enumerate(zip(ARMS, systems, strict=True)):
        size, worth = len(system), system.effective_sample_size
        support = ArmSupport(size, worth, _share_beyond(arms, arm, population, size))
        supports.append(support)
        far = _share_beyond(arms, arm, population, max(size, _REFERENCE_UNITS))
        if far > _TOLERATED_SHARE:
            gaps.append(
                f"Poor overlap: {far:.0%} of the population has almost no counterpart in the "
                f"{name} arm, and gets infinite intervals for Y({arm}) and for the effect. Leave "
                f"out units with a propensity near {1 - arm}, or try population={name!r}."
            )
        if size < _FEWEST_UNITS:
            small.append(
                f"The {name} arm is too small: it has {size} calibration units, but a finite 90% "
                f"interval needs {_FEWEST_UNITS} for an outcome and {2 * _FEWEST_UNITS + 1} for "
                "the effect on a new unit. Collect more units, or raise calibration."
            )
        elif worth < _ENOUGH_EFFECTIVE_UNITS or support.unbounded_share > _TOLERATED_SHARE:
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
    return OverlapReport(verdict, (*gaps, *small, *weak), *supports)


def _share_beyond(arms: Arms, arm: int, population: str, size: int) -> float:
    """Estimate the share of the population whose test mass exceeds a tail, beside `size` units."""
    weights, own = arms.weights(arm, population), arms.treatment == arm
    with np.errstate(over="ignore"):
        weights = weights / weights[own].max()
        beyond = weights * (1 - _TAIL) > _TAIL * size * weights[own].mean() * (1 + 1e-12)
    members = np.ones(len(own)) if arms.ratios is None else arms.ratios / arms.ratios.max()
    if population != "all":
        members *= arms.treatment == ARMS.index(population)
    return float(members @ beyond / members.sum())
