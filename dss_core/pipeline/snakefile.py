"""What the Snakefile calls."""

import atexit
import os
from contextlib import ExitStack
from pathlib import Path
from typing import Any

import msgspec

from dss_core.pipeline import schedule
from dss_core.pipeline.refusal import Refusal, reported
from dss_core.pipeline.schedule import Schedule


def attach(workflow: Any) -> Schedule:
    """The run's schedule. Plans the run, unless `dss run` or this workflow's main process has."""
    if schedule.VARIABLE not in os.environ:
        stack = ExitStack()
        atexit.register(stack.close)
        with reported():
            os.environ[schedule.VARIABLE] = str(_plan(workflow, stack))
    data = Path(os.environ[schedule.VARIABLE], schedule.FILE).read_bytes()
    planned = msgspec.msgpack.decode(data, type=Schedule)
    if planned.gpus and "gpu" not in workflow.global_resources:
        workflow.register_resource("gpu", planned.gpus)
        workflow.resource_scopes["gpu"] = "local"  # a cluster has more GPUs than this machine
    return planned


def keep_slurm_logs(workflow: Any, planned: Schedule) -> None:
    """Send SLURM's logs to the output folder, unless the user has chosen one.

    A profile cannot: its paths start from wherever Snakemake does, and the SLURM plugin deletes
    old logs below that path. Call this once Snakemake has begun to build its graph.
    """
    settings = workflow.executor_settings
    if getattr(settings, "logdir", "no such setting") is None:
        settings.logdir = Path(planned.folder, planned.log_folder).resolve().with_name("slurm")


def _plan(workflow: Any, stack: ExitStack) -> Path:
    from dss_core.pipeline import compose, overrides, survey, workspace

    if unknown := sorted(set(workflow.config) - {"overrides"}):
        raise Refusal(f'unknown --config key {unknown[0]}; write overrides="{unknown[0]}=..."')
    if workflow.overwrite_workdir is not None:
        raise Refusal("--directory is not used; choose the output folder with output=...")
    # As typed, since Snakemake reads values as YAML, to which " #" and ": " are not text.
    typed = workflow.config_settings.config_args if workflow.config_settings.config else []
    given = [argument.partition("=")[2] for argument in typed] or [workflow.config.get("overrides")]
    text = " ".join(filter(None, given))
    config = compose.compose(overrides.quote_paths(overrides.split(text), sweep=False))
    return stack.enter_context(workspace.open_workspace(survey.survey(config)))
