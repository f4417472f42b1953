"""The simulations behind the figures in docs/evidence.md. Run by `make bench-streams`."""

import argparse
from collections.abc import Callable, Iterator

import numpy as np
from numpy.random import Generator
from numpy.typing import NDArray

from shiftcps import (
    AdaptiveIntervals,
    AdaptiveQuantiles,
    OnlinePredictiveSystem,
    PredictiveSystem,
    ShiftMonitor,
)

Array = NDArray[np.float64]
Table = Iterator[tuple[str, ...]]
Source = Callable[[Generator], ShiftMonitor]
#: The mean and standard deviation of the residuals in each regime.
REGIMES = [(0.0, 1.0), (0.0, 2.5), (1.5, 1.0), (0.0, 0.5), (-1.0, 2.0)]


def regime_stream(rng: Generator, length: int = 1000, rounds: int = 2) -> Array:
    return np.concatenate([rng.normal(mean, sd, length) for mean, sd in REGIMES * rounds])


def missed(intervals: Array, y: Array) -> Array:
    return ((y < intervals[:, 0]) | (y > intervals[:, 1])).astype(float)


def interval_table(streams: int) -> Table:
    def adaptive(method: str, window: int | None, delay: int = 0) -> Callable[..., Array]:
        def run(past: Array, y: Array) -> Array:
            system = (
                OnlinePredictiveSystem(past, window=window) if window else PredictiveSystem(past)
            )
            return AdaptiveIntervals(system, method=method).replay(0.0, y, delay=delay)

        return run

    methods = {
        "Fixed system": lambda past, y: PredictiveSystem(past).predict(0 * y).interval(),
        "Window of 250": lambda past, y: OnlinePredictiveSystem(past, window=250).replay(0, y)[1],
        "ACI, fixed system": adaptive("aci", None),
        "DtACI, fixed system": adaptive("dtaci", None),
        "ACI, window of 250": adaptive("aci", 250),
        "DtACI, window of 250": adaptive("dtaci", 250),
        "ACI, window of 250, labels 50 late": adaptive("aci", 250, 50),
        "DtACI, window of 250, labels 50 late": adaptive("dtaci", 250, 50),
    }
    yield "Method", "Missed", "Worst stream", "Error over 200 steps", "Infinite"
    for name, method in methods.items():
        figures = []
        for rng in np.random.default_rng(0).spawn(streams):
            past, y = rng.normal(size=1000), regime_stream(rng)
            intervals = method(past, y)
            misses = missed(intervals, y)
            local = np.convolve(misses - 0.1, np.full(200, 1 / 200), "valid")
            whole_line = intervals[:, 1] - intervals[:, 0] == np.inf
            figures.append([misses.mean(), np.sqrt(np.mean(local**2)), whole_line.mean()])
        rates, errors, infinite = np.transpose(figures)
        worst = rates[np.abs(rates - 0.1).argmax()]
        yield name, *(f"{x:.3f}" for x in (rates.mean(), worst, errors.mean(), infinite.mean()))


def quantile_table(streams: int) -> Table:
    yield "System", "gamma", "Worst level's error", "Infinite quantiles"
    for window in (None, 250):
        for gamma in (0.005, 0.02, 0.05):
            errors, infinite = [], []
            for rng in np.random.default_rng(1).spawn(streams):
                past, y = rng.normal(size=1000), regime_stream(rng)
                online = OnlinePredictiveSystem(past, window=window)
                adaptive = AdaptiveQuantiles(online if window else online.snapshot(), gamma=gamma)
                quantiles = adaptive.replay(0.0, y)
                errors.append(np.abs((y[:, None] <= quantiles).mean(0) - adaptive.levels).max())
                infinite.append(np.isinf(quantiles).mean())
            name = f"Window of {window}" if window else "Fixed"
            yield name, str(gamma), f"{max(errors):.4f}", f"{np.mean(infinite):.3f}"


def false_alarm_table(streams: int, steps: int = 10_000, size: int = 200) -> Table:
    """Nothing changes during a stream. In the weighted cases, x ~ N(0, 1) became N(1, 1) before."""

    def draw(rng: Generator, rows: int, mean: float) -> tuple[Array, Array]:
        x = rng.normal(mean, 1, rows)
        return np.exp(x / 2) * rng.normal(size=rows), np.exp(x - 0.5)

    def observed(memory: int, mean: float = 0.0, seeded: bool = True) -> Source:
        def run(rng: Generator) -> ShiftMonitor:
            past = draw(rng, size * seeded, 0)[0]
            monitor = ShiftMonitor(residuals=past, memory=memory, random_state=rng)
            monitor.observe(draw(rng, steps, mean)[0], 0.0)
            return monitor

        return run

    def fed(
        learns: bool, weighted: bool = False, target_ratio: bool = True, **options: float
    ) -> Source:
        def run(rng: Generator) -> ShiftMonitor:
            (past, past_ratios), (y, ratios) = draw(rng, size, 0), draw(rng, steps, weighted)
            if not weighted:
                past_ratios = ratios = None
            elif not target_ratio:
                ratios = 1.0
            system = OnlinePredictiveSystem(past, likelihood_ratios=past_ratios, **options)
            if learns:
                p_values = system.replay(0.0, y, likelihood_ratios=ratios, random_state=rng)[0]
            else:
                dist = system.snapshot().predict(0 * y, likelihood_ratios=ratios)
                p_values = dist.p_value(y, random_state=rng)
            monitor = ShiftMonitor()
            monitor.update(p_values)
            return monitor

        return run

    sources = {
        "`observe`": observed(10_000),
        "`observe`, `memory=100`": observed(100),
        "`observe` on target rows alone, after a covariate shift": observed(10_000, 1, False),
        "`update`: online system": fed(True),
        "`update`: online system, window of 100": fed(True, window=100),
        "`update`: online system, decay 0.99": fed(True, decay=0.99),
        "`update`: fixed system": fed(False),
        "`update`: fixed system, true ratios": fed(False, True),
        "`update`: online system, target rows learnt with their ratios": fed(True, True),
        "`update`: online system, ratio 1 for target rows": fed(True, True, False),
    }
    yield "Source of p-values", "Streams with a false alarm"
    for name, source in sources.items():
        alarms = [source(rng).alarm for rng in np.random.default_rng(2).spawn(streams)]
        yield name, f"{np.mean(alarms):.3f}"


def rate_table(streams: int, steps: int = 2000) -> Table:
    """Many short streams, to pin down the rate: few false alarms come late."""
    rng = np.random.default_rng(4)
    peaks = np.array(
        [
            ShiftMonitor(random_state=rng).observe(rng.normal(size=steps), 0).max()
            for _ in range(streams)
        ]
    )
    yield "`false_alarm`", "Streams with a false alarm"
    for rate in (0.01, 0.05):
        yield str(rate), f"{np.mean(peaks >= -np.log(rate)):.4f}"


def delay_table(streams: int, patience: int = 2000) -> Table:
    changes = {
        "Mean up by 1 sigma": (1.0, 1.0),
        "Mean down by 0.5 sigma": (-0.5, 1.0),
        "Spread doubled": (0.0, 2.0),
        "Spread halved": (0.0, 0.5),
    }
    yield "Change", "At once: median", "Longest", "After 10,000 quiet steps: median", "Longest"
    for name, (mean, sd) in changes.items():
        cells = []
        for quiet in (0, 10_000):
            delays = []
            for rng in np.random.default_rng(3).spawn(streams):
                monitor = ShiftMonitor(residuals=rng.normal(size=1000), random_state=rng)
                monitor.observe(rng.normal(size=quiet), 0.0)
                if not monitor.alarm:
                    monitor.observe(rng.normal(mean, sd, patience), 0.0)
                    step = monitor.alarm_step
                    delays.append(np.inf if step is None else step + 1 - quiet)
            cells += [f"{np.median(delays):.0f}", f"{max(delays):.0f}"]
        yield name, *cells


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--streams", type=int, default=1000, help="for the monitor")
    streams = parser.parse_args().streams
    few = max(1, streams // 10)
    tables = (
        interval_table(few),
        quantile_table(few),
        false_alarm_table(streams),
        rate_table(30 * streams),
        delay_table(streams),
    )
    for table in tables:
        header = next(table)
        print(f"\n| {' | '.join(header)} |\n|---|{'--:|' * (len(header) - 1)}")
        for row in table:
            print(f"| {' | '.join(row)} |", flush=True)


if __name__ == "__main__":
    main()
