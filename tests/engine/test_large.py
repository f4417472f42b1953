"""Sizes at which the engine deals, indexes and uses threads."""

import multiprocessing
import os
import subprocess
import sys
import threading
from concurrent.futures import ThreadPoolExecutor
from pathlib import Path

import joblib
import numpy as np
import pytest

from shiftcps import PredictiveSystem

pytestmark = pytest.mark.filterwarnings("ignore::shiftcps.InsufficientCalibrationWarning")
SIZE = 70_000
SHAPES = {
    "normal": lambda rng: rng.normal(size=SIZE),
    "heavy-tailed": lambda rng: rng.standard_cauchy(SIZE) ** 3,
    "tied": lambda rng: rng.normal(size=SIZE).round(1),
    "mostly zero": lambda rng: rng.normal(size=SIZE) * (rng.random(SIZE) < 0.1),
    "clustered": lambda rng: 1e9 + rng.integers(5, size=SIZE) + 1e-6 * rng.normal(size=SIZE),
    "all magnitudes": lambda rng: rng.choice([-1, 1], SIZE) * 10 ** rng.uniform(-300, 300, SIZE),
    "descending": lambda rng: -np.arange(SIZE, dtype=float),
}


@pytest.mark.parametrize("bin_count", [None, 3, 5000])
@pytest.mark.parametrize("shape", SHAPES)
def test_the_backends_agree(shape, bin_count):
    rng = np.random.default_rng(0)
    scores, y, tau = SHAPES[shape](rng), SHAPES[shape](rng), rng.random(SIZE)
    y[::3] = scores[::3]
    ratios = 10 ** rng.uniform(-5, 5, SIZE) * (rng.random(SIZE) < 0.95)
    inputs = {"likelihood_ratios": ratios, "bins": bin_count and rng.integers(bin_count, size=SIZE)}
    rust, twin = (
        PredictiveSystem(scores, sigmas=1, backend=backend, **inputs).predict(
            (tau > 0.5) * tau, sigmas=1 + (tau < 0.2) * tau, **inputs
        )
        for backend in ("rust", "numpy")
    )
    unindexed = rust[:50].cdf(y[:50], tau[:50])
    np.testing.assert_allclose(rust.cdf(y, tau), twin.cdf(y, tau), rtol=0, atol=1e-15)
    np.testing.assert_array_equal(rust.cdf(y, tau)[:50], unindexed)
    np.testing.assert_allclose(rust.crps(y), twin.crps(y), rtol=1e-12)
    for ask in (
        lambda dist: dist.interval(0.8),
        lambda dist: dist.interval(0.8, tau=tau),
        lambda dist: dist.symmetric_interval(0.8),
        lambda dist: dist[:3000].quantile([0, 0.3, 0.5, 0.7, 1]),
        lambda dist: dist[:3000].sample(3, random_state=0),
    ):
        np.testing.assert_array_equal(ask(rust), ask(twin))


@pytest.mark.parametrize("side", ["lower", "upper", "point"])
@pytest.mark.parametrize("heaviest", [None, 0, 4, 25, 1000])
def test_quantiles_of_many_rows_in_each_bin(side, heaviest):
    """Bins of every size from one row up, some weightless and some unseen."""
    rng = np.random.default_rng(0)
    bins, asked = np.arange(60).repeat(np.arange(60)), rng.integers(62, size=5000)
    scores, ratios = rng.normal(size=len(bins)).round(1), [None, None]
    if heaviest is not None:
        tests = heaviest * rng.random(5000) ** 4 * (rng.random(5000) < 0.9)
        ratios = [rng.integers(3, size=len(bins)) * (bins % 7 > 0), tests]
    rust, twin = (
        PredictiveSystem(scores, likelihood_ratios=ratios[0], bins=bins, backend=backend)
        .predict(0, likelihood_ratios=ratios[1], bins=asked)
        .quantile
        for backend in ("rust", "numpy")
    )
    for level in (0, 0.02, 0.1, 0.5, 0.9, 0.98, 1):
        np.testing.assert_array_equal(rust(level, side=side), twin(level, side=side))


def large_batch(rows=300_000):
    y = np.random.default_rng(0).normal(size=rows)
    return PredictiveSystem(y, likelihood_ratios=y**2).predict(y / 2, likelihood_ratios=1).cdf(y)


def test_the_thread_count_changes_nothing(monkeypatch):
    results = []
    for threads in ("1", "5"):
        monkeypatch.setenv("SHIFTCPS_NUM_THREADS", threads)
        results.append(large_batch())
    np.testing.assert_array_equal(*results)


@pytest.mark.skipif(sys.platform != "linux", reason="fork is safe only on Linux")
@pytest.mark.filterwarnings("ignore:.*fork.*:DeprecationWarning")
def test_a_forked_child_can_use_threads(monkeypatch):
    monkeypatch.setenv("SHIFTCPS_NUM_THREADS", "4")
    expected = large_batch()
    context = multiprocessing.get_context("fork")
    child = context.Process(target=lambda: sys.exit(int((large_batch() != expected).any())))
    child.daemon = True
    child.start()
    child.join(60)
    assert child.exitcode == 0


@pytest.mark.skipif(sys.platform != "linux", reason="counts threads through /proc")
@pytest.mark.once
def test_joblib_workers_keep_to_their_share_of_threads(monkeypatch):
    def extra_threads():
        dist = PredictiveSystem(np.arange(1e5)).predict(np.arange(4e6))
        counts, done = [], threading.Event()

        def watch():
            while not done.wait(0.0002):
                counts.append(len(os.listdir("/proc/self/task")))

        before = len(os.listdir("/proc/self/task")) + 1
        watcher = threading.Thread(target=watch)
        watcher.start()
        for _ in range(5):
            dist.cdf(0.0)
        done.set()
        watcher.join()
        return max(counts) - before

    monkeypatch.delenv("SHIFTCPS_NUM_THREADS", raising=False)
    for allowed in (1, 3):
        with joblib.parallel_config("loky", n_jobs=2, inner_max_num_threads=allowed):
            [extra] = joblib.Parallel()([joblib.delayed(extra_threads)()])
        assert extra == 0 if allowed == 1 else extra >= 1


def test_threads_share_a_system_from_its_first_query(backend):
    y = np.random.default_rng(0).normal(size=20_000)

    def work(system):
        dist = system.predict(y / 2)
        return dist.crps(y), dist.symmetric_interval(), [system.cdf_one(v, 0.0) for v in y[:200]]

    expected = work(PredictiveSystem(y, backend=backend))
    with ThreadPoolExecutor(8) as pool:
        for result in pool.map(work, [PredictiveSystem(y, backend=backend)] * 16):
            np.testing.assert_equal(result, expected)


def run(script, **variables):
    env = {name: value for name, value in os.environ.items() if name != "SHIFTCPS_BACKEND"}
    command = [sys.executable, "-c", script]
    return subprocess.run(command, env=env | variables, capture_output=True, text=True)


def test_serving_imports_numpy_alone(backend):
    fixture = Path(__file__).parents[1] / "fixtures" / "system-v1.npz"
    script = f"""
import sys, numpy
before = set(sys.modules)
from shiftcps import PredictiveSystem
PredictiveSystem.load({str(fixture)!r}).interval_one(0, 0.9, 1, sigma=1, bin="north")
packages = {{name.split(".")[0] for name in set(sys.modules) - before}}
print(*packages - sys.stdlib_module_names - {{"numpy"}}, "shiftcps._engine._rust" in sys.modules)
"""
    assert run(script, SHIFTCPS_BACKEND=backend).stdout == f"shiftcps {backend == 'rust'}\n"


def test_without_the_extension():
    script = "import sys; sys.modules['shiftcps._engine._rust'] = None\n"
    script += "import shiftcps; print(shiftcps.backend())"
    assert run(script).stdout == "numpy\n"
    assert "no compiled extension" in run(script, SHIFTCPS_BACKEND="rust").stderr
    assert "must be 'rust' or 'numpy'" in run(script, SHIFTCPS_BACKEND="c").stderr
