"""The old place of two names, until the estimators have moved."""

from .ratio import MIN_ROWS, CannotLearnError

__all__ = ["MIN_ROWS", "CannotLearnError"]
