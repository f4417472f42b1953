"""Makes each call on a stream whole, whatever threads, forks and interrupts do."""

from __future__ import annotations

import os
from threading import RLock
from weakref import WeakSet

from .._typing import Backend

#: Points that can be copied in the time of one step.
_STEP_COST = {"rust": 16, "numpy": 4096}
_locks: WeakSet[RLock] = WeakSet()
_registry = RLock()
_held: list[RLock] = []


def new_lock() -> RLock:
    """Return a lock that a fork waits for, so that the child finds no stream half changed."""
    with _registry:
        _locks.add(lock := RLock())
    return lock


def worth_a_copy(steps: int, points: int, backend: Backend) -> bool:
    """Say whether a batch is long enough to keep the old state for, in case it is stopped."""
    return steps * _STEP_COST[backend] > points


def _before_fork() -> None:
    _registry.acquire()
    _held.append(_registry)
    for lock in list(_locks):
        lock.acquire()
        _held.append(lock)


def _after_fork() -> None:
    for _ in range(len(_held)):
        _held.pop().release()


if hasattr(os, "register_at_fork"):  # Windows has no fork
    os.register_at_fork(
        before=_before_fork, after_in_parent=_after_fork, after_in_child=_after_fork
    )
