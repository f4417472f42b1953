"""MLflow's own saving, and the manual's recipe. `make test-mlflow` runs it."""

import re
from pathlib import Path

import numpy as np
import pandas as pd
import pytest
from sklearn.linear_model import LogisticRegression, QuantileRegressor, Ridge

import shiftcps

mlflow, skops = (pytest.importorskip(name) for name in ("mlflow", "skops.io"))
pytestmark = pytest.mark.filterwarnings("ignore::shiftcps.InsufficientCalibrationWarning")
MANUAL = Path(__file__).parents[2] / "docs" / "mlflow.md"


@pytest.fixture(scope="module")
def rows():
    rng = np.random.default_rng(0)
    X = pd.DataFrame(rng.normal(size=(400, 2)), columns=["a", "b"])
    return X, X.a + rng.normal(size=400)


@pytest.mark.parametrize(
    "model",
    [
        shiftcps.ShiftRegressor(),
        shiftcps.ShiftRegressor(Ridge(), binning=2),
        shiftcps.ShiftClassifier(LogisticRegression()),
        shiftcps.WeightedConformalRegressor(Ridge(), difficulty=Ridge(), binning=2),
        shiftcps.WeightedConformalRegressor(Ridge(), difficulty="knn_residuals"),
        shiftcps.WeightedConformalQuantileRegressor(QuantileRegressor(alpha=0), levels=[0.1, 0.9]),
        shiftcps.WeightedConformalClassifier(LogisticRegression(), class_conditional=True),
        shiftcps.CrossConformalRegressor(Ridge()),
        shiftcps.LeastSquaresPredictionMachine(),
        shiftcps.KernelRidgePredictionMachine(),
        shiftcps.TreatmentEffectRegressor(Ridge()),
    ],
    ids=lambda model: type(model).__name__,
)
def test_an_estimator_survives_the_default_format(model, rows, tmp_path):
    X, y = rows
    query = next(n for n in ("predict_set", "predict_interval", "predict") if hasattr(model, n))
    arms = [X.b > 0] if isinstance(model, shiftcps.TreatmentEffectRegressor) else []
    model.fit(X, y > 0 if query == "predict_set" else y, *arms, X_target=X + 0.3)
    trusted = skops.get_untrusted_types(data=skops.dumps(model))
    mlflow.sklearn.save_model(
        model, tmp_path / "m", skops_trusted_types=trusted, pip_requirements=[]
    )
    loaded = mlflow.sklearn.load_model(tmp_path / "m")
    np.testing.assert_array_equal(getattr(loaded, query)(X), getattr(model, query)(X))


def test_the_manual(tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)
    scope = {"__name__": "__main__"}
    for name, code in re.findall(r'```py(?: title="(.*?)")?\n(.*?)```', MANUAL.read_text(), re.S):
        Path(name).write_text(code) if name else exec(code, scope)
    expected = scope["model"].predict_interval(scope["X_target"], 0.8)
    np.testing.assert_allclose(scope["bounds"][["low", "high"]], expected)
