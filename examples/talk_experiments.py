"""The experiments of Jonkers et al. (2024), on conformal predictive systems under covariate shift.

A random forest of 100 trees with central 80% intervals, on Kang and Schafer's simulation and, if
its file is given, on the airfoil data; then the uniformity of the p-values. The published
coverages are read off plots of 1,000 trials.
"""

from collections.abc import Callable, Sequence
from pathlib import Path

import numpy as np
from scipy.stats import kstest
from shifted_data import (
    Floats,
    Sample,
    airfoil,
    airfoil_ratio,
    kang_schafer,
    kang_schafer_ratio,
    split,
)
from sklearn.ensemble import RandomForestRegressor
from trials import SUMMARY, measure, parser, print_table, repeat, summarise

from shiftcps import PredictiveDistribution, PredictiveSystem

ARMS = ["No shift", "Shift, unweighted", "Shift, weighted", "No shift, effective size"]
PUBLISHED = {
    "Kang-Schafer": ["0.81", "0.73", "0.82", "-"],
    "Airfoil": ["0.81", "0.68", "0.83", "-"],
}
PUBLISHED_KS = ["0.007", "0.080", "0.007", "-"]
CONFIDENCE = 0.8
#: The p-values taken from each forest. Each has a calibration set and a test row of its own.
DRAWS = 50

Ratio = Callable[[Floats], Floats]


def forest(training: Sample, rng: np.random.Generator) -> RandomForestRegressor:
    return RandomForestRegressor(100, random_state=rng.integers(2**31)).fit(*training)


def four_arms(
    residuals: Floats, ratios: Floats, y_hat: Sequence[Floats], test_ratios: Floats
) -> list[PredictiveDistribution]:
    """Return the distributions of `ARMS`, given predictions for unshifted and shifted rows."""
    unshifted, shifted = y_hat
    plain = PredictiveSystem(residuals)
    weighted = PredictiveSystem(residuals, likelihood_ratios=ratios)
    # As few unweighted rows as the weighted ones are worth, to show what that alone costs.
    reduced = PredictiveSystem(residuals[: round(weighted.effective_sample_size)])
    return [
        plain.predict(unshifted),
        plain.predict(shifted),
        weighted.predict(shifted, likelihood_ratios=test_ratios),
        reduced.predict(unshifted),
    ]


def coverage_trial(data: Sample, ratio: Ratio, rng: np.random.Generator) -> list[list[float]]:
    training, calibration, unshifted, shifted = split(data, ratio, rng)
    model = forest(training, rng)
    residuals = calibration.y - model.predict(calibration.X)
    y_hat = [model.predict(unshifted.X), model.predict(shifted.X)]
    arms = four_arms(residuals, ratio(calibration.X), y_hat, ratio(shifted.X))
    results = []
    for dist, (_, y) in zip(arms, [unshifted, shifted, shifted, unshifted], strict=True):
        randomised = measure(dist.interval(CONFIDENCE, tau=rng.random(len(y))), y)[0]
        results.append([*measure(dist.interval(CONFIDENCE), y), randomised, dist.crps(y).mean()])
    return results


def uniformity_trial(rng: np.random.Generator) -> Floats:
    """Return `DRAWS` p-values for each arm. Those sharing a calibration set would be dependent."""
    model = forest(kang_schafer(1125, rng), rng)
    X, y = kang_schafer(375 * DRAWS, rng)
    residuals = (y - model.predict(X)).reshape(DRAWS, -1)
    ratios = kang_schafer_ratio(X).reshape(DRAWS, -1)
    unshifted, shifted = kang_schafer(DRAWS, rng), kang_schafer(DRAWS, rng, shifted=True)
    y_hat = np.column_stack([model.predict(unshifted.X), model.predict(shifted.X)])
    labels = np.column_stack([unshifted.y, shifted.y, shifted.y, unshifted.y])
    p_values = np.empty((DRAWS, len(ARMS)))
    for draw, test_ratio in enumerate(kang_schafer_ratio(shifted.X)):
        arms = four_arms(residuals[draw], ratios[draw], y_hat[draw], test_ratio)
        for arm, dist in enumerate(arms):
            p_values[draw, arm] = dist.p_value(labels[draw, arm], random_state=rng)[0]
    return p_values


def print_coverage(name: str, results: Floats) -> None:
    rows = []
    for arm, published, each in zip(ARMS, PUBLISHED[name], results.swapaxes(0, 1), strict=True):
        randomised, crps = each[:, 3:].mean(axis=0)
        rows.append([arm, published, *summarise(each[:, :3]), f"{randomised:.3f}", f"{crps:.2f}"])
    print_table(
        f"{name}, central {CONFIDENCE:.0%} intervals, {len(results):,} trials",
        ["Arm", "Published", *SUMMARY, "Randomised coverage", "CRPS"],
        rows,
    )


def print_uniformity(p_values: Floats) -> None:
    tests = [kstest(column, "uniform") for column in p_values.T]
    print_table(
        f"Kang-Schafer, KS distance from uniform of {len(p_values):,} p-values (published: 10,000)",
        ["Arm", "Published", "KS distance", "p-value of the KS test"],
        [
            [arm, published, f"{test.statistic:.3f}", f"{test.pvalue:.2g}"]
            for arm, published, test in zip(ARMS, PUBLISHED_KS, tests, strict=True)
        ],
    )


def main(arguments: Sequence[str] | None = None) -> None:
    command = parser(__doc__, trials=200)
    command.add_argument("airfoil", nargs="?", type=Path, help="the airfoil data, as a CSV file")
    options = command.parse_args(arguments)
    experiments = {
        "Kang-Schafer": lambda rng: coverage_trial(kang_schafer(2000, rng), kang_schafer_ratio, rng)
    }
    if options.airfoil:
        if not options.airfoil.is_file():
            command.error(f"there is no file {options.airfoil}")
        data = airfoil(options.airfoil)
        experiments["Airfoil"] = lambda rng: coverage_trial(data, airfoil_ratio, rng)
    for name, trial in experiments.items():
        print_coverage(name, np.array(repeat(trial, options.trials, options.seed, name)))
    print_uniformity(np.vstack(repeat(uniformity_trial, options.trials, options.seed, "p-values")))


if __name__ == "__main__":
    main()
