"""LMDB databases of records."""

import itertools
import os
import threading
import weakref
from collections.abc import Iterable, Iterator
from pathlib import Path

import lmdb

from dss_core import folders
from dss_core.errors import DataError, StrPath, reading

_COMMIT_BYTES = 2**26
_RECORD_OVERHEAD = 16  # bytes that LMDB adds to a key and its record, at most
_SPARE_BYTES = 2**24  # of the map, for LMDB's own pages
_NO_ADDRESS_SPACE = "the database does not fit in this process's address space; see `ulimit -v`"

# LMDB must be opened only once in a process.
_open: weakref.WeakValueDictionary[tuple[int, ...], lmdb.Environment] = (
    weakref.WeakValueDictionary()
)
_opening = threading.Lock()


def is_database(folder: Path) -> bool:
    return folders.is_file(folder / "data.mdb")


def databases_in(folder: Path) -> list[Path]:
    """The databases directly inside a folder, by name."""
    folders.require(folder)
    inside = [Path(entry) for entry in folders.entries(folder) if folders.leads_to_folder(entry)]
    return sorted(filter(is_database, inside))


def _used_bytes(environment: lmdb.Environment) -> int:
    return (environment.info()["last_pgno"] + 1) * environment.stat()["psize"]


class Database:
    """Read-only and without a lock file, so nothing may write to it meanwhile.

    Attributes:
        keys: in order, the first `limit` if that is given.
    """

    def __init__(self, path: StrPath, limit: int | None = None) -> None:
        self.path = Path(path)
        if folders.exists(self.path / "CURRENT") and not is_database(self.path):
            raise DataError(
                path, "this is a LevelDB database, which is not supported; convert it to LMDB"
            )
        self._file = self.path if folders.is_file(self.path) else self.path / "data.mdb"
        self._process = 0
        try:
            with self._environment().begin() as transaction:
                self.keys = list(
                    itertools.islice(transaction.cursor().iternext(values=False), limit)
                )
        except lmdb.MemoryError as error:
            raise DataError(path, _NO_ADDRESS_SPACE) from error
        except lmdb.Error as error:
            raise DataError(path, f"not a whole LMDB database: {error}") from error

    def _environment(self) -> lmdb.Environment:
        if self._process != os.getpid():
            with _opening, reading(self._file):
                # Opened here first, since LMDB's error for a forbidden file reads as damage.
                with self._file.open("rb") as file:
                    stat = os.fstat(file.fileno())
                identity = (stat.st_dev, stat.st_ino, stat.st_mtime_ns)
                if (opened := _open.get(identity)) is None:
                    opened = _open[identity] = lmdb.open(
                        str(self._file),
                        map_size=1,  # LMDB raises it to what is used, whatever the writer mapped
                        subdir=False,
                        readonly=True,
                        lock=False,
                        readahead=False,
                        max_spare_txns=0,
                    )
                # Reading a mapped page beyond the end of the file would kill the process.
                if _used_bytes(opened) > stat.st_size:
                    raise ValueError("the database is cut off")
                self._opened = opened
                self._process = os.getpid()
        return self._opened

    def __getitem__(self, key: bytes) -> bytes:
        try:
            with self._environment().begin() as transaction:
                return transaction.get(key, b"")
        except lmdb.Error as error:
            raise ValueError(str(error)) from error


def _commits(records: Iterable[tuple[bytes, bytes]]) -> Iterator[list[tuple[bytes, bytes]]]:
    """The records in groups of about _COMMIT_BYTES."""
    group = []
    size = 0
    for key, record in records:
        group.append((key, record))
        size += len(record)
        if size > _COMMIT_BYTES:
            yield group
            group = []
            size = 0
    yield group


def _make_room(environment: lmdb.Environment, group: list[tuple[bytes, bytes]]) -> None:
    """Size the map for one more group. The file records this size, so only the data decides it."""
    needed = sum(len(key) + len(record) + _RECORD_OVERHEAD for key, record in group)
    # At worst, pages are a little under half full.
    size = _used_bytes(environment) + 3 * needed + _SPARE_BYTES
    environment.set_mapsize(size - size % environment.stat()["psize"])


def write(path: Path, records: Iterable[tuple[bytes, bytes]]) -> None:
    """A new database of (key, record), in ascending order of keys."""
    path.mkdir(parents=True)
    try:
        with lmdb.open(str(path), map_size=_SPARE_BYTES, lock=False, sync=False) as environment:
            for group in _commits(records):
                _make_room(environment, group)
                with environment.begin(write=True) as transaction:
                    for key, record in group:
                        if not transaction.put(key, record, append=True):
                            raise ValueError(f"the key {key!r} is out of order")
    except lmdb.MemoryError as error:
        raise OSError(f"{path}: {_NO_ADDRESS_SPACE}") from error
    except lmdb.Error as error:
        raise OSError(f"{path}: {error}") from error
