"""A part: what one object holds, as plain data under a tag."""

from collections.abc import Iterable
from math import isfinite
from typing import Any

import numpy as np

from .._typing import Vector


class Part:
    """Named fields under a tag. Each is JSON, an array, a part, or a list of those.

    The getters check what they return, since a part that was read may hold anything.
    """

    def __init__(self, kind: str, /, **fields: Any) -> None:
        self.kind, self.fields = kind, fields

    def __contains__(self, name: str) -> bool:
        return self.fields.get(name) is not None

    def expect(self, *kinds: str) -> None:
        """Refuse a part of any other kind."""
        if self.kind not in kinds:
            wanted = " or ".join(map(repr, kinds))
            raise ValueError(f"it holds a part of kind {self.kind!r:.40} where {wanted} belongs")

    def get(self, name: str, allowed: type | tuple[type, ...]) -> Any:
        """Return a field that has exactly one of these types. An absent field is None."""
        value = self.fields.get(name)
        if type(value) not in (allowed if isinstance(allowed, tuple) else (allowed,)):
            raise self._invalid(name)
        return value

    def each(self, name: str, allowed: type) -> list[Any]:
        """Return a list whose items have exactly this type."""
        items: list[Any] = self.get(name, list)
        if any(type(item) is not allowed for item in items):
            raise self._invalid(name)
        return items

    def array(self, name: str, dtype: Any, ndim: int = 1) -> Vector:
        """Return an array of this type and number of dimensions."""
        value: Vector = self.get(name, np.ndarray)
        if value.dtype != dtype or value.ndim != ndim:
            raise self._invalid(name)
        return value

    def _invalid(self, name: str) -> ValueError:
        return ValueError(f"its {self.kind:.40} has no valid {name!r}")


def check_labels(labels: Iterable[Any] | None, what: str = "bin") -> None:
    """Refuse labels of bins or classes that a file cannot hold. A tuple comes back as a list."""
    for label in labels or ():
        if not all(map(_is_plain, label if type(label) in (tuple, list) else [label])):
            raise ValueError(
                f"a file holds {what} labels that are strings, booleans, 64-bit integers or finite "
                f"floats, not {label!r:.60}. Convert them, as with astype(str)"
            )


def _is_plain(label: Any) -> bool:
    if type(label) is int:
        return -(2**63) <= label < 2**63
    return isfinite(label) if type(label) is float else type(label) in (str, bool)
