"""Conformity scores of classes. Each maps (m, classes) probabilities to scores of that shape.

A higher score means a less plausible class. Equally probable classes get equal scores, and a
further class of probability zero changes no other class's score.
"""

from typing import Any

import numpy as np
from numpy.typing import ArrayLike

from .._inputs import floats, options
from .._typing import Array, Floats, Mask, Vector
from .base import Score

# A model's probabilities may be off by its rounding, which can be float32's.
_PROBABILITY = floats.Domain(-1e-6, 1 + 1e-6, "between 0 and 1")


class ClassScore(Score):
    """A class's conformity score, negated. The outputs are (m, classes) conformity scores.

    Negated, a p-value is the distribution function, with no subtraction from one to round.
    """

    def scores(self, outputs: Array, y: Vector) -> Array:
        """Return the (m,) scores of classes, which are given as columns of the outputs."""
        return np.asarray(-outputs[np.arange(len(outputs)), y])

    def region(self, outputs: Array, low: Floats, high: Floats = np.inf) -> Mask:
        """Return an (m, classes) mask. A limit may also have a column for each class."""
        low, high = (end if np.ndim(end) == 2 else np.reshape(end, (-1, 1)) for end in (low, high))
        sets: Mask = outputs <= -low
        return sets if np.all(high == np.inf) else sets & (outputs >= -high)


def probability_matrix(probabilities: Any, name: str = "probabilities") -> Array:
    """Check that there is a probability for each row and class."""
    matrix = floats.array(probabilities, name, _PROBABILITY)
    if matrix.ndim != 2 or not matrix.shape[1]:
        raise ValueError(f"{name} must have shape (rows, classes), but has shape {matrix.shape}")
    return matrix


def hinge(probabilities: ArrayLike) -> Array:
    """Score each class by one minus its probability. It gives the smallest sets on average.

    Examples
    --------
    >>> hinge([[0.5, 0.375, 0.125]])
    array([[0.5  , 0.625, 0.875]])
    """
    return 1 - probability_matrix(probabilities)


def margin(probabilities: ArrayLike) -> Array:
    """Score each class by the highest probability of any other class, minus its own.

    Examples
    --------
    >>> margin([[0.5, 0.375, 0.125]])
    array([[-0.125,  0.125,  0.375]])
    """
    matrix = probability_matrix(probabilities)
    best = np.arange(len(matrix)), matrix.argmax(axis=1)
    highest, others = matrix[best], matrix.copy()
    others[best] = 0.0
    runner_up = others[best[0], others.argmax(axis=1)]
    scores = np.subtract(highest[:, None], matrix, out=others)
    scores[best] = runner_up - highest
    return np.asarray(scores)


def aps(probabilities: ArrayLike) -> Array:
    """Score each class by the total probability of the more probable ones (adaptive sets).

    A set then takes classes in order of probability until their total passes a threshold, so it is
    never empty. Counting a class's own probability too would empty the most confident rows' sets.

    Examples
    --------
    >>> aps([[0.5, 0.375, 0.125]])
    array([[0.   , 0.5  , 0.875]])
    """
    return raps(probabilities, penalty=0.0)


def raps(probabilities: ArrayLike, *, penalty: float = 0.01, free_ranks: int = 1) -> Array:
    """Score as `aps` does, plus `penalty` for each rank past the first `free_ranks`.

    The penalty keeps a long tail of improbable classes out of the sets.

    Examples
    --------
    >>> raps([[0.5, 0.375, 0.125]], penalty=1.0, free_ranks=2)
    array([[0.   , 0.5  , 1.875]])
    """
    matrix = probability_matrix(probabilities)
    penalty = floats.scalar(penalty, "penalty", floats.RATIO)
    free_ranks = options.count(free_ranks, "free_ranks")
    rows, classes = matrix.shape
    order = np.argsort(-matrix, axis=1) + classes * np.arange(rows)[:, None]
    ranked, ahead = matrix.take(order), np.zeros(matrix.shape)
    np.cumsum(ranked[:, :-1], axis=1, out=ahead[:, 1:])
    ahead += penalty * np.maximum(np.arange(1, classes + 1) - free_ranks, 0)
    if (tied := ranked[:, 1:] == ranked[:, :-1]).any():
        ahead[:, 1:][tied] = -np.inf
        np.maximum.accumulate(ahead, axis=1, out=ahead)
    scores = np.empty(matrix.shape)
    scores.reshape(-1)[order] = ahead
    return scores


CONFORMITY = {"hinge": hinge, "margin": margin, "aps": aps, "raps": raps}
