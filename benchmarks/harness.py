"""Times two ways of doing the same job, in turns, so that both meet the same noise."""

import os
from collections.abc import Callable
from dataclasses import dataclass
from time import perf_counter
from timeit import Timer
from typing import Any
from unittest.mock import patch

import numpy as np
from threadpoolctl import threadpool_limits

Job = Callable[[], Any]

#: Each side is timed for about this long, in up to `ROUNDS` turns.
SECONDS = 0.4
ROUNDS = 9


def same(ours: Any, theirs: Any) -> bool:
    """Whether two answers have one shape, and are equal but for rounding."""
    return np.shape(ours) == np.shape(theirs) and np.allclose(ours, theirs, rtol=1e-9, atol=1e-9)


@dataclass(frozen=True)
class Case:
    """A job, done by shiftcps and by a rival on the same rows."""

    name: str
    ours: Job
    #: One way to do the job, or several, of which the fastest counts.
    rival: Job | tuple[Job, ...]
    rival_name: str = "NumPy"
    #: Given our first answer and the rival's, says whether they did the same job.
    agree: Callable[[Any, Any], bool] = same
    #: The limit for both sides: the engine, OpenMP and BLAS.
    threads: int = 1
    #: Calls that a job makes in a loop. Times are for one of them.
    calls: int = 1


def race(case: Case) -> tuple[float, float]:
    """Check that the sides agree, and return our best seconds for a call, and the rival's."""
    jobs = [case.ours, *(case.rival if isinstance(case.rival, tuple) else [case.rival])]
    limit = patch.dict(os.environ, SHIFTCPS_NUM_THREADS=str(case.threads))
    with limit, threadpool_limits(case.threads):
        answers, best = [], []
        for job in jobs:
            started = perf_counter()
            answers.append(job())
            best.append(perf_counter() - started)
        if not all(case.agree(answers[0], theirs) for theirs in answers[1:]):
            raise AssertionError(f"{case.name}: shiftcps and {case.rival_name} disagree")
        del answers
        for _ in range(max(1, min(ROUNDS, int(4 * SECONDS / max(best))))):
            for side, job in enumerate(jobs):
                number = max(1, int(SECONDS / ROUNDS / best[side]))
                best[side] = min(best[side], Timer(job).timeit(number) / number)
    return best[0] / case.calls, min(best[1:]) / case.calls


def count(number: int) -> str:
    """Write a number of rows, a large power of ten as one."""
    digits = str(number)
    if number >= 1000 and digits.rstrip("0") == "1":
        return "10" + "⁰¹²³⁴⁵⁶⁷⁸⁹"[len(digits) - 1]
    return f"{number:,}"


def duration(seconds: float) -> str:
    seconds = float(f"{seconds:.3g}")
    for unit, size in (("s", 1.0), ("ms", 1e-3), ("µs", 1e-6)):
        if seconds >= size:
            return f"{seconds / size:.3g} {unit}"
    return f"{seconds / 1e-9:.3g} ns"
