"""The main job again, with the engine held to one thread."""

import os
from collections.abc import Iterator
from unittest.mock import patch

from ..harness import Case
from ..workload import Workload
from .batches import MILLION, calibration, queries


def cases() -> Iterator[Case]:
    with patch.dict(os.environ, SHIFTCPS_NUM_THREADS="1"):
        for n in (10**3, 10**5, MILLION):
            yield from queries(Workload(n, MILLION), (2, 2))
        yield calibration(Workload(MILLION, 0))
