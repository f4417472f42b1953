"""The airfoil experiment of Tibshirani, Barber, Candes and Ramdas (2019).

Least squares with symmetric 90% intervals, on test rows that lean towards low frequencies and
thick boundary layers. The published coverages are means of 5,000 trials.
"""

from collections.abc import Sequence
from pathlib import Path

import numpy as np
from shifted_data import Floats, Sample, airfoil, airfoil_ratio, split
from sklearn.linear_model import LinearRegression, LogisticRegression
from sklearn.pipeline import make_pipeline
from sklearn.preprocessing import StandardScaler
from trials import SUMMARY, measure, parser, print_table, repeat, summarise

from shiftcps import LikelihoodRatioEstimator, WeightedConformalRegressor

PUBLISHED = {
    "No shift": "0.902",
    "Shift, unweighted": "0.822",
    "Shift, known ratio": "0.909",
    "Shift, ratio from logistic regression": "0.910",
}


def trial(data: Sample, rng: np.random.Generator, learn: bool) -> list[tuple[float, ...]]:
    training, calibration, unshifted, shifted = split(data, airfoil_ratio, rng)
    model = LinearRegression().fit(*training)
    plain = WeightedConformalRegressor(model).calibrate(*calibration)
    known = WeightedConformalRegressor(model, ratio=airfoil_ratio).calibrate(*calibration)
    arms = [(plain, unshifted), (plain, shifted), (known, shifted)]
    if learn:
        logistic = make_pipeline(StandardScaler(), LogisticRegression())
        ratio = LikelihoodRatioEstimator(logistic, random_state=rng)
        learnt = WeightedConformalRegressor(model, ratio=ratio)
        arms.append((learnt.calibrate(*calibration, X_target=shifted.X), shifted))
    return [measure(arm.predict_interval(X, 0.9, kind="symmetric"), y) for arm, (X, y) in arms]


def run(path: Path, trials: int, seed: int = 0, *, learn: bool = True) -> dict[str, Floats]:
    """Return each arm's measures, with a row for each trial."""
    data = airfoil(path)
    results = np.array(repeat(lambda rng: trial(data, rng, learn), trials, seed, "Airfoil"))
    return dict(zip(PUBLISHED, results.swapaxes(0, 1), strict=learn))


def main(arguments: Sequence[str] | None = None) -> None:
    command = parser(__doc__, trials=5000)
    command.add_argument("airfoil", type=Path, help="the airfoil data, as a CSV file")
    options = command.parse_args(arguments)
    if not options.airfoil.is_file():
        command.error(f"there is no file {options.airfoil}")
    arms = run(options.airfoil, options.trials, options.seed)
    print_table(
        f"Airfoil, least squares, symmetric 90% intervals, {options.trials:,} trials",
        ["Arm", "Published", *SUMMARY],
        [[name, PUBLISHED[name], *summarise(measures)] for name, measures in arms.items()],
    )


if __name__ == "__main__":
    main()
