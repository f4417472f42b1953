"""Each way to install, from outside the checkout. Slow, so only `make test-dist` runs it."""

import os
import re
import subprocess
import sys
import zipfile
from email import message_from_bytes
from pathlib import Path

import pytest

ROOT = Path(__file__).parents[1]
PURE, COMPILED, SOURCE = "*py3-none-any.whl", "*abi3*.whl", "*.tar.gz"


def built(pattern):
    (path,) = (ROOT / "dist").glob(pattern)
    return path


@pytest.mark.parametrize("kind", [COMPILED, PURE, SOURCE, "git"])
def test_the_readme_example_runs(kind, tmp_path):
    subprocess.run([sys.executable, "-m", "venv", tmp_path / "env"], check=True)
    scripts = tmp_path / "env" / "bin"
    env = {name: value for name, value in os.environ.items() if name != "SHIFTCPS_BACKEND"}
    if kind.endswith(".whl"):
        env["PATH"] = str(scripts)  # so no Rust

    def python(*arguments):
        command = [scripts / "python", *arguments]
        return subprocess.check_output(command, cwd=tmp_path, env=env, text=True)

    python("-m", "pip", "install", f"git+{ROOT.as_uri()}" if kind == "git" else built(kind))
    example = re.findall(r"```python\n(.*?)```", (ROOT / "README.md").read_text(), re.DOTALL)[0]
    output = python("-c", f"{example}\nimport shiftcps; print(shiftcps.backend())")
    assert "coverage" in output
    assert output.split()[-1] == ("numpy" if kind == PURE else "rust")


@pytest.mark.skipif(sys.platform != "linux", reason="only Linux has glibc")
def test_the_compiled_wheel_needs_no_glibc_after_2_17():
    assert "manylinux_2_17" in built(COMPILED).name
    with zipfile.ZipFile(built(COMPILED)) as wheel:
        needed = re.findall(rb"GLIBC_2\.(\d+)", wheel.read("shiftcps/_engine/_rust.abi3.so"))
    assert max(map(int, needed)) <= 17


def test_the_wheels_differ_only_in_the_extension():
    def contents(pattern):
        with zipfile.ZipFile(built(pattern)) as wheel:
            names = wheel.namelist()
            (metadata,) = (name for name in names if name.endswith("/METADATA"))
            fields = message_from_bytes(wheel.read(metadata))
        needs = {re.sub(r"[\s'\"]", "", line) for line in fields.get_all("Requires-Dist")}
        files = {name for name in names if name.startswith("shiftcps/") and name[-1] != "/"}
        return files, (fields["Name"], fields["Version"], fields["Requires-Python"], needs)

    (pure, pure_metadata), (compiled, metadata) = contents(PURE), contents(COMPILED)
    assert pure_metadata == metadata
    assert pure ^ compiled == {"shiftcps/_engine/_rust.abi3.so"}
    assert "shiftcps/py.typed" in pure
