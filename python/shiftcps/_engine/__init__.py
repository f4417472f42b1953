"""Chooses between the Rust extension and its NumPy twin."""

import os
from functools import cache
from importlib import import_module
from importlib.util import find_spec
from typing import cast

from .._typing import Backend
from .protocol import Engine

_MODULES = {"rust": f"{__name__}._rust", "numpy": f"{__name__}.twin"}


def resolve(name: str | None, source: str = "backend") -> Backend:
    """Return the backend that `name` asks for, or the default one for None."""
    if name is None:
        return backend()
    if name not in _MODULES:
        raise ValueError(f"{source} must be 'rust' or 'numpy', got {name!r}")
    if name == "rust" and find_spec(_MODULES["rust"]) is None:
        raise ImportError(
            f"{source} is 'rust', but this installation of shiftcps has no compiled extension. "
            "Install a platform wheel, or use 'numpy'."
        )
    return cast(Backend, name)


@cache
def backend() -> Backend:
    """Name the engine that systems use by default.

    It is ``"rust"`` where the extension is installed and ``"numpy"`` elsewhere. Set the variable
    ``SHIFTCPS_BACKEND`` before the first use of shiftcps to force one.

    Returns
    -------
    {"rust", "numpy"}

    Examples
    --------
    >>> backend() in ("rust", "numpy")
    True
    """
    if forced := os.environ.get("SHIFTCPS_BACKEND"):
        return resolve(forced, "SHIFTCPS_BACKEND")
    return "numpy" if find_spec(_MODULES["rust"]) is None else "rust"


@cache
def load(name: Backend) -> Engine:
    """Import a backend."""
    return cast(Engine, import_module(_MODULES[name]))
