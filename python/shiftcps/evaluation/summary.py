"""What the evaluations of intervals and of sets share."""

from __future__ import annotations

from dataclasses import dataclass, fields
from statistics import NormalDist
from textwrap import fill
from typing import TYPE_CHECKING, Any, Self

from .._reports import Finding, json_safe, table

if TYPE_CHECKING:
    from collections.abc import Hashable, Iterator, Mapping

    from .._typing import Array

#: The chance that luck alone raises a finding: three standard errors, on one side.
FALSE_ALARM = NormalDist().cdf(-3)
_SHOWN_SUBGROUPS = 12


@dataclass(frozen=True, repr=False, eq=False, kw_only=True)
class Summary:
    """The figures, findings and layout of any evaluation."""

    rows: int
    confidence: float
    coverage: float
    coverage_error: float
    ks: float
    p_unchanged: float
    p_values: Array
    by: Mapping[Hashable, Self]

    @property
    def findings(self) -> tuple[Finding, ...]:
        """What needs attention, each with a stable ``code`` and a ``message``."""
        return tuple(self._findings())

    def to_dict(self) -> dict[str, Any]:
        """Give all but the rows' p-values, as strict JSON holds them: None for NaN or infinity."""
        record = {each.name: getattr(self, each.name) for each in fields(self)}
        del record["p_values"]
        record["by"] = {label: part.to_dict() for label, part in self.by.items()}
        return dict(json_safe(record | {"findings": self.findings}))

    def _is_low(self, coverage: float, error: float, comparisons: int = 1) -> bool:
        return coverage < self.confidence + NormalDist().inv_cdf(FALSE_ALARM / comparisons) * error

    def _findings(self) -> Iterator[Finding]:
        if self._is_low(self.coverage, self.coverage_error):
            yield Finding(
                "low_coverage",
                "Coverage is too low to be noise: the ratios are off, or Y given X has changed. "
                "Recalibrate.",
            )
        if self.p_unchanged < FALSE_ALARM:
            yield Finding(
                "changed",
                "The labels are further from the predictions than calibration allows: Y given X "
                "has changed, or the ratios are off. Recalibrate on recent labels.",
            )
        if self.coverage_error > (1 - self.confidence) / 2:
            yield Finding(
                "too_few_rows",
                "There are too few test or calibration rows to tell whether coverage holds.",
            )
        low = [
            label
            for label, part in self._worst_first()
            if self._is_low(part.coverage, part.coverage_error, len(self.by))
        ]
        if low:
            yield Finding(
                "low_subgroup_coverage",
                f"Coverage is too low to be noise in {len(low)} of {len(self.by)} subgroups, and "
                f"lowest in {low[0]!r}. Calibrate each on its own rows, with binning=.",
            )

    def _worst_first(self) -> list[tuple[Hashable, Self]]:
        return sorted(self.by.items(), key=lambda item: item[1].coverage)

    def _layout(self, kind: str, lines: dict[str, str]) -> str:
        figures = {
            "coverage": f"{self.coverage:.3f} +/- {self.coverage_error:.3f}",
            **lines,
            "KS distance": f"{self.ks:.3f}",
            "p, Y given X unchanged": f"{self.p_unchanged:.2g}",
        }
        parts = [table(f"{self.rows} rows, {100 * self.confidence:g}% {kind}", figures)]
        if shown := self._worst_first()[:_SHOWN_SUBGROUPS]:
            subgroups = {
                repr(label): f"{part.coverage:.3f} +/- {part.coverage_error:.3f}, {part.rows} rows"
                for label, part in shown
            }
            title = f"Coverage of {len(self.by)} subgroups, lowest first"
            parts.append(table(title, subgroups))
        return "\n".join([*parts, *(fill(each.message, 100) for each in self.findings)])
