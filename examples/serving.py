"""Calibrate offline, then answer single rows with NumPy alone.

python examples/serving.py calibrate system.npz
echo '{"x": 1.5}' | python examples/serving.py serve system.npz
"""

import argparse
import json
import math
import sys

import numpy as np

from shiftcps import PredictiveSystem


def predict(x: float) -> float:
    """Stand in for a trained model, however it is served."""
    return 2 * x


def likelihood_ratio(x: float) -> float:
    """Compare a target whose mean is one half with a standard normal source."""
    return math.exp(x / 2)


def calibrate(path: str) -> None:
    rng = np.random.default_rng(0)
    x = rng.normal(size=10_000)
    y = 2 * x + np.exp(x / 2) * rng.normal(size=len(x))
    residuals, ratios = y - [predict(each) for each in x], [likelihood_ratio(each) for each in x]
    PredictiveSystem(residuals, likelihood_ratios=ratios).save(path)


def serve(path: str) -> None:
    system = PredictiveSystem.load(path)
    for line in sys.stdin:
        x = json.loads(line)["x"]
        ends = system.interval_one(predict(x), 0.9, likelihood_ratio(x))
        # JSON has no infinity, so null stands for a bound that the data cannot support.
        low, high = (end if math.isfinite(end) else None for end in ends)
        print(json.dumps({"low": low, "high": high}), flush=True)


if __name__ == "__main__":
    parser = argparse.ArgumentParser(description=__doc__.splitlines()[0])
    parser.add_argument("step", choices=["calibrate", "serve"])
    parser.add_argument("path")
    arguments = parser.parse_args()
    {"calibrate": calibrate, "serve": serve}[arguments.step](arguments.path)
