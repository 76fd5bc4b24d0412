"""The errors that users can mend: a file that cannot be used, and a run that cannot go on."""

import errno
from collections.abc import Iterator
from contextlib import contextmanager
from os import PathLike
from pathlib import Path
from typing import NamedTuple

StrPath = str | PathLike[str]

_ABSENCE = (errno.ENOENT, errno.ENOTDIR, errno.EISDIR)


class Refusal(Exception):
    """A run cannot start or finish, for the reason given. It is shown without a traceback."""


class MissingLibrary(Refusal, ImportError):
    """A library that only some work needs is absent, or does not load. Says what to install."""


def install_advice(extra: str) -> str:
    return f"pip install '.[{extra}]' in the checkout, or '<the wheel>[{extra}]'"


def changed(path: StrPath) -> Refusal:
    return Refusal(f"{path} changed during the run; run it again")


class DataError(ValueError):
    """A file is missing, damaged or not what it should be."""

    def __init__(self, path: StrPath, cause: str) -> None:
        super().__init__(path, cause)
        self.path = Path(path)
        self.cause = cause

    def __str__(self) -> str:
        return f"{self.path}: {self.cause}"


class Failure(NamedTuple):
    """A damaged file, as a run lists it."""

    name: str  # of the scene, scan or mesh
    file: str
    cause: str

    @classmethod
    def of(cls, name: str, error: DataError, folder: StrPath) -> "Failure":
        """The file is named from `folder`, and never by a whole path: paths are in no key."""
        is_below = bool(folder) and error.path.is_relative_to(folder)
        file = str(error.path.relative_to(folder)) if is_below else error.path.name
        return cls(name, file, error.cause)


@contextmanager
def reading(path: StrPath, part: str = "") -> Iterator[None]:
    """Blame `path`, or that `part` of it, for any error inside that its content or absence could
    cause."""
    try:
        yield
    except DataError:
        raise
    except OSError as error:
        raise DataError(path, error.strerror or str(error)) from error
    except (ValueError, OverflowError, RecursionError) as error:
        raise DataError(path, f"{part}: {error}" if part else str(error)) from error


def is_machine_fault(error: BaseException | None) -> bool:
    """Whether an error comes of I/O, permissions, memory or imports, and so says nothing about
    what a file holds. Another attempt may succeed."""
    while error is not None:
        if isinstance(error, MemoryError | ImportError):
            return True
        if isinstance(error, OSError) and error.errno and error.errno not in _ABSENCE:
            return True
        error = error.__cause__ or error.__context__
    return False
