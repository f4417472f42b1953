"""Coverage of 90% intervals when the likelihood ratio is learnt from unlabelled target rows.

Each trial has 1,000 source rows, half to train a random forest and half to calibrate, and 400
target rows. Everything else is at its default. The exit status is 1 if a target is missed.

The three data sets are from the UCI Machine Learning Repository, as CSV files with a header:
Airfoil Self-Noise (Brooks, Pope and Marcolini, 1989), Abalone (Nash, Sellers, Talbot, Cawthorn and
Ford, 1994) and Wine Quality (Cortez, Cerdeira, Almeida, Matos and Reis, 2009). docs/evidence.md
lists their columns. A study whose file is not given is left out.
"""

from __future__ import annotations

import argparse
import sys
import warnings
from collections import Counter
from collections.abc import Callable
from dataclasses import dataclass
from pathlib import Path
from typing import Any, NamedTuple

import numpy as np
import pandas as pd
from numpy.random import Generator
from numpy.typing import NDArray
from sklearn.ensemble import HistGradientBoostingClassifier, RandomForestRegressor
from sklearn.frozen import FrozenEstimator
from sklearn.utils.parallel import Parallel, delayed

from shiftcps import (
    InsufficientCalibrationWarning,
    LikelihoodRatioEstimator,
    NoOverlapWarning,
    WeightedConformalRegressor,
)

N_SOURCE, N_TARGET = 1000, 400
Floats = NDArray[np.float64]
# The source rows and the target rows, each with its label in the last column.
Draw = Callable[[Generator], tuple[Floats, Floats]]


class Summary(NamedTuple):
    """Means over the trials."""

    unweighted: float
    coverage: float
    infinite: float
    effective_share: float
    no_overlap: float


@dataclass(frozen=True)
class Study:
    """A source of trials, and what their summary must show."""

    name: str
    draw: Draw
    met: Callable[[Summary], bool]
    classifier: Any = None


def corrected(result: Summary) -> bool:
    """Tell whether weighting mends coverage that fails without it."""
    return result.unweighted < 0.875 <= result.coverage <= 0.94 and result.infinite <= 0.05


def gaussian(
    width: int, move: Callable[[Floats], Floats], label: Callable[[Floats, Floats], Floats]
) -> Draw:
    """Draw standard normal features, `move` the target's, and `label` them given normal noise."""

    def draw(rng: Generator) -> tuple[Floats, Floats]:
        X = rng.normal(size=(N_SOURCE + N_TARGET, width))
        X[N_SOURCE:] = move(X[N_SOURCE:])
        rows = np.column_stack([X, label(X, rng.normal(size=len(X)))])
        return rows[:N_SOURCE], rows[N_SOURCE:]

    return draw


def airfoil(path: Path) -> Draw:
    """Resample the held-out rows in proportion to suction thickness over frequency."""
    frame = pd.read_csv(path)
    tilt = (frame.suction / frame.frequency).to_numpy()
    frame = frame.assign(frequency=np.log(frame.frequency), suction=np.log(frame.suction))
    rows = frame.to_numpy(float)

    def draw(rng: Generator) -> tuple[Floats, Floats]:
        source, pool = np.split(rng.permutation(len(rows)), [N_SOURCE])
        return rows[source], rows[rng.choice(pool, N_TARGET, p=tilt[pool] / tilt[pool].sum())]

    return draw


def groups(path: Path, column: str, source: str) -> Draw:
    """Take one group of rows as the source, and the rest as the target."""
    frame = pd.read_csv(path)
    is_source = (frame.pop(column) == source).to_numpy()
    rows = frame.to_numpy(float)
    return lambda rng: (
        rng.choice(rows[is_source], N_SOURCE, replace=False),
        rng.choice(rows[~is_source], N_TARGET, replace=False),
    )


def studies(paths: argparse.Namespace) -> list[Study]:
    """Return the synthetic studies, and those whose data were given."""
    # Tilting a standard normal by exp(b . x) moves its mean to b.
    kang_schafer = gaussian(
        4,
        lambda X: X + np.array([-1, 0.5, -0.25, -0.1]),
        lambda X, noise: 210 + X @ np.array([27.4, 13.7, 13.7, 13.7]) + noise,
    )
    variance = gaussian(
        5,
        lambda X: X * np.array([1.5, 1.5, 1, 1, 1]),
        lambda X, noise: X[:, 2] + (0.2 + (X[:, 0] ** 2 + X[:, 1] ** 2) / 2) * noise,
    )
    correlation = gaussian(
        5,
        lambda X: np.column_stack([X[:, 0], 0.8 * X[:, 0] + 0.6 * X[:, 1], X[:, 2:]]),
        lambda X, noise: X[:, 2] + np.exp(0.7 * (X[:, 0] * X[:, 1]).clip(-3, 3)) * noise,
    )
    still = gaussian(20, lambda X: X, lambda X, noise: X[:, 0] + noise)
    found = [
        Study("Kang-Schafer", kang_schafer, corrected),
        Study("Variance alone", variance, corrected),
        Study("Correlation alone", correlation, corrected),
        Study("No shift", still, lambda r: r.effective_share >= 0.9 and r.infinite == 0),
        Study(
            "No shift, boosted classifier",
            still,
            lambda r: r.infinite < 0.01,
            HistGradientBoostingClassifier(),
        ),
    ]
    if paths.airfoil:
        found.append(Study("Airfoil", airfoil(paths.airfoil), corrected))
    if paths.abalone:
        found.append(
            Study("Abalone", groups(paths.abalone, "sex", "I"), lambda r: r.coverage >= 0.87)
        )
    if paths.wine:
        found.append(
            Study("Wine", groups(paths.wine, "colour", "white"), lambda r: r.no_overlap == 1)
        )
    return found


def trial(study: Study, seed: int) -> tuple[Summary, str]:
    """Run one trial, and return its figures and its verdict."""
    warnings.simplefilter("ignore", InsufficientCalibrationWarning)
    warnings.simplefilter("ignore", NoOverlapWarning)
    source, target = study.draw(np.random.default_rng(seed))
    X, y, X_target, y_target = source[:, :-1], source[:, -1], target[:, :-1], target[:, -1]
    half = N_SOURCE // 2
    forest = FrozenEstimator(RandomForestRegressor(random_state=seed).fit(X[:half], y[:half]))
    ratio = None if study.classifier is None else LikelihoodRatioEstimator(study.classifier)
    plain = WeightedConformalRegressor(forest).calibrate(X[half:], y[half:])
    weighted = WeightedConformalRegressor(forest, ratio=ratio, random_state=seed)
    weighted.calibrate(X[half:], y[half:], X_target=X_target)

    def coverage(intervals: Floats) -> float:
        return float(np.mean((intervals[:, 0] <= y_target) & (y_target <= intervals[:, 1])))

    intervals, report = weighted.predict_interval(X_target), weighted.diagnose(X_target)
    figures = Summary(
        coverage(plain.predict_interval(X_target)),
        coverage(intervals),
        float(np.isinf(intervals).any(axis=1).mean()),
        report.effective_sample_size / half,
        report.verdict == "no overlap",
    )
    return figures, report.verdict


def main() -> int:
    """Print the table in Markdown."""
    parser = argparse.ArgumentParser(description=__doc__)
    for name in ("airfoil", "abalone", "wine"):
        parser.add_argument(f"--{name}", type=Path, metavar="CSV")
    parser.add_argument("--trials", type=int, default=100)
    parser.add_argument("--jobs", type=int, default=-1)
    options = parser.parse_args()

    print("| Study | Unweighted | Weighted | Infinite | Effective size | Verdicts | Target |")
    print("|---" * 7 + "|")
    missed = 0
    for study in studies(options):
        runs = Parallel(options.jobs)(delayed(trial)(study, seed) for seed in range(options.trials))
        figures, verdicts = zip(*runs, strict=True)
        mean = Summary(*np.mean(figures, axis=0))
        error = np.std([run.coverage for run in figures], ddof=1) / np.sqrt(options.trials)
        counts = ", ".join(f"{verdict} {n}" for verdict, n in Counter(verdicts).most_common())
        missed += not study.met(mean)
        print(
            f"| {study.name} | {mean.unweighted:.3f} | {mean.coverage:.3f} ± {error:.3f} "
            f"| {mean.infinite:.2%} | {mean.effective_share:.0%} | {counts} "
            f"| {'met' if study.met(mean) else 'MISSED'} |",
            flush=True,
        )
    return int(missed > 0)


if __name__ == "__main__":
    sys.exit(main())
