"""One job in one process: `python -m dss_core.engine.job TICKET MARKER THREADS LOG`."""

import importlib
import logging
import os
import re
import signal
import sys
import time
import traceback
from pathlib import Path

from dss_core import startup
from dss_core.engine import ticket
from dss_core.engine.code import CodeGuard
from dss_core.engine.locks import locked
from dss_core.engine.store import Store
from dss_core.errors import DataError, Refusal

_OURS_OR_INSTALLED = re.compile(r"/dss_core/|/lib/python3|^<")
_STARTED = time.time() - 2  # before the imports above, with a margin
_ONE_INTERRUPT_SECONDS = 1.0
_COMMON_MODULES = ("dss_core.engine.publish", "dss_core.formats.images", "numpy.random")

log = logging.getLogger("dss")


def import_common_code() -> None:
    """What nearly every job needs. Jobs have it with or without a server, so that their receipts
    name the same libraries."""
    for name in _COMMON_MODULES:
        importlib.import_module(name)


def _run(own: ticket.Ticket, marker: Path, threads: int, imported: dict[str, str]) -> None:
    output, code, data = ticket.load(own.path.read_bytes())
    store = Store(Path(output))
    # Numba and Matplotlib keep files there too.
    os.environ["XDG_CACHE_HOME"] = str(store.user_cache)
    # Held by every job, so that `dss clean` sees one that has outlived its run.
    with locked(store.lock("store"), shared=True):
        guard = CodeGuard(code, store.code_cache, _STARTED, imported)
        content = ticket.load(data).perform(store, own, guard, threads)
    marker.write_text(content)


def _stop_on_signals() -> None:
    """Raise KeyboardInterrupt, so that the job clears up. One Ctrl-C may arrive by several ways,
    and a second interrupt would break off that clearing up."""
    last = -_ONE_INTERRUPT_SECONDS

    def stop(*_: object) -> None:
        nonlocal last
        if time.monotonic() - last > _ONE_INTERRUPT_SECONDS:
            last = time.monotonic()
            raise KeyboardInterrupt

    signal.signal(signal.SIGTERM, stop)
    if signal.getsignal(signal.SIGINT) != signal.SIG_IGN:
        signal.signal(signal.SIGINT, stop)


def main(arguments: list[str], imported: dict[str, str]) -> int:
    """Returns the exit status. `imported` is as for `CodeGuard`."""
    ticket_file, marker, threads, log_file = arguments
    own = ticket.Ticket(Path(ticket_file))
    own.refusal.unlink(missing_ok=True)  # of an earlier attempt
    log_path = Path(log_file).resolve()
    _stop_on_signals()
    try:
        log.addHandler(logging.FileHandler(log_path))
        log.setLevel(logging.INFO)
        _run(own, Path(marker), int(threads), imported)
        return 0
    except KeyboardInterrupt:
        return 130
    except (Refusal, DataError, OSError) as error:
        log.info("failed", exc_info=True)
        message = str(error)
    except (Exception, SystemExit) as error:
        log.info("failed", exc_info=True)
        frames = traceback.extract_tb(error.__traceback__)
        outside = [frame for frame in frames if not _OURS_OR_INSTALLED.search(frame.filename)]
        place = (outside or frames)[-1]
        cause = " ".join(line.strip() for line in traceback.format_exception_only(error))
        message = (
            f"{own.path.parent.name} failed at {place.filename}:{place.lineno}: {cause}\n"
            f"  The traceback is in {log_path}"
        )
    try:
        own.refusal.write_text(message)
    except OSError:  # the disk may be full
        print(f"dss: {message}", file=sys.stderr)
    return 1


if __name__ == "__main__":
    startup.skip_last_collection()
    import_common_code()
    sys.exit(main(sys.argv[1:], imported={}))
