"""What scikit-learn is told about estimators that read their rows with a `Schema`."""

from typing import Any


class AnyTableMixin:
    """Takes missing values, strings and sparse matrices, and checks them by its own rules."""

    def __sklearn_tags__(self) -> Any:
        tags = super().__sklearn_tags__()  # type: ignore[misc]
        tags.input_tags.allow_nan = tags.input_tags.sparse = tags.input_tags.string = True
        tags.no_validation = True
        return tags
