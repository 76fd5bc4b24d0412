"""Batch memory that is used again once nothing refers to it; fresh pages cost more than a copy."""

import math
import weakref
from collections import defaultdict
from collections.abc import Sequence
from typing import Any

import numpy as np
from numpy.typing import DTypeLike

from dss_core.arrays import Array, ArrayOrTensor
from dss_core.tsdf import Encoder
from dss_core.tsdf.devices import empty


class Recycler:
    def __init__(self) -> None:
        self._free: dict[int, list[Array]] = defaultdict(list)

    def empty(self, shape: Sequence[int], dtype: DTypeLike) -> Array:
        size = math.prod(shape) * np.dtype(dtype).itemsize
        try:
            memory = self._free[size].pop()
        except IndexError:
            memory = empty((size,), "uint8", "cpu")
        # Every view and tensor of the result keeps this array alive, since its base is no array.
        owner = np.frombuffer(memory.data, dtype)
        weakref.finalize(owner, self._free[size].append, memory)
        return owner.reshape(shape)

    def volumes(self, encoder: Encoder, count: int, gpu: Any) -> ArrayOrTensor:
        """Room for `count` volumes. On a GPU, torch does the recycling."""
        shape = (count, *encoder.shape)
        return empty(shape, encoder.dtype, gpu) if gpu else self.empty(shape, encoder.dtype)
