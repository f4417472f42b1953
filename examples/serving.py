"""Fit and export offline, then answer single rows with NumPy alone.

python examples/serving.py fit model.npz
echo '{"x0": 1.5, "x1": 0}' | python examples/serving.py serve model.npz
"""

import argparse
import json
import math
import sys

import numpy as np

import shiftcps


def fit(path: str) -> None:
    rng = np.random.default_rng(0)
    X = rng.normal(size=(2000, 2))
    y = 2 * X[:, 0] + np.exp(X[:, 1] / 2) * rng.normal(size=len(X))
    X_target = rng.normal(0.5, size=(1000, 2))
    shiftcps.ShiftRegressor(random_state=0).fit(X, y, X_target=X_target).export(path)


def serve(path: str) -> None:
    served = shiftcps.Predictor.load(path)
    for line in sys.stdin:
        try:
            ends = served.interval_one(json.loads(line), 0.9)
        except ValueError as error:
            print(json.dumps({"error": str(error)}), flush=True)
            continue
        # JSON has no infinity, so null stands for a bound that the data cannot support.
        low, high = (end if math.isfinite(end) else None for end in ends)
        print(json.dumps({"low": low, "high": high}), flush=True)


if __name__ == "__main__":
    parser = argparse.ArgumentParser(description=__doc__.splitlines()[0])
    parser.add_argument("step", choices=["fit", "serve"])
    parser.add_argument("path")
    arguments = parser.parse_args()
    {"fit": fit, "serve": serve}[arguments.step](arguments.path)
