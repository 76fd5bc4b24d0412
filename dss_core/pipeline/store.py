"""The output folder's store: one immutable entry per stage and shard, named by its key."""

import os
import shutil
import time
from collections.abc import Callable
from pathlib import Path

import msgspec

from dss_core.pipeline.hashing import checksum
from dss_core.pipeline.locks import locked

RECEIPT = "receipt.json"
PRIVATE = "private"  # an entry's files for later stages; a run folder links to all the others


class Receipt(msgspec.Struct, frozen=True):
    """What an entry holds. It is written last."""

    files: dict[str, tuple[int, str]]  # by path in the entry: size, XXH3-128 checksum
    seconds: float
    device: str

    @property
    def public(self) -> list[str]:
        """What a run folder links to: files, but Zarr arrays as whole folders."""
        names = (name for name in self.files if not name.startswith(f"{PRIVATE}/"))
        return sorted({_up_to_zarr(name) for name in names})


def _up_to_zarr(name: str) -> str:
    folder = name.rpartition("/")[0]
    return folder if folder.endswith(".zarr") else name


def private_array(entry: Path, name: str) -> Path:
    """Where an entry keeps an array of one scene for later stages."""
    return entry / PRIVATE / "arrays" / f"{name}.npy"


def list_files(folder: Path) -> list[str]:
    """The sorted paths, from `folder`, of the files below it."""
    start = len(str(folder)) + 1
    return sorted(f"{at}/{name}"[start:] for at, _, names in os.walk(folder) for name in names)


def read_receipt(entry: Path) -> Receipt | None:
    try:
        return msgspec.json.decode((entry / RECEIPT).read_bytes(), type=Receipt)
    except (FileNotFoundError, NotADirectoryError, msgspec.DecodeError):
        return None


def has_sizes(folder: Path, files: dict[str, tuple[int, str]]) -> bool:
    try:
        return all(os.stat(f"{folder}/{name}").st_size == size for name, (size, _) in files.items())  # noqa: PTH116
    except (FileNotFoundError, NotADirectoryError):
        return False


def complete_receipt(entry: Path) -> Receipt | None:
    """The entry's receipt, if every file in it is there at its full size."""
    receipt = read_receipt(entry)
    return receipt if receipt is not None and has_sizes(entry, receipt.files) else None


class Store:
    """The layout of an output folder."""

    def __init__(self, output: Path) -> None:
        self.output = output
        self.entries = output / "store"
        self.runs = output / "runs"
        self.latest = output / "latest"
        self.internal = output / ".dss"  # locks, caches and the private folders of runs

    def entry(self, stage: str, key: str) -> Path:
        return self.entries / stage / key

    def lock(self, name: str) -> Path:
        return self.internal / "locks" / name

    def build(self, stage: str, key: str, device: str, fill: Callable[[Path], None]) -> bool:
        """Make an entry with `fill(folder)`, unless it is complete. True if it was made."""
        entry = self.entry(stage, key)
        partial, old = entry.with_suffix(".partial"), entry.with_suffix(".old")
        with locked(self.lock(key)):
            for leftover in (partial, old):
                shutil.rmtree(leftover, ignore_errors=True)
            if complete_receipt(entry):
                return False
            start = time.perf_counter()
            try:
                (partial / PRIVATE).mkdir(parents=True)
                fill(partial)
                files = {
                    name: ((partial / name).stat().st_size, checksum(partial / name))
                    for name in list_files(partial)
                }
                receipt = Receipt(files, round(time.perf_counter() - start, 3), device)
                (partial / RECEIPT).write_bytes(msgspec.json.encode(receipt))
                if entry.exists():
                    entry.rename(old)
                partial.rename(entry)
            finally:
                for leftover in (partial, old):
                    shutil.rmtree(leftover, ignore_errors=True)
        return True
