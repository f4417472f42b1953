"""The old way into the report, until the estimators have moved."""

from types import SimpleNamespace
from typing import Any, NamedTuple

from . import report


class CalibrationSample(NamedTuple):
    X: Any
    positions: Any
    size: int


def diagnose(
    sample: Any,
    X: Any,
    ours: Any = None,
    theirs: Any = None,
    learnt: Any = None,
    clip: Any = None,
    least_masses: Any = 0.0,
) -> report.ShiftReport:
    reference = report.Reference(sample.size, ours, None, sample.positions, sample.X)
    learner: Any = learnt and SimpleNamespace(ratio_=learnt, clip_=clip)
    masses = least_masses if hasattr(least_masses, "shape") else None
    return report.diagnose(
        reference,
        X,
        calibration_ratios=ours,
        target_ratios=theirs,
        learner=learner,
        test_masses=masses,
    )
