"""A run's folder: a few files of its own, and relative links into the store."""

import os
import shutil
from collections.abc import Callable
from pathlib import Path

import msgspec

from dss_core.formats import binary
from dss_core.pipeline.hashing import checksum
from dss_core.pipeline.locks import locked
from dss_core.pipeline.store import Store, has_sizes, read_receipt

RECEIPT = ".receipt.json"
REPORT = "report.html"  # holds times, so it alone differs between runs, and has no checksum


class RunReceipt(msgspec.Struct, frozen=True):
    files: dict[str, tuple[int, str]]  # the run's own: size and checksum
    entries: dict[str, list[str]]  # keys, by stage


def read_run_receipt(folder: Path) -> RunReceipt | None:
    try:
        return msgspec.json.decode((folder / RECEIPT).read_bytes(), type=RunReceipt)
    except (FileNotFoundError, NotADirectoryError, msgspec.DecodeError):
        return None


def links(store: Store, entries: dict[str, list[str]]) -> dict[str, str]:
    """Each link's target, by its path in a run folder."""
    targets = {}
    for stage, keys in entries.items():
        for key in keys:
            entry = store.entry(stage, key)
            receipt, place = read_receipt(entry), entry.relative_to(store.output)
            for name in receipt.public if receipt else ():
                targets[name] = f"{'../' * (name.count('/') + 2)}{place}/{name}"
    return targets


def wrong_links(folder: Path, targets: dict[str, str]) -> list[str]:
    def target(name: str) -> str | None:
        try:
            return os.readlink(f"{folder}/{name}")  # noqa: PTH115
        except OSError:
            return None

    return [name for name, wanted in targets.items() if target(name) != wanted]


def _has_report(folder: Path) -> bool:
    return (folder / REPORT).exists() and (folder / REPORT).read_bytes().rstrip().endswith(
        b"</html>"
    )


def is_current(store: Store, run_id: str, report: bool) -> bool:
    """Whether the run's folder is whole and `latest` points at it. Its entries must be complete."""
    folder = store.runs / run_id
    receipt = read_run_receipt(folder)
    return (
        receipt is not None
        and store.latest.resolve() == folder.resolve()
        and (not report or _has_report(folder))
        and has_sizes(folder, receipt.files)
        and not wrong_links(folder, links(store, receipt.entries))
    )


def write(
    store: Store,
    run_id: str,
    files: dict[str, bytes],
    entries: dict[str, list[str]],
    report: Callable[[Path], bytes] | None,
) -> None:
    """Make or mend the run's folder, then point `latest` at it.

    A folder that is there is mended in place, since users keep their own files in it.
    """
    final = store.runs / run_id
    with locked(store.lock(run_id)):
        folder = final if final.exists() else final.with_name(f".{run_id}.partial")
        for leftover in folder.glob(f".{'[0-9a-f]' * 32}.partial"):  # of a job that was killed
            leftover.unlink()
        targets = links(store, entries)
        for name in wrong_links(folder, targets):
            path = folder / name
            path.parent.mkdir(parents=True, exist_ok=True)
            if path.is_dir() and not path.is_symlink():
                shutil.rmtree(path)  # a Zarr array that a copy with links followed left here
            path.unlink(missing_ok=True)
            path.symlink_to(targets[name])
        for name, data in files.items():
            with binary.replacing(folder / name) as file:
                file.write(data)
        if report:
            page = report(folder)
            with binary.replacing(folder / REPORT) as file:
                file.write(page)
        own = {name: (len(data), checksum(folder / name)) for name, data in files.items()}
        with binary.replacing(folder / RECEIPT) as file:
            file.write(msgspec.json.encode(RunReceipt(own, entries)))
        folder.rename(final)

        link = store.internal / f"latest.{run_id}"
        link.unlink(missing_ok=True)
        link.symlink_to(final.relative_to(store.output))
        link.replace(store.latest)
