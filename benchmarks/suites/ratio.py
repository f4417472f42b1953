"""Learning a likelihood ratio, applying it and reporting on it."""

from collections.abc import Iterator
from functools import partial
from time import perf_counter

import numpy as np
import pandas as pd
from scipy.stats import ks_2samp
from sklearn.ensemble import RandomForestRegressor
from sklearn.linear_model import LogisticRegression, LogisticRegressionCV
from sklearn.metrics import roc_auc_score
from sklearn.pipeline import Pipeline, make_pipeline
from sklearn.preprocessing import SplineTransformer, StandardScaler

from shiftcps import LikelihoodRatioEstimator

from ..harness import Case, Figure, duration, peak_bytes

SPLINES = "scikit-learn splines and logistic regression"


def samples(rows: int, width: int) -> tuple[np.ndarray, np.ndarray]:
    rng = np.random.default_rng(0)
    return rng.normal(size=(rows, width)), rng.normal(size=(rows * 2 // 5, width)) + width**-0.5


def learn(source: np.ndarray, target: np.ndarray) -> LikelihoodRatioEstimator:
    return LikelihoodRatioEstimator(random_state=0).fit(source, target)


def learn_by_hand(source: np.ndarray, target: np.ndarray, *, tuned: bool = False) -> Pipeline:
    """Fit one additive model, with no cross-fitting and no interactions."""
    logistic = LogisticRegressionCV(scoring="neg_log_loss") if tuned else LogisticRegression()
    model = make_pipeline(SplineTransformer(4, knots="quantile"), StandardScaler(), logistic)
    X = np.vstack([source, target])
    return model.fit(X, np.arange(len(X)) >= len(source))


def odds(model: Pipeline, X: np.ndarray) -> np.ndarray:
    return np.exp(model.decision_function(X))


def diagnose_by_hand(model: Pipeline, source: np.ndarray, target: np.ndarray) -> object:
    """Compute the AUC and the gaps before weighting, which is part of a report."""
    X = np.vstack([source, target])
    area = roc_auc_score(np.arange(len(X)) >= len(source), odds(model, X))
    return area, [ks_2samp(*pair, method="asymp") for pair in zip(source.T, target.T, strict=True)]


def growth() -> Iterator[Figure]:
    seconds = []
    for rows in (10**4, 10**5, 10**6):
        source, target = samples(rows, 10)
        started = perf_counter()
        learn(source, target).predict(source)
        seconds.append(perf_counter() - started)
    yield Figure(
        "Learn and apply a ratio, 10⁴, 10⁵ and 10⁶ rows",
        ", ".join(map(duration, seconds)),
        met=max(seconds[1] / seconds[0], seconds[2] / seconds[1]) < 12,
    )
    copies = peak_bytes(partial(learn, source, target)) / (source.nbytes + target.nbytes)
    yield Figure("Memory to learn a ratio, 10⁶ rows", f"{copies:.1f} times the input", copies < 4)


def cases() -> Iterator[Case | Figure]:
    for width in (4, 20):
        source, target = samples(1000, width)
        half = source[:500]
        y = half.sum(axis=1) + np.random.default_rng(1).normal(size=500)
        name, ours = f"Learn a ratio, 1,000 + 400 rows of {width}", partial(learn, source, target)
        forest = partial(RandomForestRegressor(100, random_state=0).fit, half, y)
        yield Case(name, ours, forest, "training a 100-tree forest on 500 rows", target=1 / 3)
        yield Case(name, ours, partial(learn_by_hand, source, target, tuned=True), SPLINES)

    source, target = samples(100_000, 10)
    ratio, rival = learn(source[:1000], target[:400]), learn_by_hand(source[:1000], target[:400])
    for name, X in [
        ("one row", source[:1]),
        ("one row of a frame", pd.DataFrame(source[:1])),
        ("100 rows", source[:100]),
        ("10⁵ rows", source),
    ]:
        ours, theirs = partial(ratio.predict, X), partial(odds, rival, X)
        yield Case(f"Apply a ratio, {name}", ours, theirs, SPLINES, units=len(X))
    yield Case(
        "Shift report, 1,000 + 400 rows",
        partial(ratio.diagnose, source[:1000], target[:400]),
        partial(diagnose_by_hand, rival, source[:1000], target[:400]),
        "scikit-learn and SciPy, AUC and unweighted gaps only",
    )
    yield from growth()
