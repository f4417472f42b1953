"""What a covariate shift does to 90% intervals, and how ShiftRegressor and weights mend it."""

from collections.abc import Callable, Sequence

import numpy as np
from shifted_data import Floats, Sample, kang_schafer, kang_schafer_ratio
from sklearn.datasets import load_breast_cancer
from sklearn.linear_model import LinearRegression
from sklearn.neighbors import KNeighborsRegressor
from trials import SUMMARY, measure, parser, print_table, repeat, summarise

import shiftcps
from shiftcps import ShiftRegressor, WeightedConformalRegressor

METHODS = [
    "ShiftRegressor, given X_target",
    "Split conformal, ignoring the shift",
    "Weighted, known ratio",
    "Weighted, ratio learnt from X_target",
]


def compare(
    model: object,
    ratio: Callable[[Floats], Floats],
    source: Sample,
    target: Sample,
    rng: np.random.Generator,
) -> list[tuple[float, ...]]:
    """Fit on the source in each way, and measure on the target."""
    seed = int(rng.integers(2**31))
    options = {"calibration": 0.5, "random_state": seed}
    fitted = [
        ShiftRegressor(model, random_state=seed).fit(*source, X_target=target.X),
        WeightedConformalRegressor(model, **options).fit(*source),
        WeightedConformalRegressor(model, ratio=ratio, **options).fit(*source),
        WeightedConformalRegressor(model, **options).fit(*source, X_target=target.X),
    ]
    return [measure(each.predict_interval(target.X, 0.9), target.y) for each in fitted]


def simulated(rng: np.random.Generator) -> list[tuple[float, ...]]:
    source, target = kang_schafer(2000, rng), kang_schafer(400, rng, shifted=True)
    return compare(KNeighborsRegressor(), kang_schafer_ratio, source, target, rng)


def tumours() -> Sample:
    """Pair the ten mean measurements of a biopsy's cell nuclei with the area of its largest."""
    data = load_breast_cancer()
    return Sample(data.data[:, :10], data.data[:, list(data.feature_names).index("worst area")])


def larger_nuclei(X: Floats) -> Floats:
    return X[:, 0] ** 3


def real(data: Sample, rng: np.random.Generator) -> list[tuple[float, ...]]:
    source, pool = map(data.take, np.split(rng.permutation(len(data.y)), [380]))
    tilt = larger_nuclei(pool.X)
    target = pool.take(rng.choice(len(tilt), 150, p=tilt / tilt.sum()))
    return compare(LinearRegression(), larger_nuclei, source, target, rng)


def main(arguments: Sequence[str] | None = None) -> None:
    options = parser(__doc__, trials=30).parse_args(arguments)
    print(f"shiftcps on the {shiftcps.backend()} engine. Coverage should be at least 0.900.")
    data = tumours()
    studies = {
        "Kang-Schafer simulation, nearest neighbours": simulated,
        "Wisconsin biopsies shifted to larger nuclei, least squares": lambda rng: real(data, rng),
    }
    for name, trial in studies.items():
        results = np.array(repeat(trial, options.trials, options.seed, name)).swapaxes(0, 1)
        rows = [[method, *summarise(each)] for method, each in zip(METHODS, results, strict=True)]
        print_table(f"{name}, {options.trials} splits", ["Method", *SUMMARY], rows)


if __name__ == "__main__":
    main()
