"""CRPS and coverage on the shifted airfoil data, for each way to use the same 751 source rows.

The split systems train a random forest of 100 trees on 376 rows and calibrate on 375. The exit
status is 1 if cross-conformal CRPS exceeds 0.75 of crepes-weighted's, or covers less than 0.89.
Run it as `make bench-cross`, which puts the helpers in examples/ on the path.
"""

import sys
import warnings
from collections.abc import Iterator
from functools import partial
from pathlib import Path
from typing import Any, Self

import crepes_weighted
import numpy as np
from numpy.random import Generator
from shifted_data import Floats, Sample, airfoil, airfoil_ratio, split
from sklearn.base import BaseEstimator, RegressorMixin, clone
from sklearn.ensemble import RandomForestRegressor
from sklearn.gaussian_process.kernels import Matern
from sklearn.kernel_ridge import KernelRidge
from sklearn.pipeline import make_pipeline
from sklearn.preprocessing import StandardScaler
from trials import parser, print_table, repeat

from shiftcps import (
    CrossConformalRegressor,
    KernelRidgePredictionMachine,
    WeightedConformalRegressor,
)

RIVAL = "crepes-weighted, split"
CHECKED = 'Cross-conformal, `difficulty="ensemble"`'
MAX_RATIO, MIN_COVERAGE = 0.75, 0.89


class CorrectedForest(RegressorMixin, BaseEstimator):
    """A forest, plus a smooth fit to its out-of-bag errors."""

    def __init__(self, forest: RandomForestRegressor) -> None:
        self.forest = forest

    def fit(self, X: Floats, y: Floats) -> Self:
        self.forest_ = clone(self.forest).set_params(oob_score=True).fit(X, y)
        smoother = make_pipeline(StandardScaler(), KernelRidge(0.1, kernel=Matern(1.5)))
        self.smoother_ = smoother.fit(X, y - self.forest_.oob_prediction_)
        return self

    def predict(self, X: Floats) -> Floats:
        return self.forest_.predict(X) + self.smoother_.predict(X)


def rival(forest: Any, calibration: Sample, test: Sample) -> tuple[float, float]:
    system = crepes_weighted.ConformalPredictiveSystem().fit(
        calibration.y - forest.predict(calibration.X),
        likelihood_ratios=airfoil_ratio(calibration.X),
    )
    found = system.evaluate(
        forest.predict(test.X),
        test.y,
        likelihood_ratios=airfoil_ratio(test.X),
        confidence=0.9,
        metrics=["CRPS", "error"],
    )
    return found["CRPS"], 1 - found["error"]


def on_all_rows(source: Sample, forest: Any, scales: Floats) -> Iterator[tuple[str, Any]]:
    cross = partial(CrossConformalRegressor, ratio=airfoil_ratio, random_state=forest.random_state)
    yield "Cross-conformal", cross(forest).fit(*source)
    yield CHECKED, cross(forest, difficulty="ensemble").fit(*source)
    weights = np.sqrt(airfoil_ratio(source.X))
    yield "Cross-conformal, `sample_weight=√w`", cross(forest).fit(*source, sample_weight=weights)
    yield (
        "Cross-conformal, forest plus kernel correction",
        cross(CorrectedForest(forest)).fit(*source),
    )
    machine = KernelRidgePredictionMachine(0.003, kernel=Matern(2.5 * scales), ratio=airfoil_ratio)
    yield "Kernel ridge machine, no forest", machine.fit(*source)


def trial(data: Sample, rng: Generator) -> dict[str, tuple[float, float]]:
    training, calibration, _, test = split(data, airfoil_ratio, rng)
    calibration = calibration.take(slice(len(data.y) // 2 - len(training.y)))
    source = Sample(*map(np.concatenate, zip(training, calibration, strict=True)))
    forest = RandomForestRegressor(100, random_state=int(rng.integers(2**31)))
    trained = clone(forest).fit(*training)
    ours = WeightedConformalRegressor(trained, ratio=airfoil_ratio).calibrate(*calibration)
    found = {RIVAL: rival(trained, calibration, test)}
    for name, model in [("shiftcps, split", ours), *on_all_rows(source, forest, data.X.std(0))]:
        result = model.evaluate(*test)
        found[name] = result.crps, result.coverage
    return found


def with_error(values: Floats, digits: int) -> str:
    return f"{values.mean():.{digits}f} ± {values.std(ddof=1) / len(values) ** 0.5:.{digits}f}"


def main() -> None:
    command = parser(__doc__, trials=50)
    command.add_argument("path", type=Path, help="airfoil.csv")
    arguments = command.parse_args()
    if not arguments.path.exists():
        command.error(f"{arguments.path} is missing: set DATA to the folder with airfoil.csv")
    warnings.filterwarnings("ignore", "the no. of calibration examples")  # of infinite bounds
    one = partial(trial, airfoil(arguments.path))
    trials = repeat(one, arguments.trials, arguments.seed, "Airfoil")
    found = {name: np.array([each[name] for each in trials]).T for name in trials[0]}
    ratios = {name: crps.mean() / found[RIVAL][0].mean() for name, (crps, _) in found.items()}
    print_table(
        f"Means and standard errors over {len(trials)} trials",
        ["Method", "CRPS", "Ratio", "Coverage at 90%"],
        [
            [name, with_error(crps, 2), f"{ratios[name]:.2f}", with_error(coverage, 3)]
            for name, (crps, coverage) in found.items()
        ],
    )
    sys.exit(int(ratios[CHECKED] > MAX_RATIO or found[CHECKED][1].mean() < MIN_COVERAGE))


if __name__ == "__main__":
    main()
