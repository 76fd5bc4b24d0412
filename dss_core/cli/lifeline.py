"""The connection between `dss run` and the Snakemake that it starts. When it ends, so do jobs."""

import os
import signal
import threading
import time
from contextlib import suppress
from multiprocessing.connection import Connection
from pathlib import Path
from typing import TYPE_CHECKING, TextIO

from dss_core.engine import ticket

if TYPE_CHECKING:
    from dss_core.engine.request import Request

GRACE_SECONDS = 3
VARIABLE = "DSS_LIFELINE"  # the numbers of the connection's and the console's file descriptors


def await_command() -> tuple[Path, list[str]]:
    """Snakemake's working folder and arguments, which `dss run` sends first."""
    descriptor, _ = map(int, os.environ[VARIABLE].split())
    with Connection(os.dup(descriptor)) as connection:
        try:
            return connection.recv()
        except (EOFError, OSError):
            raise SystemExit(130) from None


class Lifeline:
    """Snakemake's end. `dss run` sends the request, and is told the run's id."""

    def __init__(self, descriptors: str) -> None:
        connection, console = map(int, descriptors.split())
        self._connection = Connection(connection)
        self.console: TextIO = os.fdopen(console, "w", errors="backslashreplace")
        try:
            self.request: Request = ticket.load(self._connection.recv_bytes())
        except (EOFError, OSError):
            raise SystemExit(130) from None
        threading.Thread(target=self._stop_when_cut, daemon=True).start()

    def send(self, topic: str, value: str = "") -> None:
        with suppress(OSError):
            self._connection.send((topic, value))

    def _stop_when_cut(self) -> None:
        with suppress(EOFError, OSError):
            self._connection.recv_bytes()
        import psutil

        # Snakemake cancels a cluster's jobs on an interrupt, but only waits for its own.
        jobs = psutil.Process().children(recursive=True)
        signal.pthread_kill(threading.main_thread().ident or 0, signal.SIGINT)
        for job in jobs:
            with suppress(psutil.Error):
                job.terminate()
        time.sleep(GRACE_SECONDS)  # for a job to finish the scenes in hand, and clear up
        for job in jobs:
            with suppress(psutil.Error):
                job.kill()
