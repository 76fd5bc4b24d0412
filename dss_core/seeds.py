"""Random streams that depend on what is drawn, never on order, threads or shards."""

import hashlib

import numpy as np

from dss_core.arrays import Array


def generator(*identity: int | str) -> np.random.Generator:
    """The stream for, say, (seed, stage, scene name)."""
    digest = hashlib.sha256("\0".join(map(str, identity)).encode()).digest()
    return np.random.default_rng(int.from_bytes(digest[:16], "little"))


def uniforms(count: int, *identity: int | str) -> Array:
    """`count` numbers in [0, 1); much cheaper than a generator, where one is needed per record."""
    digest = hashlib.shake_128("\0".join(map(str, identity)).encode()).digest(4 * count)
    return np.frombuffer(digest, "<u4") * 2.0**-32
