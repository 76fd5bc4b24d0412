"""`dss verify` and `dss clean`."""

import os
import re
from concurrent.futures import ThreadPoolExecutor
from contextlib import ExitStack, suppress
from pathlib import Path

from dss_core import runs
from dss_core.engine import run_folder
from dss_core.engine.hashing import checksum
from dss_core.engine.locks import locked
from dss_core.engine.schedule import size_text
from dss_core.engine.store import RECEIPT, Store, list_files, read_receipt, wrong_links
from dss_core.errors import Refusal

_ENTRY = re.compile(r"[0-9a-f]{32}(\.partial|\.old)?")


def open_output(path: Path) -> tuple[Store, list[Path]]:
    """The store and the run folders that `path` means: an output folder, or one run in it."""
    folder = path.expanduser().resolve()
    if folder.parent.name == "runs" and (folder.parents[1] / "store").is_dir():
        return Store(folder.parents[1]), [folder]
    store = Store(folder)
    if not store.entries.is_dir():
        raise Refusal(f"{path} is neither an output folder nor a run in one")
    found = sorted(store.runs.glob("[!.]*"))
    return store, [
        run
        for run in found
        if (run / runs.MANIFEST).exists() or (run / run_folder.RECEIPT).exists()
    ]


def _damaged(folder: Path, files: dict[str, tuple[int, str]], links: dict[str, str]) -> list[str]:
    """A line for each file or link below `folder` that is not as its receipt says."""
    changed = [folder / name for name, (_, was) in files.items() if checksum(folder / name) != was]
    lines = [f"{path}: {'changed' if path.exists() else 'missing'}" for path in changed]
    wrong = wrong_links(folder, links)
    return lines + [f"{folder / name}: the link is missing or changed" for name in wrong]


def _entries_of(store: Store, receipt: run_folder.RunReceipt) -> set[Path]:
    return {store.entry(stage, key) for stage, keys in receipt.entries.items() for key in keys}


def _check_entry(entry: Path) -> tuple[int, list[str]]:
    receipt = read_receipt(entry)
    if receipt is None:
        return 0, [f"{entry}: its receipt is missing or damaged"]
    return len(receipt.files), _damaged(entry, receipt.files, receipt.links)


def verify(path: Path, forget: bool) -> int:
    """Check the runs' files against their checksums. Returns the exit status."""
    store, folders = open_output(path)
    if not folders:
        raise Refusal(f"{path} holds no finished run")
    problems: dict[Path, list[str]] = {}  # by the receipt that vouches for the files
    entries = set()
    for folder in folders:
        if (receipt := run_folder.read_run_receipt(folder)) is None:
            problems[folder / run_folder.RECEIPT] = [f"{folder}: its receipt is missing or damaged"]
            continue
        entries |= _entries_of(store, receipt)
        links = run_folder.links(store, receipt.entries)
        problems[folder / run_folder.RECEIPT] = _damaged(folder, receipt.files, links)
    with ThreadPoolExecutor() as pool:
        checked = dict(zip(sorted(entries), pool.map(_check_entry, sorted(entries)), strict=True))
    problems |= {entry / RECEIPT: lines for entry, (_, lines) in checked.items()}

    lines = [line for found in problems.values() for line in found]
    total = sum(count for count, _ in checked.values())
    print(
        *lines,
        f"{total:,} files of {len(folders)} runs checked: {len(lines) or 'none'} damaged",
        sep="\n",
    )
    if lines and forget:
        for receipt_path in (receipt_path for receipt_path, found in problems.items() if found):
            receipt_path.unlink(missing_ok=True)
        print("The next run makes them again.")
    elif lines:
        print("With --forget, the next run makes them again.")
    return int(bool(lines))


def _unused(store: Store, folders: list[Path]) -> dict[Path, list[str]]:
    """The entries that no run uses, each with the files that were written to it."""
    used = set()
    for folder in folders:
        if (receipt := run_folder.read_run_receipt(folder)) is None:
            raise Refusal(
                f"{folder} has lost the receipt of what it uses; run it again or delete it"
            )
        used |= _entries_of(store, receipt)
    unused = {}
    for entry in sorted(store.entries.glob("*/*")):
        is_link = entry.resolve() != store.entries.resolve() / entry.relative_to(store.entries)
        if entry in used or is_link or not _ENTRY.fullmatch(entry.name):
            continue
        if entry.suffix:  # left by a job that was killed
            unused[entry] = list_files(entry)
        elif own := read_receipt(entry):
            written = {*own.files, *own.links}
            unused[entry] = [*(name for name in list_files(entry) if name in written), RECEIPT]
    return unused


def clean(path: Path, delete: bool) -> int:
    """List, or delete, the entries that no run of an output folder uses."""
    store, _ = open_output(path)
    with ExitStack() as stack:
        try:
            stack.enter_context(locked(store.lock("store"), shared=not delete, wait=False))
        except BlockingIOError:
            raise Refusal(
                f"a run is at work in {store.output}; clean it when that has ended"
            ) from None
        total = 0
        for entry, files in _unused(*open_output(store.output)).items():
            size = sum((entry / name).lstat().st_size for name in files)
            total += size
            print(f"{size_text(size):>10}  {entry}")
            if delete:
                _delete(entry, files)
    print(f"{size_text(total)} " + ("deleted" if delete else "used by no run; --delete removes it"))
    return 0


def _delete(entry: Path, files: list[str]) -> None:
    for name in files:
        (entry / name).unlink()
    for folder, _, _ in os.walk(entry, topdown=False):
        with suppress(OSError):  # it holds something of the user's
            Path(folder).rmdir()
