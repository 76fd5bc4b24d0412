"""Making one entry of the store, and making sure that it holds what its key says."""

import logging
import platform
import sys
import time
from collections.abc import Iterable
from contextlib import suppress
from dataclasses import dataclass
from importlib import metadata
from pathlib import Path
from typing import Any

from dss_core import startup
from dss_core.datasets.base import Item
from dss_core.engine import device
from dss_core.engine.code import Code, CodeGuard
from dss_core.engine.graph import Step
from dss_core.engine.hashing import ABSENT, checksum, state_of
from dss_core.engine.store import Maker, Store
from dss_core.engine.ticket import Ticket
from dss_core.errors import changed
from dss_core.formats.parts import Source, as_source
from dss_core.stages.base import Stage
from dss_core.stages.work import WHOLE, Input, Work

_REPORT_SECONDS = 0.5

log = logging.getLogger("dss")


@dataclass
class Job:
    """All that one process needs to make one entry."""

    step: Step
    shard: int
    key: str
    stage: Stage
    params: Any
    items: list[Item]  # as the stage sees them
    inputs: dict[str, list[str]]  # keys, by step
    filters: list[str]  # the inputs that must hold a scene for this job to take it
    checksums: dict[Source, str]  # of the files that its items name
    option_files: dict[str, str]  # likewise, of those that its options name
    code: Code


def versions(libraries: Iterable[str]) -> dict[str, str]:
    """Of Python, dss-core and those `libraries` that this process has imported."""
    found = {"python": platform.python_version(), "dss-core": metadata.version("dss-core")}
    # Whether the job server has got to these yet must not show in a run's manifest.
    preloaded = {module.partition(".")[0] for module in startup.PRELOADED}
    for name in libraries:
        with suppress(metadata.PackageNotFoundError):
            if name in preloaded:
                found[name] = metadata.version(name)
            elif module := sys.modules.get(name):
                found[name] = str(vars(module).get("__version__") or metadata.version(name))
    return found


def open_inputs(store: Store, keys: dict[str, list[str]]) -> dict[str, Input]:
    return {name: Input([store.entry(name, key) for key in keys[name]]) for name in keys}


@dataclass
class Build:
    job: Job
    device: str  # cpu; cuda; or auto, for a GPU if this machine has one that works

    def perform(self, store: Store, ticket: Ticket, guard: CodeGuard, threads: int) -> str:
        """Returns the content of the job's marker."""
        job = self.job
        start = time.monotonic()
        ticket.report(0, 0)

        def fill(folder: Path) -> Maker:
            with device.claimed(self.device, store, job.shard) as gpu:
                work = self._work(store, folder, threads, gpu)
                work.finished = _Watcher(job, ticket, start)
                work.lent_cores = ticket.lent_cores
                if job.step.gathers:
                    work.keep(WHOLE, job.stage.gather(work.scenes(), job.params, folder))
                else:
                    job.stage.run_shard(work)
                work.save()
                for path, planned in job.option_files.items():
                    _check_file(path, planned)
            guard.check()
            for failure in work.failures:
                log.info("%s: %s: %s", failure.name, failure.file, failure.cause)
            return Maker("cuda" if gpu else "cpu", job.code.key, versions(job.code.libraries))

        inputs = store.digest_of(job.inputs)
        made = store.build(job.step.name, job.key, inputs, fill, again=ticket.forced.exists())
        log.info("%s %s", "made" if made else "found", store.entry(job.step.name, job.key))
        ticket.report(len(job.items), time.monotonic() - start)
        return ""

    def _work(self, store: Store, folder: Path, threads: int, gpu: str | None) -> Work:
        job = self.job
        inputs = open_inputs(store, job.inputs)
        return Work(
            items=[i for i in job.items if all(i.name in inputs[name] for name in job.filters)],
            params=job.params,
            inputs=inputs,
            folder=folder,
            gathered=job.step.follows or "",
            threads=threads,
            device=gpu,
            present={str(path) for path, planned in job.checksums.items() if planned != ABSENT},
        )


class _Watcher:
    """Called after each scene: checks its raw files, and reports progress."""

    def __init__(self, job: Job, ticket: Ticket, start: float) -> None:
        self._checksums = job.checksums
        self._ticket = ticket
        self._start = self._reported = start
        self._done = 0
        self._checked: dict[Source, str | None] = {}  # each file's state

    def __call__(self, item: Item) -> None:
        for path in map(as_source, item.files.values()):
            # Many scenes may share one large recording, which need not be read again for each.
            state = state_of(Path(path).stat()) if Path(path).is_file() else None
            if state is None or self._checked.get(path) != state:
                _check_file(path, self._checksums[path])
                self._checked[path] = state
        self._done += 1
        if (now := time.monotonic()) - self._reported > _REPORT_SECONDS:
            self._ticket.report(self._done, now - self._start)
            self._reported = now


def _check_file(path: Source, planned: str) -> None:
    if checksum(path) != planned:
        raise changed(path)
