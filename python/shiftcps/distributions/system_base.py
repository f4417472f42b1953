"""What every system shares: its size, its engine, and saving."""

from __future__ import annotations

from abc import ABC, abstractmethod
from collections.abc import Hashable
from copy import copy
from functools import partial
from os import PathLike
from typing import Any, ClassVar, Self

from .. import _engine, _io
from .._inputs.labels import Labels
from .._typing import Backend, Given
from .calibration import Calibration

_KINDS: dict[str, type[System]] = {}


class System(ABC):
    """Calibrated scores, and a way to answer test rows from them. It never changes."""

    #: The tag of its part in a file.
    kind: ClassVar[str]

    def __init_subclass__(cls) -> None:
        if hasattr(cls, "kind"):
            _KINDS.setdefault(cls.kind, cls)

    @property
    @abstractmethod
    def calibration(self) -> Calibration:
        """The calibration rows' scores, ratios and bins."""

    def _fields(self) -> dict[str, Any]:
        """Return what a file must hold beside the calibration."""
        return {}

    @abstractmethod
    def _restore(self, calibration: Calibration, part: _io.Part) -> None:
        """Take a calibration, and the `_fields` of a part, which may hold anything."""

    def to_part(self) -> _io.Part:
        """Describe the system as plain data, for a file."""
        return _io.Part(self.kind, table=self.calibration.to_part(), **self._fields())

    @classmethod
    def from_part(cls, part: _io.Part, backend: Backend | None = None) -> Self:
        """Check and rebuild what `to_part` gave. `System` itself takes any kind."""
        part.expect(*([cls.kind] if hasattr(cls, "kind") else _KINDS))
        system: Any = object.__new__(cls if hasattr(cls, "kind") else _KINDS[part.kind])
        system._restore(Calibration.from_part(part.get("table", _io.Part), backend), part)
        return system  # type: ignore[no-any-return]

    def with_numbered_bins(self) -> Self:
        """Return a system whose bins are labelled by their positions in `bins`."""
        calibration = copy(self.calibration)
        calibration.labels = Labels(range(len(self.bins or ())))
        return self.from_part(_io.Part(self.kind, table=calibration.to_part(), **self._fields()))

    def save(self, path: str | PathLike[str]) -> None:
        """Write the system to a versioned ``.npz`` file that holds no pickle.

        The file is replaced in one step, so a reader finds the old system or the new one, whole.
        It holds every calibration row's score, ratio and bin.

        Parameters
        ----------
        path : str or path-like
            Used as given; no suffix is added.

        Examples
        --------
        >>> from tempfile import TemporaryDirectory
        >>> from shiftcps import PredictiveSystem
        >>> with TemporaryDirectory() as folder:
        ...     PredictiveSystem(range(1, 100)).save(f"{folder}/system.npz")
        ...     PredictiveSystem.load(f"{folder}/system.npz").interval_one(0.0)
        (5.0, 95.0)
        """
        _io.write(path, self.to_part())

    @classmethod
    def load(cls, path: str | PathLike[str], *, backend: Backend | None = None) -> Self:
        """Read a system of this class that `save` wrote, under either backend.

        Parameters
        ----------
        path : str or path-like
        backend : {"rust", "numpy"}, optional

        Raises
        ------
        ValueError
            If the file is truncated, corrupt, inconsistent, too large or from a newer release.
        """
        return _io.read(path, partial(cls.from_part, backend=_engine.resolve(backend)))

    @property
    def effective_sample_size(self) -> float:
        """How many unweighted rows the calibration set is worth: ``sum(w)**2 / sum(w**2)``.

        Examples
        --------
        >>> from shiftcps import PredictiveSystem
        >>> PredictiveSystem([1, 2, 3], likelihood_ratios=[1, 1, 0]).effective_sample_size
        2.0
        """
        return self.calibration.effective_sample_size

    @property
    def backend(self) -> Backend:
        """The engine in use: ``"rust"`` or ``"numpy"``."""
        return self.calibration.backend

    @property
    def given(self) -> Given:
        """Whether calibration had `ratios`, `sigmas` and `bins`, which test rows then need too."""
        return self.calibration.given

    @property
    def bins(self) -> tuple[Hashable, ...] | None:
        """The labels of the calibration's bins, or None if it had none."""
        labels = self.calibration.labels
        return None if labels is None else tuple(labels.codes)

    def __len__(self) -> int:
        return self.calibration.size

    def __repr__(self) -> str:
        names = ("weighted", "with sigmas", f"{len(self.bins or ())} bins")
        traits = [name for name, given in zip(names, self.given, strict=True) if given]
        return f"<{type(self).__name__}: {', '.join([f'{len(self)} rows', *traits, self.backend])}>"
