"""The versioned state of a system, which both files and pickles hold."""

from typing import Any

import numpy as np

from .. import _engine
from .._inputs import floats
from .._inputs.labels import Labels
from .calibration import checked_scores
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


def from_state(state: dict[str, Any], backend: str | None = None, whole: bool = True) -> Scores:
    """Check a state and rebuild its table. Saved pickles refer to this function by name."""
    check_version(state["version"])
    values, ratios, codes = state["scores"], state["ratios"], state["bins"]
    values, ratios = checked_scores(values, "scores", ratios, whole=whole)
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
    falls = values[1:] < values[:-1]
    if codes is not None:
        falls = np.where(codes[1:] == codes[:-1], falls, codes[1:] < codes[:-1])
    if falls.any():
        raise ValueError("its rows are not sorted by bin and score")
    return Scores(values, ratios, codes, labels, state["scaled"], _engine.resolve(backend))
