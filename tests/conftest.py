import os
from pathlib import Path

import pytest
from hypothesis import HealthCheck, settings

settings.register_profile(
    "seeded",
    derandomize=True,
    deadline=None,
    database=None,
    max_examples=100,
    suppress_health_check=[HealthCheck.too_slow, HealthCheck.differing_executors],
)
settings.load_profile("seeded")
os.environ.setdefault("MPLBACKEND", "Agg")

#: `make test` runs the suite once with each backend forced, which also chooses the input checks.
FORCED = os.environ.get("SHIFTCPS_BACKEND")


def pytest_configure(config):
    config.addinivalue_line("markers", "once: gains nothing from a second run on the NumPy backend")


def pytest_collection_modifyitems(config, items):
    if FORCED == "numpy":
        config.hook.pytest_deselected(items=[i for i in items if i.get_closest_marker("once")])
        items[:] = [item for item in items if not item.get_closest_marker("once")]


@pytest.fixture(scope="session", params=[FORCED] if FORCED else ["rust", "numpy"])
def backend(request):
    return request.param


@pytest.fixture
def default_backend(backend, monkeypatch):
    """Make each backend the default in turn, for estimators, which take no such argument."""
    monkeypatch.setattr("shiftcps._engine.backend", lambda: backend)


@pytest.fixture(scope="session")
def data_file():
    """Find a public data set in the folder that SHIFTCPS_DATA names, or skip."""

    def find(name):
        path = Path(os.environ.get("SHIFTCPS_DATA", "data")) / name
        if not path.exists():
            pytest.skip(f"{name} is not shipped; set SHIFTCPS_DATA to a folder that holds it")
        return path

    return find
