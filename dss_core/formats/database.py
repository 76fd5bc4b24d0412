"""LMDB databases of records."""

import itertools
import os
import threading
import weakref
from collections.abc import Iterable
from pathlib import Path

import lmdb

from dss_core.errors import DataError, StrPath, reading

_MAP_SIZE = 2**41  # address space, not disk
_COMMIT_BYTES = 2**26

# LMDB must be opened only once in a process.
_open: weakref.WeakValueDictionary[tuple[int, ...], lmdb.Environment] = (
    weakref.WeakValueDictionary()
)
_opening = threading.Lock()


def is_database(folder: Path) -> bool:
    return (folder / "data.mdb").is_file()


class Database:
    """Read-only and without a lock file, so nothing may write to it meanwhile.

    Attributes:
        keys: in order, the first `limit` if that is given.
    """

    def __init__(self, path: StrPath, limit: int | None = None) -> None:
        self.path = Path(path)
        if (self.path / "CURRENT").exists() and not is_database(self.path):
            raise DataError(
                path, "this is a LevelDB database, which is not supported; convert it to LMDB"
            )
        self._file = self.path if self.path.is_file() else self.path / "data.mdb"
        self._process = 0
        try:
            with self._environment().begin() as transaction:
                self.keys = list(
                    itertools.islice(transaction.cursor().iternext(values=False), limit)
                )
        except lmdb.Error as error:
            raise DataError(path, f"not a whole LMDB database: {error}") from error

    def _environment(self) -> lmdb.Environment:
        if self._process != os.getpid():
            with _opening, reading(self._file):
                stat = self._file.stat()
                identity = (stat.st_dev, stat.st_ino, stat.st_mtime_ns)
                if (opened := _open.get(identity)) is None:
                    opened = _open[identity] = lmdb.open(
                        str(self._file),
                        subdir=False,
                        readonly=True,
                        lock=False,
                        readahead=False,
                        max_spare_txns=0,
                    )
                # Reading a mapped page beyond the end of the file would kill the process.
                if (opened.info()["last_pgno"] + 1) * opened.stat()["psize"] > stat.st_size:
                    raise ValueError("the database is cut off")
                self._opened, self._process = opened, os.getpid()
        return self._opened

    def __getitem__(self, key: bytes) -> bytes:
        try:
            with self._environment().begin() as transaction:
                return transaction.get(key, b"")
        except lmdb.Error as error:
            raise ValueError(str(error)) from error


def write(path: Path, records: Iterable[tuple[bytes, bytes]]) -> None:
    """A new database of (key, record), in ascending order of keys."""
    path.mkdir(parents=True)
    try:
        with lmdb.open(str(path), map_size=_MAP_SIZE, lock=False, sync=False) as environment:
            transaction, size = environment.begin(write=True), 0
            for key, record in records:
                if not transaction.put(key, record, append=True):
                    raise ValueError(f"the key {key!r} is out of order")
                if (size := size + len(record)) > _COMMIT_BYTES:
                    transaction.commit()
                    transaction, size = environment.begin(write=True), 0
            transaction.commit()
    except lmdb.Error as error:
        raise OSError(f"{path}: {error}") from error
