"""Ranges, exceedances, shortest intervals, tables and boxes, from arrays.

The rivals are hand-written, and check no input.
"""

from collections.abc import Iterator
from functools import reduce

import numpy as np
import pandas as pd

from shiftcps import JointSystem

from ..baseline import CHUNK, Array, Baseline, search
from ..harness import Case, count
from ..workload import Workload

CONFIDENCES = [0.5, 0.8, 0.9]
OUTPUTS = 6


def shortest(base: Baseline, y_hat: Array, ratios: Array) -> Array:
    """Return the hull of the five windows that could be the shortest at 90%."""
    out, starts = np.empty((len(y_hat), 2)), np.linspace(0.01, 0.09, 5)
    for start in range(0, len(y_hat), step := CHUNK // 16):
        rows = slice(start, start + step)
        weights = np.multiply.outer(np.r_[starts, starts + 0.9], base.total + ratios[rows])
        first = base.padded.take(base.sums.searchsorted(weights - ratios[rows], "right"))
        last = base.padded.take(base.sums.searchsorted(weights))
        longest = (last[5:] - first[:5]).min(axis=0)
        out_of_it = first[5:] - last[:5] > longest
        low = np.where(out_of_it, np.inf, np.maximum(first[:5], first[5:] - longest))
        high = np.where(out_of_it, -np.inf, np.minimum(last[5:], last[:5] + longest))
        out[rows, 0], out[rows, 1] = y_hat[rows] + low.min(axis=0), y_hat[rows] + high.max(axis=0)
    return out


def of_size(m: int) -> Iterator[Case]:
    work, size = Workload(10**4, m), f"n = 10⁴, m = {count(m)}"
    base, y_hat, ratios, frame = work.baseline, work.y_hat, work.test_ratios, pd.DataFrame(work.y)
    scores, above = base.scores[:-1], 1 - base.sums / base.total
    tail_sums = np.append(np.cumsum((-np.diff(above) * scores)[::-1])[::-1], 0.0)

    def counts() -> Array:
        ends = base.interval(y_hat, ratios)
        np.ceil(ends[:, 0], out=ends[:, 0])
        np.floor(ends[:, 1], out=ends[:, 1])
        return np.maximum(ends, 0, out=ends)

    def positive_mean(sort: bool) -> Array:
        found = search(scores, -y_hat, sort=sort)
        return y_hat * above.take(found) + tail_sums.take(found)

    def table() -> pd.DataFrame:
        (low, high), median = base.interval(y_hat, ratios).T, scores[np.argmax(above[1:] <= 0.5)]
        columns = {"mean": y_hat + tail_sums[0], "q0.5": y_hat + median, "low": low, "high": high}
        return pd.DataFrame(columns, frame.index, copy=False)

    yield Case(
        f"`exceedance`, {size}",
        lambda: work.predict().exceedance(work.y),
        tuple(
            lambda sort=sort: above.take(search(scores, work.y - y_hat, "right", sort=sort))
            for sort in (False, True)
        ),
    )
    yield Case(
        f"Three confidences, {size}",
        lambda: work.predict().interval(CONFIDENCES),
        lambda: np.stack([base.interval(y_hat, ratios, (1 - c) / 2) for c in CONFIDENCES], axis=1),
    )
    yield Case(
        f"`shortest_interval`, {size}",
        lambda: work.predict().shortest_interval(),
        lambda: shortest(base, y_hat, ratios),
    )
    yield Case(
        f"Intervals for counts, {size}",
        lambda: work.predict().within(0, whole=True).interval(),
        counts,
    )
    yield Case(
        f"`mean` with `y_min`, {size}",
        lambda: work.predict().within(0).mean(),
        (lambda: positive_mean(False), lambda: positive_mean(True)),
    )
    yield Case(f"`summary` in pandas, {size}", lambda: work.predict().like(frame).summary(), table)

    rng, scales = np.random.default_rng(0), np.arange(1.0, OUTPUTS + 1)
    errors, centres = rng.normal(size=(10**4, OUTPUTS)), rng.normal(size=(m, OUTPUTS))
    joint = JointSystem(errors, scales=scales, likelihood_ratios=work.ratios)
    largest = Baseline(reduce(np.maximum, np.abs(errors / scales).T), work.ratios)

    def boxes() -> Array:
        margins = largest.upper_quantiles(np.zeros(1), ratios, np.array([0.9])) * scales
        out = np.empty((m, OUTPUTS, 2))
        np.subtract(centres, margins, out=out[..., 0])
        np.add(centres, margins, out=out[..., 1])
        return out

    yield Case(
        f"A box of six outputs, {size}", lambda: joint.box(centres, likelihood_ratios=ratios), boxes
    )


def cases() -> Iterator[Case]:
    for m in (10**3, 10**6):
        yield from of_size(m)
