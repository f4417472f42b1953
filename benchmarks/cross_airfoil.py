"""CRPS and coverage on the shifted airfoil data, for each way to use the same 751 source rows.

The split systems train a random forest of 100 trees on 376 rows and calibrate on 375.
Run it as `make bench-cross`, which puts the helpers in examples/ on the path.
"""

import warnings
from collections.abc import Iterator
from functools import partial
from pathlib import Path
from typing import Any

import crepes_weighted
import numpy as np
from numpy.random import Generator
from shifted_data import Floats, Sample, airfoil, airfoil_ratio, split
from sklearn.base import clone
from sklearn.ensemble import RandomForestRegressor
from trials import parser, print_table, repeat

from shiftcps import CrossConformalRegressor, WeightedConformalRegressor

RIVAL = "crepes-weighted, split"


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


def on_all_rows(source: Sample, forest: Any) -> Iterator[tuple[str, Any]]:
    cross = partial(CrossConformalRegressor, ratio=airfoil_ratio, random_state=forest.random_state)
    yield "Cross-conformal", cross(forest).fit(*source)
    yield (
        'Cross-conformal, `difficulty="ensemble"`',
        cross(forest, difficulty="ensemble").fit(*source),
    )
    weights = np.sqrt(airfoil_ratio(source.X))
    yield "Cross-conformal, `sample_weight=√w`", cross(forest).fit(*source, sample_weight=weights)


def trial(data: Sample, rng: Generator) -> dict[str, tuple[float, float]]:
    training, calibration, _, test = split(data, airfoil_ratio, rng)
    calibration = calibration.take(slice(len(data.y) // 2 - len(training.y)))
    source = Sample(*map(np.concatenate, zip(training, calibration, strict=True)))
    forest = RandomForestRegressor(100, random_state=int(rng.integers(2**31)))
    trained = clone(forest).fit(*training)
    ours = WeightedConformalRegressor(trained, ratio=airfoil_ratio).calibrate(*calibration)
    found = {RIVAL: rival(trained, calibration, test)}
    for name, model in [("shiftcps, split", ours), *on_all_rows(source, forest)]:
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


if __name__ == "__main__":
    main()
