# ruff: noqa
# mypy: ignore-errors
"""Names that other packages still use. Each goes once its users have moved."""

import json
import sys

import numpy as np

from .. import _io, _typing
from .. import scores as new_scores
from . import base, calibration, class_system, quantile_system, summaries, unbounded
from .effects import offset
from .knots import KnotDistribution as Knot
from .refitted import cross, listed, weights
from .split import SplitDistribution as Split
from .system import PredictiveSystem as System

_package, D, C = sys.modules[__package__], base.PredictiveDistribution, calibration.Calibration
Q = quantile_system.QuantileSystem
for name, module in {
    "scores": calibration, "class_scores": new_scores.classes, "cross": cross, "listed": listed,
    "weights": weights, "effects.observed": offset,
}.items():  # fmt: skip
    sys.modules[f"{__package__}.{name}"] = module
    setattr(_package, name, module)
calibration.Scores, calibration.merge, base.MAX_ATOMS = C, C.merge, summaries.MAX_ATOMS
calibration.calibrate = lambda *given, whole=True: C.of(*given, weightless=not whole)
class_system.Mask, quantile_system.PREDICTION = _typing.Mask, new_scores.PREDICTION
unbounded.clip = lambda b, low, high: np.clip(
    b, *(np.reshape(e if v is None else v, (-1, 1)) for v, e in ((low, -np.inf), (high, np.inf))), b
)
D._quantiles = lambda self, levels, side: (self._bounds(levels, side), False)
D._intervals = lambda self, confidence: (self._central(np.array([confidence])), False)
D._finish = lambda self, b, *old: summaries.Summaries._finish(
    self, (self.within(*old[1:]), unbounded.clip(b, *old[1:]))[1] if old else b
)
C._points = property(lambda self: self.points)
System._scores = Split._scores = property(lambda self: self.calibration)
System._of, System._checked_row = System.from_calibration, System.checked_row
Split._rows, Knot._of_scores = property(lambda self: self.rows), property(lambda self: self.inner)
Knot._to_labels = Knot.from_inner
class_system.ClassSystem._calibration_weights = lambda self: self.calibration.weights_by_rank
Q._predict = lambda self, knots, w, bins: self.predict(knots, likelihood_ratios=w, bins=bins)
Q._calibrate = lambda self, y, knots, levels, w, bins, backend: Q(
    y, knots, levels=levels, likelihood_ratios=w, bins=bins, backend=backend
)
