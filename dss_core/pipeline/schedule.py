"""What the Snakefile needs to know of a planned run. Snakemake sees marker files, not the store."""

import sys
from pathlib import Path
from typing import Any

from msgspec import Struct

FILE = "schedule"
REFUSAL = "refusal.txt"
VARIABLE = "DSS_WORKSPACE"  # tells a Snakefile, on any node, the folder of a run that is planned


def marker(job: str) -> str:
    return f"done/{job}"


class ScheduledStage(Struct, frozen=True):
    name: str
    inputs: dict[int, list[str]]  # by shard: the jobs that must finish first
    resources: dict[str, int]
    threaded: bool

    def input_markers(self, wildcards: Any) -> list[str]:
        return [marker(job) for job in self.inputs[int(wildcards.shard)]]

    def threads(self, cores: int | None) -> int:
        """Processes use cores best; threads take up those that too few shards leave idle."""
        if not self.threaded:
            return 1
        # Only as many GPU jobs run as there are GPUs, and compressing their volumes takes cores.
        sharers = 2 if self.resources.get("gpu") else 2 * len(self.inputs)
        return min(max((cores or 1) // sharers, 1), 8)


class Schedule(Struct, frozen=True):
    folder: str
    log_folder: str  # from `folder`, so that no text of the user's reaches a rule or a shell
    python: str
    gpus: int
    stages: list[ScheduledStage]

    @property
    def final_marker(self) -> str:
        return marker(f"{self.stages[-1].name}.0")

    def print_refusal(self) -> None:
        """Repeat why a job refused, below Snakemake's account of its failure."""
        path = Path(self.folder, REFUSAL)
        if path.exists():
            print(f"\n{path.read_text()}", file=sys.stderr)
