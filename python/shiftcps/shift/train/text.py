"""Compare free text by its words, which are hashed so that none is kept."""

from __future__ import annotations

from dataclasses import dataclass
from typing import Any

import numpy as np
from scipy import sparse
from sklearn.feature_extraction.text import HashingVectorizer

from ..._inputs.rows import take_rows
from ..._inputs.tables import Schema
from ..._typing import Array, Vector
from ...ratios.model import RatioModel

WORDS = HashingVectorizer(n_features=1 << 15, binary=True, norm=None, alternate_sign=False)
_FEW_LEVELS = 20
_INSPECTED = 200


def is_text(schema: Schema, X: Any, column: int, cells: Array) -> bool:
    """Tell whether a category has very many values, of three words or more on average."""
    _, first = np.unique(cells, return_index=True)
    if len(first) <= max(_FEW_LEVELS, len(cells) / 20):
        return False
    texts = schema.texts(take_rows(X, np.sort(first)[:_INSPECTED]), column)
    return bool(sum(text.count(" ") for text in texts) >= 2 * len(texts))


def word_flags(texts: Vector) -> Any:
    """Return which hashed words each text has, as a sparse matrix."""
    return sparse.csr_array(WORDS.transform(texts) if len(texts) else (0, WORDS.n_features))


def with_words(schema: Schema, X: Any, argument: str, cells: Array, texts: tuple[int, ...]) -> Any:
    """Append to the cells of `X` a column for each hashed word of each column of text."""
    words = [word_flags(schema.texts(X, column, argument)) for column in texts]
    return sparse.csr_array(sparse.hstack([sparse.csr_array(cells), *words], format="csr"))


@dataclass(frozen=True)
class TextRatio:
    """A `RatioModel` over cells and words, which takes rows in any container."""

    schema: Schema
    model: RatioModel
    texts: tuple[int, ...]

    def __call__(self, X: Any, argument: str = "X") -> Array:
        """Return the (m,) ratios of the rows."""
        columns = self.model.columns[self.model.columns < self.schema.width]
        cells = self.schema.read_in_place(X, argument, columns)
        return self.model(with_words(self.schema, X, argument, cells, self.texts))
