"""The interface of crepes-weighted 0.1.3, on shiftcps's exact systems.

Change ``crepes_weighted`` to ``shiftcps.crepes_weighted`` in a program's imports, and it runs with
the same arguments, metric names and return shapes. Nothing here computes a statistic of its own.
"""

from importlib import import_module

from . import base, extras
from .base import (
    ConformalClassifier,
    ConformalPredictiveSystem,
    ConformalPredictor,
    ConformalRegressor,
    WrapClassifier,
    WrapProbabilisticRegressor,
    WrapRegressor,
)

__all__ = [
    "ConformalClassifier",
    "ConformalPredictiveSystem",
    "ConformalPredictor",
    "ConformalRegressor",
    "WrapClassifier",
    "WrapProbabilisticRegressor",
    "WrapRegressor",
    "base",
    "extras",
]


def __getattr__(name: str) -> str:
    if name != "__version__":
        raise AttributeError(f"module {__name__!r} has no attribute {name!r}")
    return str(import_module("shiftcps").__version__)
