"""A system's state as an ``.npz`` file. ``docs/file-format.md`` defines the format."""

import json
import os
import shutil
import zipfile
from io import BytesIO
from math import isfinite
from pathlib import Path
from typing import Any, BinaryIO

import numpy as np

from .calibration import check_size
from .scores import Scores
from .state import check_version, from_state, to_state

FORMAT_NAME = "shiftcps.system"
MAX_HEADER_BYTES = 1 << 26
_DTYPES = {"header": "|u1", "scores": "<f8", "ratios": "<f8", "bins": "<u4"}
_FIELDS: dict[str, tuple[type, ...]] = {
    "rows": (int,),
    "weighted": (bool,),
    "scaled": (bool,),
    "labels": (list, type(None)),
}
#: The length of the ``.npy`` preamble of a vector.
_PREAMBLE = 128


def save(scores: Scores, path: str | os.PathLike[str]) -> None:
    """Write a file beside `path`, and move it into place once it is whole."""
    state = to_state(scores)
    _check_labels(state["labels"])
    fields = {"format": FORMAT_NAME, "rows": scores.size, "weighted": scores.given[0]}
    fields |= {name: state[name] for name in ("version", "scaled", "labels")}
    state["header"] = np.frombuffer(json.dumps(fields, ensure_ascii=False).encode(), np.uint8)
    if len(state["header"]) > MAX_HEADER_BYTES:
        raise ValueError(f"the bins' labels take more than the {MAX_HEADER_BYTES:,} bytes allowed")
    arrays = {
        name: state[name].astype(dtype, copy=False)
        for name, dtype in _DTYPES.items()
        if state[name] is not None
    }
    target = Path(path).resolve()
    draft = target.with_name(f".shiftcps-{os.urandom(8).hex()}.tmp")
    try:
        with draft.open("xb") as file:
            if target.exists():
                shutil.copymode(target, draft)
            np.savez(file, **arrays)
            file.flush()
            os.fsync(file.fileno())
        draft.replace(target)
    except OSError as error:
        raise type(error)(error.errno, error.strerror, os.fspath(path)) from None
    finally:
        draft.unlink(missing_ok=True)


def load(path: str | os.PathLike[str], backend: str | None) -> Scores:
    """Read and check a file."""
    with open(path, "rb") as file:
        try:
            return from_state(_read_state(file), backend)
        # A damaged archive fails in many ways inside zipfile, a seek to a bad offset among them.
        except (ValueError, zipfile.BadZipFile, EOFError, OSError, RuntimeError) as error:
            reason = str(error) or "it is truncated"
            raise ValueError(f"cannot load a system from {os.fspath(path)!r}: {reason}") from None


def _read_state(file: BinaryIO) -> dict[str, Any]:
    if not zipfile.is_zipfile(file):
        raise ValueError("it is truncated, or is not an .npz file")
    with zipfile.ZipFile(file) as archive:
        if "header.npy" not in archive.namelist():
            raise ValueError("it has no header, so it is corrupt or was not saved by shiftcps")
        if any(member.compress_type != zipfile.ZIP_STORED for member in archive.infolist()):
            raise ValueError("it is compressed or corrupt; shiftcps saves without compression")
        if sum(member.compress_size for member in archive.infolist()) > file.seek(0, os.SEEK_END):
            raise ValueError("it claims more data than the file holds")
        header_size = archive.getinfo("header.npy").file_size - _PREAMBLE
        if header_size > MAX_HEADER_BYTES:
            raise ValueError(f"its header is larger than {MAX_HEADER_BYTES:,} bytes")
        state = _parse_header(_read_vector(archive, "header", header_size).tobytes())
        present = {"scores": True, "ratios": state["weighted"], "bins": state["labels"] is not None}
        expected = sorted(["header.npy", *(f"{name}.npy" for name in present if present[name])])
        if sorted(archive.namelist()) != expected:
            raise ValueError(f"it should hold exactly {', '.join(expected)}")
        return state | {
            name: _read_vector(archive, name, state["rows"]) if present[name] else None
            for name in present
        }


def _parse_header(text: bytes) -> dict[str, Any]:
    header = json.loads(text)
    if not isinstance(header, dict) or header.get("format") != FORMAT_NAME:
        raise ValueError("its header is not that of a shiftcps system")
    check_version(header.get("version"))
    for name, allowed in _FIELDS.items():
        if type(header.get(name, ...)) not in allowed:
            raise ValueError(f"its header has no valid {name!r}")
    check_size(max(header["rows"], 0), "it")
    _check_labels(header["labels"])
    return header


def _check_labels(labels: list[Any] | None) -> None:
    for label in labels or ():
        if not (
            type(label) in (str, bool)
            or (type(label) is int and -(2**63) <= label < 2**63)
            or (type(label) is float and isfinite(label))
        ):
            raise ValueError(
                f"a file holds bin labels that are strings, booleans, 64-bit integers or finite "
                f"floats, not {label!r:.60}. Convert the bins, as with astype(str)"
            )


def _read_vector(archive: zipfile.ZipFile, name: str, length: int) -> np.ndarray[Any, Any]:
    """Read a member whole, so that its checksum is verified, having checked its size first."""
    dtype, preamble = np.dtype(_DTYPES[name]), BytesIO()
    np.lib.format.write_array_header_1_0(
        preamble, {"descr": dtype.str, "fortran_order": False, "shape": (length,)}
    )
    if archive.getinfo(f"{name}.npy").file_size == _PREAMBLE + length * dtype.itemsize:
        content = archive.read(f"{name}.npy")
        if content.startswith(preamble.getvalue()):
            return np.frombuffer(content, dtype, length, _PREAMBLE)
    raise ValueError(f"its {name} array is not a vector of {length} values of type {dtype}")
