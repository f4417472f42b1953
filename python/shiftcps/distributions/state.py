"""The function that pickles from release 0.1.0 refer to by name."""

from .calibration import from_state as from_state
