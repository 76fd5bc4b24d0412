"""Images with their regions by index, for the 2D stream."""

from collections.abc import Sequence
from typing import Unpack

import torch

from dss_core.arrays import Allocate, Array
from dss_core.errors import StrPath
from dss_core.loaders.base import Batch
from dss_core.loaders.collating import collate_rows, items_of
from dss_core.loaders.indexed import IndexedDataset, Item
from dss_core.loaders.prefetch import Workers
from dss_core.loaders.region_samples import NO_REGIONS, RegionOptions, RegionSamples, join_regions
from dss_core.loaders.splits import open_split
from dss_core.runs import Run


class ROIDataset(IndexedDataset):
    """An item is one scene of `ROILoader`'s batch, but its "rois" [N, 4] have no image number.

    N differs between scenes, so give a `DataLoader` `collate_fn=collate_rois`. With
    `rois_per_image` the default collate works too, and gives "rois" [B, N, 4].

    Args:
        training: leave out unlabelled scenes; else give every scene's proposals. By default, true
            for a training split.

    The other arguments are `ROILoader`'s.

    Attributes:
        scenes: int64 [N], each item's "scene", which is its place in `scene_names`.
    """

    def __init__(
        self,
        source: StrPath | Run,
        split: str = "train",
        *,
        training: bool | None = None,
        data_root: StrPath | None = None,
        **options: Unpack[RegionOptions],
    ) -> None:
        data = open_split(source, split, data_root)
        self._samples = RegionSamples(data, training=training, **options)
        super().__init__(data, training)
        self.scenes = data.usable(self.training)

    def __len__(self) -> int:
        return len(self.scenes)

    def _items(self, places: Array, zeros: Allocate) -> list[Item]:
        numbers = self.scenes[places]
        images = self._samples.images(numbers, Workers(), zeros)
        items = items_of(images | self._samples.facts(numbers))
        for item, number in zip(items, numbers, strict=True):
            item |= _tensors(self._samples.regions(number))
        return items


def collate_rois(items: Sequence[Item]) -> Batch:
    """Make a batch like `ROILoader`'s of `ROIDataset`'s items: a `DataLoader`'s `collate_fn`."""
    regions = [{name: item[name].numpy() for name in NO_REGIONS} for item in items]
    others = [{name: item[name] for name in item if name not in NO_REGIONS} for item in items]
    return collate_rows(others) | _tensors(join_regions(regions))


def _tensors(arrays: dict[str, Array]) -> dict[str, torch.Tensor]:
    return {name: torch.from_numpy(values) for name, values in arrays.items()}
