"""Each call of `shiftcps.crepes_weighted`, beside crepes-weighted and, unweighted, crepes."""

from collections.abc import Callable, Iterator
from functools import cache, partial
from types import ModuleType, SimpleNamespace
from typing import Any

import crepes
import crepes.extras
import crepes_weighted
import numpy as np
from sklearn.ensemble import RandomForestRegressor

import shiftcps.crepes_weighted as adapter

from ..harness import Case

SIZES = 1, 100, 10_000, 1_000_000
CALIBRATION, CLASSES, SAMPLES = 1_000, 10, 100
#: Rivals whose time is in proportion to the rows get no more than this many.
RIVAL_ROWS = 300

#: Given a package and rows, sets a call up and returns it.
Job = Callable[[Any, SimpleNamespace], Callable[[], object]]


class Rows(SimpleNamespace):
    """Random rows, whose wide columns are made only if a job reads them."""

    def __getattr__(self, name: str) -> Any:
        rng, count = np.random.default_rng(len(self.y) + 1), len(self.y)
        makers = {
            "X": lambda: rng.normal(size=(count, 5)),
            "samples": lambda: np.sort(rng.normal(size=(count, SAMPLES))),
            "proba": lambda: rng.dirichlet(np.ones(CLASSES), count),
            "alphas": lambda: 1 - self.proba,
        }
        setattr(self, name, makers[name]())
        return getattr(self, name)


@cache
def rows(count: int, seed: int = 0) -> Rows:
    rng = np.random.default_rng(seed)
    y, y_hat, log_ratios = rng.normal(size=(3, count))
    labels = rng.integers(CLASSES, size=count)
    return Rows(y=y, y_hat=y_hat, ratios=np.exp(log_ratios / 2), labels=labels)


class Identity:
    """A learner that takes no time, so that only the wrapper is timed."""

    def predict(self, X: Any) -> Any:
        return X


def wrapped(package: Any, size: int = CALIBRATION, *, cps: bool = True) -> Any:
    known = rows(size, 1)
    return package.WrapRegressor(Identity()).calibrate(
        known.y_hat, known.y, likelihood_ratios=known.ratios, cps=cps
    )


def ask(method: Callable[..., object], test: Rows, **asked: Any) -> Callable[[], object]:
    return partial(method, test.y_hat, likelihood_ratios=test.ratios, **asked)


def binned(package: Any, test: Rows) -> Callable[[], object]:
    known = rows(10 * CALIBRATION, 1)
    system = package.ConformalPredictiveSystem().fit(known.y, None, known.labels, known.ratios)
    return ask(system.predict, test, bins=test.labels, lower_percentiles=5, higher_percentiles=95)


def whole_job(package: Any, test: Rows) -> Callable[[], object]:
    return lambda: ask(wrapped(package, len(test.y)).predict_int, test, confidence=0.5)()


def from_samples(package: Any, test: Rows) -> Callable[[], object]:
    model, known = package.WrapProbabilisticRegressor(Identity()), rows(CALIBRATION, 1)
    model.calibrate(known.samples, known.y, likelihood_ratios=known.ratios)
    return partial(model.predict_int, test.samples, likelihood_ratios=test.ratios, confidence=0.8)


def crps_of_atoms(package: Any, test: Rows) -> Callable[[], object]:
    system = wrapped(package).cps
    atoms = ask(system.predict, test, return_cpds=True)()
    return partial(package.base.calculate_crps, atoms, system.alphas, np.ones(len(test.y)), test.y)


def unweighted(package: Any, kind: str) -> Any:
    scores = rows(CALIBRATION, 1).alphas[:, 0] if kind == "Classifier" else rows(CALIBRATION, 1).y
    return getattr(package, f"Conformal{kind}")().fit(scores)


def plain_intervals(package: Any, test: Rows) -> Callable[[], object]:
    regressor = unweighted(package, "Regressor")
    return partial(getattr(regressor, "predict_int", None) or regressor.predict, test.y_hat)


@cache
def forest() -> RandomForestRegressor:
    known = rows(CALIBRATION, 1)
    return RandomForestRegressor(30, random_state=0).fit(known.X, known.y)


def difficulty(package: Any, test: Rows, ensemble: bool) -> Callable[[], object]:
    known = rows(CALIBRATION, 1)
    given = {"learner": forest()} if ensemble else {"residuals": known.y}
    return partial(package.extras.DifficultyEstimator().fit(known.X, **given).apply, test.X)


def race(
    name: str, job: Job, rival: ModuleType, sizes: tuple[int, ...] = SIZES, *, slow: bool = True
) -> Iterator[Case]:
    for size in sizes:
        theirs = min(size, RIVAL_ROWS) if slow else size
        yield Case(
            f"{name}, {size:,} rows",
            job(adapter, rows(size)),
            job(rival, rows(theirs)),
            rival.__name__.replace("_", "-"),
            units=size,
            rival_units=theirs,
        )


def headline() -> Iterator[Case]:
    test = rows(5_000)
    calls = {
        "p-values": lambda model: ask(model.predict_cps, test, y=test.y),
        "intervals": lambda model: ask(model.predict_int, test, confidence=0.9),
        "CRPS": lambda model: ask(model.evaluate, test, y=test.y, metrics=["CRPS"]),
    }
    for name, call in calls.items():
        ours, theirs = (call(wrapped(package, 5_000)) for package in (adapter, crepes_weighted))
        yield Case(f"{name}, n = m = 5,000", ours, theirs, "crepes-weighted", 1_000, 5_000)


def weighted() -> Iterator[Case]:
    jobs: dict[str, Job] = {
        "predict_cps, p-values": lambda p, t: ask(wrapped(p).predict_cps, t, y=t.y),
        "predict_int, central": lambda p, t: ask(wrapped(p).predict_int, t),
        "predict_int, symmetric": lambda p, t: ask(wrapped(p, cps=False).predict_int, t),
        "percentiles, 10 bins": binned,
        "evaluate, intervals": lambda p, t: ask(wrapped(p, cps=False).evaluate, t, y=t.y),
        "evaluate, a system": lambda p, t: ask(wrapped(p).evaluate, t, y=t.y),
    }
    for name, job in jobs.items():
        yield from race(name, job, crepes_weighted)
    yield from race("intervals from 100 samples", from_samples, crepes_weighted, SIZES[:3])
    jobs = {
        "return_cpds": lambda p, t: ask(wrapped(p).predict_cps, t, return_cpds=True),
        "calculate_crps": crps_of_atoms,
    }
    for name, job in jobs.items():
        yield from race(name, job, crepes_weighted, (1, 100, 2_000), slow=False)
    yield from race(
        "fit, weighted",
        lambda p, t: partial(p.ConformalPredictiveSystem().fit, t.y, likelihood_ratios=t.ratios),
        crepes_weighted,
        SIZES[1:],
        slow=False,
    )
    yield from race("calibrate, then as many intervals", whole_job, crepes_weighted, (100,))


def beside_crepes() -> Iterator[Case]:
    """Race crepes, which is the quicker of the two wherever there are no weights."""
    classes, system = np.arange(CLASSES), partial(unweighted, kind="PredictiveSystem")
    boundaries = adapter.extras.binning(rows(CALIBRATION, 1).y)[1]
    slow: dict[str, Job] = {
        "unweighted p-values": lambda p, t: partial(system(p).predict, t.y_hat, y=t.y),
        "unweighted percentiles": lambda p, t: partial(
            system(p).predict, t.y_hat, lower_percentiles=5, higher_percentiles=95
        ),
        "class p-values": lambda p, t: partial(unweighted(p, "Classifier").predict_p, t.alphas),
        "margin": lambda p, t: partial(p.extras.margin, t.proba),
        "hinge of the true class": lambda p, t: partial(p.extras.hinge, t.proba, classes, t.labels),
    }
    for name, job in slow.items():
        yield from race(name, job, crepes, (1, 100, 100_000))
    yield from race(
        "evaluate, class sets",
        lambda p, t: partial(unweighted(p, "Classifier").evaluate, t.alphas, classes, t.labels),
        crepes_weighted,
        SIZES[:3],
    )
    yield from race(
        "class sets",
        lambda p, t: partial(unweighted(p, "Classifier").predict_set, t.alphas),
        crepes_weighted,
        SIZES[:3],
        slow=False,
    )
    yield from race("unweighted symmetric intervals", plain_intervals, crepes, slow=False)
    jobs: dict[str, Job] = {
        "fit, unweighted": lambda p, t: partial(p.ConformalPredictiveSystem().fit, t.y),
        "hinge of every class": lambda p, t: partial(p.extras.hinge, t.proba),
        "get_oob": lambda p, t: partial(p.extras.get_oob, 0, len(t.y)),
        "binning into 10": lambda p, t: partial(p.extras.binning, t.y),
        "binning by boundaries": lambda p, t: partial(p.extras.binning, t.y, boundaries),
    }
    for name, job in jobs.items():
        yield from race(name, job, crepes, (100, 100_000), slow=False)
    for name, ensemble in (("neighbours", False), ("a forest", True)):
        job = partial(difficulty, ensemble=ensemble)
        yield from race(f"difficulty from {name}", job, crepes, SIZES[:3], slow=False)
    yield from race(
        "fitting a scaled difficulty",
        lambda p, t: partial(p.extras.DifficultyEstimator().fit, t.X, y=t.y, scaler=True),
        crepes,
        (CALIBRATION,),
        slow=False,
    )


def cases() -> Iterator[Case]:
    yield from headline()
    yield from weighted()
    yield from beside_crepes()
