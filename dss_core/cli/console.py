"""What a run shows: what it will do, its progress, and what came of it."""

import re
import shutil
import threading
import time
from collections import Counter, defaultdict
from pathlib import Path
from typing import TextIO

from dss_core.datasets.sunrgbd import v2
from dss_core.engine.request import Request
from dss_core.engine.schedule import Schedule, Scheduled, size_text
from dss_core.errors import Failure
from dss_core.formats.text import count_of
from dss_core.pace import LOGGED_SECONDS
from dss_core.runs import Run
from dss_core.stages.work import failure_table

_POLL_SECONDS = 0.25
_FEWEST_FOR_RATE = 10  # scenes; the first ones pay for imports
_MOST_NAMED = 3
_SINGULARS = {"scenes": "scene", "scans": "scan", "meshes": "mesh"}


def printable(text: str) -> str:
    """Names come from users' files, and must not steer the terminal."""
    return re.sub(r"[\x00-\x09\x0b-\x1f\x7f-\x9f]", "?", text)


def _duration(seconds: float) -> str:
    if seconds < 90:
        return f"{seconds:.0f} s"
    return f"{seconds / 60:.0f} min" if seconds < 5400 else f"{seconds / 3600:.1f} h"


def announcement(request: Request, schedule: Schedule) -> list[str]:
    found = []
    for noun, inventory in request.inventories.items():
        splits = sorted(Counter(item.split for item in inventory.items if item.split).items())
        if splits:
            counts = ", ".join(f"{count:,} {split}" for split, count in splits)
            name = _SINGULARS.get(noun, noun) if len(inventory.items) == 1 else noun
            found.append(f"{len(inventory.items):,} {name} ({counts})")
    state = "up to date"
    if not schedule.finished:
        jobs = count_of(1 + sum(job.pending for job in schedule.jobs.values()), "job")
        free = size_text(shutil.disk_usage(request.config.output).free)
        state = f"{jobs} to do, about {size_text(schedule.expected_bytes)} to write, {free} free"
    lines = ["; ".join([*found, f"device: {schedule.device}"])]
    if request.skipped:
        lines.append(f"no scan has frames, so these are left out: {', '.join(request.skipped)}")
    return [*lines, f"run {schedule.run_id}: {state}"]


class Progress:
    """Follows the jobs' reports, in a thread of its own."""

    def __init__(self, jobs: list[Scheduled], console: TextIO, overwrite: bool) -> None:
        self._console = console
        self._overwrite = overwrite
        self._steps: dict[str, list[Scheduled]] = defaultdict(list)
        for job in jobs:
            if job.scenes:
                self._steps[job.step].append(job)
        self._reports: dict[str, tuple[int, float]] = {}  # by marker: scenes done, and seconds
        self._finished: set[str] = set()  # markers
        self._shown: set[str] = set()  # the steps that have had their last line
        self._start = self._logged = time.monotonic()
        self._stop = threading.Event()
        self._thread = threading.Thread(target=self._follow, daemon=True)
        self._thread.start()

    def close(self) -> None:
        self._stop.set()
        self._thread.join()
        self._update()
        self._status("")

    def _follow(self) -> None:
        while not self._stop.wait(_POLL_SECONDS):
            self._update()
            if self._overwrite or time.monotonic() - self._logged > LOGGED_SECONDS:
                self._status(self._state())

    def _totals(self, step: str) -> tuple[int, int, float]:
        """Scenes done, scenes in all, and the seconds that its jobs have taken."""
        reports = [self._reports.get(job.marker, (0, 0.0)) for job in self._steps[step]]
        total = sum(job.scenes for job in self._steps[step])
        return sum(done for done, _ in reports), total, sum(seconds for _, seconds in reports)

    def _update(self) -> None:
        for step, jobs in self._steps.items():
            for job in jobs:
                if job.marker not in self._finished and (report := job.ticket.progress()):
                    self._reports[job.marker] = report
                    if report[0] == job.scenes and Path(job.marker).exists():
                        self._finished.add(job.marker)
            if step not in self._shown and all(job.marker in self._finished for job in jobs):
                self._shown.add(step)
                _, total, seconds = self._totals(step)
                self._status("")
                line = f"  {step:<18}{total:>7,} done{seconds:>9,.1f} s"
                print(line, file=self._console, flush=True)

    def _state(self) -> str:
        totals = {step: self._totals(step) for step in self._steps}
        running = [
            f"{step} {done:,}/{total:,}"
            for step, (done, total, _) in totals.items()
            if step not in self._shown
            and any(job.marker in self._reports for job in self._steps[step])
        ]
        rates = {
            step: seconds / done
            for step, (done, total, seconds) in totals.items()
            if done >= min(_FEWEST_FOR_RATE, total)
        }
        if not rates or len(self._shown) == len(totals):
            return "  " + (", ".join(running) or ("finishing" if rates else "starting"))
        # A stage that has not started is taken to be as slow as the middle one of those that have.
        usual = sorted(rates.values())[len(rates) // 2]
        left = sum((total - done) * rates.get(s, usual) for s, (done, total, _) in totals.items())
        spent = sum(seconds for _, _, seconds in totals.values())
        remaining = left * (time.monotonic() - self._start) / max(spent, 1e-3)
        return f"  about {_duration(remaining)} left: {', '.join(running) or 'starting a stage'}"

    def _status(self, text: str) -> None:
        if self._overwrite:
            width = shutil.get_terminal_size().columns - 1
            print(f"\r\x1b[K{text[:width]}", end="", file=self._console, flush=True)
        elif text:
            self._logged = time.monotonic()
            print(text, file=self._console, flush=True)


def _some(names: list[str]) -> str:
    return ", ".join(names[:_MOST_NAMED]) + (", …" if len(names) > _MOST_NAMED else "")


def summary(run: Run, link: Path) -> str:
    """What a finished run holds and lacks. `link` leads to its folder."""
    manifest = run.manifest
    lines = [f"finished; the results are in {link}"]
    for name, split in manifest.splits.items():
        counts = [
            count_of(split.scenes, "scene"),
            count_of(run.summary.splits[name].objects, "object"),
        ]
        note = ' (not split; train on it with split="all")' * (name == "all")
        lines.append(f"{name}: {', '.join(counts)}{note}")
    for name in sorted({room.split for room in manifest.rooms}):
        rooms = [room for room in manifest.rooms if room.split == name]
        objects = count_of(sum(sum(room.objects.values()) for room in rooms), "object")
        lines.append(f"{name}: {count_of(len(rooms), 'room')}, {objects}")
    if frames := sum(map(Counter, manifest.left_out_frames.values()), Counter[str]()):
        causes = ", ".join(f"{count:,} with {cause}" for cause, count in frames.items())
        lines.append(f"frames left out: {causes}")
    if manifest.split_source:
        lines.append(f"splits: {manifest.split_source}")
    if boxes := manifest.unreached_boxes:
        lines.append(f"boxes that reach no frame: {len(boxes):,}; {_some(boxes)}")
    if files := manifest.stray_files:
        lines.append(f"files that are no part of any frame: {len(files):,}; {_some(files)}")
    if manifest.absent:
        lines.append(f"{manifest.absent:,} more are in the split files but absent")
    if manifest.unlisted:
        lines.append(
            f"{len(manifest.unlisted):,} are in no split or of no listed class, and left out: "
            + _some(manifest.unlisted)
        )
    if manifest.unlabelled:
        unlabelled = count_of(len(manifest.unlabelled), "scene")
        lines.append(f"{unlabelled} without labels, not for training: {_some(manifest.unlabelled)}")
    if bare := [room.name for room in manifest.rooms if not room.labelled]:
        lines.append(
            f"{count_of(len(bare), 'room')} without labels, not for training: {_some(bare)}"
        )
    if others := run.summary.other_names:
        lines.append(f"objects of no listed class are left out: {_some(list(others))}")
    unusable = {"left_out_objects": manifest.left_out_objects}
    for name, export in manifest.exports.items():
        if export.left_out_objects and export.left_out_objects != manifest.left_out_objects:
            unusable[f"exports.{name}"] = export.left_out_objects
        wanted = manifest.config["export"][name]["labels"]
        if manifest.export_labels.get(name) == "v2" and export.labels != wanted:
            lines.append(
                f"the {name} export holds the complete labels: the published ones need {v2.FILE_2D}"
            )
    for field, by_scene in unusable.items():
        if count := sum(map(len, by_scene.values())):
            lines.append(
                f"{count_of(count, 'unusable object')} left out; see the manifest's {field}"
            )
    if manifest.failed:
        failures = [Failure(**failure) for failure in manifest.failed]
        lines.append(
            failure_table(failures, "The run was finished without what needs those files.")
        )
    if run.report.exists():
        lines.append(f"report: {link / run.report.name}")
    return "\n  ".join(lines)
