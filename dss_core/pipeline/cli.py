"""The `dss` command."""

import argparse
import sys
from importlib import metadata

from dss_core.pipeline.refusal import reported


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
    run.add_argument("--cfg", action="store_true", help="show the resolved options only")
    run.add_argument("--profile", help="a Snakemake profile's folder, or 'slurm'")
    return parser


def main() -> int:
    arguments = sys.argv[1:]
    cut = arguments.index("--") if "--" in arguments else len(arguments)
    parser = _parser()
    options, others = parser.parse_known_args(arguments[:cut])
    if others and (options.command != "run" or any(a.startswith("-") for a in others)):
        parser.error(f"unrecognised arguments: {' '.join(others)} (Snakemake's go after --)")
    try:
        with reported():
            from dss_core.pipeline import launch

            options.overrides += others
            return launch.run(options, arguments[cut + 1 :])
    except KeyboardInterrupt:
        return 130
