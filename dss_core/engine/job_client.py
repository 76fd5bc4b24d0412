"""What a rule's shell starts: `python -S job_client.py TICKET MARKER THREADS LOG`.

It hands the job to the run's job server. Where there is none, as on a cluster's node, it becomes
the job itself. It must start at once, so it imports nothing of the package.
"""

import marshal
import os
import signal
import socket
import sys
from contextlib import suppress

ADDRESS_VARIABLE = "DSS_JOB_SERVER"
TAKEN = b"+"  # the server's first answer; its second is the job's exit status

# A job spreads scenes over its threads, so the libraries below it get one each. It also keeps
# the memory that one scene frees for the next, since new pages are slow to come by.
JOB_VARIABLES = {
    "OMP_NUM_THREADS": "1",
    "OPENBLAS_NUM_THREADS": "1",
    "OPENCV_FOR_THREADS_NUM": "1",
    "MALLOC_ARENA_MAX": "1",
    "MALLOC_MMAP_MAX_": "0",
    "MALLOC_TRIM_THRESHOLD_": str(2**28),
}


def _hand_over(server: socket.socket, arguments: list[str], variables: dict[str, str]) -> bool:
    """Whether a server has taken the job."""
    try:
        server.connect(variables[ADDRESS_VARIABLE])
        server.sendall(marshal.dumps((arguments, variables, os.getcwd())))  # noqa: PTH109
        return server.recv(1) == TAKEN
    except (KeyError, OSError):
        return False


def _exit_status(server: socket.socket, ticket: str) -> int:
    """Wait for the job. It is interrupted when this process is, or when this process dies."""

    def interrupt(*_: object) -> None:
        with suppress(OSError):  # the job has just ended
            server.shutdown(socket.SHUT_WR)

    signal.signal(signal.SIGTERM, interrupt)
    if signal.getsignal(signal.SIGINT) != signal.SIG_IGN:
        signal.signal(signal.SIGINT, interrupt)
    if status := server.recv(1):
        return status[0]
    step = ticket.split("/")[-2]
    print(f"dss: a job of {step} was killed or crashed; did memory run out?", file=sys.stderr)
    return 128 + signal.SIGKILL


def main(arguments: list[str]) -> int:
    variables = os.environ | JOB_VARIABLES
    with socket.socket(socket.AF_UNIX) as server:
        if _hand_over(server, arguments, variables):
            return _exit_status(server, ticket=arguments[0])
    command = [sys.executable, "-P", "-m", "dss_core.engine.job", *arguments]
    os.execve(sys.executable, command, variables)


if __name__ == "__main__":
    sys.exit(main(sys.argv[1:]))
