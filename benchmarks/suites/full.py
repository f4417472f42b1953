"""The full conformal machines, beside online-cp's. Theirs take no weights; ours are given them."""

from collections.abc import Iterator
from typing import Any

import numpy as np
import online_cp

from shiftcps import KernelRidgePredictionMachine, LeastSquaresPredictionMachine

from ..harness import Case, Figure, peak_bytes
from ..workload import count

N, D = 2000, 10
#: online-cp takes one row at a time, so a few of them measure it.
RIVAL_ROWS = 10


def races(name: str, model: Any, peer: Any, sizes: tuple[int, ...], goal: float) -> Iterator[Case]:
    rng = np.random.default_rng(0)
    X, test = rng.normal(size=(N, D)), rng.normal(size=(max(sizes), D))
    y, ratios = X.sum(axis=1) + rng.normal(size=N), rng.lognormal(size=N)
    name = f"{name}, n = {count(N)}, d = {D}"

    def fit() -> None:
        model.fit(X, y, likelihood_ratios=ratios)

    fit()
    peer.learn_initial_training_set(X, y)
    queries = {
        "interval": (lambda dist: dist.interval(0.9), lambda cpd: cpd.predict_set(0.5, 0.1)),
        "CDF": (lambda dist: dist.cdf(0.0), lambda cpd: cpd(0.0, 0.5)),
    }
    for query, (ours, theirs) in queries.items():
        for m in sizes:
            yield Case(
                f"{name}: {query}, m = {count(m)}",
                lambda m=m, f=ours: f(model.predict_distribution(test[:m], likelihood_ratios=1.0)),
                lambda m=m, f=theirs: [f(peer.predict_cpd(x)) for x in test[: min(m, RIVAL_ROWS)]],
                "online-cp",
                goal,
                m,
                min(m, RIVAL_ROWS),
            )

    def fit_and_ask() -> None:
        fit()
        model.predict_interval(test[:100], likelihood_ratios=1.0)

    def their_fit_and_ask() -> None:
        peer.learn_initial_training_set(X, y)
        for x in test[:100]:
            peer.predict_cpd(x).predict_set(0.5, 0.1)

    yield Case(f"{name}: fit and 100 intervals", fit_and_ask, their_fit_and_ask, "online-cp")


def memory() -> Figure:
    rng = np.random.default_rng(0)
    model = LeastSquaresPredictionMachine().fit(rng.normal(size=(N, D)), rng.normal(size=N))
    test = rng.normal(size=(50_000, D))
    peak, whole = peak_bytes(lambda: model.predict_interval(test)), 8 * N * len(test)
    text = f"{peak / 1e6:.0f} MB, where all atoms would take {whole / 1e6:.0f}"
    return Figure(f"Least squares: memory, m = {count(len(test))}", text, peak < whole / 20)


def cases() -> Iterator[Case | Figure]:
    yield from races(
        "Least squares",
        LeastSquaresPredictionMachine(1.0),
        online_cp.RidgePredictionMachine(a=1.0),
        (1, 100, 10_000),
        goal=10,
    )
    yield from races(
        "Kernel ridge",
        KernelRidgePredictionMachine(1.0, gamma=0.125),
        online_cp.KernelRidgePredictionMachine(online_cp.GaussianKernel(2.0), a=1.0),
        (1, 100, 1000),
        goal=2,
    )
    yield memory()
