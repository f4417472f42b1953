"""ShiftRegressor beside MAPIE's CQR and a quantile forest, on real and simulated shifts.

The rivals ignore the shift. Scores are geometric means of ratios to a rival's, so lower is better.
"""

import argparse
import logging
import time
import warnings
from collections.abc import Callable, Iterator
from functools import partial
from typing import Any

import numpy as np
import pandas as pd
from lightgbm import LGBMRegressor
from mapie.regression import ConformalizedQuantileRegressor
from quantile_forest import RandomForestQuantileRegressor
from sklearn.compose import make_column_selector, make_column_transformer
from sklearn.impute import SimpleImputer
from sklearn.linear_model import Ridge
from sklearn.pipeline import make_pipeline
from sklearn.preprocessing import OneHotEncoder, StandardScaler
from threadpoolctl import threadpool_limits
from tqdm import tqdm

from shiftcps import ShiftRegressor, WeightedConformalRegressor

from .real_shifts import DATA, FRESH, KINDS, Task, load, shifted

LEVELS = np.linspace(0.05, 0.95, 19)
Answer = tuple[np.ndarray, np.ndarray | None]
lightgbm = partial(LGBMRegressor, n_jobs=1, random_state=0, verbose=-1)
forest = partial(
    RandomForestQuantileRegressor,
    max_features=0.5,
    max_samples_leaf=None,
    min_samples_leaf=5,
    random_state=0,
)


def ridge() -> Any:
    words = OneHotEncoder(handle_unknown="ignore"), make_column_selector(dtype_include="category")
    numbers = make_pipeline(SimpleImputer(), StandardScaler())
    return make_pipeline(make_column_transformer(words, remainder=numbers), Ridge())


def as_numbers(X: pd.DataFrame) -> np.ndarray:
    codes = {name: X[name].cat.codes for name in X.select_dtypes("category")}
    return np.nan_to_num(X.assign(**codes).to_numpy(float), nan=-1e9)


def by_shiftcps(make: Callable[[], Any], task: Task) -> Answer:
    model = make().set_params(random_state=0).fit(task.X, task.y, X_target=task.X_target)
    dist = model.predict_distribution(task.X_target)
    return dist.interval(0.9), dist.quantile(LEVELS, side="point")


def by_mapie(task: Task) -> Answer:
    X, trains = as_numbers(task.X), np.arange(len(task.y)) % 4 > 0
    model = ConformalizedQuantileRegressor(lightgbm(objective="quantile", alpha=0.5), 0.9)
    model.fit(X[trains], task.y[trains]).conformalize(X[~trains], task.y[~trains])
    return model.predict_interval(as_numbers(task.X_target))[1][..., 0], None


def by_forest(task: Task) -> Answer:
    model = forest().fit(as_numbers(task.X), task.y)
    quantiles = model.predict(as_numbers(task.X_target), quantiles=LEVELS.tolist())
    return quantiles[:, :: len(LEVELS) - 1], quantiles


MAPIE, FOREST, OURS = "MAPIE's CQR", "quantile-forest", "ShiftRegressor"
METHODS = {
    OURS: partial(by_shiftcps, lambda: ShiftRegressor(lightgbm())),
    "with ridge": partial(by_shiftcps, lambda: ShiftRegressor(ridge())),
    "exact, shape=True": partial(
        by_shiftcps, lambda: WeightedConformalRegressor(lightgbm(), shape=True)
    ),
    "exact": partial(by_shiftcps, lambda: WeightedConformalRegressor(lightgbm())),
    MAPIE: by_mapie,
    FOREST: by_forest,
}


def measures(task: Task, intervals: np.ndarray, quantiles: np.ndarray | None) -> dict[str, float]:
    """Score an answer. An infinite end costs as much as the source's most extreme label would."""
    y, (low, high) = task.y_target, intervals.T
    covers, is_bounded = (low <= y) & (y <= high), np.isfinite(intervals).all(axis=1)
    low = np.where(np.isfinite(low), low, high.clip(max=task.y.min()))
    high = np.where(np.isfinite(high), high, low.clip(min=task.y.max()))
    found = {
        "coverage": covers.mean(),
        "unbounded": np.mean(~is_bounded),
        "bounded coverage": covers[is_bounded].mean() if is_bounded.sum() >= 100 else np.nan,
        "interval": np.mean(high - low + 2 / 0.1 * np.abs(y - y.clip(low, high))),
    }
    if quantiles is not None:
        above = y[:, None] - np.nan_to_num(quantiles, neginf=task.y.min(), posinf=task.y.max())
        found["pinball"] = np.mean(above * (LEVELS - (above < 0)))
        by_prediction = np.array_split(covers[quantiles[:, 9].argsort(kind="stable")], 5)
        found |= {f"fifth {at}": each.mean() for at, each in enumerate(by_prediction)}
    return found


def simulations(seeds: int) -> Iterator[tuple[str, Task]]:
    """Shift towards rows whose errors are hard to learn from a thousand."""
    # name: (the target's means, the label given the inputs and standard normal noise)
    worlds = {
        "many causes": ([0.3] * 20, lambda x, e: x[0] + np.exp(x.sum(0) / 6) * e),
        "a corner": ([1, 1, 0, 0], lambda x, e: x[2] + (1 + 4 * ((x[0] > 1) & (x[1] > 1))) * e),
        "a bend": ([1.5, 0, 0, 0], lambda x, e: x[0].clip(0) ** 3 + x[1] + e),
        "a far tail": ([2, 0, 0, 0], lambda x, e: x[1] + (0.5 + x[0].clip(0) ** 2) * e),
    }
    for name, (means, label) in worlds.items():
        for seed in range(4 * seeds):
            rng, sides = np.random.default_rng(seed), []
            for rows, centre in ((1000, 0), (800, means)):
                X = pd.DataFrame(rng.normal(centre, size=(rows, len(means)))).add_prefix("x")
                sides += [X, label(X.to_numpy().T, rng.normal(size=rows))]
            yield name, Task(*sides)


def tasks(tables: dict[str, Any], seeds: int) -> Iterator[tuple[str, str, Task]]:
    """Yield each task with its study and its own name."""
    for name, table in tables.items():
        X, y = load(*table)
        for seed in range(seeds):
            for kind in KINDS:
                study = "No overlap" if kind == "beyond" else "Overlap"
                yield study, f"{name}, {kind}", shifted(X, y, kind, seed)
            yield "No shift", name, shifted(X, y, "none", seed)
            for kind in ("mild", "hard"):
                yield "300 rows", f"{name}, {kind}", shifted(X, y, kind, seed, n=300)
    yield from (("Simulated", *each) for each in simulations(seeds))


def compare(tables: dict[str, Any], seeds: int) -> None:
    records = [
        {"study": study, "task": name, "method": method, **measures(task, *answer(task))}
        for study, name, task in tqdm(list(tasks(tables, seeds)), leave=False, disable=None)
        for method, answer in METHODS.items()
        if study == "Overlap" or not method.startswith("exact")
    ]
    means = pd.DataFrame(records).groupby(["study", "method", "task"], sort=False).mean()
    print("| Study | Method | Interval score | Pinball loss | Coverage | Least |", end=" ")
    print("Least if bounded | Worst fifth | Unbounded |\n|---|---|" + "--:|" * 7)
    for (study, method), each in means.groupby(["study", "method"], sort=False):
        own, of = each.droplevel([0, 1]), partial(means.xs(study).xs, level="method")
        figures = [
            np.exp(np.log(own.interval / of(MAPIE).interval).mean()),
            np.exp(np.log(own.pinball / of(FOREST).pinball).mean()),
            own.coverage.mean(),
            own.coverage.min(),
            own["bounded coverage"].min(),
            own.filter(like="fifth").mean().min(),
        ]
        cells = ["" if np.isnan(figure) else f"{figure:.3f}" for figure in figures]
        print(f"| {study} | {method} | {' | '.join(cells)} | {own.unbounded.mean():.1%} |")


def seconds(fit: Callable[..., Any], *arguments: Any, **options: Any) -> float:
    start = time.process_time()
    fit(*arguments, **options)
    return time.process_time() - start


def fit_times() -> None:
    print("| CPU seconds to fit | Rows | Default model | LightGBM | quantile-forest |")
    print("|---|--:|--:|--:|--:|")
    cases = [
        (name, shifted(*load(*DATA[name]), "mild", 0, n=8000))
        for name in ("wages", "diamonds", "hotels", "deliveries")
    ]
    for rows in (10**4, 10**5, 10**6):
        X, noise = np.split(np.random.default_rng(0).normal(size=(rows + 10_000, 11)), [10], 1)
        X[rows:, :2] += 0.5
        y = X[:, 0] * X[:, 1] + X[:, 2] + np.exp(X[:, 0] / 2) * noise[:, 0]
        X = pd.DataFrame(X).add_prefix("x")
        cases.append(("ten normal columns", Task(X[:rows], y[:rows], X[rows:], y[rows:])))
    for name, (X, y, X_target, _) in cases:
        models = ShiftRegressor(random_state=0), ShiftRegressor(lightgbm(), random_state=0)
        cells = [f"{seconds(model.fit, X, y, X_target=X_target):.1f}" for model in models]
        cells.append(f"{seconds(forest().fit, as_numbers(X), y):.1f}" if len(y) <= 10**4 else "")
        print(f"| {name} | {len(y):,} | {' | '.join(cells)} |", flush=True)


if __name__ == "__main__":
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("study", choices=["fresh", "tuned", "time"], nargs="?", default="fresh")
    parser.add_argument("--seeds", type=int, default=3)
    arguments = parser.parse_args()
    warnings.showwarning = lambda *_: None  # The table counts the unbounded rows.
    logging.disable(logging.INFO)
    with threadpool_limits(1):
        if arguments.study == "time":
            fit_times()
        else:
            compare(FRESH if arguments.study == "fresh" else DATA, arguments.seeds)
