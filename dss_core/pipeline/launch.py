"""`dss run`: plan a run, or each run of a sweep, and start Snakemake on it."""

import argparse
import os
import signal
import subprocess
import sys
import time
from pathlib import Path

import hydra
import msgspec
from hydra._internal.core_plugins.basic_sweeper import BasicSweeper
from hydra.core.override_parser.overrides_parser import OverridesParser
from hydra.core.override_parser.types import Quote, QuotedString
from omegaconf import DictConfig, OmegaConf

from dss_core.pipeline import compose, overrides, schedule, survey
from dss_core.pipeline.plan import plan
from dss_core.pipeline.refusal import Refusal
from dss_core.pipeline.store import Store
from dss_core.pipeline.workspace import open_workspace
from dss_core.runs import Run
from dss_core.tsdf.devices import default_threads

_PROFILES = compose.BUNDLE / "workflow/profiles"


def run(options: argparse.Namespace, snakemake_flags: list[str]) -> int:
    """Returns the exit status."""
    quoted = overrides.quote_paths(options.overrides, options.multirun)
    points = [quoted]
    if options.multirun:
        parsed = OverridesParser.create().parse_overrides(quoted)
        (points,) = BasicSweeper.split_arguments(parsed, max_batch_size=None)
    configs = [compose.compose(point) for point in points]
    if options.cfg:
        print("---\n".join(OmegaConf.to_yaml(msgspec.to_builtins(c)) for c in configs), end="")
        return 0

    flags = ["--cores", str(options.cores or default_threads())]
    if options.profile:
        given = Path(options.profile)
        profile = given if given.exists() or not (_PROFILES / given).exists() else _PROFILES / given
        flags += ["--profile", str(profile.resolve() if profile.exists() else profile)]
    if options.dry_run:
        flags.append("--dry-run")
    elif not options.profile:  # local jobs show their own errors
        flags += ["--quiet", "rules", "host", "reason"]
    flags += snakemake_flags
    if not options.multirun:
        return _execute(survey.survey(configs[0]), flags)
    surveys = [survey.survey(config) for config in configs]  # refuses a bad point before any runs
    folder = Path(configs[0].output, "sweeps", time.strftime("%Y-%m-%d_%H-%M-%S"))
    _sweep(quoted, folder, flags)
    if not options.dry_run:
        _compare(surveys, folder)
    return 0


def _execute(surveyed: survey.Survey, flags: list[str]) -> int:
    with open_workspace(surveyed) as folder:
        command = [
            *(sys.executable, "-m", "snakemake", "--snakefile", str(compose.BUNDLE / "Snakefile")),
            *("--directory", str(folder), "--workflow-profile", str(_PROFILES / "default"), *flags),
        ]
        environment = os.environ | {schedule.VARIABLE: str(folder)}
        with subprocess.Popen(command, cwd=folder, env=environment) as snakemake:
            # Snakemake must stop its jobs before their folder goes.
            stops = (signal.SIGINT, signal.SIGTERM)
            previous = [
                signal.signal(s, lambda *_: snakemake.send_signal(signal.SIGINT)) for s in stops
            ]
            status = snakemake.wait()
            for stop, handler in zip(stops, previous, strict=True):
                signal.signal(stop, handler)
    return status


def _sweep(quoted: list[str], folder: Path, flags: list[str]) -> None:
    """Hand the sweep to Hydra, so that its launchers work too."""

    def run_point(composed: DictConfig) -> None:
        if status := _execute(survey.survey(compose.freeze(composed)), flags):
            raise Refusal(f"a run of the sweep ended with status {status}")

    place = QuotedString(str(folder), Quote.single).with_quotes()
    sys.argv[1:] = ["--multirun", f"hydra.sweep.dir={place}", *quoted]
    os.environ["HYDRA_FULL_ERROR"] = "1"  # has Hydra raise, not print, a run's error
    hydra.main(str(compose.BUNDLE / "conf"), "config", version_base="1.3")(run_point)()


def _compare(surveys: list[survey.Survey], folder: Path) -> None:
    from dss_core.viz.report import sweep_report

    stores = [Store(Path(each.config.output)) for each in surveys]
    runs = [
        Run(store.runs / plan(each, store)[-1].key)
        for each, store in zip(surveys, stores, strict=True)
    ]
    (folder / "sweep.html").write_bytes(sweep_report(runs, folder))
    print(f"dss: the sweep's table is {folder / 'sweep.html'}", file=sys.stderr)
