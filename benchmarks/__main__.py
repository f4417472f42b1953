"""Runs the suites and prints Markdown tables, with the worst ratios last."""

import argparse
import os
import platform
import re
import warnings
from importlib import import_module
from pkgutil import iter_modules

import numpy as np

import shiftcps

from . import suites
from .harness import Case, Figure, duration, race

HEADER = "| Work | shiftcps | Rival | Its time | Ratio | Goal |\n|---|--:|---|--:|--:|--:|"


def measure(case: Case) -> tuple[float, str]:
    ours, rival = race(case)
    ratio = rival / ours
    shown = f"{ratio:,.0f}" if ratio >= 100 else f"{ratio:.3g}"
    goal = f"{case.target:,.3g}" if case.target < 100 else f"{case.target:,.0f}"
    cells = [case.name, duration(ours), case.rival_name, duration(rival), shown, goal]
    return ratio / case.target, f"| {' | '.join(cells)}{' (missed)' * (ratio < case.target)} |"


def main() -> None:
    names = [module.name for module in iter_modules(suites.__path__)]
    parser = argparse.ArgumentParser(prog="python -m benchmarks", description=__doc__)
    parser.add_argument("suites", nargs="*", help=f"any of: {', '.join(names)}")
    parser.add_argument("--only", default="", help="run the cases whose name matches this pattern")
    arguments = parser.parse_args()
    print(
        f"Python {platform.python_version()}, NumPy {np.__version__}, {os.cpu_count()} cores, "
        f"{shiftcps.backend()} backend. Times are for one row or step."
    )
    results = []
    for name in arguments.suites or names:
        print(f"\n### {name}\n\n{HEADER}")
        suite = import_module(f"{suites.__name__}.{name}")
        warnings.simplefilter("ignore")  # after the import, since some peers reset the filters
        for case in suite.cases():
            if not re.search(arguments.only, case.name):
                continue
            if isinstance(case, Figure):
                print(f"| {case.name} | {case.text} | | | | {'met' if case.met else 'missed'} |")
            else:
                results.append(measure(case))
                print(results[-1][1], flush=True)
    print(f"\n### The ten furthest from their goal\n\n{HEADER}")
    print("\n".join(line for _, line in sorted(results)[:10]))


if __name__ == "__main__":
    main()
