"""Likelihood ratios, beside scikit-learn pipelines that also correct most of the shift."""

from collections.abc import Iterator
from functools import partial
from typing import Any

import numpy as np
import pandas as pd
from sklearn.ensemble import HistGradientBoostingClassifier
from sklearn.linear_model import LogisticRegression
from sklearn.pipeline import make_pipeline
from sklearn.preprocessing import SplineTransformer, StandardScaler

from shiftcps import LikelihoodRatioEstimator
from shiftcps.shift.totals import ratio_from_means

from ..harness import Case, count

RIVALS = {
    "logistic regression": LogisticRegression,
    "splines and logistic regression": lambda: make_pipeline(
        SplineTransformer(4, knots="quantile"), StandardScaler(), LogisticRegression()
    ),
    "histogram boosting": lambda: HistGradientBoostingClassifier(random_state=0),
}


def samples(rows: int, width: int) -> tuple[np.ndarray, np.ndarray]:
    """The target's mean moves by one deviation, spread over all the columns."""
    source, target = np.random.default_rng(0).normal(size=(2, rows // 2, width))
    return source, target + width**-0.5


def learn(source: np.ndarray, target: np.ndarray) -> Any:
    return LikelihoodRatioEstimator(random_state=0).fit(source, target).predict


def learn_by_hand(rival: str, source: np.ndarray, target: np.ndarray) -> Any:
    X = np.vstack([source, target])
    model = RIVALS[rival]().fit(X, np.arange(len(X)) >= len(source))
    return lambda rows: np.exp(model.decision_function(rows))


def both_correct(source: np.ndarray, *answers: Any) -> bool:
    """Whether both ratios move the source's mean most of the way to the target's."""
    along = source.sum(axis=1) / np.sqrt(source.shape[1])
    ratios = (each(source) if callable(each) else each for each in answers)
    return all(abs(np.average(along, weights=each) - 1) < 0.4 for each in ratios)


def rake(X: pd.DataFrame, shares: dict[str, dict[int, float]]) -> np.ndarray:
    """Fit proportions on the table of counts, and look each row's cell up."""
    cells = np.ravel_multi_index([X[name].to_numpy() for name in shares], (5,) * len(shares))
    counts = np.bincount(cells, minlength=5 ** len(shares)).reshape((5,) * len(shares))
    table = counts / len(X)
    for _ in range(40):
        for axis, margin in enumerate(shares.values()):
            view = np.moveaxis(table, axis, -1)
            view *= np.array(list(margin.values())) / view.reshape(-1, 5).sum(axis=0)
    return (table * len(X) / np.maximum(counts, 1)).ravel()[cells]


def cases() -> Iterator[Case]:
    for rows, width, rivals in [
        (2000, 20, list(RIVALS)[:2]),
        (40_000, 20, list(RIVALS)[1:]),
        (40_000, 768, list(RIVALS)[:1]),
    ]:
        source, target = samples(rows, width)
        for rival in rivals:
            yield Case(
                f"Learn a ratio, {rows:,} rows of {width}",
                partial(learn, source, target),
                partial(learn_by_hand, rival, source, target),
                f"scikit-learn {rival}",
                partial(both_correct, source),
            )

    source, target = samples(200_000, 20)
    rival = "splines and logistic regression"
    ours, theirs = (
        learn(source[:2000], target[:2000]),
        learn_by_hand(rival, source[:2000], target[:2000]),
    )
    for name, X, agree in [
        (f"{count(10**5)} rows", source, partial(both_correct, source)),
        ("one row", source[:1], lambda a, b: abs(np.log(a / b)[0]) < 1),
    ]:
        yield Case(
            f"Apply a ratio, {name}",
            partial(ours, X),
            partial(theirs, X),
            f"scikit-learn {rival}",
            agree,
        )

    shares = {name: dict(enumerate([0.1, 0.15, 0.2, 0.25, 0.3])) for name in "abc"}
    for rows in (10**3, 10**6):
        X = pd.DataFrame(np.random.default_rng(0).integers(5, size=(rows, 3)), columns=list(shares))
        yield Case(
            f"Weights from three margins, {count(rows)} rows",
            lambda X=X: ratio_from_means(X, shares)(X),
            partial(rake, X, shares),
            "NumPy raking",
            partial(np.allclose, rtol=1e-6),
        )
