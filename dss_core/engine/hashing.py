"""Checksums of files and keys of values."""

import hashlib
import os
from collections.abc import Callable
from pathlib import Path
from stat import S_ISDIR
from typing import Any, Generic, TypeVar

import msgspec
import xxhash

from dss_core import folders
from dss_core.errors import DataError, StrPath, is_machine_fault
from dss_core.formats import binary

Fact = TypeVar("Fact")

ABSENT = "absent"


def key_of(*values: Any, encode_other: Callable[[Any], Any] | None = None) -> str:
    data = msgspec.json.encode(values, order="deterministic", enc_hook=encode_other)
    return xxhash.xxh3_128_hexdigest(data)


def checksum(path: StrPath, of_part: Callable[[str], str] | None = None) -> str:
    """Of a file's content, or of all that a folder holds; `of_part` may know those files' own.

    The stage that reads an absent file reports it.
    """
    try:
        with open(path, "rb") as file:  # noqa: PTH123
            return hashlib.file_digest(file, xxhash.xxh3_128).hexdigest()  # type: ignore[arg-type]
    except IsADirectoryError:
        names = folders.files_below(path)
        return key_of({name: (of_part or checksum)(f"{path}/{name}") for name in names})
    except OSError as error:
        if is_machine_fault(error):
            raise DataError(path, f"it cannot be read: {error.strerror}") from error
        return ABSENT


def state_of(stat: os.stat_result) -> str:
    """What changes whenever a file's content does."""
    return f"{stat.st_size} {stat.st_mtime_ns} {stat.st_ctime_ns}"


class FileCache(Generic[Fact]):
    """Remembers a fact about each file for as long as the file system shows no change to it.

    Keys follow content, not times, so a copy of a data set shares its outputs, and a different
    one with the same names and times does not.
    """

    def __init__(self, path: Path, find: Callable[[str], Fact], kind: type[Fact]) -> None:
        self._path = path
        self._find = find
        self._changed = False
        try:
            known = dict[str, tuple[str, kind]]  # type: ignore[valid-type]
            self._known = msgspec.msgpack.decode(path.read_bytes(), type=known)
        except (FileNotFoundError, msgspec.DecodeError):
            self._known = {}

    def of(self, path: str) -> Fact:
        try:
            stat = os.stat(path)  # noqa: PTH116 (this runs 50,000 times in planning)
        except OSError:
            return self._find(path)
        if S_ISDIR(stat.st_mode):  # whose times say nothing of what is in its files
            return self._find(path)
        file = f"{stat.st_dev} {stat.st_ino}"
        state = state_of(stat)
        if file not in self._known or self._known[file][0] != state:
            self._known[file] = (state, self._find(path))
            self._changed = True
        return self._known[file][1]

    def save(self) -> None:
        if self._changed:
            with binary.replacing(self._path) as file:
                file.write(msgspec.msgpack.encode(self._known))
