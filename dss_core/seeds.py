"""Random streams that depend on what is drawn, never on order, threads or shards."""

import hashlib

import numpy as np


def generator(*identity: int | str) -> np.random.Generator:
    """The stream for, say, (seed, stage, scene name)."""
    digest = hashlib.sha256("\0".join(map(str, identity)).encode()).digest()
    return np.random.default_rng(int.from_bytes(digest[:16], "little"))
