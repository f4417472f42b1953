"""Reading and setting the quantile levels of other libraries' models."""

from __future__ import annotations

import re
from typing import Any, NamedTuple

import numpy as np

from .calls import layers

#: The names under which scikit-learn, LightGBM, XGBoost and CatBoost take their loss.
_LOSSES = "loss", "objective", "objective_type", "app", "application", "loss_function"
_CATBOOST = re.compile(r"(Multi)?Quantile\b(?:.*alpha=([\d.,e-]+))?")


class LevelSetting(NamedTuple):
    """The parameter of the innermost model that chooses its quantiles, and their levels."""

    model: Any
    name: str
    levels: list[float]
    #: Whether one trained model gives any number of levels.
    takes_several: bool = False

    def set(self, levels: list[float]) -> None:
        """Change the model, which must be our own copy."""
        value: Any = levels if self.takes_several else levels[0]
        if self.name in _LOSSES:
            value = f"{'Multi' * self.takes_several}Quantile:alpha={','.join(map(repr, levels))}"
        self.model.set_params(**{self.name: value})


def level_setting(wrapped: Any) -> LevelSetting | None:
    """Find what sets a model's levels, through pipelines and searches; None if nothing does."""
    model = layers(wrapped)[-1]
    given = model.get_params(deep=False) if hasattr(model, "get_params") else {}
    if "default_quantiles" in given:
        own = given["default_quantiles"]
        return LevelSetting(
            model, "default_quantiles", [] if isinstance(own, str) else _listed(own), True
        )
    losses = {name: given[name] for name in _LOSSES if isinstance(given.get(name), str)}
    for name, loss in losses.items():
        if loss == "reg:quantileerror":
            own = _listed(given.get("quantile_alpha", 0.5))
            return LevelSetting(model, "quantile_alpha", own, len(own) > 1)
        if match := _CATBOOST.match(loss):
            own = [float(level) for level in (match[2] or "0.5").split(",")]
            return LevelSetting(model, name, own, bool(match[1]))
    if "quantile" in given and set(losses.values()) <= {"quantile"}:
        return LevelSetting(model, "quantile", _listed(given["quantile"]))
    if "quantile" in losses.values():
        return LevelSetting(model, "alpha", _listed(given.get("alpha", 0.9)))
    return None


def _listed(levels: Any) -> list[float]:
    return [] if levels is None else list(np.ravel(levels).astype(float).tolist())
