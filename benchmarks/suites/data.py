"""Calibrating and answering through an estimator, on other kinds of data."""

from collections.abc import Iterator
from typing import Any

import numpy as np

from shiftcps import TreatmentEffectRegressor, WeightedConformalRegressor

from ..baseline import Array, Baseline
from ..harness import Case, count
from ..workload import Column

ARMS = np.array([0.5, 0.3, 0.2])
LABELLED = 50


def tilt(X: Array) -> Array:
    return np.exp(X[:, 1] / 2)


def cases() -> Iterator[Case]:
    for rows in (10**3, 10**6):
        yield from _cases(rows)


def _cases(rows: int) -> Iterator[Case]:
    rng, size = np.random.default_rng(0), f"n = m = {count(rows)}"
    X = np.column_stack([rng.normal(size=(rows, 2)), rng.integers(2, size=(rows, 2))])
    y, y_hat, ones = X[:, 0] + rng.normal(size=rows), X[:, 0], np.ones(rows)
    groups, people = rng.integers(rows // 5, size=rows), rng.uniform(1, 9, rows)
    labels = np.where(np.arange(rows) < LABELLED, y + 1e-3, np.nan)
    arms = rng.choice(3, rows, p=ARMS)

    def ours(options: dict[str, Any], **arguments: Any) -> Array:
        model = WeightedConformalRegressor(Column(), **options)
        return model.calibrate(X, y, **arguments).predict_interval(X)

    def grouped() -> Array:
        return Baseline(y - y_hat, 1 / np.bincount(groups)[groups]).interval(y_hat, ones)

    def surveyed() -> Array:
        return Baseline(y - y_hat, people).interval(y_hat, ones * (people @ people / people.sum()))

    def pooled() -> Array:
        ratios = tilt(X)
        weights = ratios / (rows * ratios.mean() + LABELLED * ratios)
        residuals = np.append(y - y_hat, (labels - y_hat)[:LABELLED])
        system = Baseline(residuals, np.append(weights, weights[:LABELLED]))
        return system.interval(y_hat, np.minimum(weights, system.total / LABELLED))

    def binned() -> Array:
        out, codes = np.empty((rows, 2)), (2 * X[:, 2] + X[:, 3]).astype(np.int8)
        for code in range(4):
            at = np.flatnonzero(codes == code)
            own = y_hat[at]
            ends = Baseline(y[at] - own, ones[: len(at)]).interval(np.zeros(1), np.ones(1))
            out[at] = own[:, None] + ends
        return out

    def of_arm() -> Array:
        model = TreatmentEffectRegressor(Column(), propensity=dict(enumerate(ARMS)), ratio=tilt)
        return model.calibrate(X, y, arms).predict_outcome(X, 1).interval()

    def of_arm_by_hand() -> Array:
        ratios = tilt(X)
        systems = [Baseline((y - y_hat)[arms == arm], ratios[arms == arm]) for arm in range(3)]
        return systems[1].interval(y_hat, ratios)

    yield Case(f"`groups`, {size}", lambda: ours({}, groups=groups), grouped)
    yield Case(f"`source_weight`, {size}", lambda: ours({}, source_weight=people), surveyed)
    yield Case(
        f"`y_target`, {size}", lambda: ours({"ratio": tilt}, X_target=X, y_target=labels), pooled
    )
    yield Case(
        f"Bins from two columns, {size}", lambda: ours({"binning": ("column", 2, 3)}), binned
    )
    yield Case(f"An outcome among three arms, {size}", of_arm, of_arm_by_hand)
