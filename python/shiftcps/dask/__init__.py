"""Calibrate from partitioned data, and score it lazily, with Dask (the extra ``dask``)."""

from .calibration import calibrate, residuals
from .distribution import LazyDistribution, predict

__all__ = ["LazyDistribution", "calibrate", "predict", "residuals"]
