"""What all loaders share: epochs, ranks, devices and resuming.

A batch is a pure function of (seed, rank, epoch, step), so neither the number of workers nor a
restart can change the stream.
"""

import inspect
import itertools
from abc import ABC, abstractmethod
from collections.abc import Iterator, Mapping, Sequence
from contextlib import closing, contextmanager
from functools import partial
from multiprocessing.context import get_spawning_popen
from os import PathLike
from typing import Any, NamedTuple, NoReturn, Self, TypedDict

import numpy as np
import torch
from torch.utils.data import IterableDataset, get_worker_info

from dss_core import seeds
from dss_core.arrays import Array, ArrayOrTensor
from dss_core.loaders import prefetch, ranks
from dss_core.loaders.position import Position, SharedPosition, Start
from dss_core.loaders.prefetch import Batch, Workers
from dss_core.loaders.ranks import Ranks
from dss_core.loaders.splits import pinned
from dss_core.tsdf import devices, probe

Arrays = dict[str, ArrayOrTensor]

_PATH_ARGUMENTS = ("source", "data_root", "anchor_root", "hha_root", "features", "heights")


class StreamOptions(TypedDict, total=False):
    """The options of every loader; see `Loader`."""

    seed: int
    device: str | int | torch.device
    workers: int | None
    processes: bool
    prefetch: int
    rank: int
    world_size: int


def split_options(options: Mapping[str, Any]) -> tuple[dict[str, Any], dict[str, Any]]:
    """A loader's `StreamOptions`, and its other options."""
    stream = {name: options[name] for name in StreamOptions.__optional_keys__ & options.keys()}
    others = {name: value for name, value in options.items() if name not in stream}
    return stream, others


def check_counts(least: int, **counts: int | None) -> None:
    for name, count in counts.items():
        if count is not None and not (isinstance(count, int | np.integer) and count >= least):
            raise ValueError(f"{name} must be a whole number from {least}, not {count!r}")


class Loader(IterableDataset, ABC):
    """Each iteration is the next epoch, from its start; inside a `DataLoader` too.

    Args:
        seed: with the rank and epoch, decides all that is random.
        device: of the batches. A GPU encodes the volumes too, if it can.
        workers: threads; by default this rank's share of the cores. With 0, batches are made
            when asked for.
        processes: make the workers forked processes, which compute on the CPU.
        prefetch: how many groups of batches are made ahead.
        rank, world_size: by default those of torch.distributed when an epoch starts. Every rank
            gets as many batches as the others.
    """

    _group = 1  # consecutive batches that are made together
    _encodes = True  # whether its batches hold volumes
    _dataset_name: str | None = None  # the map-style data set that has its samples
    _origin: str  # a fingerprint of what it reads
    _arguments: tuple[tuple[Any, ...], dict[str, Any]]

    def __new__(cls, *arguments: Any, **keywords: Any) -> Self:
        """Keep the arguments for pickling, with paths that `latest` and chdir cannot move."""
        loader = super().__new__(cls)
        bound = inspect.signature(cls.__init__).bind(loader, *arguments, **keywords)
        for given in (bound.arguments, bound.arguments.get("options", {})):
            for name in _PATH_ARGUMENTS:
                if isinstance(given.get(name), str | PathLike):
                    given[name] = pinned(given[name])
        loader._arguments = (bound.args[1:], bound.kwargs)
        return loader

    def __init__(
        self,
        *,
        seed: int = 0,
        device: str | int | torch.device = "cpu",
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
        self._seed = int(seed)
        self.device = devices.torch_device(device)
        self.processes = processes
        self.prefetch = prefetch
        self._workers = workers
        self._given_ranks = Ranks(int(rank or 0), int(world_size)) if world_size else None
        self._trainer_ranks: Ranks | None = None  # in a DataLoader's worker
        self._worker_passes = 0
        self._position = SharedPosition(Position(self.seed))

    @abstractmethod
    def _length(self) -> int | None:
        """Batches per epoch on each rank; None if endless."""

    @abstractmethod
    def _make(self, epoch: int, steps: Sequence[int], workers: Workers) -> list[Arrays]:
        """The batches at `steps`, which are all of one group."""

    @abstractmethod
    def _sizes(self) -> list[int]:
        """The counts that must agree for a saved step to mean the same."""

    def _finished(self, batch: Batch) -> Batch:
        """The last touch, once the batch is on its device."""
        return batch

    # Ranks are looked up at each use, since trainers start the process group after the loader.

    def _known_ranks(self) -> Ranks | None:
        return (
            self._given_ranks
            or ranks.of_process_group()
            or self._trainer_ranks
            or ranks.of_launcher()
        )

    @property
    def rank(self) -> int:
        return (self._known_ranks() or ranks.ALONE).rank

    @property
    def world_size(self) -> int:
        return (self._known_ranks() or ranks.ALONE).world_size

    @property
    def workers(self) -> int:
        return ranks.default_workers(self.world_size) if self._workers is None else self._workers

    def __len__(self) -> int:
        with self._opened():  # trainers ask for it, which lets running workers learn the ranks
            length = self._length()
        if length is None:
            raise TypeError("this loader is endless")
        return length

    def __getitem__(self, index: Any) -> NoReturn:
        advice = "loop over it, or take next(iter(loader))"
        if self._dataset_name:
            advice += f". For indices and samplers, use dss_core.loaders.{self._dataset_name}"
        raise TypeError(f"{type(self).__name__} is a stream of batches, with no index: {advice}")

    # The position.

    @contextmanager
    def _opened(self) -> Iterator[Position]:
        with self._position.opened() as position:
            if get_worker_info():
                self._trainer_ranks = position.ranks
            else:
                position.ranks = ranks.of_process_group()
            yield position

    @property
    def seed(self) -> int:
        return self._seed

    @seed.setter
    def seed(self, seed: int) -> None:
        with self._opened() as position:
            self._seed = position.seed = int(seed)

    def set_epoch(self, epoch: int) -> None:
        """Make the next iteration this epoch."""
        check_counts(0, epoch=epoch)
        with self._opened() as position:
            if position.started or epoch != position.epoch:  # it keeps a step just loaded
                position.move_to(int(epoch))

    @property
    def sampler(self) -> Self:
        """Trainers call `loader.sampler.set_epoch`, which is how Lightning resumes an epoch."""
        return self

    def _stream(self) -> list[Any]:
        counts = [self.world_size, self._length(), self._group, *self._sizes()]
        return [type(self).__name__, *(n if n is None else int(n) for n in counts)]

    def state_dict(self) -> dict[str, Any]:
        """The position after the last batch handed out. It is the same on every rank.

        An epoch that a `DataLoader`'s workers have begun counts as done.
        """
        with self._opened() as position:
            done = position.step in (None, self._length())
            return {
                "seed": position.seed,
                "epoch": position.epoch + done,
                "step": 0 if done else position.step,
                "stream": position.stream or self._stream(),
                "origin": self._origin,
            }

    def load_state_dict(self, state: dict[str, Any]) -> None:
        """Make the next iteration go on from a saved position."""
        if get_worker_info():
            raise ValueError("load the state into the loader itself, not in a DataLoader's worker")
        self._check_origin(state)
        saved_world_size = state["stream"][1]
        if self._known_ranks() or saved_world_size == 1:  # else it waits for the process group
            self._check_stream(state["stream"])
        self.seed = state["seed"]
        with self._opened() as position:
            position.move_to(state["epoch"], state["step"])
            position.stream = state["stream"]

    def _check_origin(self, state: dict[str, Any]) -> None:
        if state.get("origin", self._origin) != self._origin:
            raise ValueError(
                f"the state is of another run, split or pass: {state['origin']}, not {self._origin}"
            )

    def _check_stream(self, saved: list[Any]) -> None:
        if saved != self._stream():
            raise ValueError(
                f"the state is of another loader, data set, batch size or world size: "
                f"{saved}, not {self._stream()}"
            )

    def __reduce__(self) -> tuple[Any, ...]:
        """A copy opens the files again. Only one for a new process shares the position."""
        with self._opened() as position:
            state = {
                "seed": position.seed,
                "_epoch": position.epoch,
                "_step": position.step,
                "_started": position.started,
                "origin": self._origin,
                "shared": self._position if get_spawning_popen() else None,
            }
        arguments, keywords = self._arguments
        return partial(type(self), **keywords), arguments, state

    def __setstate__(self, state: dict[str, Any]) -> None:
        self._check_origin(state)
        self._seed = state["seed"]
        position = Position(self.seed, state["_epoch"], state["_step"], state["_started"])
        self._position = state.get("shared") or SharedPosition(position)

    # One epoch.

    def __iter__(self) -> Iterator[Batch]:
        self._worker_passes += 1
        return self._iterate(self._worker_passes)

    def _begin(self, worker_pass: int) -> Start:
        worker = get_worker_info()
        with self._opened() as position:
            if worker:
                start = position.join_pass((worker.seed - worker.id, worker_pass), worker.id)
            else:
                start = position.begin_pass()
        if start.stream:
            self._check_stream(start.stream)
        self._seed = start.seed
        return start

    def _groups(self, start: int) -> Iterator[list[int]]:
        """The steps from `start` that this process makes, group by group."""
        worker = get_worker_info()  # a DataLoader takes a batch from each worker in turn
        first = start + worker.id if worker else start
        stride = worker.num_workers if worker else 1
        length = self._length()
        steps = itertools.count(first, stride) if length is None else range(first, length, stride)
        for _, group in itertools.groupby(steps, lambda step: step // self._group):
            yield list(group)

    def _iterate(self, worker_pass: int) -> Iterator[Batch]:
        # An epoch begins with its first batch: Lightning calls iter() just to see that it can.
        start = self._begin(worker_pass)
        # With an index, since a worker thread's current GPU is not the caller's.
        device = torch.empty(0, device=self.device).device
        make = partial(self._tensors, start.epoch)
        groups = self._groups(start.step)
        in_worker = get_worker_info() is not None
        if in_worker or not self.workers:
            made = prefetch.on_demand(make, groups, self._encoding_gpu(device))
        elif self.processes:
            made = prefetch.in_processes(make, groups, self.workers, self.prefetch)
        else:
            gpu = self._encoding_gpu(device)
            made = prefetch.in_threads(make, groups, self.workers, self.prefetch, gpu)
        step = start.step
        with closing(made):
            for batches in made:
                while batches:  # emptied, so that a batch's memory goes when the caller is done
                    batch = {k: _handed_over(v, device) for k, v in batches.pop(0).items()}
                    step += 1
                    if not in_worker:
                        self._record_progress(start.epoch, step)
                    yield self._finished(batch)

    def _record_progress(self, epoch: int, step: int) -> None:
        with self._opened() as position:
            if position.started and position.epoch == epoch:
                position.step = step

    def _encoding_gpu(self, device: torch.device) -> torch.device | None:
        """The device, unless batches are to be made on the CPU and then moved."""
        if device.type == "cpu":
            return None
        if not self._encodes:
            return device if device.type == "cuda" else None
        return device if probe.usable_or_warn(device) else None

    def _tensors(self, epoch: int, steps: list[int], workers: Workers) -> list[Batch]:
        device = workers.gpu or torch.device("cpu")
        batches = [
            {key: devices.to_tensor(value, device) for key, value in batch.items()}
            for batch in self._make(epoch, steps, workers)
        ]
        if workers.gpu:
            torch.cuda.current_stream(workers.gpu).synchronize()
        return batches

    # What subclasses draw their samples with.

    def _rng(self, *identity: int | str) -> np.random.Generator:
        return seeds.generator(self.seed, type(self).__name__, *identity)

    def _share(self, order: Array | range, step: int, batch_size: int, never_empty: bool) -> Array:
        """This rank's part of a step through `order`. The last step's parts differ by at most one;
        with `never_empty`, items from the start fill any that would be empty."""
        ranks = self.world_size
        size = batch_size * ranks
        items = np.asarray(order[step * size : (step + 1) * size], np.int64)
        if never_empty and len(items) < ranks:
            items = np.r_[items, np.resize(order[:ranks], ranks - len(items))]
        return np.array_split(items, ranks)[self.rank]

    def _steps_through(self, count: int, batch_size: int) -> int:
        return -(-count // (batch_size * self.world_size))

    def _draws(self, epoch: int, steps: Sequence[int], per_batch: int) -> "Draws":
        """Where the group of `steps` lies in an endless stream that all ranks share."""
        length = self._length()
        first = steps[0] - steps[0] % self._group
        batches = self._group if length is None else min(self._group, length - first)
        before = (epoch * (length or 2**32) + first) * self.world_size + self.rank * batches
        return Draws(before * per_batch, batches, [step - first for step in steps])


class Draws(NamedTuple):
    start: int  # the place in the stream of the group's first sample
    batches: int  # in the group
    wanted: list[int]  # which of those batches are being made


def _handed_over(tensor: torch.Tensor, device: torch.device) -> torch.Tensor:
    if tensor.is_cuda:  # made in the workers' stream, and now used in the caller's
        tensor.record_stream(torch.cuda.current_stream(device))
        return tensor
    return devices.to_tensor(tensor, device)
