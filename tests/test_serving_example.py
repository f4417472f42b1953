import json
import subprocess
import sys
from pathlib import Path

from shiftcps import PredictiveSystem

SCRIPT = Path(__file__).parents[1] / "examples" / "serving.py"


def test_calibrates_offline_and_serves_without_scikit_learn(tmp_path):
    path = tmp_path / "system.npz"
    subprocess.run([sys.executable, SCRIPT, "calibrate", path], check=True)
    command = [sys.executable, "-X", "importtime", SCRIPT, "serve", path]
    served = subprocess.run(
        command, input='{"x": 0}\n{"x": 30}\n', capture_output=True, text=True, check=True
    )
    familiar, foreign = map(json.loads, served.stdout.splitlines())
    assert tuple(familiar.values()) == PredictiveSystem.load(path).interval_one(0.0, 0.9, 1.0)
    assert foreign == {"low": None, "high": None}
    imported = {line.split("|")[-1].strip() for line in served.stderr.splitlines()}
    assert "numpy" in imported
    assert not imported & {"sklearn", "scipy", "pandas", "narwhals"}
