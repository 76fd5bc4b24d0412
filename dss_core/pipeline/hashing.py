"""Checksums of files and keys of values."""

import hashlib
import os
from pathlib import Path
from typing import Any

import msgspec
import xxhash

from dss_core.errors import StrPath
from dss_core.formats import binary

UNREADABLE = "unreadable"


def key_of(*values: Any) -> str:
    return xxhash.xxh3_128_hexdigest(msgspec.json.encode(values, order="deterministic"))


def checksum(path: StrPath) -> str:
    with open(path, "rb") as file:  # noqa: PTH123
        return hashlib.file_digest(file, xxhash.xxh3_128).hexdigest()  # type: ignore[arg-type]


def content_of(path: StrPath) -> str:
    """A raw file's checksum. The stage that reads it reports why, if it cannot be read."""
    try:
        return checksum(path)
    except OSError:
        return UNREADABLE


class ChecksumCache:
    """Remembers raw files' checksums for as long as the file system shows no change to them.

    Keys follow content, not times, so a copy of a data set shares its outputs, and a different
    one with the same names and times does not.
    """

    def __init__(self, path: Path) -> None:
        self._path = path
        try:
            self._known = msgspec.msgpack.decode(path.read_bytes(), type=dict[str, tuple[str, str]])
        except (FileNotFoundError, msgspec.DecodeError):
            self._known = {}
        self._changed = False

    def of(self, files: dict[str, str]) -> dict[str, str]:
        return {role: self._of_file(path) for role, path in files.items()}

    def _of_file(self, path: str) -> str:
        try:
            stat = os.stat(path)  # noqa: PTH116
        except OSError:
            return UNREADABLE
        file, state = (
            f"{stat.st_dev} {stat.st_ino}",
            f"{stat.st_size} {stat.st_mtime_ns} {stat.st_ctime_ns}",
        )
        known_state, content = self._known.get(file, ("", UNREADABLE))
        if known_state != state or content == UNREADABLE:
            content, self._changed = content_of(path), True
            self._known[file] = state, content
        return content

    def save(self) -> None:
        if self._changed:
            with binary.replacing(self._path) as file:
                file.write(msgspec.msgpack.encode(self._known))
