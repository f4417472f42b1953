"""Label-free scores, tuning, probabilities and sets on real shifts, and each promise in simulation.

Run it as `make bench-acting`. For NannyML's row, install it in an environment of its own and pass
that interpreter as `--nannyml`.
"""

import argparse
import json
import subprocess
import warnings
from collections.abc import Iterator
from pathlib import Path
from typing import Any

import numpy as np
import pandas as pd
from lightgbm import LGBMClassifier, LGBMRegressor
from scipy.special import expit, ndtr
from sklearn.calibration import CalibratedClassifierCV
from sklearn.model_selection import GridSearchCV, ParameterGrid

import shiftcps

from .baseline import Array
from .real_shifts import DATA, FRESH, KINDS, Task, load, shifted
from .suites.acting import Echo
from .workload import Column

QUIET = {"verbose": -1, "n_jobs": 1, "random_state": 0}
Row = dict[str, Any]


def tasks(data: dict[str, Any], seeds: int) -> Iterator[tuple[Row, Task]]:
    for name, spec in data.items():
        X, y = load(*spec)
        for kind in KINDS[:4]:  # those with overlap
            for seed in range(seeds):
                yield {"data": name, "kind": kind, "seed": seed}, shifted(X, y, kind, seed)


def estimated(model: Any, task: Task, metric: str, truth: float) -> Row:
    """Give a label-free score's error beside that of the source's; a loss's as a share of it."""
    found = model.estimate_score(task.X_target, metric)
    unit = truth if metric == "mae" else 1.0
    return {
        "error": abs(found.value - truth) / unit,
        "source's error": abs(found.source - truth) / unit,
        "cannot tell": bool(found.findings),
        "covers": np.nan if found.findings else float(found.low <= truth <= found.high),
        "width": np.nan if found.findings else (found.high - found.low) / unit,
    }


def classification(task: Task, classes: int) -> Iterator[Row]:
    edges = np.unique(np.quantile(task.y, np.arange(1, classes) / classes))
    y, y_target = edges.searchsorted(task.y), edges.searchsorted(task.y_target)
    truth, booster = np.eye(y.max() + 1, dtype=bool)[y_target], LGBMClassifier(**QUIET)
    rival = CalibratedClassifierCV(booster).fit(task.X, y).predict_proba(task.X_target)
    for kind in (shiftcps.ShiftClassifier, shiftcps.WeightedConformalClassifier):
        model = kind(booster, random_state=0).fit(task.X, y, X_target=task.X_target)
        sets, p = model.predict_set(task.X_target), model.predict_proba(task.X_target)
        accuracy, held = (
            np.mean(model.predict(task.X_target) == y_target),
            model.fitted_.calibration,
        )
        yield {
            "model": kind.__name__,
            "metric": "accuracy",
            "coverage": sets[truth].mean(),
            "size": sets.sum(axis=1).mean(),
            "Brier": np.square(p - truth).sum() / np.square(rival - truth).sum(),
            "accuracy": accuracy,
            "for CBPE": [each.tolist() for each in (held.rows.y, held.outputs.values, p)],
            **estimated(model, task, "accuracy", accuracy),
        }


def regression(task: Task) -> Iterator[Row]:
    for kind in (shiftcps.ShiftRegressor, shiftcps.WeightedConformalRegressor):
        model = kind(LGBMRegressor(**QUIET), random_state=0)
        model.fit(task.X, task.y, X_target=task.X_target)
        error = np.abs(model.predict(task.X_target) - task.y_target).mean()
        yield {"model": kind.__name__, "metric": "mae", **estimated(model, task, "mae", error)}


def real_shifts(data: dict[str, Any], seeds: int, nannyml: str | None) -> None:
    rows = pd.DataFrame(
        key | row
        for key, task in tasks(data, seeds)
        for row in (*classification(task, 2 + key["seed"] % 3), *regression(task))
    )
    classes = rows[rows.metric == "accuracy"]
    if nannyml:
        command = [nannyml, "-I", str(Path(__file__).with_name("cbpe.py"))]
        given = json.dumps(classes["for CBPE"].tolist())
        estimates = json.loads(subprocess.check_output(command, input=given, text=True))
        rows["CBPE's error"] = (classes.accuracy - estimates).abs()
    columns = ["error", "source's error", "CBPE's error", "covers", "width", "cannot tell"]
    scores = rows.groupby(["metric", "model"])[rows.columns.intersection(columns)].mean()
    show(scores.assign(ratio=scores.error / scores["source's error"]))
    each = classes.groupby(["model", "data", "kind"])[["coverage", "size", "Brier"]].mean()
    figures = {"coverage": ["mean", "min"], "size": "mean", "Brier": ["mean", "max"]}
    show(each.groupby("model").agg(figures))


def tuning(data: dict[str, Any], seeds: int) -> None:
    """Give the target error of each scorer's choice, over that of the best candidate."""
    grid, rows = {"num_leaves": [2, 6, 31], "min_child_samples": [5, 100]}, []
    for key, task in tasks(data, seeds):
        errors = [
            np.abs(model.fit(task.X, task.y).predict(task.X_target) - task.y_target).mean()
            for model in (LGBMRegressor(**QUIET, **each) for each in ParameterGrid(grid))
        ]
        on_target = shiftcps.target_scorer("mae", task.X, task.X_target, random_state=0)
        scoring = {"source": "neg_mean_absolute_error", "target": on_target}
        search = GridSearchCV(LGBMRegressor(**QUIET), grid, scoring=scoring, refit=False)
        results = search.fit(task.X, task.y).cv_results_
        picks = {name: results[f"mean_test_{name}"].argmax() for name in scoring}
        rows.append(key | {name: errors[at] / min(errors) for name, at in picks.items()})
    show(pd.DataFrame(rows).groupby("kind")[["source", "target"]].agg(["mean", "max"]))


def trial(rng: np.random.Generator, way: str, rows: int = 2000) -> Row:
    """Calibrate once, and find each rule's risk on new target rows from the known chances."""
    X, X_target, test = (rng.normal([0, move], size=(rows, 2)) for move in (0, 0.8, 0.8))
    centre, spread = (lambda X: X[:, 0] - X[:, 1] / 2), (lambda X: np.exp(X[:, 1] / 2) / 2)
    y, high = centre(X) + spread(X) * rng.normal(size=rows), ndtr(centre(test) / spread(test))

    def shown(X: Array) -> Array:  # the model sees only the first column
        return np.column_stack([expit(np.outer(X[:, 0], [-2, 2])), X[:, 1]])

    ratio = (lambda X: np.exp(0.8 * X[:, -1])) if way == "true ratio" else None
    target = X_target if way == "learnt ratio" else None
    regressor = shiftcps.WeightedConformalRegressor(Column(), ratio=ratio, random_state=0)
    regressor.calibrate(X, y, X_target=target)
    classifier = shiftcps.WeightedConformalClassifier(Echo(2), ratio=ratio, random_state=0)
    classifier.calibrate(shown(X), y > 0, X_target=None if target is None else shown(target))

    def missed(**options: float) -> float:
        flags = classifier.flag(shown(test), miss_rate=0.1, pos_label=False, **options)
        return float(np.average(~flags, weights=1 - high))

    selected, flagged = (
        regressor.select(test, above=0, fdr=0.1),
        classifier.flag(shown(test), precision=0.8),
    )
    bounds = regressor.predict_interval(test, 0.9, delta=0.1)
    coverage = np.diff(ndtr((bounds - centre(test)[:, None]) / spread(test)[:, None])).mean()
    sets = classifier.predict_set(shown(test), 0.9, delta=0.1)
    return {
        "flag: miss rate": missed(),
        "flag, delta: runs with a higher miss rate": missed(delta=0.1) > 0.1,
        "flag: runs with a lower precision": flagged.any() and high[flagged].mean() < 0.8,
        "  share of the positives flagged": np.average(flagged, weights=high),
        "select: false discovery rate": np.sum(1 - high[selected]) / max(selected.sum(), 1),
        "  share of the true ones selected": np.average(selected, weights=high),
        "intervals, delta: runs with lower coverage": coverage < 0.9,
        "  mean coverage": coverage,
        "  share unbounded": np.isinf(bounds[:, 0]).mean(),
        "sets, delta: runs with lower coverage": np.where(sets, np.c_[1 - high, high], 0)
        .sum(1)
        .mean()
        < 0.9,
    }


def promises(trials: int) -> None:
    rng, ways = np.random.default_rng(0), ("true ratio", "learnt ratio", "no weights")
    means = {way: pd.DataFrame(trial(rng, way) for _ in range(trials)).mean() for way in ways}
    show(pd.DataFrame(means))


def show(table: pd.DataFrame) -> None:
    print(table.astype(float).round(3).to_string(), end="\n\n", flush=True)


if __name__ == "__main__":
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--only", choices=["promises", "real", "tuning"])
    parser.add_argument("--seeds", type=int, default=3)
    parser.add_argument("--trials", type=int, default=400)
    parser.add_argument("--nannyml", metavar="PYTHON")
    parser.add_argument("--fresh", action="store_true", help="use the second set of tables")
    arguments = parser.parse_args()
    data = FRESH if arguments.fresh else DATA
    warnings.simplefilter("ignore")
    if arguments.only in (None, "promises"):
        promises(arguments.trials)
    if arguments.only in (None, "real"):
        real_shifts(data, arguments.seeds, arguments.nannyml)
    if arguments.only in (None, "tuning"):
        tuning(data, arguments.seeds)
