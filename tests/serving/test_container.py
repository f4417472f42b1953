import json
import os
from pathlib import Path

import numpy as np
import pytest

from shiftcps._io import Part, read, write

PARTS = Part(
    "outer",
    names=["süd", 1, None],
    inner=[Part("inner", grid=np.arange(6.0).reshape(2, 3).T, flags=np.array([True, False]))],
    empty=np.zeros((0, 2), np.int32),
)


def test_parts_come_back_and_numpy_reads_the_arrays(tmp_path):
    write(tmp_path / "file", PARTS)
    root = read(tmp_path / "file", lambda part: part)
    assert (root.kind, root.get("names", list)) == ("outer", ["süd", 1, None])
    np.testing.assert_equal(root.each("inner", Part)[0].fields, PARTS.fields["inner"][0].fields)
    assert root.array("empty", np.int32, 2).shape == (0, 2)
    with np.load(tmp_path / "file") as members:
        assert members["inner.0.grid"].tolist() == [[0, 3], [1, 4], [2, 5]]
    with pytest.raises(ValueError, match=r"file.*its outer has no valid 'empty'"):
        read(tmp_path / "file", lambda part: part.array("empty", np.float64, 2))


def test_format_1_reads_as_parts():
    root = read(Path(__file__).parents[1] / "fixtures" / "system-v1.npz", lambda part: part)
    table = root.get("table", Part)
    assert (root.kind, table.get("labels", list)[3]) == ("predictive", "north")
    assert len(table.array("bins", np.uint32)) == 106


def link(**changes):
    return {"array": "a", "dtype": "<f8", "shape": [2]} | changes


@pytest.mark.parametrize(
    ("fields", "message"),
    [
        ({"a": link(shape=[2**31, 2**31])}, "no array 'a'"),
        ({"a": link(shape=[-1, -2])}, "no array 'a'"),
        ({"a": link(dtype="O")}, "no array 'a'"),
        ({"a": link(dtype="<i8")}, "no array 'a'"),
        ({"a": link(), "again": link()}, "no array 'a'"),
        ({"a": link(shape="2")}, "no valid 'shape'"),
        ({"a": link(), "b": float("nan")}, "NaN"),
        ({}, "not those that its header names"),
    ],
)
def test_a_header_that_lies_is_refused(tmp_path, fields, message):
    header = {"format": "shiftcps.system", "version": 2, "root": {"kind": "k"} | fields}
    text = np.frombuffer(json.dumps(header).encode(), np.uint8)
    np.savez(tmp_path / "bad.npz", header=text, a=np.zeros(2))
    with pytest.raises(ValueError, match=message):
        read(tmp_path / "bad.npz", lambda part: part)


@pytest.mark.skipif(os.name != "posix", reason="needs groups")
def test_writing_keeps_the_mode_and_the_group(tmp_path):
    groups = [12345] if os.geteuid() == 0 else list(set(os.getgroups()) - {os.getegid()})
    if not groups:
        pytest.skip("the user has one group")
    (path := tmp_path / "file").touch()
    os.chown(path, -1, groups[0])
    path.chmod(0o640)
    write(path, PARTS)
    assert (path.stat().st_mode & 0o777, path.stat().st_gid) == (0o640, groups[0])
