"""Work out a shift report, whichever way the ratios were given."""

from __future__ import annotations

from dataclasses import dataclass
from typing import Any, NamedTuple

import numpy as np

from ..distributions.scores import effective_size
from ._learnt import CannotLearnError, LearntRatio
from ._overlap import auc, no_overlap_message, share_above, share_without_overlap
from ._table import Floats, Indices, Schema, Table
from ._text import is_identifier
from .balance import FeatureBalance, feature_balance
from .report import ShiftReport, Verdict

_ENOUGH_EFFECTIVE_ROWS = 50
_ENOUGH_TARGET_ROWS = 50
_TOLERATED_UNBOUNDED = 0.05
_TOLERATED_GAP = 0.1
_ALL_IS_WELL = (
    "The calibration rows can stand in for the target. Coverage holds if Y given X is unchanged, "
    "which only labels can show: evaluate on some when you have them."
)


@dataclass(frozen=True)
class CalibrationSample:
    """The rows `X` at some `positions` of a calibration set of `size` rows."""

    X: Any
    positions: Indices
    size: int


class _Ratios(NamedTuple):
    calibration: Floats
    target: Floats


def diagnose(
    sample: CalibrationSample,
    X_target: Any,
    calibration_ratios: Floats | None = None,
    target_ratios: Floats | None = None,
    learnt: LearntRatio | None = None,
    clip: tuple[float, float] = (0.0, np.inf),
    least_masses: Floats | float = 0.0,
) -> ShiftReport:
    """Judge the unclipped ratios in use against ones learnt for this very target.

    Without `calibration_ratios` the system is unweighted, and the report shows what weighting
    would do. `learnt` is where the ratios came from, if they were learnt. `least_masses` are
    the target rows' test masses, where a system does not pool all its calibration rows.
    """
    schema = learnt.schema if learnt else Schema.of(sample.X, X_target)
    source, target = schema.read(sample.X, "X"), schema.read(X_target, "X_target")
    if not len(source) or not len(target):
        raise ValueError("diagnose needs at least one calibration row and one row in X_target")
    weights = None if calibration_ratios is None else calibration_ratios[sample.positions]
    if weights is not None and not weights.any():
        raise ValueError("the calibration rows that were kept for diagnosis all have a ratio of 0")
    fresh = _fresh_ratios(sample.X, X_target, weights, target_ratios, learnt)

    if calibration_ratios is None:
        calibration_ratios = fresh.calibration
    if target_ratios is None:
        # Ratios that were given for each row have a scale of their own.
        top = calibration_ratios.max()
        scale = (calibration_ratios / top).mean() / fresh.calibration.mean()
        with np.errstate(over="ignore"):
            target_ratios = np.nan_to_num(fresh.target * scale * top)
    used = _Ratios(calibration_ratios.copy(), target_ratios.copy())

    balance = feature_balance(
        schema, source, target, fresh.calibration if weights is None else weights
    )
    findings = _mismatches(balance, fresh, weights) + _shortages(used, sample.size, least_masses)
    if learnt and learnt.n_target < _ENOUGH_TARGET_ROWS:
        findings.append(
            f"The ratio was learnt from only {learnt.n_target} target rows, which can hide a large "
            "shift. Give more as X_target: they need no labels."
        )
    verdict: Verdict = "weak" if findings else "ok"
    if share := share_without_overlap(*fresh, sample.size):
        notable = max(_TOLERATED_GAP, balance[0].before / 2)
        moved = [item.feature for item in balance[:3] if item.before > notable]
        advice = f" Look first at {_names(moved)}." if moved else ""
        verdict, findings = "no overlap", [no_overlap_message(share) + advice]
    findings = findings or [_ALL_IS_WELL]
    if learnt is None or learnt.options.classifier is None:
        findings += _uncompared(schema, source, target)
    if clipped := np.mean((used.target < clip[0]) | (used.target > clip[1])):
        findings.append(
            f"clip changes the ratios of {clipped:.1%} of the target rows, which weakens the "
            "guarantee. These figures are from before clipping."
        )
    return ShiftReport(
        verdict, tuple(findings), auc(*fresh), balance, sample.size, *used, least_masses
    )


def _fresh_ratios(
    X: Any,
    X_target: Any,
    weights: Floats | None,
    target_ratios: Floats | None,
    learnt: LearntRatio | None,
) -> _Ratios:
    """Return ratios learnt for this target, or those in use where none can be learnt."""
    given = None
    if weights is not None and target_ratios is not None:
        given = _Ratios(weights / weights.max(), target_ratios / weights.max())
        if learnt and learnt.has_target(X_target):
            return _Ratios(weights, target_ratios)
    try:
        # A fixed seed: asking the same question twice should give the same report.
        rng = np.random.default_rng(0)
        ratio = LearntRatio(X, X_target, rng, *(learnt.options if learnt else ()))
    except CannotLearnError:
        if given is None:
            raise
        return given
    return _Ratios(ratio(X), ratio(X_target))


def _mismatches(
    balance: tuple[FeatureBalance, ...], fresh: _Ratios, weights: Floats | None
) -> list[str]:
    """Find differences from the target that weighting leaves, beyond sampling noise."""
    size = len(fresh.calibration) if weights is None else effective_size(weights)
    noise = np.sqrt(1 / size + 1 / len(fresh.target))
    # The Dvoretzky-Kiefer-Wolfowitz bound, at 0.2% over all the features.
    limit = max(_TOLERATED_GAP, noise * np.sqrt(np.log(1000 * len(balance)) / 2))
    off = [b.feature for b in balance if (b.before if weights is None else b.after) > limit]
    # A change of correlation moves no single feature, but a classifier sees it.
    separable = auc(*fresh, weights) - 0.5 > max(_TOLERATED_GAP / 2, 3.5 * noise / np.sqrt(12))
    if not off and not separable:
        return []
    where = f" in {_names(off[:3])}" if off else ""
    if weights is None:
        return [
            f"The target differs from the calibration rows{where}, and the predictions are not "
            "weighted. Call calibrate(X, y, X_target=...). The figures show what that would give."
        ]
    return [
        f"After weighting, the calibration rows still differ from this target{where}, so coverage "
        "may be off. If the ratios were not learnt for this target, call calibrate(X, y, "
        "X_target=...). If they were, give more rows or another classifier."
    ]


def _shortages(ratios: _Ratios, n_rows: int, least_masses: Floats | float) -> list[str]:
    found = []
    size = effective_size(ratios.calibration) * n_rows / len(ratios.calibration)
    if size < _ENOUGH_EFFECTIVE_ROWS:
        found.append(
            f"The calibration rows are worth only {size:.0f} unweighted ones, so the coverage of "
            f"a 90% interval can be off by about {0.3 / np.sqrt(size):.0%}. Calibrate on more "
            "rows, above all ones like the target's."
        )
    if (unbounded := share_above(*ratios, 0.05, n_rows, least_masses)) > _TOLERATED_UNBOUNDED:
        divided = " Fewer bins or folds would also help." if np.ndim(least_masses) else ""
        found.append(
            f"{unbounded:.0%} of the target rows have too few calibration rows like them, and get "
            "an unbounded 90% interval. Label more rows like those, or lower the confidence."
            + divided
        )
    return found


def _uncompared(schema: Schema, source: Table, target: Table) -> list[str]:
    columns = zip(schema.label_columns, np.vstack([source.labels, target.labels]).T, strict=True)
    if not (names := [schema.name(j) for j, column in columns if is_identifier(column)]):
        return []
    return [
        f"Values are too seldom repeated to compare in {_names(names[:10])}. That is right for an "
        "identifier. If they are dates or numbers that bear on the label, convert them."
    ]


def _names(features: list[str]) -> str:
    return ", ".join(map(repr, features))
