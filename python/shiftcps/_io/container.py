"""A tree of parts as an ``.npz`` file: a JSON header, and a member for each array."""

import json
import os
import shutil
import zipfile
from collections.abc import Callable
from contextlib import suppress
from io import BytesIO
from math import prod
from pathlib import Path
from typing import Any, BinaryIO, TypeVar

import numpy as np

from .._typing import Vector
from .parts import Part

T = TypeVar("T")

FORMAT_VERSION = 2
MAX_HEADER_BYTES = 1 << 26
_FORMAT_NAME = "shiftcps.system"
_DTYPES = ("<f8", "<i8", "<i4", "<u4", "|u1", "|b1")
#: The length of a member's ``.npy`` preamble.
_PREAMBLE = 128


def write(path: str | os.PathLike[str], root: Part) -> None:
    """Write a file beside `path`, and move it into place once it is whole."""
    members = _members(root)
    target = Path(path).resolve()
    draft = target.with_name(f".shiftcps-{os.urandom(8).hex()}.tmp")
    try:
        with draft.open("xb") as file:
            if target.exists():
                _copy_access(target, draft)
            np.savez(file, **members)
            file.flush()
            os.fsync(file.fileno())
        draft.replace(target)
    except OSError as error:
        raise type(error)(error.errno, error.strerror, os.fspath(path)) from None
    finally:
        draft.unlink(missing_ok=True)


def read(path: str | os.PathLike[str], build: Callable[[Part], T]) -> T:
    """Check a file, and return what `build` makes of its root. Any fault is a ValueError."""
    with open(path, "rb") as file:
        try:
            return build(_read_root(file))
        # A damaged archive fails in many ways inside zipfile, a seek to a bad offset among them.
        except (ValueError, zipfile.BadZipFile, EOFError, OSError, RuntimeError) as error:
            reason = str(error) or "it is truncated"
            raise ValueError(f"cannot load {os.fspath(path)!r}: {reason}") from None


def encode(root: Part) -> bytes:
    """Return the bytes that `write` would put in a file."""
    np.savez(file := BytesIO(), **_members(root))
    return file.getvalue()


def decode(content: bytes) -> Part:
    """Invert `encode`."""
    return _read_root(BytesIO(content))


def check_version(version: Any) -> None:
    """Refuse a file or state that this release cannot read."""
    if type(version) is not int or version < 1:
        raise ValueError(f"its format version is {version!r:.40}")
    if version > FORMAT_VERSION:
        raise ValueError(
            f"it has format version {version}, and this shiftcps reads up to {FORMAT_VERSION}. "
            "Upgrade shiftcps to read a newer file"
        )


def _copy_access(old: Path, new: Path) -> None:
    """Keep who may read a file. Only root can keep another's ownership."""
    if os.name == "posix":
        status = old.stat()
        with suppress(PermissionError):
            os.chown(new, status.st_uid, -1)
        # If the group has rights of its own, the same mode under another would move them.
        has_own_rights = (status.st_mode >> 3 ^ status.st_mode) & 0o7
        with suppress(*(() if has_own_rights else (PermissionError,))):
            if new.stat().st_gid != status.st_gid:
                os.chown(new, -1, status.st_gid)
    shutil.copymode(old, new)


def _members(root: Part) -> dict[str, Any]:
    arrays: dict[str, Vector] = {}

    def plain(value: Any, name: str) -> Any:
        if isinstance(value, Part):
            fields = {key: plain(item, f"{name}.{key}") for key, item in value.fields.items()}
            return {"kind": value.kind} | fields
        if isinstance(value, list | tuple):
            return [plain(item, f"{name}.{at}") for at, item in enumerate(value)]
        if not isinstance(value, np.ndarray):
            return value.item() if isinstance(value, np.generic) else value
        array = arrays[name[1:]] = np.ascontiguousarray(value, value.dtype.newbyteorder("<"))
        if array.dtype.str not in _DTYPES or array.ndim > 2:
            raise TypeError(f"a file cannot hold {name[1:]}, of {array.dtype} and {array.shape}")
        return {"array": name[1:], "dtype": array.dtype.str, "shape": array.shape}

    if (table := _lone_table(root)) is None:
        fields = {"format": _FORMAT_NAME, "version": FORMAT_VERSION, "root": plain(root, "")}
    else:
        plain(table, "")
        fields = {
            "format": _FORMAT_NAME,
            "rows": len(arrays["scores"]),
            "weighted": "ratios" in table,
        }
        fields |= {"version": 1} | {name: table.fields[name] for name in ("scaled", "labels")}
    header = json.dumps(fields, ensure_ascii=False, allow_nan=False).encode()
    if len(header) > MAX_HEADER_BYTES:
        raise ValueError(f"the labels and names take more than {MAX_HEADER_BYTES:,} bytes")
    return {"header": np.frombuffer(header, np.uint8)} | arrays


def _lone_table(root: Part) -> Part | None:
    """Return the table of a system that fits format 1, which older readers can then open."""
    table: Part | None = root.fields["table"] if root.kind == "predictive" else None
    labels = (table and table.fields["labels"]) or ()
    return None if any(type(label) is tuple for label in labels) else table


def _read_root(file: BinaryIO) -> Part:
    if not zipfile.is_zipfile(file):
        raise ValueError("it is truncated, or is not an .npz file")
    with zipfile.ZipFile(file) as archive:
        members = archive.infolist()
        unread = {member.filename: member for member in members}
        if "header.npy" not in unread:
            raise ValueError("it has no header, so it is corrupt or was not saved by shiftcps")
        if any(member.compress_type != zipfile.ZIP_STORED for member in members):
            raise ValueError("it is compressed or corrupt; shiftcps saves without compression")
        if sum(member.compress_size for member in members) > file.seek(0, os.SEEK_END):
            raise ValueError("it claims more data than the file holds")
        if len(unread) != len(members):
            raise ValueError("two of its arrays have the same name")
        size = unread["header.npy"].file_size - _PREAMBLE
        if size > MAX_HEADER_BYTES:
            raise ValueError(f"its header is larger than {MAX_HEADER_BYTES:,} bytes")

        def rebuilt(value: Any) -> Any:
            if isinstance(value, list):
                return [rebuilt(item) for item in value]
            if not isinstance(value, dict):
                return value
            if type(kind := value.pop("kind", None)) is str:
                return Part(kind, **{name: rebuilt(item) for name, item in value.items()})
            return _read_array(archive, unread, Part("header", **value))

        header = rebuilt({"array": "header", "dtype": "|u1", "shape": [size]})
        root = rebuilt(_parse_header(header.tobytes()))
        if unread or not isinstance(root, Part):
            raise ValueError("its arrays are not those that its header names")
        return root


def _parse_header(text: bytes) -> Any:
    """Return the root of a header, in the terms of the present version."""
    fields = json.loads(text.decode(), parse_constant=int)  # `int` refuses NaN and Infinity
    if not isinstance(fields, dict) or fields.get("format") != _FORMAT_NAME:
        raise ValueError("its header is not that of a shiftcps file")
    check_version(fields.get("version"))
    if fields["version"] > 1:
        return fields.get("root")
    header = Part("header", **fields)
    shape = [header.get("rows", int)]
    table = {"kind": "table", "scaled": fields.get("scaled"), "labels": fields.get("labels")}
    for name, dtype, present in [
        ("scores", "<f8", True),
        ("ratios", "<f8", header.get("weighted", bool)),
        ("bins", "<u4", "labels" in header),
    ]:
        table[name] = {"array": name, "dtype": dtype, "shape": shape} if present else None
    return {"kind": "predictive", "table": table}


def _read_array(archive: zipfile.ZipFile, unread: dict[str, zipfile.ZipInfo], link: Part) -> Vector:
    """Read a member whole, so that its checksum is verified, having checked its size first."""
    name, dtype, shape = link.get("array", str), link.get("dtype", str), link.each("shape", int)
    member = unread.pop(f"{name}.npy", None)
    if (
        member
        and dtype in _DTYPES
        and len(shape) in (1, 2)
        and 0 <= min(shape) <= max(shape) < 2**32
    ):
        described = {"descr": dtype, "fortran_order": False, "shape": tuple(shape)}
        np.lib.format.write_array_header_1_0(preamble := BytesIO(), described)
        if member.file_size == _PREAMBLE + prod(shape) * np.dtype(dtype).itemsize:
            content = archive.read(member)
            if content.startswith(preamble.getvalue()):
                array = np.frombuffer(content, dtype, prod(shape), _PREAMBLE).reshape(shape)
                return array.view(np.uint8) != 0 if dtype == "|b1" else array
    raise ValueError(f"it has no array {name!r:.60} of shape {shape!s:.40} and type {dtype:.8}")
