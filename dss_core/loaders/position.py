"""Where a loader is in its stream.

A `DataLoader` iterates over copies of the loader in its workers, and never over the loader
itself. So the position is kept in a nameless file that the copies share.
"""

import fcntl
import multiprocessing
import os
import tempfile
import weakref
from collections.abc import Iterator
from contextlib import contextmanager
from multiprocessing.reduction import DupFd
from typing import Any

import msgspec
from torch.utils.data import get_worker_info

from dss_core.loaders.ranks import Ranks

_REMEMBERED_PASSES = 8  # that workers may still be joining


class Start(msgspec.Struct, frozen=True):
    """Where one pass over the loader begins."""

    seed: int
    epoch: int
    step: int
    stream: list[Any] | None  # of the saved state that the step comes from


class _WorkerPass(msgspec.Struct):
    name: tuple[int, int]  # the workers' common seed, and how many passes each has made
    start: Start
    workers: list[int]  # that have joined


class Position(msgspec.Struct):
    seed: int
    epoch: int = 0
    step: int | None = 0  # None once workers have the epoch, whose progress is not known here
    started: bool = False  # so the next pass is the next epoch
    stream: list[Any] | None = None  # of a state just loaded
    ranks: Ranks | None = None  # as the training process last saw them
    passes: list[_WorkerPass] = []

    def move_to(self, epoch: int, step: int = 0) -> None:
        self.epoch = epoch
        self.step = step
        self.started = False
        self.stream = None

    def begin_pass(self) -> Start:
        if self.started:
            self.move_to(self.epoch + 1)
        self.started = True
        return Start(self.seed, self.epoch, self.step or 0, self.stream)

    def join_pass(self, name: tuple[int, int], worker: int) -> Start:
        """The start of the workers' pass of that name. The first worker to ask begins it."""
        for known in reversed(self.passes):
            if known.name == name and worker not in known.workers:
                known.workers.append(worker)
                return known.start
        start = self.begin_pass()
        self.step = None
        self.passes.append(_WorkerPass(name, start, [worker]))
        del self.passes[:-_REMEMBERED_PASSES]
        return start


class SharedPosition:
    """A `Position` for each training process, which its `DataLoader` workers see too.

    Ranks that were forked or spawned with one loader share the file, but not a position.
    """

    def __init__(self, position: Position) -> None:
        with tempfile.TemporaryFile() as file:
            self._attach(os.dup(file.fileno()))
        self._trainer = _training_process()
        self._write({self._trainer: position})

    def __getstate__(self) -> tuple[Any, int]:
        """Only for a process that is being spawned."""
        return DupFd(self._file), self._trainer

    def __setstate__(self, state: tuple[Any, int]) -> None:
        handle, self._trainer = state
        self._attach(handle.detach())

    @contextmanager
    def opened(self) -> Iterator[Position]:
        """The position, to read or change while no other process does."""
        fcntl.lockf(self._file, fcntl.LOCK_EX)
        try:
            data = os.pread(self._file, os.fstat(self._file).st_size, 0)
            positions = self._decode(data)
            trainer = _training_process()
            if trainer not in positions:  # a new rank goes on from where it was copied
                positions[trainer] = self._decode(data)[self._trainer]
            self._trainer = trainer
            yield positions[trainer]
            self._write(positions)
        finally:
            fcntl.lockf(self._file, fcntl.LOCK_UN)

    def _attach(self, file: int) -> None:
        self._file = file
        weakref.finalize(self, os.close, file).atexit = False

    @staticmethod
    def _decode(data: bytes) -> dict[int, Position]:
        return msgspec.json.decode(data, type=dict[int, Position])

    def _write(self, positions: dict[int, Position]) -> None:
        # One write that never shortens the file, so that a killed worker cannot leave half.
        data = msgspec.json.encode(positions).ljust(os.fstat(self._file).st_size)
        os.pwrite(self._file, data, 0)


def _training_process() -> int:
    """The id of this process or, in a `DataLoader` worker, of the one that it works for."""
    parent = multiprocessing.parent_process()
    return parent.pid or 0 if get_worker_info() and parent else os.getpid()
