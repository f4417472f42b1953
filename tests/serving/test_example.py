import json
import subprocess
import sys
from pathlib import Path

import pytest

SCRIPT = Path(__file__).parents[2] / "examples" / "serving.py"


@pytest.mark.once
def test_fits_offline_and_serves_without_scikit_learn(tmp_path):
    path = tmp_path / "model.npz"
    subprocess.run([sys.executable, SCRIPT, "fit", path], check=True)
    command = [sys.executable, "-X", "importtime", SCRIPT, "serve", path]
    requests = '{"x0": 1, "x1": 0}\n{"x0": 30, "x1": 0}\n{"x0": 1}\n'
    served = subprocess.run(command, input=requests, capture_output=True, text=True, check=True)
    familiar, foreign, partial = map(json.loads, served.stdout.splitlines())
    assert list(familiar.values()) == pytest.approx([2 - 1.645, 2 + 1.645], abs=0.5)
    assert foreign == {"low": None, "high": None}
    assert "missing ['x1']" in partial["error"]
    imported = {line.split("|")[-1].strip() for line in served.stderr.splitlines()}
    assert "numpy" in imported
    assert not imported & {"sklearn", "scipy", "pandas", "narwhals"}
