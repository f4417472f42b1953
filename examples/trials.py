"""Repeating an experiment, and printing what it found."""

import argparse
import warnings
from collections.abc import Callable, Sequence
from typing import TypeVar

import numpy as np
from shifted_data import Floats
from tqdm import tqdm

from shiftcps import InsufficientCalibrationWarning

Result = TypeVar("Result")


def parser(description: str | None, trials: int) -> argparse.ArgumentParser:
    """Start a command line with the options that every experiment has."""

    def count(text: str) -> int:
        if int(text) < 2:
            raise argparse.ArgumentTypeError("a standard error needs at least 2 trials")
        return int(text)

    result = argparse.ArgumentParser(description=description)
    result.add_argument("--trials", type=count, default=trials, help="default: %(default)s")
    result.add_argument("--seed", type=int, default=0, help="default: %(default)s")
    return result


def repeat(
    trial: Callable[[np.random.Generator], Result], trials: int, seed: int, name: str
) -> list[Result]:
    """Run a trial many times, each with a generator of its own, behind a progress bar."""
    generators = np.random.default_rng(seed).spawn(trials)
    # The tables give the share of unbounded intervals, so a warning for each trial adds nothing.
    with warnings.catch_warnings(action="ignore", category=InsufficientCalibrationWarning):
        return [trial(rng) for rng in tqdm(generators, name, leave=False, disable=None)]


def measure(intervals: Floats, y: Floats) -> tuple[float, float, float]:
    """Return the coverage, the median width and the share of unbounded intervals."""
    low, high = intervals.T
    widths = high - low
    return np.mean((low <= y) & (y <= high)), np.median(widths), np.isinf(widths).mean()


def summarise(measures: Floats) -> list[str]:
    """Describe one method's `measure` over the trials, under `SUMMARY`."""
    coverage, width, unbounded = measures.T
    error = coverage.std(ddof=1) / np.sqrt(len(coverage))
    shown = f"{coverage.mean():.3f} +/- {error:.3f}"
    return [shown, f"{np.median(width):.1f}", f"{unbounded.mean():.1%}"]


SUMMARY = ["Coverage", "Median width", "Unbounded"]


def print_table(title: str, header: Sequence[str], rows: Sequence[Sequence[str]]) -> None:
    """Print a table that reads well both in a terminal and as Markdown."""
    widths = [max(map(len, column)) for column in zip(header, *rows, strict=True)]
    print(f"\n{title}\n")
    for cells in (header, ["-" * width for width in widths], *rows):
        print("|", " | ".join(map(str.ljust, cells, widths)), "|", flush=True)
