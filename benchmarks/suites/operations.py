"""The other operations of systems and distributions, beside hand-written NumPy."""

from collections.abc import Iterator
from functools import partial
from pathlib import Path
from tempfile import TemporaryDirectory

import numpy as np

from shiftcps import PredictiveSystem

from ..baseline import Array, Baseline
from ..harness import Case
from ..workload import Workload, count

LEVELS = np.linspace(0.55, 0.95, 9)


def queries(m: int) -> Iterator[Case]:
    work, rng = Workload(10**4, m), np.random.default_rng(0)
    baseline, y, y_hat, ratios = work.baseline, work.y, work.y_hat, work.test_ratios
    jobs = {
        "nine quantiles": (
            lambda: work.predict().quantile(LEVELS),
            lambda: baseline.upper_quantiles(y_hat, ratios, LEVELS),
        ),
        "CRPS": (lambda: work.predict().crps(y), lambda: baseline.crps(y, y_hat)),
        "ten samples": (
            lambda: work.predict().sample(10, random_state=rng),
            lambda: baseline.sample(y_hat, 10, rng),
        ),
    }
    for name, pair in jobs.items():
        yield Case(f"{name}, m = {count(m)}", *pair, units=m)


def expectations(m: int) -> Iterator[Case]:
    work = Workload(10**3, m)
    shares = work.ratios / work.ratios.sum()
    yield Case(
        f"expect, n = 10³, m = {count(m)}",
        lambda: work.predict().expect(np.abs),
        lambda: np.abs(work.y_hat[:, None] + work.residuals) @ shares,
        units=m,
    )


def storage(work: Workload, folder: Path) -> Iterator[Case]:
    def load_by_hand() -> Baseline:
        with np.load(folder / "plain.npz") as file:
            return Baseline(file["scores"], file["ratios"])

    def merge_by_hand(*columns: Array) -> Baseline:
        return Baseline(*(np.concatenate(np.split(column, 10)) for column in columns))

    size, case = f"n = {count(work.n)}", partial(Case, units=work.n)
    columns = {"scores": work.baseline.sorted, "ratios": work.ratios}
    save_by_hand = partial(np.savez, folder / "plain.npz", **columns)
    save = partial(work.system.save, folder / "system.npz")
    save(), save_by_hand()
    yield case(f"save, {size}", save, save_by_hand, "np.savez, not synced to disk")
    yield case(f"load, {size}", partial(PredictiveSystem.load, folder / "system.npz"), load_by_hand)
    pairs = zip(np.split(work.residuals, 10), np.split(work.ratios, 10), strict=True)
    parts = [PredictiveSystem(scores, likelihood_ratios=ratios) for scores, ratios in pairs]
    yield case(
        f"merge ten systems, {size}",
        partial(PredictiveSystem.merge, parts),
        partial(merge_by_hand, work.residuals, work.ratios),
    )


def cases() -> Iterator[Case]:
    for m in (1, 100, 10**4, 10**6):
        yield from queries(m)
    for m in (1, 10**4):
        yield from expectations(m)
    with TemporaryDirectory() as folder:
        yield from storage(Workload(10**6, 0), Path(folder))
