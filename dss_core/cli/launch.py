"""`dss run`: check a run, or each run of a sweep, and start Snakemake on it."""

import argparse
import itertools
import os
import sys
import time
from contextlib import suppress
from pathlib import Path

import hydra
from hydra._internal.core_plugins.basic_sweeper import BasicSweeper
from hydra.core.hydra_config import HydraConfig
from hydra.core.override_parser.overrides_parser import OverridesParser
from omegaconf import DictConfig

from dss_core.cli import BUNDLE, overrides
from dss_core.cli.compose import CONF, Composer
from dss_core.cli.supervisor import Supervisor
from dss_core.engine import ticket
from dss_core.engine.request import Request
from dss_core.engine.store import Store
from dss_core.errors import Refusal
from dss_core.runs import Run, pointer_to
from dss_core.tsdf.devices import default_threads

_PROFILES = BUNDLE / "workflow/profiles"
_RUN_OF_POINT = "run.txt"  # in Hydra's folder of a sweep's point


def run(
    options: argparse.Namespace, snakemake_flags: list[str], snakemake: Supervisor | None
) -> int:
    """Returns the exit status. `snakemake` is for a single run; a sweep starts one per point."""
    typed = [f"config_dir={folder}" for folder in options.config_dir]
    if options.config:
        typed.append(f"config={options.config}")
    composer = Composer([*typed, *options.overrides], options.multirun)
    points = [composer.overrides]
    if options.multirun:
        parsed = OverridesParser.create().parse_overrides(composer.overrides)
        (points,) = BasicSweeper.split_arguments(parsed, max_batch_size=None)
    requests = [composer.request(point) for point in points]
    if options.cfg:
        print("---\n".join(each.config.as_yaml(with_place=True) for each in requests), end="")
        return 0

    names = [(each.config.output, each.config.name) for each in requests if each.config.name]
    if len(set(names)) < len(names):
        raise Refusal("each run of a sweep needs a name of its own, as in 'name=seed_${seed}'")
    for request in requests:  # a bad point is refused before any runs
        request.check()
    flags = _flags(options, snakemake_flags)
    verbose = options.verbose or options.dry_run
    if snakemake:
        return _execute(snakemake, requests[0], flags, verbose)[0]
    folder = _sweep(composer, Path(requests[0].config.output), flags, verbose)
    _compare(folder)
    return 0


def _flags(options: argparse.Namespace, given: list[str]) -> list[str]:
    flags = ["--cores", str(options.cores or default_threads())]
    if options.profile:
        places = (Path(options.profile), _PROFILES / options.profile)
        profile = next((place.resolve() for place in places if place.exists()), options.profile)
        flags += ["--profile", str(profile)]
    if options.dry_run:
        flags.append("--dry-run")
    # Snakemake works in a folder of the output's, where nobody would look for its report.
    words = [part for flag in given for part in _split_report_flag(flag)]
    for flag, following in itertools.zip_longest(words, words[1:], fillvalue="-"):
        is_report_file = flags[-1] == "--report" and not flag.startswith("-")
        flags.append(str(Path(flag).absolute()) if is_report_file else flag)
        if flag == "--report" and following.startswith("-"):
            flags.append(str(Path("report.html").absolute()))
    return flags


def _split_report_flag(flag: str) -> list[str]:
    return flag.split("=", 1) if flag.startswith("--report=") else [flag]


def _execute(
    snakemake: Supervisor, request: Request, flags: list[str], verbose: bool
) -> tuple[int, str | None]:
    """Snakemake's exit status, and the id of the run that it planned."""
    store = Store(Path(request.config.output))
    store.internal.mkdir(parents=True, exist_ok=True)
    log = store.logs / f"snakemake/{time.strftime('%Y-%m-%d_%H-%M-%S')}_{os.getpid()}.log"
    log.parent.mkdir(parents=True, exist_ok=True)
    arguments = ["--snakefile", str(BUNDLE / "Snakefile")]
    arguments += ["--workflow-profile", str(_PROFILES / "default"), *flags]
    snakemake.begin(store.internal, arguments, ticket.dump(request))
    request.inventories.clear()  # Snakemake has its own, and they can be large
    return snakemake.finish(log, verbose)


def _sweep(composer: Composer, output: Path, flags: list[str], verbose: bool) -> Path:
    """Hand the sweep to Hydra, so that its launchers work too. Returns its folder."""

    def run_point(composed: DictConfig) -> None:
        request = composer.freeze(composed).check()
        with Supervisor() as snakemake:
            status, run_id = _execute(snakemake, request, flags, verbose)
        if status:
            raise Refusal(f"a run of the sweep ended with status {status}")
        run = Store(Path(request.config.output)).runs / str(run_id)
        if Run.is_one(run):  # not after a dry run
            Path(HydraConfig.get().runtime.output_dir, _RUN_OF_POINT).write_text(pointer_to(run))

    folder = _new_folder(output / "sweeps" / time.strftime("%Y-%m-%d_%H-%M-%S"))
    place = f"hydra.sweep.dir={overrides.quoted(str(folder))}"
    sys.argv[1:] = ["--multirun", place, *composer.with_search_path(composer.overrides)]
    os.environ["HYDRA_FULL_ERROR"] = "1"  # has Hydra raise, not print, a run's error
    hydra.main(str(CONF), composer.primary, version_base="1.3")(run_point)()
    return folder


def _new_folder(wanted: Path) -> Path:
    """Made now; with a number after its name if another sweep has just taken that."""
    folder = wanted
    for number in itertools.count(2):
        with suppress(FileExistsError):
            folder.mkdir(parents=True)
            break
        folder = wanted.with_name(f"{wanted.name}_{number}")
    return folder


def _compare(folder: Path) -> None:
    from dss_core.report.pages import sweep_report

    pointers = sorted(folder.rglob(_RUN_OF_POINT), key=lambda path: (len(str(path)), path))
    if not pointers:
        return
    (folder / "sweep.html").write_bytes(sweep_report([Run(path) for path in pointers], folder))
    print(f"dss: the sweep's table is {folder / 'sweep.html'}", file=sys.stderr)
