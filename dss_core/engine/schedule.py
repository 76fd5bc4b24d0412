"""A planned run as Snakemake sees it: a marker file for each job, in a folder of its own.

Snakemake deletes a job's outputs before it starts the job, so it must not own the store, which
other runs are reading. The folder is held by one process at a time. It is used again, so that
Snakemake's records of a finished run's jobs still apply.
"""

import itertools
import os
import shutil
from contextlib import ExitStack, suppress
from dataclasses import dataclass
from pathlib import Path

from msgspec.structs import replace

from dss_core import runs
from dss_core.datasets.base import Inventory
from dss_core.engine import device, graph, run_folder, ticket
from dss_core.engine.build import Build, Job
from dss_core.engine.code import Code
from dss_core.engine.hashing import key_of
from dss_core.engine.locks import locked
from dss_core.engine.plan import Plan
from dss_core.engine.publish import Publication
from dss_core.engine.store import Receipt, Store, complete_receipt, digest
from dss_core.engine.ticket import Ticket
from dss_core.errors import Refusal
from dss_core.formats import binary

KEY_DIGITS = 12

# From Snakemake's working folder, so that no text of the user's reaches a rule or a shell.
_HOME = Path(".snakemake/dss")
_LONG_AGO = (1e9, 1e9)  # the time of what is finished, so that it makes nothing out of date
_NO_FILES: dict[str, str] = {}
_OVERHEAD = 16_000  # bytes per scene and stage, for folders, links and partly filled blocks


@dataclass(frozen=True)
class Scheduled:
    step: str
    marker: str
    inputs: dict[str, list[str]]  # markers, by step
    scenes: int  # 0 for a job that gathers
    pending: bool
    on_gpu: bool
    alone: bool = False  # whether every other step on shards comes before its step, or after

    @property
    def ticket(self) -> Ticket:
        return Ticket.of(self.marker)


@dataclass(frozen=True)
class Schedule:
    run_id: str
    jobs: dict[str, Scheduled]  # by the first digits of their keys
    ticket: Ticket  # of the job that publishes
    pointer: str  # that job's output, which names the run's folder
    finished: bool
    device: device.Choice
    expected_bytes: float


def claim_folder(stack: ExitStack) -> Path:
    """An empty folder for markers that is this process's own until `stack` closes."""
    for number in itertools.count():
        folder = _HOME / str(number)
        with suppress(BlockingIOError):
            stack.enter_context(locked(folder / "lock", wait=False))
            break
    shutil.rmtree(folder / "jobs", ignore_errors=True)
    stack.callback(shutil.rmtree, folder / "jobs", ignore_errors=True)
    return folder


def write(plan: Plan, folder: Path) -> Schedule:
    """Write a ticket for every job, and a marker for each whose entry is complete."""
    config = plan.request.config
    store = Store(Path(config.output))
    receipts = {job.key: complete_receipt(store.entry(job.step.name, job.key)) for job in plan.jobs}
    pending = [job for job in plan.jobs if not _is_current(job, receipts)]
    expected_bytes = _check_disk(plan, pending)
    choice = device.choose(config.device, _gains_on_gpu(plan, pending))
    markers = {
        job.key: f"{folder}/jobs/{job.step.name}/{job.shard}.{job.key[:KEY_DIGITS]}"
        for job in plan.jobs
    }
    waiting = {job.key for job in pending}
    alone = graph.alone([job.step for job in plan.jobs])
    jobs = {}
    for job in plan.jobs:
        on_gpu = job.step.name in choice.stages
        scheduled = jobs[job.key[:KEY_DIGITS]] = Scheduled(
            step=job.step.name,
            marker=markers[job.key],
            inputs={name: [markers[key] for key in keys] for name, keys in job.inputs.items()},
            scenes=0 if job.step.gathers else len(job.items),
            pending=job.key in waiting,
            on_gpu=on_gpu,
            alone=job.step.name in alone,
        )
        _issue(scheduled.ticket, store, job.code, Build(job, config.device if on_gpu else "cpu"))
        if not scheduled.pending:
            Path(scheduled.marker).touch()
            os.utime(scheduled.marker, _LONG_AGO)

    last = Ticket(folder / "jobs/publish/run.job")
    _issue(last, store, plan.code, _publication(plan))
    inputs = digest(receipts.values())
    finished = not pending and run_folder.is_whole(store, plan.id, inputs, plan.report_key)
    # The same path for as long as the run is the same, whichever folder holds the markers.
    pointer = _HOME / f"runs/{plan.id}.{key_of(os.path.relpath(store.output))[:6]}"
    if finished:
        os.utime(last.path, _LONG_AGO)
        _restore_pointer(pointer, store.runs / plan.id, inputs)
    else:
        pointer.unlink(missing_ok=True)
    return Schedule(plan.id, jobs, last, str(pointer), finished, choice, expected_bytes)


def _is_current(job: Job, receipts: dict[str, Receipt | None]) -> bool:
    """Whether a job's entry is complete, and was made from what its inputs hold now."""
    own = receipts[job.key]
    inputs = [receipts[key] for keys in job.inputs.values() for key in keys]
    # If an input is to be made again, the job is started anyway, and looks for itself.
    return own is not None and (None in inputs or own.inputs == digest(inputs))


def _issue(own: Ticket, store: Store, code: Code, task: Build | Publication) -> None:
    own.path.parent.mkdir(parents=True, exist_ok=True)
    own.path.write_bytes(ticket.dump((str(store.output), code, ticket.dump(task))))


def _publication(plan: Plan) -> Publication:
    stages = {job.step.stage: job.stage for job in plan.jobs}
    return Publication(
        id=plan.id,
        config=plan.request.config,
        stages=list(stages.values()),
        entries=plan.entries,
        inventories={over: _named(found) for over, found in plan.request.inventories.items()},
        fingerprints=plan.fingerprints,
        report_key=plan.report_key,
    )


def _named(inventory: Inventory) -> Inventory:
    """Without its items' files, of which a large data set has hundreds of thousands."""
    return replace(inventory, items=[replace(item, files=_NO_FILES) for item in inventory.items])


def _restore_pointer(pointer: Path, run: Path, inputs: str) -> None:
    """Write the pointer as if it had been there since the run was published."""
    content = runs.pointer_to(run, inputs).encode()
    if not pointer.exists() or pointer.read_bytes() != content:
        with binary.replacing(pointer) as file:
            file.write(content)
        published = (run / runs.MANIFEST).stat().st_mtime
        os.utime(pointer, (published, published))


def _gains_on_gpu(plan: Plan, pending: list[Job]) -> dict[str, bool]:
    """For each step that encodes volumes, whether any job that it still has would gain."""
    gaining = {}
    config = plan.request.config
    for job in plan.jobs:
        if not job.step.gathers and job.stage.voxels(config):
            gaining[job.step.name] = False
    for job in pending:
        if job.step.name in gaining:
            gaining[job.step.name] |= device.gains(job.stage.voxels(config), len(job.items))
    return gaining


def size_text(size: float) -> str:
    return f"{size / 1e9:,.1f} GB" if size >= 1e9 else f"{size / 1e6:,.0f} MB"


def _check_disk(plan: Plan, pending: list[Job]) -> float:
    """The bytes that the jobs are expected to write; refuses if that is more than is free."""
    config = plan.request.config
    needed = 0.0
    for job in pending:
        if job.step.name == job.step.stage:  # a stage's size covers the step that gathers it
            pixels = plan.request.inventories[job.stage.over].pixels
            overhead = 0 if job.step.gathers else _OVERHEAD
            needed += len(job.items) * (job.stage.size(config, pixels) + overhead)
    free = shutil.disk_usage(config.output).free
    if needed > free and config.check_disk:
        raise Refusal(
            f"output={config.output}: about {size_text(needed)} to write, and {size_text(free)} "
            "free. Free some, store less (experiment=lean, stages=[...]), or try anyway with "
            "check_disk=false"
        )
    return needed
