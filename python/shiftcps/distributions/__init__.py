"""Systems, which calibrate arrays, and the distributions that they give."""

from .base import SIDES, MappedDistribution, PredictiveDistribution
from .calibration import (
    MAX_POINTS,
    Calibration,
    check_given,
    check_size,
    checked_scores,
    effective_size,
)
from .class_system import ClassSystem
from .draws import row_uniforms
from .effects.bounds import EffectBounds
from .effects.convolution import Convolution
from .effects.difference import Difference
from .effects.offset import ObservedEffect
from .effects.paired import PairedEffect
from .imprecise import ImprecisePredictiveSystem
from .joint_system import JointSystem
from .knots import KnotDistribution
from .plot import axes, padded_range
from .quantile_system import QuantileSystem
from .refitted.cross import CrossDistribution, Folds
from .refitted.listed import ListedDistribution
from .refitted.weights import Weights
from .split import SplitDistribution
from .stitched import Stitched, WithAtoms
from .summaries import MAX_ATOMS
from .system import PredictiveSystem, ScoreSystem
from .system_base import System
from .unbounded import InsufficientCalibrationWarning

__all__ = [
    "MAX_ATOMS",
    "MAX_POINTS",
    "SIDES",
    "Calibration",
    "ClassSystem",
    "Convolution",
    "CrossDistribution",
    "Difference",
    "EffectBounds",
    "Folds",
    "ImprecisePredictiveSystem",
    "InsufficientCalibrationWarning",
    "JointSystem",
    "KnotDistribution",
    "ListedDistribution",
    "MappedDistribution",
    "ObservedEffect",
    "PairedEffect",
    "PredictiveDistribution",
    "PredictiveSystem",
    "QuantileSystem",
    "ScoreSystem",
    "SplitDistribution",
    "Stitched",
    "System",
    "Weights",
    "WithAtoms",
    "axes",
    "check_given",
    "check_size",
    "checked_scores",
    "effective_size",
    "padded_range",
    "row_uniforms",
]
