"""Times two ways of doing the same job, in turns, so that both meet the same noise."""

import ctypes
import gc
import re
import tracemalloc
from collections.abc import Callable
from dataclasses import dataclass
from multiprocessing import get_context
from pathlib import Path
from time import perf_counter
from timeit import Timer
from typing import Any

#: Each side is timed for about this long, in up to `ROUNDS` turns.
SECONDS = 0.25
ROUNDS = 9


@dataclass(frozen=True)
class Case:
    """A job, done by shiftcps and by a rival. The ratio is the rival's time a unit over ours."""

    name: str
    ours: Callable[[], object]
    rival: Callable[[], object]
    rival_name: str = "NumPy"
    #: The least ratio that meets our goal. Under 1, it is a cap on our cost: 0.5 is "at most 2x".
    target: float = 2.0
    #: Rows or steps in one call of `ours`.
    units: int = 1
    #: Those in one call of `rival`, if it is too slow to be given as many.
    rival_units: int | None = None


@dataclass(frozen=True)
class Figure:
    """A measurement that is not a race, such as memory."""

    name: str
    text: str
    met: bool


def race(case: Case) -> tuple[float, float]:
    """Return our best seconds a unit, and the rival's."""
    timers, repeats, best = [], [], []
    for job in (case.ours, case.rival):
        started = perf_counter()
        job()
        once = perf_counter() - started
        timers.append(Timer(job))
        best.append(once if once > SECONDS else timers[-1].timeit(1))
        repeats.append(max(1, int(SECONDS / ROUNDS / best[-1])))
    for _ in range(max(2, min(ROUNDS, int(4 * SECONDS / max(best))))):
        for side, (timer, number) in enumerate(zip(timers, repeats, strict=True)):
            best[side] = min(best[side], timer.timeit(number) / number)
    return best[0] / case.units, best[1] / (case.rival_units or case.units)


def peak_bytes(job: Callable[[], object]) -> int:
    """Return the most memory that Python and NumPy hold for a job; Rust's own is not seen."""
    gc.collect()
    tracemalloc.start()
    try:
        job()
        return tracemalloc.get_traced_memory()[1]
    finally:
        tracemalloc.stop()


def _resident(field: str) -> int:
    """Read one of Linux's figures for this process's memory, in bytes."""
    return 1024 * int(re.findall(rf"{field}:\s*(\d+)", Path("/proc/self/status").read_text())[0])


def _peak_here(make: Callable[[], Any], job: Callable[[Any], object]) -> tuple[int, int]:
    inputs = make()
    ctypes.CDLL(None).malloc_trim(0)  # or the job could reuse freed memory unseen
    Path("/proc/self/clear_refs").write_text("5")  # forgets the peak so far
    before = _resident("VmRSS")
    job(inputs)
    return before, _resident("VmHWM")


def process_peak(make: Callable[[], Any], job: Callable[[Any], object]) -> tuple[int, int]:
    """Return a new process's resident bytes after `make()`, and its peak in `job` on that."""
    with get_context("spawn").Pool(1) as pool:
        return pool.apply(_peak_here, (make, job))


def duration(seconds: float) -> str:
    for unit, size in (("s", 1.0), ("ms", 1e-3), ("µs", 1e-6)):
        if seconds >= size:
            return f"{seconds / size:.3g} {unit}"
    return f"{seconds / 1e-9:.3g} ns"
