"""The file that tells one process its job, and the files beside it through which it answers."""

import pickle
import sys
from contextlib import suppress
from pathlib import Path
from typing import Any


def dump(value: Any) -> bytes:
    """A value for another process, which needs our import path to find outside classes."""
    paths = [str(Path(folder).absolute()) for folder in sys.path]
    return pickle.dumps((paths, pickle.dumps(value)))


def load(data: bytes) -> Any:
    paths, value = pickle.loads(data)
    sys.path += [folder for folder in paths if folder not in sys.path]
    return pickle.loads(value)


class Ticket:
    def __init__(self, path: Path) -> None:
        self.path = path
        self.forced = path.with_suffix(".forced")  # exists if the work is to be done again
        self.refusal = path.with_suffix(".refusal")  # why the job failed, for the user
        self._progress = path.with_suffix(".progress")
        self._loan = path.with_suffix(".loan")

    @classmethod
    def of(cls, marker: str) -> "Ticket":
        """The ticket of the job that writes `marker`."""
        return cls(Path(f"{marker}.job"))

    def lend(self, cores: int) -> None:
        """Let the job use so many cores beside its own, until it is told otherwise."""
        with suppress(OSError):
            self._loan.write_text(str(cores))

    def lent_cores(self) -> int:
        try:
            return int(self._loan.read_text())
        except (OSError, ValueError):  # there is no loan, or one is being written
            return 0

    def report(self, done: int, seconds: float) -> None:
        """Say how many scenes are done, and how long they took."""
        with suppress(OSError):
            self._progress.write_text(f"{done} {seconds:.3f}\n")

    def progress(self) -> tuple[int, float] | None:
        """The last report; None before the first, or while one is being written."""
        try:
            done, seconds = self._progress.read_text().split()
            return int(done), float(seconds)
        except (OSError, ValueError):
            return None
