"""Keeping together what a user's splitter does, when more is learnt from the held-out rows."""

from __future__ import annotations

from collections.abc import Iterator
from math import isqrt
from numbers import Integral
from typing import Any

import numpy as np
from sklearn.model_selection import PredefinedSplit

from ..._typing import Indices
from .records import HeldOut
from .source import Source, numbered
from .splits import folds, takes_groups

#: Folds are runs of rows if a run is at least this long on average.
_RUN = 20


def block_units(cv: Any, source: Source, held: HeldOut) -> Indices:
    """Return the held-out rows' units, joined into blocks where `cv` says that rows depend."""
    units, blocks = held.rows.units, _blocks(cv, source)
    if blocks is None:
        return units
    # A unit follows its first row, and a labelled target row is in no block.
    first = held.positions[np.unique(units, return_index=True)[1]][units]
    joined = numbered(np.where(first >= 0, blocks[first], len(source) + units))
    return joined if joined.max() else units


def _blocks(cv: Any, source: Source) -> Indices | None:
    rows = len(source)
    if isinstance(cv, Iterator):
        raise ValueError("cv is read more than once, so give its splits as a list")
    if isinstance(cv, Integral | str) or getattr(cv, "shuffle", False) or takes_groups(cv):
        return None
    if isinstance(cv, PredefinedSplit) or not hasattr(cv, "split"):
        try:
            splits = folds(cv, source, np.random.default_rng(0), of_all=False)
        except ValueError:  # they are of the rows of `fit`, and these are others
            return None
        codes = np.zeros(rows, np.int64)
        for fold, split in enumerate(splits, 1):
            codes[split.held_out] = fold
        if np.count_nonzero(np.diff(codes)) * _RUN > rows:
            return codes
    return np.arange(rows) * isqrt(rows) // rows
