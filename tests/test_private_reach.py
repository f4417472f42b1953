"""The check behind `make lint` finds each way to reach into another package."""

import subprocess
import sys
from pathlib import Path

import pytest

pytestmark = pytest.mark.once
SCRIPT = Path(__file__).parents[1] / "tools" / "private_reach.py"


@pytest.mark.parametrize(
    ("line", "allowed"),
    [
        ("from ..low._hidden import Thing", False),
        ("from ..low import _hidden", False),
        ("import top.low._hidden", False),
        ("def f(thing): return thing._secret", False),
        ("def f(thing): return getattr(thing, '_secret')", False),
        ("from ._own import _helper", True),
        ("from .._shared import name", True),
        ("def f(row): return row._replace(a=1)", True),
    ],
)
def test_a_reach_is_found(tmp_path, line, allowed):
    low = "class Thing:\n    def __init__(self): self._secret = 1"
    for name, text in {"low/_hidden.py": low, "high/user.py": line}.items():
        (tmp_path / "top" / name).parent.mkdir(parents=True)
        (tmp_path / "top" / name).write_text(text)
    result = subprocess.run([sys.executable, SCRIPT, tmp_path / "top"], capture_output=True)
    assert (result.returncode, b"user.py:1:" in result.stderr) == (int(not allowed), not allowed)
