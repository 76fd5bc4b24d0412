"""A process that imports the libraries once for a run, and forks for each of its jobs.

Importing takes a job longer than several scenes do. Each job still has a process of its own.
"""

import atexit
import importlib
import marshal
import os
import select
import shutil
import signal
import socket
import subprocess
import sys
import tempfile
import threading
from collections.abc import Iterator
from contextlib import ExitStack, contextmanager, suppress
from functools import cache
from pathlib import Path

import numpy as np

from dss_core import startup
from dss_core.engine import code, job
from dss_core.engine.job_client import JOB_VARIABLES, TAKEN


@cache
def start() -> str:
    """The address of the one server of this process. Jobs may connect before it is ready."""
    stack = ExitStack()
    atexit.register(stack.close)
    return stack.enter_context(_running())


@contextmanager
def _running() -> Iterator[str]:
    with tempfile.TemporaryDirectory(prefix="dss-") as folder:  # which only this user may enter
        address = f"{folder}/jobs"
        with socket.socket(socket.AF_UNIX) as listener:
            with suppress(OSError):  # TMPDIR is too long for a socket; jobs then start themselves
                listener.bind(address)
                listener.listen()
            server = subprocess.Popen(
                [sys.executable, "-P", "-m", __name__, str(listener.fileno()), folder],
                env=os.environ | JOB_VARIABLES,
                stdin=subprocess.PIPE,
                pass_fds=[listener.fileno()],
            )
        with server:
            try:
                yield address
            finally:
                server.kill()


def _import_libraries() -> Iterator[None]:
    """Import what most jobs need, a piece for each step. None of it may start a thread, which a
    fork would lose: that rules out Open3D."""
    for name in startup.PRELOADED:
        yield
        with startup.without_garbage_collection():
            importlib.import_module(name)
            if name == "numba.core.registry":  # as Numba does before it loads the first kernel
                sys.modules[name].cpu_target.target_context.refresh()


def _reap(*_: object) -> None:
    with suppress(ChildProcessError):
        while os.waitpid(-1, os.WNOHANG)[0]:
            pass


def _fork_for_clients(listener: socket.socket) -> socket.socket | None:
    """Returns in each fork, with its client; and in the server, with None, once the run is over."""
    signal.signal(signal.SIGCHLD, _reap)
    on_hangup = signal.signal(signal.SIGHUP, signal.SIG_IGN)  # so that it lives to clear up
    imports = _import_libraries()
    patience: float | None = 0  # a waiting job comes before further imports
    while True:
        ready, _, _ = select.select([sys.stdin, listener], [], [], patience)
        if sys.stdin in ready:
            return None
        if listener in ready:
            client, _ = listener.accept()
            if os.fork() == 0:
                signal.signal(signal.SIGCHLD, signal.SIG_DFL)
                signal.signal(signal.SIGHUP, on_hangup)
                return client
            client.close()
        elif next(imports, "done"):
            patience = None


def _interrupt_when_left(client: socket.socket) -> None:
    with suppress(OSError):
        client.recv(1)
    signal.pthread_kill(threading.main_thread().ident or 0, signal.SIGTERM)


def _end_at_once() -> None:
    """Taking the libraries apart would make the fork copy all the memory that it shares."""
    sys.stdout.flush()
    sys.stderr.flush()
    os._exit(0)


def _do_job(client: socket.socket, imported: dict[str, str]) -> None:
    """Take the client's place."""
    with client.makefile("rb") as request:
        arguments, variables, folder = marshal.load(request)
    sys.argv[1:] = arguments
    os.environ.clear()
    os.environ.update(variables)
    os.chdir(folder)
    with Path(os.devnull).open() as nothing:
        os.dup2(nothing.fileno(), sys.stdin.fileno())
    np.random.seed()  # noqa: NPY002 (or every fork would draw the same numbers)
    # A stage's own forks must not hold the connection open, and so hide the job's death.
    os.register_at_fork(after_in_child=client.close)
    atexit.register(_end_at_once)  # which runs after what the job registers
    client.sendall(TAKEN)
    threading.Thread(target=_interrupt_when_left, args=[client], daemon=True).start()
    status = job.main(arguments, imported)
    signal.signal(signal.SIGTERM, signal.SIG_IGN)  # the client is about to leave
    client.sendall(bytes([status]))


def main(descriptor: str, folder: str) -> None:
    startup.skip_last_collection()
    with startup.without_garbage_collection():
        job.import_common_code()
    imported = code.imported_states()
    with socket.socket(fileno=int(descriptor)) as listener:
        client = _fork_for_clients(listener) if listener.getsockname() else None
    if client:
        _do_job(client, imported)
    else:  # a killed Snakemake leaves this behind
        shutil.rmtree(folder, ignore_errors=True)


if __name__ == "__main__":
    # Ctrl-C reaches every process of a run, and a job's client may have gone.
    with suppress(KeyboardInterrupt, EOFError, ConnectionError):
        main(*sys.argv[1:])
