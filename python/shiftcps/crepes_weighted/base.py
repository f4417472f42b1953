"""The names of ``crepes_weighted.base``."""

from ._classifier import ConformalClassifier
from ._cpds import calculate_crps, get_crps
from ._metrics import get_test_results
from ._predictor import ConformalPredictor
from ._regressor import ConformalRegressor
from ._samples import ConformalPredictiveSystemWithCDF
from ._system import ConformalPredictiveSystem
from ._wrap_classifier import WrapClassifier
from ._wrap_regressor import WrapProbabilisticRegressor, WrapRegressor

__all__ = [
    "ConformalClassifier",
    "ConformalPredictiveSystem",
    "ConformalPredictiveSystemWithCDF",
    "ConformalPredictor",
    "ConformalRegressor",
    "WrapClassifier",
    "WrapProbabilisticRegressor",
    "WrapRegressor",
    "calculate_crps",
    "get_crps",
    "get_test_results",
]
