"""From users' calibration arrays, or from other systems, to checked `Scores`."""

from collections.abc import Sequence
from typing import Any

import numpy as np

from .._inputs import floats
from .._inputs.labels import Labels
from .._typing import Array, Backend
from .scores import Scores

#: The most calibration rows in one system, so that positions in its table fit 32 bits.
MAX_POINTS = 500_000_000
OPTIONAL_INPUTS = "likelihood_ratios", "sigmas", "bins"


def check_size(rows: int, name: str) -> None:
    """Refuse a calibration set that is empty or too large."""
    if not rows:
        raise ValueError(f"{name} is empty: calibration needs at least one row")
    if rows > MAX_POINTS:
        raise ValueError(f"{name} has {rows:,} rows, but a system holds at most {MAX_POINTS:,}")


def checked_scores(
    scores: Any, name: str, likelihood_ratios: Any, *, whole: bool = True
) -> tuple[Array, Array | None]:
    """Check calibration scores and their ratios. Only a `whole` set needs to have some weight."""
    if shape := getattr(scores, "shape", None):
        check_size(shape[0], name)  # before a copy is made
    values = floats.vector(scores, name)
    check_size(len(values), name)
    if likelihood_ratios is None:
        return values, None
    ratios = floats.vector(likelihood_ratios, "likelihood_ratios", floats.RATIO, rows=len(values))
    if whole and not (ratios[0] or ratios.any()):
        raise ValueError(
            "likelihood_ratios are all zero, so no calibration row resembles the target"
        )
    return values, ratios


def calibrate(
    residuals: Any,
    likelihood_ratios: Any,
    sigmas: Any,
    bins: Any,
    backend: Backend,
    *,
    whole: bool = True,
) -> Scores:
    """Check the arguments of `PredictiveSystem`, and build their table."""
    scores, ratios = checked_scores(residuals, "residuals", likelihood_ratios, whole=whole)
    if sigmas is not None:
        with np.errstate(over="ignore"):
            scores = scores / floats.column(sigmas, "sigmas", floats.POSITIVE, len(scores))
        floats.vector(scores, "residuals / sigmas")
    codes = labels = None
    if bins is not None:
        labels, codes = Labels.of_rows(bins, "bins", len(scores))
    return Scores(scores, ratios, codes, labels, sigmas is not None, backend)


def merge(parts: Sequence[Scores]) -> Scores:
    """Pool the rows of several calibrations, as if they had been given together in this order."""
    check_size(sum(part.size for part in parts), "the merged calibration set")
    first = parts[0]
    for position, part in enumerate(parts):
        for name, in_first, here in zip(OPTIONAL_INPUTS, first.given, part.given, strict=True):
            if in_first != here:
                raise ValueError(f"only one of systems 0 and {position} has {name}; all must agree")
    scores, ratios, codes = zip(*(part.columns() for part in parts), strict=True)
    pooled = checked_scores(
        np.concatenate(scores), "scores", np.concatenate(ratios) if first.given[0] else None
    )
    own_labels = [part.labels.codes for part in parts if part.labels is not None]
    if not own_labels:
        return Scores(*pooled, None, None, first.given[1], first.backend)
    labels = Labels.sorted({label for own in own_labels for label in own})
    renumbered = [
        np.array([labels.codes[label] for label in own], np.uint32)[own_codes]
        for own, own_codes in zip(own_labels, codes, strict=True)
    ]
    return Scores(*pooled, np.concatenate(renumbered), labels, first.given[1], first.backend)
