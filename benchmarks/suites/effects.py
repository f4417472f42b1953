"""Treatment effects and decisions, against hand-written NumPy: no peer has them."""

from collections.abc import Iterator
from functools import partial

import numpy as np

from shiftcps import PredictiveSystem, TreatmentEffectRegressor, decide

from ..harness import Case, Figure, process_peak

RNG = np.random.default_rng(0)
ROWS = (1, 100, 10_000, 1_000_000)
Floats = np.ndarray


class Column:
    """A model that costs nothing, so that only the calibration is timed."""

    def __init__(self, column: int) -> None:
        self.column = column

    def predict(self, X: Floats) -> Floats:
        return X[:, self.column]


def units(rows: int) -> Floats:
    """Return the columns: the control prediction, the treated prediction and the propensity."""
    return np.asfortranarray(np.c_[RNG.normal(size=(rows, 2)), RNG.uniform(0.2, 0.8, rows)])


class Arm:
    """Sorted residuals with cumulative weights."""

    def __init__(self, residuals: Floats, weights: Floats) -> None:
        order = np.argsort(residuals)
        self.scores, self.weights = residuals[order], weights[order]
        self.padded = np.r_[-np.inf, self.scores, np.inf]
        self.before = np.r_[0, np.cumsum(self.weights)]
        self.total = self.before[-1]

    def interval(self, y_hat: Floats, test: Floats, tail: float) -> tuple[Floats, Floats]:
        total = self.total + test
        low = self.before.searchsorted(tail * total - test, "right")
        high = self.before.searchsorted((1 - tail) * total)
        return y_hat + self.padded[low], y_hat + self.padded[high]

    def cdf(self, scores: Floats, test: Floats) -> Floats:
        below, up_to = (self.before[self.scores.searchsorted(scores, s)] for s in ("left", "right"))
        return (below + up_to + test) / (2 * (self.total + test))


class Study:
    """A calibrated estimator, and the same answers in NumPy."""

    def __init__(self, size: int) -> None:
        X, treated = units(2 * size), np.arange(2 * size) % 2 == 1
        residuals, e = RNG.normal(size=2 * size), X[:, 2]
        y = np.where(treated, X[:, 1], X[:, 0]) + residuals
        model = TreatmentEffectRegressor((Column(0), Column(1)), propensity=Column(2).predict)
        self.model = model.calibrate(X, y, treated)
        self.a = Arm(residuals[treated], 1 / e[treated])
        self.b = Arm(-residuals[~treated], 1 / (1 - e[~treated]))
        self.other = {
            True: Arm(-residuals[~treated], (e / (1 - e))[~treated]),
            False: Arm(residuals[treated], ((1 - e) / e)[treated]),
        }
        if size <= 1000:
            sums = np.add.outer(self.a.scores, self.b.scores).ravel()
            self.pairs = Arm(sums, np.outer(self.a.weights, self.b.weights).ravel())

    def bounds(self, X: Floats) -> Floats:
        a = self.a.interval(X[:, 1], 1 / X[:, 2], 0.025)
        b = self.b.interval(-X[:, 0], 1 / (1 - X[:, 2]), 0.025)
        return np.column_stack([a[0] + b[0], a[1] + b[1]])

    def upper_envelope(self, X: Floats) -> Floats:
        a, b, tests = self.a, self.b, (1 / X[:, 2], 1 / (1 - X[:, 2]))
        limits, size = X[:, 0] - X[:, 1], len(a.scores)
        low, high, least = np.zeros(len(X), int), np.full(len(X), size), np.full(len(X), 0.5)
        for _ in range(size.bit_length()):
            i = np.minimum((low + high) // 2, size - 1)
            j = b.scores.searchsorted(limits - a.scores[i], "right")
            share_a = (a.before[i] + tests[0]) / (a.total + tests[0])
            share_b = (b.before[j] + tests[1]) / (b.total + tests[1])
            least, rising = np.minimum(least, np.maximum(share_a, share_b)), share_a < share_b
            low, high = np.where(rising, i + 1, low), np.where(rising, high, i)
        return 2 * least

    def observed_cdf(self, X: Floats, y: Floats, treated: Floats) -> Floats:
        out = np.empty(len(X))
        scores = np.where(treated, X[:, 0] - y, y - X[:, 1])
        odds = np.where(treated, X[:, 2] / (1 - X[:, 2]), (1 - X[:, 2]) / X[:, 2])
        for arm, table in self.other.items():
            rows = np.flatnonzero(treated == arm)
            out[rows] = table.cdf(scores[rows], odds[rows])
        return out

    def pair_tests(self, X: Floats) -> Floats:
        a, b = self.a.total, self.b.total
        return (a + 1 / X[:, 2]) * (b + 1 / (1 - X[:, 2])) - a * b

    def listed_cdf(self, X: Floats) -> Floats:
        return self.pairs.cdf(X[:, 0] - X[:, 1], self.pair_tests(X))

    def weight_up_to(self, limit: float, side: str = "right") -> float:
        counts = self.a.scores.searchsorted(limit - self.b.scores, side)
        return self.a.before[counts] @ self.b.weights

    def swept_cdf(self, X: Floats) -> Floats:
        limits, tests = X[:, 0] - X[:, 1], self.pair_tests(X)
        both = [self.weight_up_to(limit, "left") + self.weight_up_to(limit) for limit in limits]
        return (both + tests) / (2 * (self.a.total * self.b.total + tests))

    def select(self, target: float) -> float:
        """Bisect until few pairs remain, and sort those."""
        a, b = self.a, self.b
        low, high = a.scores[0] + b.scores[0], a.scores[-1] + b.scores[-1]
        start, end = np.zeros(len(b.scores), int), np.full(len(b.scores), len(a.scores))
        while (lengths := end - start).sum() > len(a.scores) + len(b.scores):
            cut = a.scores.searchsorted((middle := (low + high) / 2) - b.scores, "right")
            if a.before[cut] @ b.weights >= target:
                high, end = middle, cut
            else:
                low, start = middle, cut
        j = np.repeat(np.arange(len(lengths)), lengths)
        i = np.arange(len(j)) + (end - np.cumsum(lengths))[j]
        rest = Arm(a.scores[i] + b.scores[j], a.weights[i] * b.weights[j])
        return rest.padded[rest.before.searchsorted(target - a.before[start] @ b.weights)]

    def swept_interval(self, X: Floats) -> Floats:
        tests = self.pair_tests(X)
        total = self.a.total * self.b.total + tests
        ends = np.vectorize(self.select, otypes=[float])(np.c_[0.05 * total - tests, 0.95 * total])
        return ends + (X[:, 1] - X[:, 0])[:, None]


def checked(case: Case) -> Case:
    """Make sure that both sides do the same job."""
    theirs = case.rival()
    np.testing.assert_allclose(case.ours()[: len(theirs)], theirs, rtol=1e-6, atol=1e-9)
    return case


def effect_cases(study: Study, rows: int) -> Iterator[Case]:
    X, y, treated = units(rows), RNG.normal(size=rows), RNG.random(rows) < 0.5
    effect, few = partial(study.model.predict_effect, X), X[:50_000]
    for name, ours, rival, rival_rows in [
        ("effect interval", lambda: effect().interval(0.9), partial(study.bounds, X), rows),
        (
            "effect CDF bound",
            lambda: effect().cdf(0.0, 1.0),
            partial(study.upper_envelope, few),
            len(few),
        ),
        (
            "observed effect CDF",
            lambda: effect(y=y, treatment=treated).cdf(0.0),
            partial(study.observed_cdf, X, y, treated),
            rows,
        ),
        (
            "convolution CDF",
            lambda: effect(dependence="independent").cdf(0.0),
            partial(study.listed_cdf, X),
            rows,
        ),
    ]:
        yield Case(
            f"{name}, arms of 1,000, m={rows:,}", ours, rival, units=rows, rival_units=rival_rows
        )


def large_convolution_cases(study: Study, rows: int) -> Iterator[Case]:
    X = units(rows)
    effect = partial(study.model.predict_effect, X, dependence="independent")
    label = f"arms of 100,000, m={rows:,}"
    rival = partial(study.swept_interval, X[:1])
    yield Case(
        f"convolution interval, {label}",
        lambda: effect().interval(0.9),
        rival,
        units=rows,
        rival_units=1,
    )
    if rows <= 100:
        rival = partial(study.swept_cdf, X[:10])
        yield Case(
            f"convolution CDF, {label}",
            lambda: effect().cdf(0.0),
            rival,
            units=rows,
            rival_units=min(rows, 10),
        )


def decision_case(rows: int) -> Case:
    scores, weights, y_hat = RNG.normal(size=1000), RNG.lognormal(size=1000), RNG.normal(size=rows)
    system, actions = PredictiveSystem(scores, likelihood_ratios=weights), np.linspace(-3, 3, 10)
    masses = weights / weights.sum()

    def profit(stock: float, demand: Floats) -> Floats:
        return 4 * np.minimum(stock, demand) - stock

    def ours() -> Floats:
        return decide(system.predict(y_hat, likelihood_ratios=1.0), actions, profit).action

    def rival() -> Floats:
        demand = y_hat[:, None] + scores
        return actions[np.argmax([profit(stock, demand) @ masses for stock in actions], axis=0)]

    return Case(f"decide among 10 actions, n=1,000, m={rows:,}", ours, rival, units=rows)


def convolution_interval(study: Study) -> None:
    study.model.predict_effect(units(100), dependence="independent").interval(0.9)


def convolution_memory(size: int) -> int:
    before, peak = process_peak(partial(Study, size), convolution_interval)
    return peak - before


def cases() -> Iterator[Case | Figure]:
    small, large = Study(1000), Study(100_000)
    for rows in ROWS:
        yield from map(checked, effect_cases(small, rows))
    for rows in ROWS[:3]:
        yield from map(checked, large_convolution_cases(large, rows))
        yield checked(decision_case(rows))
    half, whole = convolution_memory(100_000), convolution_memory(200_000)
    yield Figure(
        "convolution quantiles' memory, arms of 100,000 and 200,000",
        f"{half / 1e6:.0f} MB and {whole / 1e6:.0f} MB; all pairs would take 160 GB and 640 GB",
        whole < 2.5 * half,
    )
