"""A served classifier's classes and its conformity score."""

from dataclasses import dataclass
from typing import Any, Self

from .._io import Part, check_labels
from .._typing import Array
from ..ratios.maps import require
from ..scores import CONFORMITY, raps


@dataclass(frozen=True)
class Classes:
    """The labels, and how their probabilities become scores."""

    labels: list[Any]
    #: "hinge", "margin", "raps", or "given" if the caller gives the scores.
    conformity: str
    penalty: float = 0.0
    free_ranks: int = 0

    def scores(self, outputs: Array) -> Array:
        """Return the (m, classes) conformity scores."""
        if self.conformity == "raps":
            return raps(outputs, penalty=self.penalty, free_ranks=self.free_ranks)
        return outputs if self.conformity == "given" else CONFORMITY[self.conformity](outputs)

    def to_part(self) -> Part:
        """Describe the classes for a file."""
        check_labels(self.labels, "class")
        return Part("class_labels", **vars(self))

    @classmethod
    def from_part(cls, part: Part) -> Self:
        """Check and rebuild what `to_part` gave."""
        labels, conformity = part.get("labels", list), part.get("conformity", str)
        penalty, free_ranks = part.get("penalty", float), part.get("free_ranks", int)
        require(part, all(type(label) in (str, int, float, bool) for label in labels))
        require(
            part, conformity in ("hinge", "margin", "raps", "given"), penalty >= 0 <= free_ranks
        )
        return cls(labels, conformity, penalty, free_ranks)
