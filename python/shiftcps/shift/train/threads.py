"""Keep small numerical jobs on one thread.

The default model makes thousands of tiny BLAS and OpenMP calls. More threads gain little there,
and on a busy machine they wait for one another and take ten times as long.
"""

from __future__ import annotations

from functools import cache
from typing import Any

from threadpoolctl import ThreadpoolController

_controller = cache(ThreadpoolController)


def one_thread(*apis: str) -> Any:
    """Return a context that limits the "blas" or "openmp" libraries to one thread."""
    # A BLAS limit is process-wide. Saving one that a concurrent fit set would restore it for good.
    threaded = [
        library.filepath
        for library in _controller().lib_controllers
        if library.user_api in apis and library.num_threads > 1
    ]
    return _controller().select(filepath=threaded).limit(limits=1)
