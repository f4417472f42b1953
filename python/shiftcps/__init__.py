"""Calibrated predictive distributions for any model, which stay calibrated under shift."""

from importlib import import_module
from typing import TYPE_CHECKING, Any

if TYPE_CHECKING:
    from ._engine import backend as backend
    from .acting.estimation import ScoreEstimate as ScoreEstimate
    from .acting.scorer import target_scorer as target_scorer
    from .distributions.base import PredictiveDistribution as PredictiveDistribution
    from .distributions.class_system import ClassSystem as ClassSystem
    from .distributions.decisions import Decision as Decision
    from .distributions.decisions import decide as decide
    from .distributions.imprecise import ImprecisePredictiveSystem as ImprecisePredictiveSystem
    from .distributions.joint_system import JointSystem as JointSystem
    from .distributions.quantile_system import QuantileSystem as QuantileSystem
    from .distributions.system import PredictiveSystem as PredictiveSystem
    from .distributions.unbounded import (
        InsufficientCalibrationWarning as InsufficientCalibrationWarning,
    )
    from .estimators.classifier import WeightedConformalClassifier as WeightedConformalClassifier
    from .estimators.cross import CrossConformalRegressor as CrossConformalRegressor
    from .estimators.full.machines import (
        KernelRidgePredictionMachine as KernelRidgePredictionMachine,
    )
    from .estimators.full.machines import (
        LeastSquaresPredictionMachine as LeastSquaresPredictionMachine,
    )
    from .estimators.models.neighbors import NeighborDifficulty as NeighborDifficulty
    from .estimators.quantile import (
        WeightedConformalQuantileRegressor as WeightedConformalQuantileRegressor,
    )
    from .estimators.regressor import WeightedConformalRegressor as WeightedConformalRegressor
    from .estimators.shift_classifier import ShiftClassifier as ShiftClassifier
    from .estimators.shift_regressor import ShiftRegressor as ShiftRegressor
    from .estimators.treatment.estimator import TreatmentEffectRegressor as TreatmentEffectRegressor
    from .estimators.treatment.overlap import OverlapReport as OverlapReport
    from .evaluation.class_metrics import SetEvaluation as SetEvaluation
    from .evaluation.class_metrics import evaluate_sets as evaluate_sets
    from .evaluation.metrics import Evaluation as Evaluation
    from .evaluation.metrics import evaluate as evaluate
    from .evaluation.plots import plot_calibration as plot_calibration
    from .evaluation.plots import plot_intervals as plot_intervals
    from .evaluation.plots import plot_p_values as plot_p_values
    from .evaluation.plots import plot_reliability as plot_reliability
    from .evaluation.shift_plots import plot_balance as plot_balance
    from .evaluation.shift_plots import plot_weights as plot_weights
    from .online.intervals import AdaptiveIntervals as AdaptiveIntervals
    from .online.monitor import ShiftMonitor as ShiftMonitor
    from .online.quantiles import AdaptiveQuantiles as AdaptiveQuantiles
    from .online.sets import AdaptiveSets as AdaptiveSets
    from .online.system import OnlinePredictiveSystem as OnlinePredictiveSystem
    from .serving.predictor import Predictor as Predictor
    from .shift.label import estimate_class_ratios as estimate_class_ratios
    from .shift.ratio import LikelihoodRatioEstimator as LikelihoodRatioEstimator
    from .shift.ratio import NoOverlapWarning as NoOverlapWarning
    from .shift.report import FeatureBalance as FeatureBalance
    from .shift.report import ShiftReport as ShiftReport

# Names load on first use, so that serving a system imports nothing but NumPy.
_HOMES = {
    "AdaptiveIntervals": "online.intervals",
    "AdaptiveQuantiles": "online.quantiles",
    "AdaptiveSets": "online.sets",
    "ClassSystem": "distributions.class_system",
    "CrossConformalRegressor": "estimators.cross",
    "Decision": "distributions.decisions",
    "Evaluation": "evaluation.metrics",
    "FeatureBalance": "shift.report",
    "ImprecisePredictiveSystem": "distributions.imprecise",
    "InsufficientCalibrationWarning": "distributions.unbounded",
    "JointSystem": "distributions.joint_system",
    "KernelRidgePredictionMachine": "estimators.full.machines",
    "LeastSquaresPredictionMachine": "estimators.full.machines",
    "LikelihoodRatioEstimator": "shift.ratio",
    "NeighborDifficulty": "estimators.models.neighbors",
    "NoOverlapWarning": "shift.ratio",
    "OnlinePredictiveSystem": "online.system",
    "OverlapReport": "estimators.treatment.overlap",
    "PredictiveDistribution": "distributions.base",
    "PredictiveSystem": "distributions.system",
    "Predictor": "serving.predictor",
    "QuantileSystem": "distributions.quantile_system",
    "ScoreEstimate": "acting.estimation",
    "SetEvaluation": "evaluation.class_metrics",
    "ShiftClassifier": "estimators.shift_classifier",
    "ShiftMonitor": "online.monitor",
    "ShiftReport": "shift.report",
    "ShiftRegressor": "estimators.shift_regressor",
    "TreatmentEffectRegressor": "estimators.treatment.estimator",
    "WeightedConformalClassifier": "estimators.classifier",
    "WeightedConformalQuantileRegressor": "estimators.quantile",
    "WeightedConformalRegressor": "estimators.regressor",
    "backend": "_engine",
    "decide": "distributions.decisions",
    "estimate_class_ratios": "shift.label",
    "evaluate": "evaluation.metrics",
    "evaluate_sets": "evaluation.class_metrics",
    "plot_balance": "evaluation.shift_plots",
    "plot_calibration": "evaluation.plots",
    "plot_intervals": "evaluation.plots",
    "plot_p_values": "evaluation.plots",
    "plot_reliability": "evaluation.plots",
    "plot_weights": "evaluation.shift_plots",
    "target_scorer": "acting.scorer",
}

if not TYPE_CHECKING:
    __all__ = list(_HOMES)

    def __getattr__(name: str) -> Any:
        if name == "__version__":
            return import_module("importlib.metadata").version(__name__)
        if name not in _HOMES:
            raise AttributeError(f"module {__name__!r} has no attribute {name!r}")
        globals()[name] = getattr(import_module(f".{_HOMES[name]}", __name__), name)
        return globals()[name]

    def __dir__() -> list[str]:
        return sorted({*globals(), *_HOMES})
