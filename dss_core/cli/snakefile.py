"""What the rules in workflow/ are written with."""

import math
from collections.abc import Callable, Iterator
from typing import Any

from snakemake.io import local

from dss_core.cli import reported
from dss_core.cli.session import Session, identity
from dss_core.engine.graph import Step
from dss_core.engine.schedule import KEY_DIGITS, Schedule, Scheduled
from dss_core.errors import Refusal
from dss_core.stages.base import Stage
from dss_core.stages.threads import MOST_THREADS

Inputs = Callable[[Any], list[str]]

_TOLERATED_EXCESS = 0.15  # of a core
_JOB = '"$DSS_PYTHON" -S -P "$DSS_JOB_CLIENT"'

# `use rule ... from` reads a module's Snakefile each time.
_sessions: dict[tuple[int, str], Session] = {}


def refuse_other_keys(config: dict[str, Any]) -> None:
    """For a Snakefile that has no `--config` keys of its own."""
    with reported():
        for key in sorted(set(config) - {"overrides"}):
            raise Refusal(f'unknown --config key {key}; write overrides="{key}=..."')


class Rules:
    """Learns the graph from the rules, plans the run, and then answers Snakemake about each job.

    A rule gives its inputs first. Its output then declares a step that has those needs.
    """

    command = f"{_JOB} {{output}}.job {{output}} {{threads}} {{log}}"
    publish_command = f"{_JOB} {{input.plan}} {{output}} {{threads}} {{log}}"
    _schedule: Schedule

    def __init__(self, workflow: Any, config: dict[str, Any]) -> None:
        overrides = config.get("overrides")
        key = (id(workflow), identity(workflow, overrides))
        if key not in _sessions:
            _sessions[key] = Session(workflow, overrides)
        self._workflow = workflow
        self._session = _sessions[key]
        self._steps: dict[str, Step] = {}
        self._needs: dict[str, bool] = {}  # of the rule that is being read
        self.config = self._session.request.config

    # Inputs.

    def shard_of(self, *steps: str, when: object = True) -> Inputs:
        """The job's own shard of each step; all of one that works through other items."""
        return self._need(steps if when else (), whole=False)

    def all_of(self, *steps: str, when: object = True) -> Inputs:
        return self._need(steps if when else (), whole=True)

    def _need(self, steps: tuple[str, ...], whole: bool) -> Inputs:
        self._needs |= dict.fromkeys(steps, whole)

        def markers(wildcards: Any) -> list[str]:
            inputs = self._job(wildcards).inputs
            return [local(marker) for step in steps for marker in inputs.get(step, ())]

        return markers

    # Outputs.

    def per_shard(self, name: str, after: str | None = None) -> str:
        """The markers of a rule that calls the `run` of the stage `name` for each scene.

        It is in every run that has the step `after`.
        """
        return self._declare(Step(name, name, False, self._needs, after))

    def gathered(self, name: str, by: str | None = None, after: str | None = None) -> str:
        """The marker of a rule that calls the `gather` of the stage `by`, or else of `name`.

        It is in every run that has the step `after`, which by default is `by`.
        """
        return self._declare(Step(name, by or name, True, self._needs, after or by))

    def _declare(self, step: Step) -> str:
        self._steps[step.name] = step
        self._needs = {}
        wildcards = rf"{{shard,\d+}}.{{key,[0-9a-f]{{{KEY_DIGITS}}}}}"
        return local(f"{self._session.folder}/jobs/{step.name}/{wildcards}")

    def log(self, name: str) -> str:
        """It lies in <output>/logs/<run id>/, which the folder of markers links to."""
        return local(f"{self._session.folder}/logs/{name}.{{shard}}.{{key}}.log")

    # Resources.

    def threads(self, wildcards: Any) -> int:
        """Processes use cores best; threads take up those that too few shards leave idle."""
        job = self._job(wildcards)
        shards = [other for other in self._schedule.jobs.values() if other.step == job.step]
        cores = self._workflow.resource_settings.cores or 1
        if job.on_gpu:  # only as many run as there are GPUs, and compressing volumes takes cores
            threads = cores // 2
        elif job.alone:  # its share of the cores, so that a large shard does not end on one
            scenes = sum(other.scenes for other in shards if other.pending) or job.scenes
            threads = math.ceil(cores * job.scenes / max(scenes, 1) - _TOLERATED_EXCESS)
        else:
            threads = cores // (2 * len(shards))
        return max(min(threads, cores, MOST_THREADS), 1)

    def by_device(self, cpu: int | None, gpu: int) -> Callable[[Any], int | None]:
        """A resource that depends on where a job encodes its volumes."""
        return lambda wildcards: gpu if self._job(wildcards).on_gpu else cpu

    def _job(self, wildcards: Any) -> Scheduled:
        self._session.start()
        return self._schedule.jobs[wildcards.key]

    # The run as a whole.

    def stages_without_rules(self) -> Iterator[tuple[str, Stage]]:
        """Each stage of the run that has no rule yet. The caller declares one before the next."""
        request = self._session.request
        pending = request.wanted
        seen = set()
        while pending:
            name = pending.pop(0)
            if name not in self._steps:
                name = request.stage_behind(name)
            if name in seen:
                continue
            seen.add(name)
            if name not in self._steps:
                with self._session.explained():
                    stage = request.stage(name)
                    if not name.isidentifier() or not name.isascii():
                        raise Refusal(f"the stage {name!r} needs a name that suits a rule")
                    if not (stage.runs or stage.gathers):
                        raise Refusal(f"the stage {name} needs a method run or gather")
                yield name, stage
            pending += self._steps[name].needs

    def plan(self) -> None:
        """Key every job. Call it after the last rule that declares a step."""
        self._schedule = self._session.plan(self._steps)
        self.plan_file = local(str(self._schedule.ticket.path))
        self.published = local(self._schedule.pointer)
        self.publish_log = local(f"{self._session.folder}/logs/publish.log")

    def every_job(self, wildcards: Any) -> list[str]:
        self._session.start()
        return [local(job.marker) for job in self._schedule.jobs.values()]
