"""A run's private folder: its frozen jobs, and the marker files that Snakemake schedules by."""

import math
import os
import shutil
import sys
import uuid
from collections import Counter
from collections.abc import Iterator
from contextlib import ExitStack, contextmanager, suppress
from pathlib import Path

import msgspec

from dss_core.pipeline import device, disk, run_folder, schedule
from dss_core.pipeline.locks import check_locking, locked
from dss_core.pipeline.plan import plan
from dss_core.pipeline.records import Job
from dss_core.pipeline.schedule import Schedule, ScheduledStage
from dss_core.pipeline.store import Store, complete_receipt
from dss_core.pipeline.survey import Survey


@contextmanager
def open_workspace(survey: Survey) -> Iterator[Path]:
    """Plan the run into a new folder, which lasts as long as this context."""
    store = Store(Path(survey.config.output))
    check_locking(store.lock("probe"))
    folder = store.internal / "work" / uuid.uuid4().hex
    with ExitStack() as stack:
        stack.enter_context(locked(store.lock("store"), shared=True))  # against `dss clean`
        with locked(store.lock("work")):
            _remove_abandoned(folder.parent)
            stack.enter_context(locked(folder / "lock"))
        stack.callback(shutil.rmtree, folder, ignore_errors=True)
        jobs = plan(survey, store)
        pending = _pending(jobs, store)
        choice = _choose_device(survey, pending)
        jobs = [
            msgspec.structs.replace(job, device="cuda") if job.stage in choice.stages else job
            for job in jobs
        ]
        _announce(survey, store, jobs, pending, choice)
        _write(folder, survey, jobs, pending, choice.gpus)
        yield folder


def _choose_device(survey: Survey, pending: list[Job]) -> device.Choice:
    config = survey.config
    voxels = {
        "scene_volumes": math.prod(config.tsdf.scene.grid),
        "object_volumes": 5 * math.prod(config.tsdf.grid),
        "proposal_volumes": config.proposals.limit * math.prod(config.tsdf.grid),
    }
    gaining: dict[str, bool] = {}
    for job in pending:
        if job.stage in voxels:
            gain = device.gains(voxels[job.stage], len(job.inventories["scenes"].items))
            gaining[job.stage] = gain or gaining.get(job.stage, False)
    return device.choose(config.device, gaining)


def _remove_abandoned(work: Path) -> None:
    for folder in work.glob("*"):
        with suppress(OSError), locked(folder / "lock", wait=False):
            shutil.rmtree(folder)


def _pending(jobs: list[Job], store: Store) -> list[Job]:
    *builds, publish = jobs
    pending = [job for job in builds if not complete_receipt(store.entry(job.stage, job.key))]
    return (
        [*pending, publish]
        if pending or not run_folder.is_current(store, publish.key, publish.config.report)
        else []
    )


def _write(folder: Path, survey: Survey, jobs: list[Job], pending: list[Job], gpus: int) -> None:
    for part in ("jobs", "done"):
        (folder / part).mkdir()
    for job in jobs:
        (folder / "jobs" / job.name).write_bytes(msgspec.msgpack.encode(job))
    waiting = {job.key: job.name for job in pending}
    for job in jobs:
        if job.key not in waiting:
            (folder / schedule.marker(job.name)).touch()

    stages: dict[str, ScheduledStage] = {}
    sharded = {stage.name for stage in survey.stages if stage.sharded}
    for job in jobs:
        resources = {"mem_mb": 2000, "runtime": 120}
        if job.device == "cuda" and job.stage in sharded:
            resources |= {"mem_mb": 6000, "gpu": 1}
        stage = ScheduledStage(job.stage, {}, resources, job.stage in sharded)
        # A finished entry is immutable: nothing that happens to its inputs can outdate it.
        keys = [key for keys in job.inputs.values() for key in keys if job.key in waiting]
        stages.setdefault(job.stage, stage).inputs[job.shard] = [
            waiting[k] for k in keys if k in waiting
        ]
    logs = f"../../../logs/{jobs[-1].key}"
    planned = Schedule(str(folder), logs, sys.executable, gpus, [*stages.values()])
    (folder / schedule.FILE).write_bytes(msgspec.msgpack.encode(planned))


def _announce(
    survey: Survey, store: Store, jobs: list[Job], pending: list[Job], choice: device.Choice
) -> None:
    lines = []
    for over, inventory in survey.inventories.items():
        splits = sorted(Counter(item.split for item in inventory.items).items())
        line = f"{len(inventory.items)} {over} ({', '.join(f'{n} {split}' for split, n in splits)})"
        if "all" in dict(splits):
            line += '; "all" is a training split, of those that nothing puts in another'
        if inventory.absent:
            line += f"; {inventory.absent} more are in the split files but absent"
        if inventory.unlisted:
            home = "split" if over == "scenes" else "listed class"
            line += f"; {len(inventory.unlisted)} are in no {home}, and left out"
        lines.append(line)
    lines.append(f"device: {choice}")
    state = "up to date"
    if pending:
        state = f"{len(pending)} of {len(jobs)} jobs to do, {disk.check_room(survey, pending)}"
    lines.append(f"run {store.runs / jobs[-1].key}: {state}")
    print(*(f"dss: {line}" for line in lines), sep=os.linesep, file=sys.stderr)
