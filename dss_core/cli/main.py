"""The `dss` command."""

import argparse
import sys
from contextlib import nullcontext
from importlib import metadata
from pathlib import Path

from dss_core import startup
from dss_core.cli import reported


def _positive(text: str) -> int:
    if not text.isdecimal() or int(text) < 1:
        raise argparse.ArgumentTypeError(f"{text!r} is not a positive whole number")
    return int(text)


def _parser() -> argparse.ArgumentParser:
    parser = argparse.ArgumentParser(
        "dss", description="Turn RGB-D scenes into training data for 3D object detection."
    )
    parser.add_argument("--version", action="version", version=metadata.version("dss-core"))
    commands = parser.add_subparsers(dest="command", required=True)

    run = commands.add_parser(
        "run",
        help="run the workflow",
        description="Run the workflow, on the demo data unless dataset=... says otherwise.",
        epilog="Arguments after -- go to Snakemake.",
    )
    run.add_argument("overrides", nargs="*", metavar="KEY=VALUE", help="Hydra overrides")
    run.add_argument("-m", "--multirun", action="store_true", help="sweep over KEY=A,B")
    run.add_argument("-c", "--cores", type=_positive, help="default: all")
    run.add_argument("-n", "--dry-run", action="store_true", help="show the jobs only")
    run.add_argument("-v", "--verbose", action="store_true", help="show Snakemake's output too")
    run.add_argument("--config", metavar="FILE", help="start from a run's config.yaml")
    run.add_argument(
        "--config-dir",
        action="append",
        default=[],
        metavar="FOLDER",
        help="a folder of your own config groups, such as dataset/ and stage/",
    )
    run.add_argument("--cfg", action="store_true", help="show the resolved options only")
    run.add_argument("--profile", help="a Snakemake profile's folder, or 'slurm'")

    runs = commands.add_parser("runs", help="list the runs, and the options that set them apart")
    runs.add_argument("path", type=Path, nargs="?", default="out", help="an output folder")
    runs.add_argument("--csv", action="store_true", help="as CSV")

    inspect = commands.add_parser("inspect", help="describe a file, a raw scene or a run")
    inspect.add_argument("path", type=Path)
    inspect.add_argument(
        "--png", type=Path, nargs="?", const=Path("inspect.png"), help="draw it too"
    )
    inspect.add_argument(
        "--list", type=Path, help="for a scene .bin outside a run: a list naming it"
    )

    verify = commands.add_parser("verify", help="check every stored file against its checksum")
    verify.add_argument(
        "path", type=Path, nargs="?", default="out", help="an output folder or a run"
    )
    verify.add_argument(
        "--forget", action="store_true", help="have the next run remake damaged files"
    )

    clean = commands.add_parser("clean", help="list stored stages that no run uses")
    clean.add_argument("path", type=Path, nargs="?", default="out", help="an output folder")
    clean.add_argument("--delete", action="store_true", help="remove them")
    return parser


def _run(options: argparse.Namespace, snakemake_flags: list[str]) -> int:
    from dss_core.cli.supervisor import Supervisor

    with nullcontext() if options.cfg or options.multirun else Supervisor() as snakemake:
        with startup.without_garbage_collection():
            from dss_core.cli import launch
        return launch.run(options, snakemake_flags, snakemake)


def _call(options: argparse.Namespace, snakemake_flags: list[str]) -> int:
    if options.command == "run":
        return _run(options, snakemake_flags)
    if options.command == "runs":
        from dss_core.cli import run_table

        return run_table.show(options.path, options.csv)
    if options.command == "inspect":
        from dss_core.viz.inspection import inspect

        print(inspect(options.path, options.png, options.list))
        return 0
    from dss_core.cli import upkeep

    if options.command == "verify":
        return upkeep.verify(options.path, options.forget)
    return upkeep.clean(options.path, options.delete)


def main() -> int:
    startup.skip_last_collection()
    arguments = sys.argv[1:]
    cut = arguments.index("--") if "--" in arguments else len(arguments)
    parser = _parser()
    options, others = parser.parse_known_args(arguments[:cut])
    if others and (options.command != "run" or any(a.startswith("-") for a in others)):
        parser.error(f"unrecognised arguments: {' '.join(others)} (Snakemake's go after --)")
    if others:
        options.overrides += others
    try:
        with reported():
            return _call(options, arguments[cut + 1 :])
    except KeyboardInterrupt:
        return 130
