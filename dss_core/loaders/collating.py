"""Takes a data set's batch through a `DataLoader` without copying it.

A data set makes a whole batch at once, and must hand it over as items. Torch would stack those
into new shared memory, which for a scene's 135 MB takes as long as making it. So a worker makes
large arrays in shared memory to begin with, and collating finds the batch behind its items.
"""

import math
from collections.abc import Mapping, Sequence
from typing import Any

import numpy as np
import torch
from numpy.typing import DTypeLike
from torch.utils.data import default_collate, get_worker_info
from torch.utils.data._utils.collate import default_collate_fn_map

from dss_core.arrays import Array

_LARGE = 2**20  # bytes; a smaller array is as quick to copy


class BatchRow(dict[str, torch.Tensor]):
    """An item that was made together with the rest of its batch."""


def batch_zeros(shape: Sequence[int], dtype: DTypeLike) -> Array:
    """As `np.zeros`, but in a `DataLoader`'s worker a large array lies in shared memory."""
    size = math.prod(shape) * np.dtype(dtype).itemsize
    if size < _LARGE or get_worker_info() is None:
        return np.zeros(shape, dtype)
    storage = torch.UntypedStorage._new_shared(size)  # as torch's own collate; new pages are zero
    tensor = torch.from_numpy(np.empty(0, dtype))
    return tensor.set_(storage).resize_(tuple(shape)).numpy()


def items_of(batch: Mapping[str, Array]) -> list[dict[str, torch.Tensor]]:
    """The items of a batch whose arrays all have a row per item. They are views of it."""
    columns = [_as_tensor(values).unbind() for values in batch.values()]
    return [BatchRow(zip(batch, row, strict=True)) for row in zip(*columns, strict=True)]


def collate_rows(items: Sequence[Mapping[str, Any]], **_: Any) -> dict[str, Any]:
    """The same values as `default_collate` gives."""
    return {name: _stacked([item[name] for item in items]) for name in items[0]}


def _as_tensor(values: Array) -> torch.Tensor:
    """Torch knows that memory is shared only through the tensor that it was made for."""
    return values.base if isinstance(values.base, torch.Tensor) else torch.from_numpy(values)


def _stacked(rows: list[Any]) -> Any:
    whole = getattr(rows[0], "_base", None)
    if whole is None or whole.nbytes < _LARGE or len(whole) != len(rows):
        return default_collate(rows)
    is_unchanged = all(
        getattr(row, "_base", None) is whole and row.is_set_to(own)
        for row, own in zip(rows, whole, strict=True)
    )
    return whole if is_unchanged else default_collate(rows)


default_collate_fn_map[BatchRow] = collate_rows  # torch's documented way to extend it
