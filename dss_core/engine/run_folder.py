"""A run's folder: a few files of its own, and relative links into the store."""

import shutil
from collections.abc import Callable
from pathlib import Path

import msgspec

from dss_core.engine.hashing import checksum
from dss_core.engine.store import Store, has_sizes, read_receipt, wrong_links
from dss_core.errors import Refusal
from dss_core.formats import binary
from dss_core.runs import REPORT

RECEIPT = ".receipt.json"


class RunReceipt(msgspec.Struct, frozen=True):
    files: dict[str, tuple[int, str]]  # the run's own: size and checksum
    entries: dict[str, list[str]]  # keys, by stage
    # The report holds times, so it has no checksum. This is the key of the code that drew it.
    report: str = ""
    inputs: str = ""  # the digest of its entries


def read_run_receipt(folder: Path) -> RunReceipt | None:
    try:
        return msgspec.json.decode((folder / RECEIPT).read_bytes(), type=RunReceipt)
    except (FileNotFoundError, NotADirectoryError, msgspec.DecodeError):
        return None


def links(store: Store, entries: dict[str, list[str]]) -> dict[str, str]:
    """Each link's target, by its path in a run folder."""
    targets: dict[str, str] = {}
    for stage, keys in entries.items():
        for key in keys:
            entry = store.entry(stage, key)
            receipt = read_receipt(entry)
            place = entry.relative_to(store.output)
            for name in receipt.public if receipt else ():
                if name in targets:
                    raise Refusal(f"the stage {stage} writes {name}, and so does another job")
                targets[name] = f"{'../' * (name.count('/') + 2)}{place}/{name}"
    return targets


def _has_report(folder: Path) -> bool:
    path = folder / REPORT
    return path.exists() and path.read_bytes().rstrip().endswith(b"</html>")


def is_whole(store: Store, run_id: str, inputs: str, report_key: str) -> bool:
    """Whether the run's folder has all its files and links, and describes its entries as they
    are now, with the digest `inputs`. Those must be complete."""
    folder = store.runs / run_id
    receipt = read_run_receipt(folder)
    return (
        receipt is not None
        and receipt.inputs == inputs
        and (not report_key or (receipt.report == report_key and _has_report(folder)))
        and has_sizes(folder, receipt.files)
        and not wrong_links(folder, links(store, receipt.entries))
    )


def write(
    store: Store,
    run_id: str,
    files: dict[str, bytes],
    entries: dict[str, list[str]],
    inputs: str,
    report: Callable[[Path], bytes],
    report_key: str,
) -> None:
    """Make or mend the run's folder. The caller holds the run's lock.

    A folder that is there is mended in place, since users keep their own files in it.
    """
    final = store.runs / run_id
    folder = final if final.exists() else final.with_name(f".{run_id}.partial")
    for leftover in folder.glob(f".{'[0-9a-f]' * 32}.partial"):  # of a job that was killed
        leftover.unlink()
    targets = links(store, entries)
    if taken := targets.keys() & {*files, REPORT, RECEIPT}:
        raise Refusal(f"a stage writes {min(taken)}, which is one of the run's own files")
    for name in wrong_links(folder, targets):
        path = folder / name
        path.parent.mkdir(parents=True, exist_ok=True)
        if path.is_dir() and not path.is_symlink():
            shutil.rmtree(path)  # a Zarr array that a copy with links followed left here
        path.unlink(missing_ok=True)
        path.symlink_to(targets[name])
    for name, data in files.items():
        _replace(folder / name, data)
    if report_key:
        _replace(folder / REPORT, report(folder))
    own = {name: (len(data), checksum(folder / name)) for name, data in files.items()}
    _replace(folder / RECEIPT, msgspec.json.encode(RunReceipt(own, entries, report_key, inputs)))
    folder.rename(final)


def _replace(path: Path, data: bytes) -> None:
    with binary.replacing(path) as file:
        file.write(data)
