from typing import Any, Self, final

from .protocol import Array, Codes, Floats, Indices, Rows, Side

__all__ = ["Table", "checked"]

def checked(object: Any, low: float, high: float, copy: bool) -> Array | None: ...

@final
class Table:
    def __new__(
        cls, scores: Array, ratios: Array | None, bins: Codes | None, scaled: bool
    ) -> Self: ...
    def points(self) -> tuple[Array, Array, Indices]: ...
    def cdf(self, rows: Rows, y: Floats, tau: Floats) -> Array: ...
    def crps(self, rows: Rows, y: Floats) -> Array: ...
    def quantiles(self, rows: Rows, levels: Floats, side: Side) -> tuple[Array, bool]: ...
    def intervals(self, rows: Rows, confidence: float) -> tuple[Array, bool]: ...
    def symmetric_intervals(self, rows: Rows, confidence: float) -> tuple[Array, bool]: ...
    def randomised_intervals(self, rows: Rows, confidence: float, tau: Floats) -> Array: ...
    def draw(self, rows: Rows, levels: Floats) -> Array: ...
    def cdf_one(
        self,
        y: float,
        tau: float,
        y_hat: float,
        ratio: float | None,
        sigma: float | None,
        bin: int | None,
        /,
    ) -> float: ...
    def quantile_one(
        self,
        level: float,
        side: Side,
        y_hat: float,
        ratio: float | None,
        sigma: float | None,
        bin: int | None,
        /,
    ) -> float: ...
    def interval_one(
        self,
        confidence: float,
        y_hat: float,
        ratio: float | None,
        sigma: float | None,
        bin: int | None,
        /,
    ) -> tuple[float, float]: ...
