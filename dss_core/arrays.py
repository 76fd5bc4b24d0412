"""Lets functions take NumPy arrays or torch tensors, without importing torch."""

import sys
from collections.abc import Callable
from typing import Any

import numpy as np
from numpy.typing import DTypeLike, NDArray

Array = NDArray[Any]
ArrayOrTensor = Any
Allocate = Callable[[tuple[int, ...], DTypeLike], Array]  # such as np.zeros


def is_tensor(value: object) -> bool:
    torch = sys.modules.get("torch")
    return torch is not None and isinstance(value, torch.Tensor)


def to_numpy(value: ArrayOrTensor, dtype: DTypeLike | None = None) -> Array:
    """A C-contiguous array, copied only if need be."""
    if is_tensor(value):
        value = value.detach().cpu()
        value = value.float() if value.dtype == sys.modules["torch"].bfloat16 else value
    return np.asarray(value, dtype, order="C")


def like(result: Array, *inputs: ArrayOrTensor) -> ArrayOrTensor:
    """`result` as a tensor on the device of the first input that is one, else as it is."""
    for value in inputs:
        if is_tensor(value):
            return sys.modules["torch"].from_numpy(result).to(value.device)
    return result
