import io
import json
import os
import pickle
import subprocess
import sys
import time
import zipfile
from pathlib import Path

import numpy as np
import pandas as pd
import pytest
from hypothesis import given, settings
from hypothesis import strategies as st

from shiftcps import PredictiveSystem

FIXTURE = Path(__file__).parents[1] / "fixtures" / "system-v1.npz"
CONTENT = FIXTURE.read_bytes()


def assert_is_the_fixture(system):
    assert system.bins == (-3, True, 2.5, "north", "süd")
    assert len(system) == 106
    assert system.interval_one(0, 0.9, 2, sigma=1, bin="north") == (5, 95)
    assert system.cdf_one(2, 0, 2, sigma=1, bin=-3) == 0.375


def members(path):
    with np.load(path, allow_pickle=False) as archive:
        return dict(archive)


def test_version_1_loads_and_saves_again_unchanged(backend, tmp_path):
    system = PredictiveSystem.load(FIXTURE, backend=backend)
    assert_is_the_fixture(system)
    system.save(tmp_path / "no-suffix")
    np.testing.assert_equal(members(tmp_path / "no-suffix"), members(FIXTURE))


def test_a_version_1_pickle_loads_under_either_backend(backend):
    script = "import pickle, sys; print(pickle.load(sys.stdin.buffer))"
    printed = subprocess.check_output(
        [sys.executable, "-c", script],
        input=FIXTURE.with_suffix(".pickle").read_bytes(),
        env=os.environ | {"SHIFTCPS_BACKEND": backend},
    )
    assert f"106 rows, weighted, with sigmas, 5 bins, {backend}" in printed.decode()
    assert_is_the_fixture(
        pickle.loads(pickle.dumps(PredictiveSystem.load(FIXTURE, backend=backend)))
    )


@pytest.mark.parametrize("extras", [(), ("likelihood_ratios",), ("likelihood_ratios", "bins")])
def test_backends_and_merges_save_the_same_file(extras, tmp_path):
    rng = np.random.default_rng(0)
    residuals = rng.normal(size=30_000).round(1)
    columns = {
        "likelihood_ratios": rng.random(30_000),
        "bins": np.sort(rng.integers(-4, 4, 30_000)),
    }

    def build(rows, backend):
        inputs = {name: columns[name][rows] for name in extras}
        return PredictiveSystem(residuals[rows], backend=backend, **inputs)

    build(slice(None), "rust").save(tmp_path / "rust")
    build(slice(None), "numpy").save(tmp_path / "numpy")
    parts = [
        build(slice(0, 7), "rust"),
        build(slice(7, 9000), "numpy"),
        build(slice(9000, None), None),
    ]
    PredictiveSystem.merge(parts).save(tmp_path / "merged")
    for other in ("numpy", "merged"):
        np.testing.assert_equal(members(tmp_path / other), members(tmp_path / "rust"))


def test_merge_refuses_systems_that_differ():
    with pytest.raises(ValueError, match="only one of systems 0 and 1 has sigmas"):
        PredictiveSystem.merge([PredictiveSystem([1]), PredictiveSystem([1], sigmas=2)])
    with pytest.raises(ValueError, match="empty"):
        PredictiveSystem.merge([])


def header_with(**changes):
    fields = json.loads(members(FIXTURE)["header"].tobytes()) | changes
    return {"header": np.frombuffer(json.dumps(fields).encode(), np.uint8)}


@pytest.mark.parametrize(
    ("changes", "message"),
    [
        (header_with(version=3, rows=None), "format version 3.*Upgrade"),
        (header_with(format="other"), "not that of a shiftcps file"),
        (header_with(rows=10**12), "no array 'scores'"),
        (header_with(rows=4 * 10**8), "no array 'scores'"),
        (header_with(weighted=False), "not those that its header names"),
        (header_with(scaled="yes"), "no valid 'scaled'"),
        (header_with(labels=[1, 1.0, 2, 3, 4]), "same label"),
        (header_with(labels=[1, 2]), "do not match its 2 labels"),
        (header_with(labels=[[[1]], 2, 3, 4, 5]), "bin labels"),
        ({"header": np.frombuffer(b"[" * 10**5, np.uint8)}, "decoding a JSON array"),
        ({"scores": np.full(106, np.nan)}, "scores must be finite"),
        ({"scores": -np.arange(106.0)}, "not sorted"),
        ({"scores": np.zeros(106, object)}, "no array 'scores'"),
        ({"scores": np.zeros(106, np.int64)}, "no array 'scores'"),
        ({"ratios": np.zeros(106)}, "all zero"),
        ({"ratios": -np.ones(106)}, "not negative"),
        ({"bins": np.full(106, 2**32 - 1, np.uint32)}, "do not match"),
    ],
)
def test_inconsistent_files(tmp_path, changes, message):
    np.savez(tmp_path / "bad.npz", **members(FIXTURE) | changes)
    with pytest.raises(ValueError, match=f"bad.npz.*{message}"):
        PredictiveSystem.load(tmp_path / "bad.npz")


def test_foreign_and_missing_files(tmp_path):
    np.savez_compressed(tmp_path / "packed.npz", **members(FIXTURE))
    np.savez(tmp_path / "other.npz", x=[1])
    for name, message in [("packed.npz", "compressed"), ("other.npz", "no header")]:
        with pytest.raises(ValueError, match=message):
            PredictiveSystem.load(tmp_path / name)
    with pytest.raises(FileNotFoundError):
        PredictiveSystem.load(tmp_path / "absent.npz")


@settings(max_examples=1000)
@given(
    st.lists(st.tuples(st.integers(-400, len(CONTENT) - 1), st.integers(0, 255)), max_size=3),
    st.none() | st.integers(0, len(CONTENT)),
)
def test_damage_is_refused_or_harmless(tmp_path_factory, changes, length):
    damaged = bytearray(CONTENT)
    for position, byte in changes:
        damaged[position] = byte
    path = tmp_path_factory.getbasetemp() / "damaged.npz"
    path.write_bytes(damaged[:length])
    try:
        system = PredictiveSystem.load(path)
    except ValueError as error:
        assert "damaged.npz" in str(error)  # noqa: PT017
    else:
        assert pickle.dumps(system) == pickle.dumps(PredictiveSystem.load(FIXTURE))


def test_a_failed_save_leaves_the_old_file(tmp_path):
    path = tmp_path / "system.npz"
    path.write_bytes(CONTENT)
    with pytest.raises(ValueError, match="astype"):
        PredictiveSystem([1, 2], bins=pd.cut([1, 9], 2)).save(path)
    (tmp_path / "folder").mkdir()
    with pytest.raises(OSError, match="folder"):
        PredictiveSystem([1]).save(tmp_path / "folder")
    assert path.read_bytes() == CONTENT
    assert {file.name for file in tmp_path.iterdir()} == {"system.npz", "folder"}


@pytest.mark.skipif(os.name != "posix", reason="needs permission bits and symbolic links")
def test_saving_keeps_permissions_and_links(tmp_path):
    (tmp_path / "real").touch(mode=0o600)
    (tmp_path / "link").symlink_to("real")
    PredictiveSystem([1]).save(tmp_path / "link")
    assert (tmp_path / "link").is_symlink()
    assert (tmp_path / "real").stat().st_mode & 0o777 == 0o600
    assert zipfile.is_zipfile(io.BytesIO((tmp_path / "real").read_bytes()))


SAVE_FOREVER = """
import sys, numpy, shiftcps
system = shiftcps.PredictiveSystem(numpy.arange(2e6))
while True:
    system.save(sys.argv[1])
"""


@pytest.mark.parametrize("delay", [0, 0.004, 0.03])
def test_a_kill_during_save_leaves_a_whole_file(tmp_path, delay):
    path = tmp_path / "system.npz"
    path.write_bytes(CONTENT)
    with subprocess.Popen([sys.executable, "-c", SAVE_FOREVER, path]) as saver:
        while saver.poll() is None and not any(tmp_path.glob("*.tmp")):
            time.sleep(0.0005)
        time.sleep(delay)
        assert saver.poll() is None
        saver.kill()
    assert len(PredictiveSystem.load(path)) in (106, 2 * 10**6)
