"""Choosing each row's action by its expected utility."""

from collections.abc import Callable, Iterable
from dataclasses import dataclass
from typing import Any

import numpy as np
from numpy.typing import ArrayLike

from .._inputs import floats
from .._typing import Array, Indices
from .base import PredictiveDistribution
from .summaries import elementwise


@dataclass(frozen=True, eq=False)
class Decision:
    """Each row's best action, as `decide` finds it.

    Attributes
    ----------
    action : ndarray of shape (m,)
        The best action; the first, if several are equally good. It is None for a row without
        atoms, such as one in a bin that calibration never saw.
    index : ndarray of shape (m,)
        Its position among the actions; -1 for a row without atoms.
    expected_utility : ndarray of shape (m,)
        Its expected utility; NaN for a row without atoms.
    utilities : ndarray of shape (m, k)
        The expected utility of every action.
    """

    action: np.ndarray[Any, Any]
    index: Indices
    expected_utility: Array
    utilities: Array


def decide(
    distribution: PredictiveDistribution,
    actions: Iterable[Any],
    utility: Callable[..., ArrayLike],
    *args: ArrayLike,
) -> Decision:
    """Find the action with the greatest expected utility for each row.

    The expectations are those of `PredictiveDistribution.expect`: exact over each row's atoms, and
    without its `test_mass`. They carry no guarantee, and say little where that mass is large. The
    time is in proportion to rows times atoms times actions.

    Parameters
    ----------
    distribution : PredictiveDistribution
        Of m rows.
    actions : iterable of k values
        Numbers, names or any other objects.
    utility : callable
        ``utility(action, y, *args)`` takes one action and an array of labels, and gives what the
        action is worth under each, or one number for all. Minus infinity rules an action out. It
        must not write to the labels.
    *args : array-like of shape (m,)
        Numbers for each row, such as prices, which `utility` receives ready to broadcast.

    Returns
    -------
    Decision

    Examples
    --------
    >>> from shiftcps import PredictiveSystem
    >>> demand = PredictiveSystem([-10, 0, 10]).predict([20, 30])
    >>> def profit(stock, sold):
    ...     return 6 * sold.clip(max=stock) - stock
    >>> best = decide(demand, [10, 20, 30, 40, 50], profit)
    >>> best.action, best.expected_utility
    (array([30, 40]), array([ 90., 140.]))
    """
    if not isinstance(distribution, PredictiveDistribution):
        raise TypeError(
            f"distribution must be a PredictiveDistribution, got {type(distribution).__name__}"
        )
    choices = _choices(actions)
    rows = len(distribution)
    columns = [floats.vector(arg, "args", floats.NUMBER, rows=rows) for arg in args]
    worths = [elementwise(utility, "utility", action) for action in choices]
    utilities = distribution._summary(distribution._expect_each(worths, *columns).T.copy())
    index = utilities.argmax(axis=1)  # that of a NaN, if there is one
    best, action = utilities[np.arange(rows), index], _as_array(choices)[index]
    if (undefined := np.isnan(best)).any():
        if (wrong := undefined & ~np.isnan(distribution._mean())).any():
            row = wrong.argmax()
            raise ValueError(
                f"the expected utility of the action {choices[index[row]]!r:.60} is nan for row "
                f"{row}: utility must be a number at every label"
            )
        action, index = action.astype(object), np.where(undefined, -1, index)
        action[undefined] = None
    return Decision(action, index, best, utilities)


def _choices(actions: Any) -> list[Any]:
    if isinstance(actions, str | bytes) or not np.iterable(actions):
        raise ValueError(f"actions must be a collection of actions, got {actions!r:.60}")
    if not (choices := list(actions)):
        raise ValueError("actions is empty: there is nothing to choose from")
    return choices


def _as_array(choices: list[Any]) -> np.ndarray[Any, Any]:
    """Hold numbers as numbers, and anything else unchanged."""
    if all(isinstance(action, int | float | np.number | np.bool_) for action in choices):
        return np.array(choices)
    return np.fromiter(choices, object, len(choices))
