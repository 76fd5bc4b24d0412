"""One run within one Snakemake process, from its options to its last message."""

import atexit
import os
import sys
from collections.abc import Iterator
from contextlib import ExitStack, contextmanager, redirect_stderr
from pathlib import Path
from typing import Any

from dss_core.cli import console, lending, lifeline, reported
from dss_core.engine import graph, job_client, job_server, plan, schedule, ticket
from dss_core.engine.graph import Step
from dss_core.engine.hashing import key_of
from dss_core.engine.locks import check_locking, locked
from dss_core.engine.request import Request
from dss_core.engine.schedule import Schedule
from dss_core.engine.store import LATEST, Store
from dss_core.errors import Refusal
from dss_core.runs import Run
from dss_core.startup import without_garbage_collection

_DEFAULT_RATE_LIMIT = (100, 1)  # jobs, seconds


class Session:
    """Snakemake's main process plans the run. The processes that it starts for a cluster's jobs,
    or for `run:` rules, read the Snakefile again, and take that plan over."""

    def __init__(self, workflow: Any, overrides: Any) -> None:
        self._workflow = workflow
        self._stack = ExitStack()
        self._schedule: Schedule | None = None
        self._started = False
        self._executing = False
        self._lifeline = None
        self._console = sys.stderr
        self._variable = f"DSS_PLAN_{identity(workflow, overrides)}"
        os.environ["DSS_PYTHON"] = sys.executable
        os.environ["DSS_JOB_CLIENT"] = job_client.__file__
        if not workflow.is_main_process:
            with self.explained():
                self._take_over()
            return
        os.environ.pop(job_client.ADDRESS_VARIABLE, None)  # of a run whose rule has started ours
        atexit.register(self._close)
        if descriptors := os.environ.pop(lifeline.VARIABLE, None):
            self._lifeline = lifeline.Lifeline(descriptors)
            self._console = self._lifeline.console
        with self.explained():
            job_server.start()  # it imports while the run is planned
            self.request = self._lifeline.request if self._lifeline else self._compose(overrides)
            self.store = Store(Path(self.request.config.output))
            check_locking(self.store.lock("probe"))
            self._stack.enter_context(locked(self.store.lock("store"), shared=True))
            self.folder = schedule.claim_folder(self._stack)

    @contextmanager
    def explained(self) -> Iterator[None]:
        """End the process with the message of any problem that the user can mend."""
        try:
            with reported(self._console):
                yield
        except SystemExit:
            self._tell("explained")
            raise

    def _tell(self, topic: str, value: str = "") -> None:
        if self._lifeline:
            self._lifeline.send(topic, value)

    def _say(self, text: str) -> None:
        print(f"dss: {console.printable(text)}", file=self._console, flush=True)

    def _compose(self, given: Any) -> Request:
        from dss_core.cli import overrides
        from dss_core.cli.compose import Composer

        words = overrides.from_snakemake(self._workflow, "overrides", given)
        below_prefix = self._workflow.modifier.path_modifier.replace_prefix
        return Composer(words).request(place=below_prefix).check()

    def _take_over(self) -> None:
        if self._variable not in os.environ:
            raise Refusal("jobs must inherit the environment variables of the run that starts them")
        self.folder = Path(os.environ[self._variable])
        config, folders, self._schedule = ticket.load((self.folder / "jobs/plan").read_bytes())
        self.request = Request(config, folders)
        self._started = True

    def plan(self, steps: dict[str, Step]) -> Schedule:
        if self._schedule is None:
            with self.explained(), without_garbage_collection(), redirect_stderr(self._console):
                planned = plan.plan(self.request, graph.chosen(steps, self.request.wanted))
                self._schedule = made = schedule.write(planned, self.folder)
                for_others = (self.request.config, self.request.config_folders, made)
                (self.folder / "jobs/plan").write_bytes(ticket.dump(for_others))
            os.environ[self._variable] = str(self.folder)
            self._tell("run", made.run_id)
            for line in console.announcement(self.request, made):
                self._say(line)
            if made.device.gpus and "gpu" not in self._workflow.global_resources:
                self._workflow.register_resource("gpu", made.device.gpus)
                # That is this machine's number, and no limit for a cluster's jobs.
                self._workflow.resource_scopes["gpu"] = "local"
        return self._schedule

    def start(self) -> None:
        """Called while Snakemake builds its graph, when its flags are known and no job has run."""
        if self._started:
            return
        self._started = True
        assert self._schedule is not None
        workflow = self._workflow
        self._forget_other_folder()
        if workflow.executor_plugin is None or workflow.dryrun or workflow.touch:
            return
        self._executing = True
        with self.explained():
            logs = self.store.logs / self._schedule.run_id
            logs.mkdir(parents=True, exist_ok=True)
            (self.folder / "logs").unlink(missing_ok=True)
            (self.folder / "logs").symlink_to(logs)
            forced = self._mark_forced()
            if self._schedule.finished:
                self.store.point_at(self._schedule.run_id, self.request.config.name)
        if workflow.local_exec:
            os.environ[job_client.ADDRESS_VARIABLE] = job_server.start()
            self._stack.enter_context(lending.spare_cores_lent(workflow))
            _drop_default_rate_limit(workflow.scheduling_settings)
        # A profile cannot name this folder: its paths start from wherever Snakemake does.
        if getattr(workflow.executor_settings, "logdir", "not SLURM") is None:
            workflow.executor_settings.logdir = self.store.logs / "slurm"
        jobs = [job for job in self._schedule.jobs.values() if job.pending or job.marker in forced]
        overwrite = self._lifeline is not None and self._console.isatty()
        self._progress = console.Progress(jobs, self._console, overwrite)

    def _forget_other_folder(self) -> None:
        """Drop Snakemake's record of a publication from another folder of markers, whose other
        paths it would take for a change."""
        from snakemake.io import IOFile

        assert self._schedule is not None
        pointer = IOFile(self._schedule.pointer, rule=next(iter(self._workflow.rules)))
        recorded = self._workflow.persistence.input(pointer)
        if recorded and str(self._schedule.ticket.path) not in recorded:
            self._workflow.persistence.cleanup_metadata(pointer)

    def _mark_forced(self) -> set[str]:
        """Have the jobs that are forced, and all that follow from them, make their entries again.
        Returns their markers."""
        assert self._schedule is not None
        dag = self._workflow.dag
        outputs = {str(file) for rule in dag.forcerules for file in rule.output}
        outputs |= set(map(str, dag.forcefiles))
        forced_folders = {Path(output).parent for output in outputs if "{" in output}
        forced: set[str] = set()
        for job in self._schedule.jobs.values():
            needed = (marker for markers in job.inputs.values() for marker in markers)
            is_named = job.marker in outputs or Path(job.marker).parent in forced_folders
            if is_named or not forced.isdisjoint(needed):
                forced.add(job.marker)
                job.ticket.forced.touch()
        if forced or self._schedule.pointer in outputs:
            self._schedule.ticket.forced.touch()
        return forced

    def _close(self) -> None:
        with self._stack:
            if not self._executing:
                return
            assert self._schedule is not None
            self._progress.close()
            tickets = [*(job.ticket for job in self._schedule.jobs.values()), self._schedule.ticket]
            refusals = [own.refusal.read_text() for own in tickets if own.refusal.exists()]
            for refusal in dict.fromkeys(filter(None, refusals)):
                self._say(refusal)
                self._tell("explained")
            is_news = self._lifeline is not None or not self._schedule.finished
            if is_news and not refusals and Path(self._schedule.pointer).exists():
                link = self.store.output / (self.request.config.name or LATEST)
                self._say(console.summary(Run(self._schedule.pointer), link))


def _drop_default_rate_limit(settings: Any) -> None:
    """Snakemake's limit on starting jobs is for clusters, and its timer delays the exit by 1 s."""
    limit = settings.max_jobs_per_timespan
    if limit and (limit.max_jobs, limit.timespan) == _DEFAULT_RATE_LIMIT:
        settings.max_jobs_per_timespan = None


def identity(workflow: Any, overrides: Any) -> str:
    """Tells apart the runs of one Snakefile, which may use the workflow as several modules."""
    return key_of(str(overrides), workflow.modifier.path_modifier.replace_prefix("x"))[:12]
