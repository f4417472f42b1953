"""Say whether weighting can be trusted to carry a calibration set over to a target."""

from ...ratios.overlap import Verdict
from .balance import FeatureBalance
from .diagnosis import diagnose
from .findings import no_overlap_message
from .reference import Reference
from .report import ShiftReport

__all__ = [
    "FeatureBalance",
    "Reference",
    "ShiftReport",
    "Verdict",
    "diagnose",
    "no_overlap_message",
]
