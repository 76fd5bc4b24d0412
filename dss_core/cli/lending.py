"""Lends the cores that Snakemake has no job for to the jobs that are running.

A job's threads are fixed when it starts, so the last jobs of a run would leave cores idle.
"""

import threading
from collections.abc import Iterator
from contextlib import contextmanager
from typing import Any

from dss_core.engine.ticket import Ticket
from dss_core.stages.threads import MOST_THREADS

_POLL_SECONDS = 0.1


def _loans(running: list[Any], settings: Any) -> dict[str, int]:
    """The cores to lend to each of our `running` jobs, by marker.

    `settings` are Snakemake's for resources. The limits that the user has set there hold.
    """
    spare = max(settings.cores - sum(job.threads for job in running), 0)
    most_threads = settings.max_threads or MOST_THREADS
    threads = {
        str(file): job.threads
        for job in running
        if job.name not in settings.overwrite_threads
        for file in job.output
        if Ticket.of(file).path.exists()
    }
    loans = {}
    for place, marker in enumerate(sorted(threads)):
        share = (spare + place) // len(threads)
        loans[marker] = max(min(share, most_threads - threads[marker]), 0)
    return loans


@contextmanager
def spare_cores_lent(workflow: Any) -> Iterator[None]:
    """For a workflow whose jobs run on this machine."""
    stop = threading.Event()

    def follow() -> None:
        lent: dict[str, int] = {}
        while not stop.wait(_POLL_SECONDS):
            running = list(workflow.scheduler.running) if workflow.scheduler else []
            for marker, cores in _loans(running, workflow.resource_settings).items():
                if lent.get(marker, 0) != cores:
                    lent[marker] = cores
                    Ticket.of(marker).lend(cores)

    thread = threading.Thread(target=follow, daemon=True)
    thread.start()
    try:
        yield
    finally:
        stop.set()
        thread.join()
