"""Spreads a job's scenes over threads whose number may change while it runs."""

from collections import deque
from collections.abc import Callable, Generator, Iterable
from concurrent.futures import FIRST_COMPLETED, Future, ThreadPoolExecutor, wait
from typing import TypeVar

Result = TypeVar("Result")

MOST_THREADS = 8  # of one job, unless the user gives it more
_POLL_SECONDS = 0.1


def results_in_order(
    tasks: Iterable[Callable[[], Result]], threads: Callable[[], int]
) -> Generator[Result, None, None]:
    """Each task's result. A task starts only while fewer than `threads()` are running."""
    waiting = deque(tasks)
    started: deque[Future[Result]] = deque()
    running: set[Future[Result]] = set()
    with ThreadPoolExecutor(max(threads(), MOST_THREADS)) as pool:
        while waiting or started:
            running = {task for task in running if not task.done()}
            while waiting and len(running) < threads():
                started.append(pool.submit(waiting.popleft()))
                running.add(started[-1])
            if started[0].done():
                yield started.popleft().result()
            else:
                wait(running, _POLL_SECONDS, FIRST_COMPLETED)
