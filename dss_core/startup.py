"""Saves time in the short processes that are ours alone: the command, its Snakemake, and jobs."""

import atexit
import gc
from collections.abc import Iterator
from contextlib import contextmanager

# What the job server imports for all jobs, in this order.
PRELOADED = ("numba", "scipy.linalg", "numba.core.registry", "zarr")


def skip_last_collection() -> None:
    """At exit, leave the objects of large libraries to the system instead of collecting them."""
    atexit.register(gc.freeze)


@contextmanager
def without_garbage_collection() -> Iterator[None]:
    """For work that makes many objects and frees few, such as a large import or planning."""
    gc.disable()
    try:
        yield
    finally:
        gc.freeze()
        gc.enable()
