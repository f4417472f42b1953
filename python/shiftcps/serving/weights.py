"""How a served row is weighed: the twin of ``src/model/weights.rs``."""

from dataclasses import dataclass
from math import inf
from typing import Any, Self

import numpy as np

from .._io import Part
from .._typing import Array
from ..ratios.kinds import Ratio
from ..ratios.maps import require
from ..ratios.model import RatioModel


@dataclass(frozen=True, eq=False)
class Weights:
    """A `Ratio` with no function of the user's. A learnt one is `model`, held within `clip`."""

    ratio: Ratio
    model: RatioModel | None = None
    clip: tuple[float, float] = (0.0, inf)

    def ratios(self, cells: Any) -> Array:
        """Return the likelihood ratios of rows for which the caller gives none."""
        return np.ones(cells.shape[0]) if self.model is None else self.model(cells).clip(*self.clip)

    def to_part(self) -> Part:
        """Describe the weights for a file."""
        ratio, model = self.ratio, self.model and self.model.to_part()
        numbers = np.array([*self.clip, ratio.scale, ratio.pooling, ratio.cap], float)
        return Part(
            "weights", source=ratio.kind, model=model, by_class=ratio.by_class, rule=numbers
        )

    @classmethod
    def from_part(cls, part: Part) -> Self:
        """Check and rebuild what `to_part` gave."""
        source, rule = part.get("source", str), part.array("rule", float)
        require(part, source in ("none", "equal", "given", "learnt", "class"), len(rule) == 5)
        low, high, scale, pooling, cap = rule.tolist()
        require(part, 0 <= low <= high, 0 < scale < inf, 0 <= pooling < inf, cap > 0)
        model = RatioModel.from_part(part.get("model", Part)) if source == "learnt" else None
        by_class = part.array("by_class", float) if source == "class" else None
        ratio = Ratio(source, by_class=by_class, scale=scale, pooling=pooling, cap=cap)
        return cls(ratio, model, (low, high))
