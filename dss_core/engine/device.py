"""Choosing between the CPU and a GPU for the stages that store volumes."""

import platform
import shutil
import sys
from collections.abc import Iterator
from contextlib import ExitStack, contextmanager, suppress
from dataclasses import dataclass

from dss_core.engine.locks import locked
from dss_core.engine.store import Store
from dss_core.errors import Refusal
from dss_core.tsdf import probe

# In seconds of one core. The first is measured; the others are cautious estimates.
_VOXEL_ON_CPU = 11e-9
_SCENE_ON_GPU = 0.05  # to upload it and fetch its volumes
_JOB_ON_GPU = 10.0  # to start torch and CUDA, and to wait for a turn on the GPU


@dataclass(frozen=True)
class Choice:
    stages: frozenset[str] = frozenset()  # that run on a GPU
    gpus: int = 0  # usable on this machine
    reason: str = ""  # why `auto` takes the CPU

    def __str__(self) -> str:
        if self.stages:
            return f"cuda for {', '.join(sorted(self.stages))}"
        return f"cpu ({self.reason})" if self.reason else "cpu"


def gains(voxels_per_scene: float, scenes_per_job: float) -> bool:
    """Whether a job would end sooner on a GPU."""
    saved_per_scene = voxels_per_scene * _VOXEL_ON_CPU - _SCENE_ON_GPU
    return scenes_per_job * saved_per_scene > _JOB_ON_GPU


def choose(wanted: str, gaining: dict[str, bool]) -> Choice:
    """`wanted` is the `device` option; `gaining` says for each volume stage whether it `gains`."""
    if wanted == "cpu":
        return Choice()
    stages = frozenset(name for name, gain in gaining.items() if gain or wanted == "cuda")
    if wanted == "auto" and not stages:
        return Choice(reason="starting a GPU would cost more than it saves")
    problems = probe.problems_apart()
    if gpus := problems.count(None):
        return Choice(stages, gpus)
    if wanted == "auto":
        return Choice(reason=str(problems[0]))
    if shutil.which("sbatch"):  # a login node; its jobs will check
        return Choice(stages)
    raise Refusal(f"device=cuda, but no GPU can be used: {problems[0]}")


@contextmanager
def claimed(wanted: str, store: Store, shard: int) -> Iterator[str | None]:
    """In a job: a GPU that works, if possible one that no other job has; None for the CPU."""
    problems = [] if wanted == "cpu" else probe.problems()
    usable = [number for number, problem in enumerate(problems) if problem is None]
    if problems and not usable:
        message = f"no GPU of {platform.node()} can be used: {problems[0]}"
        if wanted == "cuda":
            raise Refusal(f"device=cuda, but {message}")
        print(f"dss: encoding on the CPU, since {message}", file=sys.stderr)
    if not usable:
        yield None
        return
    with ExitStack() as stack:
        for number in usable:
            with suppress(BlockingIOError):
                lock = store.lock(f"{platform.node()}.gpu{number}")
                stack.enter_context(locked(lock, wait=False))
                break
        else:
            number = usable[shard % len(usable)]
        yield f"cuda:{number}"
