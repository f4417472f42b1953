"""The arms of a study, by whatever labels they have."""

from __future__ import annotations

from collections.abc import Hashable
from dataclasses import dataclass
from typing import Any

import numpy as np

from ..._inputs.labels import Labels
from ..._typing import Indices

#: More labels than this are a dose, and learning the odds of every pair would take very long.
MAX_ARMS = 20


@dataclass(frozen=True)
class Arms:
    """The sorted labels of the arms, and the position of the control arm if one is known."""

    labels: tuple[Hashable, ...]
    control: int | None

    @classmethod
    def of(cls, treatment: Any, rows: int, control: Any) -> Arms:
        """Take the arms from a study's `treatment`."""
        labels = tuple(Labels.of_rows(_required(treatment), "treatment", rows)[0].codes)
        if len(labels) < 2:
            empty = {0: "the treated arm", 1: "the control arm"}.get(labels[0], "every other arm")  # type: ignore[call-overload]
            raise ValueError(
                f"{empty} is empty: with n_samples={rows}, every unit has treatment {labels[0]!r}"
            )
        if len(labels) > MAX_ARMS:
            raise ValueError(
                f"treatment has {len(labels)} values, but a study has at most {MAX_ARMS} arms"
            )
        arms = cls(
            labels, next((labels.index(each) for each in (0, "control") if each in labels), None)
        )
        return arms if control is None else cls(labels, arms.position(control, "control"))

    def __len__(self) -> int:
        return len(self.labels)

    def name(self, arm: int) -> str:
        """Return what messages call an arm."""
        return ("control", "treated")[arm] if self.labels == (0, 1) else str(self.labels[arm])

    def position(self, label: Any, argument: str) -> int:
        """Return the position of the arm that an argument names."""
        if np.ndim(label) or label not in self.labels:
            raise ValueError(
                f"{argument} must be one of the arms {list(self.labels)}, got {label!r:.60}"
            )
        return self.labels.index(label)

    def positions(self, treatment: Any, rows: int) -> Indices:
        """Return the position of each unit's arm."""
        codes, unknown = Labels(self.labels).encode_rows(_required(treatment), "treatment", rows)
        if unknown:
            raise ValueError(
                f"treatment has {unknown[0]!r}, which is none of the arms {list(self.labels)}"
            )
        return np.broadcast_to(codes, rows).astype(np.int64)

    def pair(self, arm: Any = None, control: Any = None) -> tuple[int, int]:
        """Return the positions of an effect's arm and of its control."""
        base = self.control if control is None else self.position(control, "control")
        if base is None and arm is not None and len(self) == 2:
            base = 1 - self.position(arm, "arm")
        if base is None:
            raise ValueError(
                f"give control, to say which of the arms {list(self.labels)} is the baseline"
            )
        if arm is None and len(self) > 2:
            raise ValueError(
                f"give arm, to say which of {list(self.labels)} to compare with the control"
            )
        other = 1 - base if arm is None else self.position(arm, "arm")
        if other == base:
            raise ValueError(f"arm and control are both {self.labels[base]!r}")
        return other, base

    def population(self, population: Any) -> int | None:
        """Return the position of the arm whose units are meant, or None for all."""
        if isinstance(population, str) and population == "all":
            return None
        if not np.ndim(population) and population in self.labels:
            return self.labels.index(population)
        if isinstance(population, str) and self.control is not None:
            if population == "control":
                return self.control
            if population == "treated" and len(self) == 2:
                return 1 - self.control
        raise ValueError(
            f"population must be one of 'all' and the arms {list(self.labels)}, or 'treated' or "
            f"'control' where those are plain; got {population!r:.60}"
        )


def _required(treatment: Any) -> Any:
    if treatment is None:
        raise ValueError(
            "treatment is required: each unit's arm, such as 1 for the treated and 0 for controls"
        )
    return treatment
