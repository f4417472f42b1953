"""Coverage of difficulties, bins, quantile models and class sets, on simulated data.

Each study maps a generator to a row of figures for each method. The tests run a few trials of each,
and `make bench-conditional` runs enough for docs/evidence.md.
"""

import argparse
import warnings
from collections.abc import Callable
from typing import Any

import numpy as np
from sklearn.compose import make_column_transformer
from sklearn.ensemble import GradientBoostingRegressor, RandomForestRegressor
from sklearn.linear_model import LinearRegression, LogisticRegression
from sklearn.pipeline import make_pipeline
from tqdm import trange

from shiftcps import (
    InsufficientCalibrationWarning,
    WeightedConformalClassifier,
    WeightedConformalQuantileRegressor,
    WeightedConformalRegressor,
)

Array = np.ndarray[Any, Any]
Figures = dict[str, list[float]]
SOURCE_SHARES, TARGET_SHARES = np.array([0.7, 0.2, 0.1]), np.array([0.2, 0.3, 0.5])


def covered(intervals: Array, y: Array) -> Array:
    return (intervals[:, 0] <= y) & (y <= intervals[:, 1])


def by_group(hits: Array, groups: Array) -> list[float]:
    return list(np.bincount(groups, hits) / np.bincount(groups))


def forest(trees: int = 20) -> RandomForestRegressor:
    return RandomForestRegressor(trees, min_samples_leaf=10, max_features=1, random_state=0)


def boosted(**options: Any) -> GradientBoostingRegressor:
    return GradientBoostingRegressor(
        n_estimators=20,
        learning_rate=0.3,
        max_depth=2,
        min_samples_leaf=50,
        random_state=0,
        **options,
    )


def blind(model: Any) -> Any:
    """Hide the last of three columns from a model, so that it cannot absorb a shift in it."""
    return make_pipeline(make_column_transformer(("passthrough", [0, 1])), model)


def tilt(X: Array) -> Array:
    """Return the likelihood ratio of a last column that moves from N(0, 1) to N(1, 1)."""
    return np.exp(X[:, 2])


def noise(X: Array) -> Array:
    return 10 ** X[:, 0]


def fifth(X: Array) -> Array:
    return (5 * X[:, 0]).astype(int)


def inputs(rng: np.random.Generator, rows: int, centre: float) -> Array:
    return np.column_stack([rng.random((rows, 2)), rng.normal(centre, size=rows)])


def varying_noise(rng: np.random.Generator) -> Figures:
    """Coverage in each fifth of a noise scale that varies tenfold, and the mean width."""
    X, X_test = inputs(rng, 4000, 0), inputs(rng, 4000, 0)
    y, y_test = (5 * x[:, 1] + noise(x) * rng.normal(size=len(x)) for x in (X, X_test))
    line, regressor = LinearRegression(), WeightedConformalRegressor
    methods = {
        "plain": regressor(line),
        "difficulty: the true scale": regressor(line, difficulty=noise),
        "difficulty: boosting": regressor(line, difficulty=boosted()),
        "difficulty: least squares": regressor(line, difficulty=line),
        "difficulty: knn_residuals": regressor(line, difficulty="knn_residuals"),
        "difficulty: knn_labels": regressor(line, difficulty="knn_labels"),
        "difficulty: knn_distance": regressor(line, difficulty="knn_distance"),
        "difficulty: ensemble, deep trees": regressor(
            forest().set_params(min_samples_leaf=1), difficulty="ensemble"
        ),
        "difficulty: ensemble, leaves of 10": regressor(forest(), difficulty="ensemble"),
        "five bins of a learnt difficulty": regressor(
            line, difficulty="knn_residuals", binning=("difficulty", 5)
        ),
        "quantile boosting": WeightedConformalQuantileRegressor(
            boosted(loss="quantile"), levels=[0.05, 0.5, 0.95]
        ),
    }
    figures = {}
    for name, model in methods.items():
        intervals = model.set_params(random_state=rng).fit(X, y).predict_interval(X_test)
        hits = covered(intervals, y_test)
        figures[name] = [*by_group(hits, fifth(X_test)), np.diff(intervals).mean()]
    return figures


def shifted_regression(rng: np.random.Generator) -> Figures:
    """Coverage under a shift, unweighted and weighted, and then weighted in each half of x0."""
    X, X_test = inputs(rng, 1600, 0), inputs(rng, 1000, 1)
    y, y_test = (
        5 * x[:, 1] + noise(x) * (x[:, 2] + rng.normal(size=len(x)) / 2) for x in (X, X_test)
    )
    line, regressor = blind(LinearRegression()), WeightedConformalRegressor
    methods = {
        "learnt difficulty": regressor(line, difficulty=blind(LinearRegression())),
        "ensemble difficulty": regressor(blind(forest()), difficulty="ensemble"),
        "bins: halves of x0": regressor(line, binning=lambda X: X[:, 0] > 0.5),
        "bins: halves of the prediction": regressor(line, binning=2),
        "out of bag": regressor(blind(forest()), calibration="oob"),
        "quantile boosting": WeightedConformalQuantileRegressor(
            blind(boosted(loss="quantile")), levels=[0.05, 0.95]
        ),
    }
    figures = {}
    for name, model in methods.items():
        plain, weighted = (
            covered(
                model.set_params(ratio=ratio, random_state=rng).fit(X, y).predict_interval(X_test),
                y_test,
            )
            for ratio in (None, tilt)
        )
        figures[name] = [plain.mean(), weighted.mean(), *by_group(weighted, X_test[:, 0] > 0.5)]
    return figures


def out_of_bag(rng: np.random.Generator) -> Figures:
    """Coverage without a shift, with no difficulty and with the trees' spread as one."""
    X, X_test = inputs(rng, 1000, 0), inputs(rng, 2000, 0)
    y, y_test = (5 * x[:, 1] + noise(x) * rng.normal(size=len(x)) for x in (X, X_test))
    return {
        f"{trees} trees": [
            WeightedConformalRegressor(forest(trees), difficulty=difficulty, calibration="oob")
            .fit(X, y)
            .evaluate(X_test, y_test)
            .coverage
            for difficulty in (None, "ensemble")
        ]
        for trees in (20, 100)
    }


def shifted_classes(rng: np.random.Generator) -> Figures:
    """Coverage under a covariate shift, unweighted and weighted, and the weighted sets' size."""
    X, X_test = inputs(rng, 2000, 0), inputs(rng, 1000, 1)
    # The last column blurs the classes, which the first one sets.
    y, y_test = (
        (5 * x[:, 0] + np.exp(x[:, 2]) * rng.normal(size=len(x)) / 3).clip(0, 4).astype(int)
        for x in (X, X_test)
    )
    methods: dict[str, Any] = {
        name: {"conformity": name} for name in ("hinge", "margin", "aps", "raps")
    }
    methods["hinge, class-conditional"] = {"class_conditional": True}
    methods["hinge, two bins"] = {"binning": 2}
    trained = blind(LogisticRegression(C=100)).fit(X[:1000], y[:1000])
    figures = {}
    for name, options in methods.items():
        plain, weighted = (
            WeightedConformalClassifier(trained, ratio=ratio, **options)
            .calibrate(X[1000:], y[1000:])
            .evaluate(X_test, y_test)
            for ratio in (None, tilt)
        )
        figures[name] = [plain.coverage, weighted.coverage, weighted.size]
    return figures


def shifted_labels(rng: np.random.Generator) -> Figures:
    """Coverage under a label shift, the sets' size, and the coverage of each class."""
    y, y_test = rng.choice(3, 4000, p=SOURCE_SHARES), rng.choice(3, 2000, p=TARGET_SHARES)
    X, X_test = (1.5 * np.eye(3)[each] + rng.normal(size=(len(each), 3)) for each in (y, y_test))
    methods: dict[str, Any] = {
        "unweighted": ({}, None),
        "known ratios": ({"ratio": TARGET_SHARES / SOURCE_SHARES}, None),
        "estimated ratios": ({}, X_test),
        "class-conditional": ({"class_conditional": True}, None),
    }
    figures = {}
    for name, (options, X_target) in methods.items():
        model = WeightedConformalClassifier(
            LogisticRegression(), shift="label", random_state=rng, **options
        )
        result = model.fit(X, y, X_target=X_target).evaluate(X_test, y_test)
        figures[name] = [result.coverage, result.size, *result.class_coverage]
    return figures


def repeat(
    study: Callable[[np.random.Generator], Figures], trials: int
) -> dict[str, tuple[Array, Array]]:
    """Return each method's mean figures over fresh data, and their standard errors."""
    rng = np.random.default_rng(0)
    with warnings.catch_warnings(action="ignore", category=InsufficientCalibrationWarning):
        runs = [study(rng) for _ in trange(trials, disable=None, leave=False)]
    tables = {name: np.array([run[name] for run in runs]) for name in runs[0]}
    return {
        name: (table.mean(axis=0), table.std(axis=0, ddof=1) / np.sqrt(trials))
        for name, table in tables.items()
    }


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--trials", type=int, default=50)
    trials = parser.parse_args().trials
    for study in (varying_noise, shifted_regression, out_of_bag, shifted_classes, shifted_labels):
        print(f"\n{study.__doc__} Standard errors are in brackets.\n")
        for name, figures in repeat(study, trials).items():
            cells = (f"{mean:.3f} ({error:.3f})" for mean, error in zip(*figures, strict=True))
            print(f"| {name} | {' | '.join(cells)} |", flush=True)


if __name__ == "__main__":
    main()
