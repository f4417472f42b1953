"""Metrics as functions of a population's masses, so that any weighting of rows gives them.

A classification metric takes the mass of each row and class, which sum to one. It gives its value,
and its derivative in each mass, which stands in for a row's loss.
"""

from __future__ import annotations

from collections.abc import Callable
from typing import TYPE_CHECKING, Any, NamedTuple, TypeAlias

import numpy as np

from .._inputs import floats

if TYPE_CHECKING:
    from .._typing import Array, Indices, Vector

#: A name, or a function of the labels and the predictions that gives each row's loss.
Metric: TypeAlias = str | Callable[[Any, Any], Any]
CLASS_METRICS = ("accuracy", "precision", "recall", "f1", "roc_auc", "log_loss", "brier")
NUMBER_METRICS = ("mae", "rmse", "crps")
#: These lie between zero and one, and higher is better. The others are losses.
SHARES = CLASS_METRICS[:5]
_TRUE_SHARE = {"precision": 0.0, "f1": 0.5, "recall": 1.0}


class Linearised(NamedTuple):
    """A metric's value, and its (rows, classes) derivatives."""

    value: float
    gradient: Array


class Answers(NamedTuple):
    """What a classifier said of some rows."""

    probabilities: Array
    #: Columns of the probabilities.
    predicted: Indices
    classes: Vector
    #: The column that precision, recall, F1 and ROC AUC are of. Without one, they are the mean
    #: over the classes, each against the rest.
    positive: int | None


def check_metric(metric: Any, classifies: bool | None) -> None:
    """Refuse an unknown metric, or one for the other kind of model."""
    names = {True: CLASS_METRICS, False: NUMBER_METRICS, None: CLASS_METRICS + NUMBER_METRICS}
    if not callable(metric) and not (isinstance(metric, str) and metric in names[classifies]):
        kind = {True: " for a classifier", False: " for a regressor", None: ""}[classifies]
        raise ValueError(
            f"metric must be one of {', '.join(map(repr, names[classifies]))}{kind}, or a function "
            f"of the labels and the predictions that gives each row's loss; got {metric!r}"
        )


def row_losses(metric: Metric, labels: Vector, predictions: Vector) -> Array:
    """Give each row's absolute or squared error, or its loss by the user's function."""
    if not callable(metric):
        errors = np.abs(labels - predictions)
        return np.asarray(errors**2 if metric == "rmse" else errors)
    losses = metric(labels, predictions)
    if not np.ndim(losses):
        raise ValueError("metric must give a loss for each row, but gave one number for them all")
    return floats.vector(losses, "the metric's losses", rows=len(labels))


def positive_column(classes: Vector, pos_label: Any) -> int | None:
    """Return the column of `pos_label`; without one, the second of two, or else None."""
    names = classes.tolist()
    if pos_label is None:
        return 1 if len(names) == 2 else None
    if pos_label not in names:
        raise ValueError(f"pos_label must be one of the classes {names!r:.80}; got {pos_label!r}")
    return int(names.index(pos_label))


def class_metric(metric: Metric, masses: Array, answers: Answers) -> Linearised:
    """Evaluate a metric of classes."""
    (probabilities, predicted, classes, _), width = answers, masses.shape[1]
    if callable(metric):
        every = np.tile(classes, len(masses)), np.repeat(classes[predicted], width)
        losses = row_losses(metric, *every).reshape(masses.shape)
    elif metric == "accuracy":
        losses = np.equal.outer(predicted, np.arange(width)).astype(np.float64)
    elif metric == "log_loss":
        losses = -np.log(probabilities.clip(np.finfo(np.float64).eps))
    elif metric == "brier":
        losses = np.square(probabilities).sum(axis=1, keepdims=True) - 2 * probabilities + 1
        losses /= 2 if width == 2 else 1  # as scikit-learn
    else:
        return _against_the_rest(metric, masses, answers)
    return Linearised(float((masses * losses).sum()), losses)


def _against_the_rest(metric: str, masses: Array, answers: Answers) -> Linearised:
    probabilities, predicted, classes, only = answers
    chosen = range(len(classes)) if only is None else [only]
    totals, gradient, values = masses.sum(axis=1), np.zeros(masses.shape), []
    for column in chosen:
        positive, negative = masses[:, column], totals - masses[:, column]
        if metric == "roc_auc":
            part = _roc_auc(positive, negative, probabilities[:, column])
        else:
            part = _hit_share(positive, negative, predicted == column, _TRUE_SHARE[metric])
        if part is not None:
            values.append(part.value)
            gradient += part.gradient[:, :1]
            gradient[:, column] += part.gradient[:, 1] - part.gradient[:, 0]
    if not values:
        return Linearised(np.nan if metric == "roc_auc" else 0.0, gradient)
    return Linearised(float(np.mean(values)), gradient / len(values))


def _hit_share(
    positive: Array, negative: Array, flagged: Vector, true_share: float
) -> Linearised | None:
    """Divide the true positives by a blend of the flagged mass and the positive mass."""
    flags = (1 - true_share) * flagged
    divisor = (positive + negative) @ flags + true_share * positive.sum()
    if divisor <= 0:  # zero, as in scikit-learn, unless the class is absent altogether
        absent = positive.sum() <= 0 and not flagged.any()
        return None if absent else Linearised(0.0, np.zeros((len(flags), 2)))
    value = float(positive @ flagged / divisor)
    slopes = np.column_stack([-value * flags, flagged - value * (flags + true_share)])
    return Linearised(value, slopes / divisor)


def _roc_auc(positive: Array, negative: Array, scores: Array) -> Linearised | None:
    """Give the chance that a positive outranks a negative, with ties counted as half."""
    if min(positives := positive.sum(), negatives := negative.sum()) <= 1e-12:
        return None
    ranks = np.unique(scores, return_inverse=True)[1]
    below = [np.bincount(ranks, each) for each in (positive / positives, negative / negatives)]
    lower_positives, lower_negatives = ((each.cumsum() - each / 2)[ranks] for each in below)
    value = float(positive @ lower_negatives / positives)
    slopes = (1 - lower_positives - value) / negatives, (lower_negatives - value) / positives
    return Linearised(value, np.column_stack(slopes))
