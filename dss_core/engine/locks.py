"""File locks. The system releases them when their holder dies, however it dies."""

import fcntl
from collections.abc import Iterator
from contextlib import contextmanager
from pathlib import Path

from dss_core.errors import Refusal


@contextmanager
def locked(path: Path, *, shared: bool = False, wait: bool = True) -> Iterator[None]:
    """Hold the lock at `path`. Without `wait`, raise BlockingIOError if another process does."""
    path.parent.mkdir(parents=True, exist_ok=True)
    with path.open("a+") as file:
        try:
            fcntl.flock(
                file, (fcntl.LOCK_SH if shared else fcntl.LOCK_EX) | (0 if wait else fcntl.LOCK_NB)
            )
        except BlockingIOError:
            raise
        except OSError as error:
            raise _no_flock(path, error.strerror) from error
        yield


def check_locking(path: Path) -> None:
    """Refuse a file system on which the lock at `path` keeps nobody out."""
    with locked(path):
        try:
            with locked(path, wait=False):
                raise _no_flock(path, "it grants one lock twice")
        except BlockingIOError:
            pass


def _no_flock(path: Path, why: str | None) -> Refusal:
    return Refusal(
        f"{path.parent} is on a file system without working flock ({why}); "
        "choose another output, or mount it with flock"
    )
