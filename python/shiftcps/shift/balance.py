"""How far each feature is from the target's distribution, before and after weighting."""

from __future__ import annotations

from dataclasses import dataclass

import numpy as np
from scipy import sparse

from ._support import new_level_shares
from ._table import Floats, Indices, Labels, Schema, Table, count_labels, dense
from ._text import Words, is_text

_MAX_FEATURES = 1000
_LEVELS = 10


@dataclass(frozen=True)
class FeatureBalance:
    """The gap between one feature's distributions in the calibration rows and in the target.

    A gap runs from 0 (the same) to 1 (disjoint). For a number it is the Kolmogorov-Smirnov
    distance, which also sees a change of spread. For a category it is the total variation
    distance, with all but the ten most frequent levels pooled, or else the excess share of new
    levels. For text it is the largest difference in the share of rows that have a given word.

    Attributes
    ----------
    feature : str
        The column's name, or x0, x1, ... for an array.
    before, after : float
        The gap without and with the weights.
    change : str
        How the target differs, such as "higher" or "more spread out".
    """

    feature: str
    before: float
    after: float
    change: str


def feature_balance(
    schema: Schema, source: Table, target: Table, weights: Floats
) -> tuple[FeatureBalance, ...]:
    """Return the balance of each feature, the one that moved most first."""
    # A row's mass is positive in the target and negative in the source, so sums are gaps.
    in_target = np.full(len(target), 1 / len(target))
    weights = weights / weights.max()
    masses = np.array(
        [
            np.concatenate([np.full(len(source), -1 / len(source)), in_target]),
            np.concatenate([-weights / weights.sum(), in_target]),
        ]
    )
    pooled = source.stacked_on(target)
    numbers = pooled.numbers.tocsc() if sparse.issparse(pooled.numbers) else pooled.numbers
    records = [
        FeatureBalance(
            schema.name(schema.number_columns[j]),
            *_number_gaps(dense(numbers[:, j : j + 1])[:, 0], masses),
        )
        for j in _columns_to_report(pooled, masses[0])
    ]
    records += [
        FeatureBalance(
            schema.name(j), *(_word_gaps if is_text(column) else _label_gaps)(column, masses)
        )
        for j, column in zip(schema.label_columns, pooled.labels.T, strict=True)
    ]
    return tuple(sorted(records, key=lambda record: -record.before))


def _columns_to_report(pooled: Table, mass: Floats) -> Indices:
    """Return every numeric column, or of very many those whose means moved most."""
    numbers = pooled.numbers
    if numbers.shape[1] <= _MAX_FEATURES:
        return np.arange(numbers.shape[1])
    size = np.sqrt((numbers * numbers).sum(axis=0))
    moved = np.nan_to_num(np.abs(mass @ numbers) / np.where(size > 0, size, 1), nan=np.inf)
    return np.argsort(-moved, kind="stable")[:_MAX_FEATURES]


def _number_gaps(column: Floats, masses: Floats) -> tuple[float, float, str]:
    values, codes = np.unique(column, return_inverse=True)
    shares = np.array([np.bincount(codes, mass) for mass in masses])
    gaps = shares.cumsum(axis=1)
    before, after = np.abs(gaps).max(axis=1)
    lower, higher = gaps[0].max(), -gaps[0].min()
    if before < 1e-9:
        change = "the same"
    elif np.isnan(values[-1]) and abs(shares[0, -1]) > before / 2:
        change = "more often missing" if shares[0, -1] > 0 else "less often missing"
    elif min(lower, higher) > before / 3:
        change = "more spread out" if gaps[0].argmax() < gaps[0].argmin() else "less spread out"
    else:
        change = "lower" if lower > higher else "higher"
    return float(before), float(after), change


def _label_gaps(column: Labels, masses: Floats) -> tuple[float, float, str]:
    levels = [level for level, _ in count_labels(column).most_common(_LEVELS)]
    positions = {level: at for at, level in enumerate(levels)}
    codes = np.array([positions.get(label, len(levels)) for label in column])
    shares = np.array([np.bincount(codes, mass) for mass in masses])
    before, after = np.abs(shares).sum(axis=1) / 2
    in_target = masses[0] > 0
    expected, found = new_level_shares(
        *(count_labels(column[at]) for at in (~in_target, in_target))
    )
    if found - expected > before:
        return found - expected, max(found - expected, float(after)), "new levels"
    grew = int(shares[0].argmax())
    change = f"more often {levels[grew]!r:.40}" if grew < len(levels) else "more rare levels"
    return float(before), float(after), change if before > 1e-9 else "the same"


def _word_gaps(column: Labels, masses: Floats) -> tuple[float, float, str]:
    words = Words(column[:, None])
    if not words.names:
        return _label_gaps(column, masses)
    gaps = masses @ words.count(column[:, None]).sign()
    before, after = np.abs(gaps).max(axis=1)
    moved = int(np.abs(gaps[0]).argmax())
    change = f"{'more' if gaps[0, moved] > 0 else 'less'} often has {words.names[moved]!r:.40}"
    return float(before), float(after), change if before > 1e-9 else "the same"
