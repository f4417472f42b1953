"""Tell categories, free text and identifiers apart, and count the words of text."""

from __future__ import annotations

from contextlib import suppress
from typing import Any

import numpy as np
from scipy import sparse
from sklearn.feature_extraction.text import CountVectorizer

from ._table import Labels

_FEW_LEVELS = 20
_MAX_WORDS = 5000


def is_text(column: Labels) -> bool:
    """Tell whether a column has many different values, of three words or more on average."""
    levels = set(column)
    spaces = sum(level.count(" ") for level in levels)
    return len(levels) > _FEW_LEVELS and spaces >= 2 * len(levels)


def is_identifier(column: Labels) -> bool:
    """Tell whether a column's values are too seldom repeated to compare, and are not text."""
    return len(set(column)) > len(column) / 2 and not is_text(column)


class Words:
    """The common words of some columns of text."""

    def __init__(self, labels: Labels) -> None:
        self._counter = CountVectorizer(min_df=5, max_features=_MAX_WORDS, dtype=np.float64)
        self.names: list[str] = []
        with suppress(ValueError):  # No word is common.
            self.names = self._counter.fit(map(" ".join, labels)).get_feature_names_out().tolist()

    def count(self, labels: Labels) -> Any:
        """Return how often each row has each word, as a sparse matrix."""
        if not self.names:
            return sparse.csr_array((len(labels), 0))
        return sparse.csr_array(self._counter.transform(map(" ".join, labels)))
