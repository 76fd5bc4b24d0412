"""The Snakemake process of one `dss run`: starting it, keeping its log, and stopping it."""

import multiprocessing
import os
import signal
import subprocess
import sys
from collections import deque
from collections.abc import Iterator
from contextlib import contextmanager, suppress
from multiprocessing.connection import Connection
from pathlib import Path
from threading import Thread
from typing import Self

from dss_core.cli import lifeline

_LINES_SHOWN = 15  # of Snakemake's log, after a failure that nothing else explains


class Supervisor:
    """Starts Snakemake at once, so that it imports while the run's options are composed."""

    def __init__(self) -> None:
        self._connection, theirs = multiprocessing.Pipe()
        console = os.dup(sys.stderr.fileno())
        self._snakemake = subprocess.Popen(
            [sys.executable, "-P", "-m", "dss_core.cli.scheduler"],
            env=os.environ | {lifeline.VARIABLE: f"{theirs.fileno()} {console}"},
            stderr=subprocess.PIPE,
            pass_fds=(theirs.fileno(), console),
        )
        theirs.close()
        os.close(console)

    def __enter__(self) -> Self:
        return self

    def __exit__(self, *_: object) -> None:
        """Ends a Snakemake that was given nothing to do."""
        self._connection.close()
        self._snakemake.kill()
        self._snakemake.wait()

    def begin(self, folder: Path, arguments: list[str], request: bytes) -> None:
        """Have Snakemake take its `arguments` in `folder`, and work on a dumped `request`."""
        with suppress(OSError):  # Snakemake has refused a flag, and says so in `finish`
            self._connection.send((folder, arguments))
            self._connection.send_bytes(request)

    def finish(self, log: Path, verbose: bool) -> tuple[int, str | None]:
        """Snakemake's exit status, and the id of the run that it planned."""
        last_lines: deque[bytes] = deque(maxlen=_LINES_SHOWN)
        with _cut_on_signals(self._connection) as received:
            arguments = (self._snakemake, log, verbose, last_lines)
            copier = Thread(target=_keep_log, args=arguments, daemon=True)
            copier.start()
            status = self._snakemake.wait()
            # Jobs that outlive a killed Snakemake keep the pipe open.
            copier.join(lifeline.GRACE_SECONDS)
        if received:
            raise SystemExit(128 + received[0])
        told = dict(_messages(self._connection))
        if status and "explained" not in told and not verbose:
            print(b"".join(last_lines).decode(errors="replace"), end="", file=sys.stderr)
            print(f"dss: Snakemake failed; its whole log is {log}", file=sys.stderr)
        return status, told.get("run")


@contextmanager
def _cut_on_signals(connection: Connection) -> Iterator[list[int]]:
    """On Ctrl-C or SIGTERM, cut the lifeline. Gives the signals received."""
    received: list[int] = []

    def stop(number: int, _: object) -> None:
        received.append(number)
        # Ctrl-C has reached Snakemake too, and a second interrupt would break off its clearing up.
        if number == signal.SIGINT and len(received) == 1:
            signal.alarm(lifeline.GRACE_SECONDS)
        else:
            connection.close()

    stops = (signal.SIGINT, signal.SIGTERM, signal.SIGALRM)
    previous = [signal.signal(number, stop) for number in stops]
    try:
        yield received
    finally:
        signal.alarm(0)
        for number, handler in zip(stops, previous, strict=True):
            signal.signal(number, handler)


def _keep_log(
    snakemake: "subprocess.Popen[bytes]", log: Path, verbose: bool, last_lines: deque[bytes]
) -> None:
    """Copy what Snakemake says into `log`, until it ends."""
    with log.open("ab", buffering=0) as file:
        for line in snakemake.stderr or ():
            last_lines.append(line)
            with suppress(OSError):  # the disk may be full
                file.write(line)
            if verbose or line.startswith(b"dss: "):
                with suppress(OSError):  # as after `| head`
                    os.write(sys.stderr.fileno(), line)


def _messages(connection: Connection) -> Iterator[tuple[str, str]]:
    with suppress(EOFError, OSError), connection:
        while connection.poll():
            yield connection.recv()
