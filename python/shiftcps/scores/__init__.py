"""Scores: from a model's outputs and a label to one number, and from numbers back to labels."""

from .base import Score
from .classes import CONFORMITY, ClassScore, aps, hinge, margin, probability_matrix, raps
from .joint import JointScore
from .knots import PREDICTION, KnotScore, checked_levels, knot_matrix, levels_for, medians
from .residuals import ResidualScore, Scaled

__all__ = [
    "CONFORMITY",
    "PREDICTION",
    "ClassScore",
    "JointScore",
    "KnotScore",
    "ResidualScore",
    "Scaled",
    "Score",
    "aps",
    "checked_levels",
    "hinge",
    "knot_matrix",
    "levels_for",
    "margin",
    "medians",
    "probability_matrix",
    "raps",
]
