"""Runs the races, and prints the Markdown table of docs/benchmarks.md."""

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
from .harness import Case, duration, race


def measure(case: Case) -> str:
    ours, rival = race(case)
    ratio = rival / ours
    shown = f"{ratio:,.0f}" if ratio >= 10 else f"{ratio:.1f}" if ratio >= 1 else f"**{ratio:.2f}**"
    cells = [case.name, str(case.threads), duration(ours), case.rival_name, duration(rival), shown]
    return f"| {' | '.join(cells)} |"


def main() -> None:
    names = [module.name for module in iter_modules(suites.__path__)]
    names.sort(key=lambda name: (name != "serving", name != "batches"))  # the main jobs first
    parser = argparse.ArgumentParser(prog="python -m benchmarks", description=__doc__)
    parser.add_argument("suites", nargs="*", help=f"any of: {', '.join(names)}")
    parser.add_argument("--only", default="", help="run the cases whose name matches this pattern")
    arguments = parser.parse_args()
    print(
        f"Python {platform.python_version()}, NumPy {np.__version__}, {os.cpu_count()} cores, "
        f"{shiftcps.backend()} backend.\n"
    )
    print("| Work | Threads | shiftcps | Rival | Its time | Ratio |\n|---|--:|--:|---|--:|--:|")
    for name in arguments.suites or names:
        suite = import_module(f"{suites.__name__}.{name}")
        warnings.simplefilter("ignore")  # after the import, since some peers reset the filters
        print(f"| **{suite.__doc__.splitlines()[0].rstrip('.')}** | | | | | |")
        for case in suite.cases():
            if re.search(arguments.only, case.name):
                print(measure(case), flush=True)


if __name__ == "__main__":
    main()
