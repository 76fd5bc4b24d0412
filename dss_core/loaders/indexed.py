"""What all map-style data sets share: indices, random draws and items."""

import operator
from abc import ABC, abstractmethod
from collections.abc import Iterable
from typing import SupportsIndex

import numpy as np
import torch
from torch.utils.data import Dataset

from dss_core import seeds
from dss_core.arrays import Allocate, Array
from dss_core.loaders.collating import batch_zeros
from dss_core.loaders.reopened import Reopened
from dss_core.loaders.splits import Split

Item = dict[str, torch.Tensor]


class IndexedDataset(Dataset[Item], Reopened, ABC):
    """An item is a dict of tensors on the CPU. A pickled copy opens the same run again."""

    def __init__(self, split: Split, training: bool | None) -> None:
        self.training = split.is_training(training)
        self.scene_names = split.scene_names

    @abstractmethod
    def __len__(self) -> int: ...

    @abstractmethod
    def _items(self, places: Array, zeros: Allocate) -> list[Item]:
        """The items at `places` [N], which are from 0 and in range. `zeros` makes large arrays."""

    def __getitem__(self, index: SupportsIndex) -> Item:
        return dict(self._items(self._places([index]), np.zeros)[0])

    def __getitems__(self, indices: Iterable[SupportsIndex]) -> list[Item]:
        """Several items at once, which is how a `DataLoader` asks for a batch."""
        if type(self).__getitem__ is not IndexedDataset.__getitem__:  # a subclass changes its items
            return [self[index] for index in indices]
        return self._items(self._places(indices), batch_zeros)

    def _places(self, indices: Iterable[SupportsIndex]) -> Array:
        name = type(self).__name__
        length = len(self)
        places = []
        for index in indices:
            try:
                place = operator.index(index)
            except TypeError:
                raise TypeError(
                    f"an index of {name} is one integer, not {index!r}; "
                    "for several items, use torch.utils.data.Subset"
                ) from None
            if not -length <= place < length:
                raise IndexError(f"index {place} is out of range: this {name} has {length} items")
            places.append(place % length)
        return np.array(places, np.int64)


def fresh_generator(scene: int) -> np.random.Generator:
    """A new stream at each call, from torch's global generator.

    `torch.manual_seed` fixes that one, and a `DataLoader` gives each worker its own. The scene's
    number keeps apart ranks that were seeded alike.
    """
    drawn = torch.randint(2**62, (), device="cpu")
    return seeds.generator(int(drawn), scene)
