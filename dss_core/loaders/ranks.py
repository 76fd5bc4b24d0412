"""Which of the training processes this is, and its share of the machine's cores."""

import os
from typing import NamedTuple

import torch

from dss_core.tsdf.devices import core_count, default_threads


class Ranks(NamedTuple):
    rank: int
    world_size: int


ALONE = Ranks(0, 1)


def of_process_group() -> Ranks | None:
    distributed = torch.distributed
    if distributed.is_available() and distributed.is_initialized():
        return Ranks(distributed.get_rank(), distributed.get_world_size())
    return None


def of_launcher() -> Ranks | None:
    """What torchrun and its like say, before any process group exists."""
    rank = _number("RANK")
    world_size = _number("WORLD_SIZE")
    return Ranks(rank, world_size) if rank is not None and world_size else None


def default_workers(world_size: int) -> int:
    """The cores of this machine, divided among the ranks that run on it."""
    if world_size == 1:
        return default_threads()
    cores_of_task = _number("SLURM_CPUS_PER_TASK")
    if cores_of_task and _number("SLURM_NTASKS") == world_size:  # SLURM has divided them
        return min(cores_of_task, default_threads())
    # Where the launcher does not say, there is a rank per GPU, or all are on this machine.
    gpus = torch.cuda.device_count()
    neighbours = _number("LOCAL_WORLD_SIZE") or min(world_size, gpus if gpus > 1 else world_size)
    share = max(core_count() // neighbours, 1)
    # torchrun sets OMP_NUM_THREADS=1 on any machine, which would leave most of a large one idle.
    set_by_torchrun = "TORCHELASTIC_RUN_ID" in os.environ and _number("OMP_NUM_THREADS") == 1
    return share if set_by_torchrun else min(share, default_threads())


def _number(variable: str) -> int | None:
    text = os.environ.get(variable, "")
    return int(text) if text.isdecimal() else None
