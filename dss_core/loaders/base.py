"""What all loaders share: epochs, ranks, prefetching and resuming.

A batch is a pure function of (seed, rank, epoch, step), so neither the number of workers nor a
restart can change the stream.
"""

import itertools
from abc import ABC, abstractmethod
from collections import deque
from collections.abc import Callable, Generator, Iterable, Iterator, Sequence
from concurrent.futures import Future, ThreadPoolExecutor
from functools import partial
from typing import Any, Self, TypedDict

import numpy as np
import torch
from torch.utils.data import DataLoader, IterableDataset, get_worker_info

from dss_core import seeds
from dss_core.arrays import Array, ArrayOrTensor
from dss_core.errors import DataError
from dss_core.tsdf.devices import default_threads

Batch = dict[str, torch.Tensor]
Arrays = dict[str, ArrayOrTensor]
Map = Callable[[Callable[[Any], Any], Iterable[Any]], Iterable[Any]]


class StreamOptions(TypedDict, total=False):
    """The options of every loader; see `Loader`."""

    seed: int
    device: str | torch.device
    workers: int | None
    processes: bool
    prefetch: int
    rank: int
    world_size: int


def check_counts(least: int, **counts: int | None) -> None:
    for name, count in counts.items():
        if count is not None and not (isinstance(count, int | np.integer) and count >= least):
            raise ValueError(f"{name} must be a whole number from {least}, not {count!r}")


class Loader(IterableDataset, ABC):
    """Each iteration is the next epoch, from its start.

    Args:
        seed: with the rank and epoch, decides all that is random.
        device: of the batches. On a GPU, volumes are encoded there.
        workers: threads; by default one per core. With 0, batches are made when asked for.
        processes: make the workers forked processes, which compute on the CPU.
        prefetch: how many groups of batches are made ahead.
        rank, world_size: by default those of torch.distributed. Every rank gets as many
            batches as the others.
    """

    _group = 1  # consecutive batches that are made together

    _arguments: tuple[tuple[Any, ...], dict[str, Any]]

    def __new__(cls, *arguments: Any, **keywords: Any) -> Self:
        loader = super().__new__(cls)
        loader._arguments = (arguments, keywords)
        return loader

    def __reduce__(self) -> tuple[Any, ...]:
        """A spawned worker opens the files again, and so shares them."""
        arguments, keywords = self._arguments
        keywords = keywords | {"rank": self.rank, "world_size": self.world_size}
        return (
            partial(type(self), **keywords),
            arguments,
            {key: vars(self)[key] for key in ("seed", "_epoch", "_step", "_started")},
        )

    def __init__(
        self,
        *,
        seed: int = 0,
        device: str | torch.device = "cpu",
        workers: int | None = None,
        processes: bool = False,
        prefetch: int = 2,
        rank: int | None = None,
        world_size: int | None = None,
    ) -> None:
        check_counts(0, seed=seed, workers=workers, rank=rank)
        check_counts(1, prefetch=prefetch, world_size=world_size)
        if (rank is None) != (world_size is None) or (rank or 0) >= (world_size or 1):
            raise ValueError("give rank and world_size together, with rank below world_size")
        if rank is None and torch.distributed.is_available() and torch.distributed.is_initialized():
            rank, world_size = torch.distributed.get_rank(), torch.distributed.get_world_size()
        self.seed, self.rank, self.world_size = seed, rank or 0, world_size or 1
        # An index, since a worker thread's current GPU is not the caller's.
        self.device = torch.empty(0, device=device).device
        self.workers = default_threads() if workers is None else workers
        self.processes, self.prefetch = processes, prefetch
        self._epoch, self._step, self._started = 0, 0, False

    @abstractmethod
    def _length(self) -> int | None:
        """Batches per epoch on each rank; None if endless."""

    @abstractmethod
    def _make(self, epoch: int, steps: Sequence[int], each: Map, device: Any) -> list[Arrays]:
        """The batches at `steps`, all of one group. `each` maps over the workers; `device` is
        the GPU to compute on, or None."""

    def _identity(self) -> list[Any]:
        """What else must agree for a saved position to mean the same."""
        return []

    def _finished(self, batch: Batch) -> Batch:
        """The last step, once the batch is on its device."""
        return batch

    def __len__(self) -> int:
        if (length := self._length()) is None:
            raise TypeError("this loader is endless")
        return length

    def set_epoch(self, epoch: int) -> None:
        """Make the next iteration this epoch."""
        check_counts(0, epoch=epoch)
        if self._started or epoch != self._epoch:  # so that it keeps a position just loaded
            self._epoch, self._step, self._started = epoch, 0, False

    def state_dict(self) -> dict[str, Any]:
        """The position after the last batch handed out. It is the same on every rank."""
        finished = self._step == self._length()
        epoch, step = (self._epoch + 1, 0) if finished else (self._epoch, self._step)
        stream = [type(self).__name__, self.world_size, self._length(), self._group]
        return {
            "seed": self.seed,
            "epoch": epoch,
            "step": step,
            "stream": stream + self._identity(),
        }

    def load_state_dict(self, state: dict[str, Any]) -> None:
        """Make the next iteration go on from a saved position."""
        if state["stream"] != (own := self.state_dict()["stream"]):
            raise ValueError(
                f"the state is of another loader, data set, batch size or world size: "
                f"{state['stream']}, not {own}"
            )
        self.seed, self._epoch, self._step = state["seed"], state["epoch"], state["step"]
        self._started = False

    def __iter__(self) -> Iterator[Batch]:
        if self._started:
            self.set_epoch(self._epoch + 1)
        self._started = True
        return self._iterate(self._epoch, self._step)

    def _iterate(self, epoch: int, start: int) -> Iterator[Batch]:
        worker = get_worker_info()  # inside the user's own DataLoader, which takes turns
        first, stride = (start + worker.id, worker.num_workers) if worker else (start, 1)
        length = self._length()
        steps = itertools.count(first, stride) if length is None else range(first, length, stride)
        groups = (
            [*group] for _, group in itertools.groupby(steps, lambda step: step // self._group)
        )
        if worker or not self.workers:
            made = (self._tensors(epoch, group, map, self._gpu) for group in groups)
        else:
            made = (self._from_processes if self.processes else self._from_threads)(epoch, groups)
        try:
            for batches in made:
                while batches:
                    batch = {key: self._handed_over(value) for key, value in batches.pop(0).items()}
                    if epoch == self._epoch:
                        self._step += 1
                    yield self._finished(batch)
        finally:
            made.close()

    @property
    def _gpu(self) -> torch.device | None:
        return self.device if self.device.type == "cuda" else None

    def _handed_over(self, tensor: torch.Tensor) -> torch.Tensor:
        if tensor.is_cuda:  # made in a worker's stream, and now used in the caller's
            tensor.record_stream(torch.cuda.current_stream(tensor.device))
        return tensor.to(self.device)

    def _tensors(self, epoch: int, steps: list[int], each: Map, gpu: Any) -> list[Batch]:
        made = self._make(epoch, steps, each, gpu)
        batches = [{k: torch.as_tensor(v, device=gpu) for k, v in batch.items()} for batch in made]
        if gpu:
            torch.cuda.current_stream(gpu).synchronize()
        return batches

    def _from_threads(
        self, epoch: int, groups: Iterator[list[int]]
    ) -> Generator[list[Batch], None, None]:
        # One stream for all workers: ordered among themselves, but not with training.
        stream = torch.cuda.Stream(self._gpu) if self._gpu else None
        options: dict[str, Any] = (
            {"initializer": torch.cuda.set_stream, "initargs": (stream,)} if stream else {}
        )
        workers, makers = (ThreadPoolExecutor(n, **options) for n in (self.workers, self.prefetch))

        def submit(count: int) -> Iterator[Future[list[Batch]]]:
            for group in itertools.islice(groups, count):
                yield makers.submit(self._tensors, epoch, group, workers.map, self._gpu)

        try:
            ahead = deque(submit(self.prefetch))
            while ahead:
                batches = ahead.popleft().result()
                ahead.extend(submit(1))
                yield batches
        finally:
            for pool in (workers, makers):
                pool.shutdown(wait=False, cancel_futures=True)
            workers.shutdown()

    def _from_processes(
        self, epoch: int, groups: Iterator[list[int]]
    ) -> Generator[list[Batch], None, None]:
        for made in DataLoader(
            _Groups(self, epoch),
            sampler=groups,
            batch_size=None,
            num_workers=self.workers,
            prefetch_factor=-(-self.prefetch // self.workers),
            multiprocessing_context="fork",
        ):
            if isinstance(made, DataError):
                raise made
            yield made

    def _rng(self, *identity: int | str) -> np.random.Generator:
        return seeds.generator(self.seed, type(self).__name__, *identity)

    def _share(self, order: Array | range, step: int, batch_size: int, never_empty: bool) -> Array:
        """This rank's part of a step through `order`. The last step's parts differ by at most one;
        with `never_empty`, items from the start fill any that would be empty."""
        size = batch_size * self.world_size
        items = np.asarray(order[step * size : (step + 1) * size], np.int64)
        if never_empty and len(items) < self.world_size:
            items = np.r_[items, np.resize(order[: self.world_size], self.world_size - len(items))]
        return np.array_split(items, self.world_size)[self.rank]

    def _steps_through(self, count: int, batch_size: int) -> int:
        return -(-count // (batch_size * self.world_size))

    def _draws(self, epoch: int, step: int, per_batch: int) -> tuple[int, int, int]:
        """Where a step's group starts in an endless stream that all ranks share, how many batches
        the group has, and which of them the step is."""
        first, length = step - step % self._group, self._length()
        batches = self._group if length is None else min(self._group, length - first)
        before = (epoch * (length or 2**32) + first) * self.world_size + self.rank * batches
        return before * per_batch, batches, step - first


class _Groups(torch.utils.data.Dataset):
    def __init__(self, loader: Loader, epoch: int) -> None:
        self._loader, self._epoch = loader, epoch

    def __getitem__(self, steps: list[int]) -> list[Batch] | DataError:
        try:
            return self._loader._tensors(self._epoch, steps, map, None)
        except DataError as error:  # torch would turn it into a RuntimeError
            return error
