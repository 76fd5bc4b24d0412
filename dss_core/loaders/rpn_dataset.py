"""Scenes by index, for the region proposal network."""

from collections.abc import Sequence
from typing import Any

import torch

from dss_core.arrays import Allocate, Array, ArrayOrTensor
from dss_core.errors import StrPath
from dss_core.loaders.anchor_samples import AnchorSamples
from dss_core.loaders.augment import Augment
from dss_core.loaders.base import Batch
from dss_core.loaders.collating import items_of
from dss_core.loaders.indexed import IndexedDataset, Item, fresh_generator
from dss_core.loaders.prefetch import Workers
from dss_core.loaders.splits import open_split
from dss_core.runs import Run
from dss_core.targets.options import AnchorOptions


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
        groups: Sequence[int] | None = None,
        positive_overlap: Sequence[float] | None = None,
        negative_overlap: float = 0.15,
        samples: int = 256,
        pos_weight: float = 1.0,
        neg_weight: float = 1.0,
        regression_weights: Sequence[float] = (1,) * 6,
        encoding: str | int | None = None,
        grid: Sequence[int] | None = None,
        method: str | None = None,
        scale: float | None = None,
        dtype: Any = None,
        augment: Augment | None = None,
        data_root: StrPath | None = None,
        anchor_root: StrPath | None = None,
        anchors: AnchorOptions | None = None,
    ) -> None:
        data = open_split(source, split, data_root)
        self._samples = AnchorSamples(
            data,
            groups=groups,
            positive_overlap=positive_overlap,
            negative_overlap=negative_overlap,
            samples=samples,
            pos_weight=pos_weight,
            neg_weight=neg_weight,
            regression_weights=regression_weights,
            encoding=encoding,
            grid=grid,
            method=method,
            scale=scale,
            dtype=dtype,
            augment=augment,
            anchor_root=anchor_root,
            anchors=anchors,
        )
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
