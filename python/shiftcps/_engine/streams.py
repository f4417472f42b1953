"""What both engines offer for streams. A state means the same to both.

The caller has checked every value, and keeps threads apart. A signal or a lack of memory may stop a
batch part of the way, so the caller keeps a copy to go back to. The extension never stops for a
signal in a batch of up to a sixteenth of the points held, and finds the room for one first.
"""

from __future__ import annotations

from typing import Any, Protocol, Self, TypeAlias

from .._typing import Array, Floats, Indices, Rows, Side

#: One test row: its prediction, ratio, sigma and bin code.
Row: TypeAlias = tuple[float, float | None, float | None, int | None]
#: Residuals, ratios and arrival times; the time now; the ratio and time of the point that weights
#: are measured against; and whether points have ratios, once that is settled.
TableState: TypeAlias = tuple[Array, Array, Indices, int, tuple[float, int], bool | None]
#: Each bet's capital and exponent, the number of steps, and the step of the alarm.
MartingaleState: TypeAlias = tuple[list[float], list[float], int, int | None]


class OnlineTable(Protocol):
    """Weighted residuals in order of size, under a window and decay."""

    def copy(self) -> OnlineTable:
        """Return an independent table."""

    def size(self) -> int:
        """Count the points held."""

    def weighted(self) -> bool | None:
        """Say whether points have ratios; None before the first."""

    def update(self, residual: float, ratio: float | None, /) -> None:
        """Learn one point."""

    def extend(self, residuals: Array, ratios: Floats | None) -> None:
        """Learn points, oldest first."""

    def cdf_one(self, y: float, tau: float, y_hat: float, ratio: float | None, /) -> float:
        """Return Q(y, tau) for one row."""

    def quantile_one(self, level: float, side: Side, y_hat: float, ratio: float | None, /) -> float:
        """Return a quantile for one row."""

    def interval_one(
        self, confidence: float, y_hat: float, ratio: float | None, /
    ) -> tuple[float, float]:
        """Return the central interval for one row."""

    def replay(
        self, y_hat: Array, ratios: Floats | None, y: Array, taus: Floats, confidence: float
    ) -> tuple[Array, Array]:
        """Return each row's Q(y, tau), (m,), and interval, (m, 2), before learning its label."""

    def points(self) -> tuple[Array, Array]:
        """Return the residuals, oldest first, and their ratios after decay."""

    def state(self) -> TableState:
        """Return all that later answers depend on."""

    def restore(self, state: TableState) -> None:
        """Take on a state."""


class Tracker(Protocol):
    """Levels that follow the errors of a `Table` or an `OnlineTable`."""

    @classmethod
    def of_intervals(cls, confidence: float, gamma: float | None) -> Self:
        """Start ACI, or DtACI where there is no `gamma`."""

    @classmethod
    def of_quantiles(cls, levels: Array, gamma: float) -> Self:
        """Start tracking increasing levels."""

    def levels(self) -> list[float]:
        """Return the intervals' one miss rate, or the quantiles' levels, as they are now."""

    def issue(self, table: Any, row: Row, /) -> list[float]:
        """Return one row's k bounds."""

    def update(self, table: Any, row: Row, y: float, issued: list[float], /) -> None:
        """Judge a label by the bounds issued for it. An online table learns it."""

    def replay(self, table: Any, rows: Rows, y: Array, delay: int) -> Array:
        """Return the (m, k) bounds, learning each label after `delay` more forecasts."""

    def state(self) -> list[float]:
        """Return all that later answers depend on, apart from the table."""

    def restore(self, state: list[float]) -> None:
        """Take on a state."""


class Martingale(Protocol):
    """Bets against uniform p-values."""

    def update(self, p_values: Array) -> Array:
        """Return the logarithm of the capital after each p-value, (m,)."""

    def log_value(self) -> float:
        """Return the logarithm of the capital."""

    def alarm_step(self) -> int | None:
        """Return the position of the p-value that raised the alarm."""

    def state(self) -> MartingaleState:
        """Return all that later answers depend on."""

    def restore(self, state: MartingaleState) -> None:
        """Take on a state."""


class Reference(Protocol):
    """A random sample of past residuals."""

    def copy(self) -> Reference:
        """Return an independent sample."""

    def size(self) -> int:
        """Count the residuals held."""

    def p_values(self, residuals: Array, draws: Array) -> Array:
        """Rank and add each residual. Its two draws, (m, 2), break ties and drop a point."""

    def residuals(self) -> Array:
        """Return those held, in order of size."""
