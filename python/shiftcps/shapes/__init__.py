"""What is learnt of a model's errors, as plain arrays. `shiftcps.sharpening` trains it."""

from .labels import LabelRange
from .shape import Histogram, Shape, Terms
from .tempering import Tempering

__all__ = ["Histogram", "LabelRange", "Shape", "Tempering", "Terms"]
