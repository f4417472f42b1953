"""Files of named parts. ``docs/file-format.md`` defines the format."""

from .container import FORMAT_VERSION, check_version, decode, encode, read, write
from .parts import Part, check_labels

__all__ = [
    "FORMAT_VERSION",
    "Part",
    "check_labels",
    "check_version",
    "decode",
    "encode",
    "read",
    "write",
]
