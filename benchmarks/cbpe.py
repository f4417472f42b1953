"""NannyML's label-free accuracy, for `acting_study.py`. NannyML needs an environment of its own.

It reads a list of (classes, held-out probabilities, target probabilities) from standard input, and
prints the estimates, both as JSON.
"""

import json
import os
import sys
import warnings

import numpy as np
import pandas as pd

os.environ["NML_DISABLE_USAGE_LOGGING"] = "1"
import nannyml


def table(probabilities: list[list[float]]) -> pd.DataFrame:
    return pd.DataFrame(probabilities).add_prefix("p").assign(said=np.argmax(probabilities, axis=1))


def accuracy(y: list[int], held_out: list[list[float]], target: list[list[float]]) -> float:
    width = len(target[0])
    estimator = nannyml.CBPE(
        y_pred_proba="p1" if width == 2 else {at: f"p{at}" for at in range(width)},
        y_pred="said",
        y_true="y",
        metrics=["accuracy"],
        chunk_number=1,
        problem_type="classification_binary" if width == 2 else "classification_multiclass",
    )
    results = estimator.fit(table(held_out).assign(y=y)).estimate(table(target))
    return float(results.filter(period="analysis").to_df()["accuracy", "value"].iloc[0])


if __name__ == "__main__":
    warnings.simplefilter("ignore")
    print(json.dumps([accuracy(*each) for each in json.load(sys.stdin)]))
