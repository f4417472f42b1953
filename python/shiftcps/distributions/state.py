"""The versioned state of a system, which both files and pickles hold."""

from typing import Any

import numpy as np

from .. import _engine
from .._inputs import floats
from .._inputs.labels import Labels
from .scores import Scores

FORMAT_VERSION = 1


def to_state(scores: Scores) -> dict[str, Any]:
    """Describe a system by its sorted calibration rows, in a way that no backend affects."""
    values, ratios, codes = scores.columns()
    return {
        "version": FORMAT_VERSION,
        "scaled": scores.given[1],
        "labels": None if scores.labels is None else list(scores.labels.codes),
        "scores": values,
        "ratios": ratios,
        "bins": codes,
    }


def check_version(version: Any) -> None:
    """Refuse a state that this release cannot read."""
    if type(version) is not int or version < 1:
        raise ValueError(f"its format version is {version!r:.40}")
    if version > FORMAT_VERSION:
        raise ValueError(
            f"it has format version {version}, and this shiftcps reads up to {FORMAT_VERSION}. "
            "Upgrade shiftcps to read a newer file"
        )


def from_state(state: dict[str, Any], backend: str | None = None) -> Scores:
    """Check a state and rebuild its table. Saved pickles refer to this function by name."""
    check_version(state["version"])
    values, ratios, codes = state["scores"], state["ratios"], state["bins"]
    values, ratios = checked_scores(values, "scores", ratios)
    labels = None if state["labels"] is None else Labels(state["labels"])
    if (labels is None) != (codes is None):
        raise ValueError("it has only one of bins and their labels")
    if labels is not None:
        known = len(labels.codes)
        if len(codes) != len(values):
            raise floats.length_error("bins", len(codes), len(values))
        if known != len(state["labels"]):
            raise ValueError("two of its bins have the same label")
        if codes.max() >= known or not np.bincount(codes, minlength=known).all():
            raise ValueError(f"its bins do not match its {known} labels")
    return Scores(values, ratios, codes, labels, state["scaled"], _engine.resolve(backend))


#: The most calibration rows in one system, so that positions in its table fit 32 bits.
MAX_POINTS = 500_000_000


def checked_scores(scores: Any, name: str, likelihood_ratios: Any) -> tuple[Any, Any]:
    """Check calibration scores and their optional ratios."""
    if hasattr(scores, "shape") and scores.shape and scores.shape[0] > MAX_POINTS:
        raise ValueError(f"{name} has {scores.shape[0]} rows; a system holds {MAX_POINTS} at most")
    scores = floats.vector(scores, name)
    if not len(scores):
        raise ValueError(f"{name} is empty: calibration needs at least one row")
    if likelihood_ratios is None:
        return scores, None
    ratios = floats.vector(likelihood_ratios, "likelihood_ratios", floats.RATIO, rows=len(scores))
    if not (ratios[0] or ratios.any()):
        raise ValueError(
            "likelihood_ratios are all zero, so no calibration row resembles the target"
        )
    return scores, ratios
