import warnings
from types import SimpleNamespace

import numpy as np
import pytest

from shiftcps import _engine


@pytest.fixture(scope="session")
def peer():
    """The real crepes-weighted, whose import would otherwise change the warning filters."""
    with warnings.catch_warnings():
        return pytest.importorskip("crepes_weighted")


@pytest.fixture
def _on_each_backend(backend, monkeypatch):
    monkeypatch.setattr(_engine, "backend", lambda: backend)


@pytest.fixture
def data():
    """Calibration and test rows of a regression, with every optional input."""
    rng = np.random.default_rng(0)

    def rows(count):
        X = rng.normal(size=(count, 3))
        return SimpleNamespace(
            X=X,
            y=X.sum(axis=1) + rng.normal(size=count),
            y_hat=X.sum(axis=1),
            sigmas=rng.uniform(0.5, 2, count),
            bins=np.arange(count) % 3,
            likelihood_ratios=rng.uniform(0.5, 2, count),
        )

    return SimpleNamespace(cal=rows(600), test=rows(30))
