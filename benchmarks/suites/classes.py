"""Class p-values and sets beside crepes and MAPIE, around a model that takes no time."""

from collections.abc import Iterator
from functools import cache, partial
from typing import Self

import crepes
import numpy as np
from mapie.classification import SplitConformalClassifier
from scipy.special import softmax
from sklearn.base import BaseEstimator, ClassifierMixin

from shiftcps import WeightedConformalClassifier

from ..baseline import Array
from ..harness import Case, Figure, peak_bytes
from ..workload import count

CLASSES, CALIBRATION = 10, 10**4


class Echo(ClassifierMixin, BaseEstimator):
    """Takes its input for its probabilities."""

    def fit(self, X: Array, y: Array) -> Self:
        self.classes_, self.n_features_in_ = np.arange(CLASSES), CLASSES
        return self

    def predict_proba(self, X: Array) -> Array:
        return X

    def predict(self, X: Array) -> Array:
        return np.zeros(len(X), int)


@cache
def sample(rows: int) -> tuple[Array, Array, Array]:
    rng = np.random.default_rng(rows)
    X = softmax(2 * rng.normal(size=(rows, CLASSES)), axis=1)
    y = (X.cumsum(axis=1)[:, :-1] < rng.random((rows, 1))).sum(axis=1)
    return X, y, rng.lognormal(sigma=0.5, size=rows)


def cases() -> Iterator[Case | Figure]:
    X, y, ratios = sample(CALIBRATION)
    model = Echo().fit(X, y)

    def ours(given: Array | None = None, **options: object) -> WeightedConformalClassifier:
        return WeightedConformalClassifier(model, **options).calibrate(
            X, y, likelihood_ratios=given
        )

    def by_crepes(**options: bool) -> crepes.WrapClassifier:
        return crepes.WrapClassifier(model).calibrate(X, y, **options)

    def by_mapie(score: str = "lac") -> SplitConformalClassifier:
        return SplitConformalClassifier(model, conformity_score=score).conformalize(X, y)

    for name, peer in (("crepes", by_crepes), ("MAPIE", by_mapie)):
        yield Case("calibrate a classifier, n = 10⁴", ours, peer, name, units=CALIBRATION)

    plain, weighted, conditional = ours(), ours(ratios), ours(class_conditional=True)
    label, adaptive = ours(shift="label", ratio=np.arange(1, CLASSES + 1)), ours(conformity="aps")
    rival, rival_conditional = by_crepes(), by_crepes(class_cond=True)
    mapie, mapie_adaptive = by_mapie(), by_mapie("aps")
    for m in (1, 100, 10**4, 10**6):
        (rows, _, test_ratios), size = sample(m), f"m = {count(m)}"
        few, some = rows[:100], rows[: 10**5]
        # The goal of 500 is for batches; a call's fixed cost is over a five-hundredth of crepes'.
        p_values = partial(Case, units=m, rival_units=len(few), rival_name="crepes")
        yield p_values(
            f"smoothed class p-values, {size}",
            partial(plain.predict_p, rows, smoothing=True),
            partial(rival.predict_p, few),
            target=500 if m >= 10**4 else 2,
        )
        if m == 10**4:
            yield p_values(
                f"unsmoothed class p-values, {size}",
                partial(plain.predict_p, rows),
                partial(rival.predict_p, few, smoothing=False),
            )
            yield p_values(
                f"weighted smoothed class p-values, {size}",
                partial(weighted.predict_p, rows, smoothing=True, likelihood_ratios=test_ratios),
                partial(rival.predict_p, few),
                target=500,
            )
            yield p_values(
                f"class-conditional p-values, {size}",
                partial(conditional.predict_p, rows, smoothing=True),
                partial(rival_conditional.predict_p, few),
            )
        sets = {
            "sets": (partial(plain.predict_set, rows), mapie),
            "weighted sets": (
                partial(weighted.predict_set, rows, likelihood_ratios=test_ratios),
                mapie,
            ),
            "label-shift sets": (partial(label.predict_set, rows), mapie),
            "APS sets": (partial(adaptive.predict_set, rows), mapie_adaptive),
        }
        for name, (job, peer) in sets.items():
            peer_job = partial(peer.predict_set, some)
            yield Case(f"{name}, {size}", job, peer_job, "MAPIE", units=m, rival_units=len(some))

    rows = sample(10**6)[0]
    for name, fitted in (("class p-values", plain), ("class-conditional p-values", conditional)):
        multiple = peak_bytes(partial(fitted.predict_p, rows)) / rows.nbytes
        yield Figure(f"memory of {name}, m = 10⁶", f"{multiple:.1f} times the result", multiple < 8)
