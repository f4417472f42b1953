"""What both engines offer. Arrays are C-ordered, and their values have been checked."""

from __future__ import annotations

from typing import TYPE_CHECKING, Any, Protocol, TypeAlias

from .._typing import Array, Codes, Floats, Indices, Mask, Side

#: Test rows: predictions (m,), ratios, sigmas and bin codes (m,) or (1,).
Rows: TypeAlias = tuple[Array, Floats | None, Floats | None, Codes | None]
#: Several folds' sorted scores, the weight at or before each within its fold, and the folds' edges.
Runs: TypeAlias = tuple[Array, Array, Indices]
#: A ridge fit's labels, residuals, one minus its leverages, and the distance that counts as a tie.
Training: TypeAlias = tuple[Array, Array, Array, float]

if TYPE_CHECKING:
    from collections.abc import Callable

    from . import streams


class Table(Protocol):
    """Sorted scores with cumulative weights, for each bin. An unknown code is an empty bin."""

    def points(self) -> tuple[Array, Array, Indices]:
        """Return scores and ratios in stable order of bin and score, and the bins' edges."""

    def cdf(self, rows: Rows, y: Floats, tau: Floats) -> Array:
        """Return Q(y, tau): (m,), or (m, k) for `y` of shape (m, k) or (1, k)."""

    def crps(self, rows: Rows, y: Floats) -> Array:
        """Return the CRPS of the renormalised scores, (m,)."""

    def quantiles(self, rows: Rows, levels: Floats, side: Side) -> tuple[Array, bool]:
        """Return the (m, k) quantiles at k levels, and whether all are finite."""

    def intervals(self, rows: Rows, confidence: float) -> tuple[Array, bool]:
        """Return the (m, 2) central intervals, and whether all are finite."""

    def symmetric_intervals(self, rows: Rows, confidence: float) -> tuple[Array, bool]:
        """As `intervals`, centred on the predictions, for a table of absolute scores."""

    def randomised_intervals(self, rows: Rows, confidence: float, tau: Floats) -> Array:
        """Return the (m, 2) first and last labels whose Q(y, tau) is central."""

    def draw(self, rows: Rows, levels: Floats) -> Array:
        """Return the point quantile at each cell's own level, shaped as for `cdf`."""

    # The single-row queries check their own input, and raise ValueError or TypeError.

    def cdf_one(
        self, y: float, tau: float, y_hat: float,
        ratio: float | None, sigma: float | None, bin: int | None, /,
    ) -> float:  # fmt: skip
        """Return Q(y, tau) for one row."""

    def quantile_one(
        self, level: float, side: Side, y_hat: float,
        ratio: float | None, sigma: float | None, bin: int | None, /,
    ) -> float:  # fmt: skip
        """Return a quantile for one row."""

    def interval_one(
        self, confidence: float, y_hat: float,
        ratio: float | None, sigma: float | None, bin: int | None, /,
    ) -> tuple[float, float]:  # fmt: skip
        """Return the central interval for one row."""


class Pairs(Protocol):
    """The rounded sums over all pairs from two samples, each weighing the product of its weights.

    Queries and answers are vectors of one length. Memory is linear in the samples' sizes.
    """

    def weight_up_to(self, limits: Array) -> Array:
        """Return the weight of the pairs whose sum is at most each limit."""

    def select(self, targets: Array) -> Array:
        """Return the least sum at which `weight_up_to` reaches each target, or else the largest."""

    def least_share(self, limits: Array, tests_a: Array, tests_b: Array) -> Array:
        """Return the least, over pairs above each limit, of the larger of the members' shares.

        A share is ``(weight before the member + test) / (its sample's weight + test)``. Without
        such a pair, the answer is 1.
        """


class Walker(Protocol):
    """A checked tree ensemble, ready for (m, columns) cells."""

    def sums(self, cells: Array) -> Array:
        """Return the (m, width) sums of the rows' leaves, added in the order of the trees."""

    def leaves(self, cells: Array) -> Indices:
        """Return the (m, trees) leaves that the rows reach."""


class Server(Protocol):
    """An exported estimator, for single rows. Any row that it refuses goes the way of a batch."""

    def interval(self, row: Any, confidence: float, given: Any, /) -> tuple[float, float]:
        """Return the central interval. `given` holds the outputs, ratio, sigma and bin, or None."""

    def set(self, row: Any, confidence: float, given: Any, /) -> Mask:
        """Return the (classes,) set."""


class Engine(Protocol):
    """A backend's module."""

    @property
    def Table(self) -> Callable[[Array, Array | None, Codes | None, bool], Table]:
        """Build a table from scores, ratios, bin codes, and whether test rows have sigmas."""

    @property
    def Pairs(self) -> Callable[[tuple[Array, Array], tuple[Array, Array]], Pairs]:
        """Pair two samples, each of increasing values and their positive weights."""

    @property
    def Walker(self) -> Callable[[Any], Walker]:
        """Check the arrays of a ``shiftcps._trees.Trees``, which may be hostile."""

    @property
    def Compiled(self) -> Callable[[Any], Callable[..., Array]] | None:
        """Compile a ``shiftcps._trees.CellFunction``. The twin has none, as each is its own."""

    @property
    def Server(self) -> Callable[[Any, list[Any], Callable[[int, Any], float]], Server] | None:
        """Build one from a file's root, the columns' keys and a converter of unusual values."""

    @property
    def OnlineTable(self) -> Callable[[int | None, float], streams.OnlineTable]:
        """Build an empty table for a stream from its window and decay."""

    @property
    def Tracker(self) -> type[streams.Tracker]:
        """Levels that follow drift."""

    @property
    def Martingale(self) -> Callable[[float], streams.Martingale]:
        """Start a martingale from its false-alarm rate."""

    @property
    def Reference(self) -> Callable[[int], streams.Reference]:
        """Build an empty sample of up to this many residuals."""

    def checked(self, object: Any, low: float, high: float, copy: bool) -> Array | None:
        """Return a plain contiguous float64 vector within [low, high], or a copy; else None."""

    def ridge_atoms(
        self, training: Training, influences: Array, predictions: Array, inflations: Array
    ) -> Array:
        """Return the (m, n) atoms of a full conformal ridge fit; see ``src/atoms/ridge.rs``."""

    def listed_cdf(
        self, atoms: Array, weights: Array, total: float, test: Floats, y: Array, tau: Floats
    ) -> Array:
        """Return Q(y, tau) of (m, n) atoms with n weights, for `y` of shape (m, k) or (1, k)."""

    def listed_quantiles(
        self, atoms: Array, weights: Array, total: float, test: Floats, levels: Array, side: Side
    ) -> Array:
        """Return quantiles of (m, n) atoms with n weights, at levels of shape (m, k) or (1, k)."""

    def listed_crps(self, atoms: Array, weights: Array, y: Array) -> Array:
        """Return the CRPS of (m, n) atoms. Weights are (n,) or (m, n), and a row's sum to one."""

    def pooled_quantiles(
        self,
        runs: Runs,
        y_hat: Array,
        sigmas: Array | None,
        shares: Array | None,
        test: Floats,
        levels: Array,
        side: Side,
    ) -> Array:
        """As `listed_quantiles`, for runs that are moved, scaled and weighted by (K, m) arrays."""

    def sorted_rows(self, blocks: list[Array]) -> Array:
        """Join matrices side by side, and sort each row of the result."""

    def knot_scores(
        self, knots: Array, levels: Array, typical_width: float, least_width: float, y: Array
    ) -> Array:
        """Return the (m, w) levels of (m, w) or (1, w) labels among (m, k) sorted knots."""

    def knot_labels(
        self,
        knots: Array,
        levels: Array,
        typical_width: float,
        least_width: float,
        scores: Array,
        outward: Array,
    ) -> Array:
        """Invert `knot_scores`, rounding each column down, up or not as `outward` is -1, 1 or 0."""
