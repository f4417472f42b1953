"""Exported files in other readers, and after damage."""

import ctypes
import json
import os
import shutil
import subprocess
import sys
from contextlib import suppress
from pathlib import Path

import numpy as np
import pytest
from lightgbm import LGBMRegressor

from shiftcps import Predictor, ShiftRegressor, _engine
from shiftcps._io import Part, read, write

ROOT = Path(__file__).parents[2]
FIXTURES = ROOT / "tests" / "fixtures"
ANSWERS = json.loads((FIXTURES / "answers-v2.json").read_text())


@pytest.mark.once
def test_files_from_scikit_learn_1_6_are_served_with_numpy_alone(backend):
    assert ANSWERS["scikit-learn"].startswith("1.6")
    command = [sys.executable, "-X", "importtime", FIXTURES / "check_models.py", FIXTURES]
    environment = os.environ | {"SHIFTCPS_BACKEND": backend}
    done = subprocess.run(command, env=environment, capture_output=True, text=True)
    assert done.returncode == 0, done.stderr[-2000:]
    imported = {line.split("|")[-1].strip() for line in done.stderr.splitlines()}
    assert "numpy" in imported
    assert not imported & {"sklearn", "scipy", "pandas", "narwhals", "treelite", "tqdm"}


def spoilt(value):
    """Yield what a hostile file might hold in place of a field."""
    if not isinstance(value, np.ndarray):
        yield from [None, -1, 2**40, 1e308, "x", []]
    elif value.size:
        yield from [value[:-1], value[..., :0], value[::-1]]
        for odd in {"i": [-3, 2**31 - 1], "f": [np.nan, -1e308]}.get(value.dtype.kind, [1]):
            yield np.where(np.arange(value.size).reshape(value.shape) == 0, odd, value).astype(
                value.dtype
            )


def each_spoilt(part):
    """Spoil each field in turn, in place, and yield its name."""
    for name, value in part.fields.items():
        for inner in value if isinstance(value, list) else [value]:
            if isinstance(inner, Part):
                yield from each_spoilt(inner)
        for part.fields[name] in spoilt(value):
            yield name
        part.fields[name] = value


@pytest.mark.filterwarnings("ignore")
@pytest.mark.usefixtures("default_backend")
@pytest.mark.parametrize(("name", "query"), [("regressor", "interval"), ("classifier", "set")])
def test_any_spoilt_field_is_refused_or_answered(name, query, backend):
    root, refused = read(FIXTURES / f"{name}-v2.npz", lambda part: part), []
    for _ in each_spoilt(root):
        try:
            if backend == "rust":  # Rust's own checks, which Python's would otherwise shield.
                server = _engine.load(backend).Server(root, [0, 1, 2], None)
                ask = lambda row: getattr(server, query)(row, 0.8, (None,) * 4)  # noqa: B023, E731
            else:
                ask = getattr(Predictor(root), f"{query}_one")
        except ValueError:
            refused.append(True)
        else:
            refused.append(False)
            with suppress(ValueError):
                ask(ANSWERS["rows"][0])
    assert 0.6 < np.mean(refused) < 1


@pytest.mark.usefixtures("default_backend")
@pytest.mark.parametrize(
    ("field", "value", "message"),
    [("left", 0, "cyclic"), ("right", 2**31 - 1, "out of range"), ("feature", 3, "its columns")],
)
def test_a_cyclic_tree_or_an_index_out_of_range_is_refused(tmp_path, field, value, message):
    root = read(FIXTURES / "regressor-v2.npz", lambda part: part)
    trees = root.fields["learners"][0].fields["groves"][0].fields["trees"].fields
    trees[field] = np.append(np.int32(value), trees[field][1:])
    write(tmp_path / "bad.npz", root)
    with pytest.raises(ValueError, match=f"bad.npz.*{message}"):
        Predictor.load(tmp_path / "bad.npz")


@pytest.fixture(scope="module")
def serve_in_c(tmp_path_factory):
    if os.name != "posix" or not (shutil.which("cargo") and shutil.which("cc")):
        pytest.skip("needs cargo and a C compiler")
    subprocess.run(["cargo", "build", "--quiet", "--package", "shiftcps-c"], cwd=ROOT, check=True)
    program, folder = tmp_path_factory.mktemp("c") / "serve", ROOT / "target" / "debug"
    options = ["-std=c99", "-Wall", "-Wextra", "-Werror", "-Icapi/include", "-o", program]
    libraries = [f"-L{folder}", f"-Wl,-rpath,{folder}", "-lshiftcps_c"]
    subprocess.run(["cc", *options, "capi/examples/serve.c", *libraries], cwd=ROOT, check=True)

    def run(path, rows, confidence=0.8):
        lines = ("\t".join("" if v is None or v != v else str(v) for v in row) for row in rows)
        command, text = [program, path, str(confidence)], "\n".join(lines)
        return subprocess.run(command, input=text, capture_output=True, encoding="utf-8")

    return run


@pytest.mark.once
def test_c_agrees_with_the_estimator_on_real_rows(serve_in_c, wages, tmp_path):
    X, y, new = wages
    model = ShiftRegressor(
        LGBMRegressor(n_estimators=10, verbose=-1, n_jobs=1), cv=2, random_state=0
    )
    model.fit(X, y, X_target=X[X.education > 10]).export(tmp_path / "model.npz")
    expected = model.predict_distribution(new).quiet().interval(0.8)
    assert 0 < np.isinf(expected[:, 1]).mean() < 0.5
    printed = serve_in_c(tmp_path / "model.npz", new.to_numpy()).stdout
    np.testing.assert_allclose(np.loadtxt(printed.splitlines()), expected, rtol=1e-9)

    # The example does not share a handle, ask for quantiles or pass a null pointer.
    suffix = "dylib" if sys.platform == "darwin" else "so"
    c = ctypes.CDLL(str(ROOT / "target" / "debug" / f"libshiftcps_c.{suffix}"))
    first, shared, found = ctypes.c_void_p(), ctypes.c_void_p(), ctypes.c_double()
    assert c.shiftcps_load(bytes(tmp_path / "model.npz"), ctypes.byref(first)) == 0
    assert c.shiftcps_share(first, ctypes.byref(shared)) == 0
    c.shiftcps_free(first)
    levels = [0.05, 0.5, 0.9]
    quantiles = model.predict_distribution(new).quiet().quantile(levels)
    for cells, own in zip(model.fitted_.schema.read(new), quantiles, strict=True):
        row = (ctypes.c_size_t * 8)(cells.ctypes.data, len(cells))
        for level, quantile in zip(map(ctypes.c_double, levels), own, strict=True):
            assert c.shiftcps_quantile(shared, row, level, ctypes.byref(found)) == 0
            assert found.value == pytest.approx(quantile, rel=1e-9)
    assert c.shiftcps_quantile(shared, None, level, ctypes.byref(found)) == 4
    c.shiftcps_free(shared)


@pytest.mark.once
def test_c_gives_sets_and_error_codes(serve_in_c, tmp_path):
    path = FIXTURES / "classifier-v2.npz"
    classes = Predictor.load(path).classes_
    sets = [line.split() for line in serve_in_c(path, ANSWERS["rows"]).stdout.splitlines()]
    assert sets == [classes[members].tolist() for members in ANSWERS["sets"]]
    (tmp_path / "cut.npz").write_bytes(path.read_bytes()[:-100])
    for done, code, message in [
        (serve_in_c(tmp_path / "absent.npz", []), 1, "No such file"),
        (serve_in_c(tmp_path / "cut.npz", []), 2, "not a valid shiftcps file"),
        (serve_in_c(path, [[1, 2]]), 4, "takes 3 cells for a row, but got 2"),
        (serve_in_c(path, ANSWERS["rows"], 80), 4, "confidence"),
    ]:
        assert (done.returncode, message in done.stderr) == (code, True)
