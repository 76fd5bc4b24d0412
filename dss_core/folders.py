"""Listing and probing users' folders, where what cannot be read must not pass for absent.

`os.walk`, `glob`, `exists` and their kin hide errors. These raise a DataError instead.
"""

import errno
import os
import stat
from pathlib import Path

from dss_core.errors import DataError, StrPath

# Archives made on macOS and the roots of Linux disks have these. Only root may read the second.
_SYSTEM_FOLDERS = ("__MACOSX", "lost+found")
_FILE_SUFFIXES = (
    *(".png", ".jpg", ".jpeg", ".npy", ".npz", ".txt", ".json", ".csv", ".mat", ".md", ".zip"),
    *(".off", ".obj", ".mtl", ".ply", ".stl", ".glb"),
)


def _unreadable(path: StrPath, error: OSError) -> DataError:
    """The error for `path`, or for the folder above it that bars the way."""
    culprit = Path(path)
    if error.errno == errno.EACCES:
        resolved = Path(os.path.realpath(path))
        if not os.path.exists(culprit):  # noqa: PTH110 (Path.exists raises here)
            culprit = next(filter(os.path.exists, resolved.parents), culprit)
    return DataError(culprit, f"it cannot be read: {error.strerror}")


def _mode(path: StrPath) -> int:
    """The `st_mode` of what `path` leads to, or 0 if nothing is there."""
    try:
        return os.stat(path).st_mode  # noqa: PTH116 (a Path costs more than the call)
    except (FileNotFoundError, NotADirectoryError):
        return 0
    except OSError as error:
        raise _unreadable(path, error) from error


def _refuse_broken_link(path: StrPath) -> None:
    """Given a path that leads nowhere, refuse it if it is a link, as to an unmounted disk."""
    if os.path.islink(path):  # noqa: PTH114
        raise DataError(path, f"it is a link to {Path(path).readlink()}, which is not there")


def exists(path: StrPath) -> bool:
    """Whether anything has this name. A broken link counts, so that reading it is an error."""
    return bool(_mode(path)) or os.path.islink(path)  # noqa: PTH114


def is_file(path: StrPath) -> bool:
    return stat.S_ISREG(_mode(path))


def is_folder(path: StrPath) -> bool:
    mode = _mode(path)
    if not mode:
        _refuse_broken_link(path)
    return stat.S_ISDIR(mode)


def require(folder: StrPath) -> None:
    if not is_folder(folder):
        raise DataError(folder, "no such folder")


def require_file(path: StrPath) -> None:
    if not is_file(path):
        raise DataError(path, "no such file")


def entries(folder: StrPath) -> list[os.DirEntry[str]]:
    """What is in a folder, in no order and less what is hidden; nothing if it is absent."""
    try:
        with os.scandir(folder) as scan:
            return [
                entry
                for entry in scan
                if not entry.name.startswith(".") and entry.name not in _SYSTEM_FOLDERS
            ]
    except (FileNotFoundError, NotADirectoryError):
        _refuse_broken_link(folder)
        return []
    except OSError as error:
        raise _unreadable(folder, error) from error


def leads_to_folder(entry: os.DirEntry[str]) -> bool:
    """Whether an entry is a folder or a link to one."""
    if not entry.is_symlink():
        return entry.is_dir()
    if entry.name.lower().endswith(_FILE_SUFFIXES):
        # Named like a file: if the link is broken, whoever reads that file will say so.
        return stat.S_ISDIR(_mode(entry.path))
    return is_folder(entry.path)


def files_below(root: StrPath) -> list[str]:
    """The sorted paths, from `root`, of all files that are not hidden. Links are followed."""
    found = []

    def visit(folder: StrPath, prefix: str, above: frozenset[str]) -> None:
        real = os.path.realpath(folder)
        if real in above:  # a link back up
            return
        for entry in entries(folder):
            if leads_to_folder(entry):
                visit(entry.path, f"{prefix}{entry.name}/", above | {real})
            else:
                found.append(prefix + entry.name)

    require(root)
    visit(root, "", frozenset())
    return sorted(found)
