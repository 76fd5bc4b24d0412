"""Scenes by index, for the region proposal network."""

from collections.abc import Sequence
from typing import Unpack

import torch

from dss_core.arrays import Allocate, Array, ArrayOrTensor
from dss_core.errors import StrPath
from dss_core.loaders.anchor_samples import AnchorSampleOptions, AnchorSamples
from dss_core.loaders.base import Batch
from dss_core.loaders.collating import items_of
from dss_core.loaders.indexed import IndexedDataset, Item, fresh_generator
from dss_core.loaders.prefetch import Workers
from dss_core.loaders.splits import open_split
from dss_core.runs import Run


class RPNDataset(IndexedDataset):
    """An item is one scene of `RPNLoader`'s batch. Its negatives and augmentation are drawn anew
    each time that it is asked for.

    Args:
        training: leave out unlabelled scenes. By default, true for a training split.

    The other arguments are `RPNLoader`'s.

    Attributes:
        scenes: int64 [N], each item's "scene", which is its place in `scene_names`.
        anchors: the `AnchorGrid`.
        groups: each anchor type's size group.
    """

    def __init__(
        self,
        source: StrPath | Run,
        split: str = "train",
        *,
        training: bool | None = None,
        data_root: StrPath | None = None,
        **options: Unpack[AnchorSampleOptions],
    ) -> None:
        data = open_split(source, split, data_root)
        self._samples = AnchorSamples(data, **options)
        super().__init__(data, training)
        self.scenes = data.usable(self.training)
        self.anchors = self._samples.anchors
        self.groups = self._samples.groups

    def __len__(self) -> int:
        return len(self.scenes)

    def _items(self, places: Array, zeros: Allocate) -> list[Item]:
        encoder = self._samples.encoder
        volumes = zeros((len(places), *encoder.shape), encoder.dtype)
        numbers = self.scenes[places]
        threads = torch.get_num_threads()
        batch = self._samples.batch(volumes, numbers, fresh_generator, Workers(), threads, zeros)
        return items_of(batch)

    def save_outputs(
        self,
        folder: StrPath,
        batch: Batch,
        scores: Sequence[ArrayOrTensor],
        regressions: Sequence[ArrayOrTensor],
    ) -> None:
        """As `RPNLoader.save_outputs`, for a batch that was collated from this data set's items."""
        self._samples.save_outputs(folder, batch, scores, regressions)
