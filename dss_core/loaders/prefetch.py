"""Making groups of batches ahead of the training loop, in threads or in processes."""

import itertools
from collections import deque
from collections.abc import Callable, Generator, Iterable, Iterator
from concurrent.futures import Future, ThreadPoolExecutor
from dataclasses import dataclass
from functools import cache
from typing import Any

import torch
from torch.utils.data import DataLoader, Dataset

from dss_core.errors import DataError

Batch = dict[str, torch.Tensor]
Map = Callable[[Callable[[Any], Any], Iterable[Any]], Iterable[Any]]
Groups = Generator[list[Batch], None, None]


@dataclass(frozen=True)
class Workers:
    """What a group of batches is made with."""

    map: Map = map
    count: int = 1  # threads behind `map`
    gpu: torch.device | None = None  # to encode on


Make = Callable[[list[int], Workers], list[Batch]]  # the batches at some steps


def on_demand(make: Make, groups: Iterator[list[int]], gpu: torch.device | None) -> Groups:
    for steps in groups:
        yield make(steps, Workers(gpu=gpu))


@cache
def _side_stream(gpu: torch.device) -> torch.cuda.Stream:
    """The workers' stream, which does not wait for training. There is one for good, since torch
    keeps the memory that a stream has used for that stream alone."""
    return torch.cuda.Stream(gpu)


def in_threads(
    make: Make, groups: Iterator[list[int]], count: int, ahead: int, gpu: torch.device | None
) -> Groups:
    """The groups in order, with `ahead` of them being made by `count` threads."""
    options: dict[str, Any] = {}
    if gpu:
        options = {"initializer": torch.cuda.set_stream, "initargs": (_side_stream(gpu),)}
    pool = ThreadPoolExecutor(count, **options)
    makers = ThreadPoolExecutor(ahead, **options)  # each waits for the pool, and assembles a group
    workers = Workers(pool.map, count, gpu)

    def submit(number: int) -> list[Future[list[Batch]]]:
        return [makers.submit(make, steps, workers) for steps in itertools.islice(groups, number)]

    try:
        pending = deque(submit(ahead))
        while pending:
            batches = pending.popleft().result()
            pending.extend(submit(1))
            yield batches
    finally:
        pool.shutdown(wait=False, cancel_futures=True)
        makers.shutdown(wait=False, cancel_futures=True)
        pool.shutdown()


def in_processes(make: Make, groups: Iterator[list[int]], count: int, ahead: int) -> Groups:
    """The groups in order, each made on the CPU by one of `count` forked processes."""
    for made in DataLoader(
        _Maker(make),
        sampler=groups,
        batch_size=None,
        num_workers=count,
        prefetch_factor=-(-ahead // count),
        multiprocessing_context="fork",
    ):
        if isinstance(made, DataError):
            raise made
        yield made


class _Maker(Dataset):
    def __init__(self, make: Make) -> None:
        self._make = make

    def __getitem__(self, steps: list[int]) -> list[Batch] | DataError:
        try:
            return self._make(steps, Workers())
        except DataError as error:  # torch would turn it into a RuntimeError
            return error
