"""Data sets with a known covariate shift, and the split that the published experiments use."""

from collections.abc import Callable
from pathlib import Path
from typing import NamedTuple

import numpy as np
from numpy.typing import NDArray

Floats = NDArray[np.float64]

#: Tilting a standard normal by ``exp(x @ b)`` moves its mean to ``b``.
KANG_SCHAFER_TILT = np.array([-1.0, 0.5, -0.25, -0.1])


class Sample(NamedTuple):
    X: Floats
    y: Floats

    def take(self, rows: NDArray[np.int64] | slice) -> "Sample":
        return Sample(self.X[rows], self.y[rows])


class Trial(NamedTuple):
    training: Sample
    calibration: Sample
    unshifted: Sample
    shifted: Sample


def kang_schafer(rows: int, rng: np.random.Generator, *, shifted: bool = False) -> Sample:
    """Draw from the linear model of Kang and Schafer (2007), or from its shifted population."""
    X = rng.normal(size=(rows, 4)) + shifted * KANG_SCHAFER_TILT
    return Sample(X, 210 + X @ [27.4, 13.7, 13.7, 13.7] + rng.normal(size=rows))


def kang_schafer_ratio(X: Floats) -> Floats:
    return np.exp(X @ KANG_SCHAFER_TILT)


def airfoil(path: Path) -> Sample:
    """Read Airfoil Self-Noise (Brooks, Pope and Marcolini, 1989; doi:10.24432/C5VW2C, CC BY 4.0).

    The file is a CSV with a header, and the columns in their published order: frequency, angle,
    chord, velocity, suction thickness and sound level. Frequency and suction are put on log scales.
    """
    table = np.loadtxt(path, delimiter=",", skiprows=1, ndmin=2)
    if table.shape[1] != 6:
        raise ValueError(f"{path} has {table.shape[1]} columns, but the airfoil data have 6")
    table[:, [0, 4]] = np.log(table[:, [0, 4]])
    return Sample(table[:, :5], table[:, 5])


def airfoil_ratio(X: Floats) -> Floats:
    return np.exp(X[:, 4] - X[:, 0])


def split(data: Sample, ratio: Callable[[Floats], Floats], rng: np.random.Generator) -> Trial:
    """Give a quarter of the rows to training, a quarter to calibration and half to a test pool.

    The shifted test set is a quarter of the pool's size, drawn from it with replacement and in
    proportion to `ratio`.
    """
    quarter = round(len(data.y) / 4)
    parts = np.split(rng.permutation(len(data.y)), [quarter, 2 * quarter])
    training, calibration, pool = map(data.take, parts)
    tilt = ratio(pool.X)
    drawn = rng.choice(len(tilt), round(len(tilt) / 4), p=tilt / tilt.sum())
    return Trial(training, calibration, pool, pool.take(drawn))
