"""Boxes by index, for the object recognition network."""

from functools import cached_property
from typing import Unpack

import numpy as np
import torch

from dss_core.arrays import Allocate, Array
from dss_core.errors import StrPath
from dss_core.loaders.box_samples import BoxOptions, BoxSamples
from dss_core.loaders.collating import items_of
from dss_core.loaders.indexed import IndexedDataset, Item, fresh_generator
from dss_core.loaders.prefetch import Workers
from dss_core.loaders.splits import open_split
from dss_core.runs import Run
from dss_core.targets.tables import NO_LABEL


class ObjectDataset(IndexedDataset):
    """An item is one box of `ObjectLoader`'s batch. They are in order, scene by scene.

    Most boxes are background: to balance a batch, weight a sampler by `labels`.

    Args:
        training: give every box that has a label; else every scene's proposals. By default, true
            for a training split.
        every_row: without `training`, also give the boxes that a training split adds from its
            labels.
        augment: moves a scene anew each time that it is opened, which is once for a batch.

    The other arguments are `ObjectLoader`'s.

    Attributes:
        classes: how many there are, with background.
        scene_names: by scene number.
    """

    def __init__(
        self,
        source: StrPath | Run,
        split: str = "train",
        *,
        training: bool | None = None,
        every_row: bool = False,
        data_root: StrPath | None = None,
        **options: Unpack[BoxOptions],
    ) -> None:
        data = open_split(source, split, data_root)
        self._samples = BoxSamples(data, **options)
        super().__init__(data, training)
        self.classes = self._samples.classes
        if self.training:
            counts = self._samples.training_counts()
        else:
            counts = self._samples.pass_counts(every_row)
        self._offered = counts  # per scene, how many of its first rows may be items
        item_counts = [len(self._rows_of(scene)) for scene in range(len(counts))]
        self._starts = np.cumsum([0, *item_counts])  # each scene's first item

    def __len__(self) -> int:
        return int(self._starts[-1])

    @cached_property
    def scenes(self) -> Array:
        """int64 [N]: each item's "scene", which is its scene's place in `scene_names`."""
        return np.repeat(np.arange(len(self.scene_names)), np.diff(self._starts))

    @cached_property
    def labels(self) -> Array:
        """int64 [N]: each item's "label". No scene is opened for it."""
        labels = np.full(len(self), NO_LABEL, np.int64)
        for scene in np.flatnonzero(self._samples.split.labelled).tolist():
            first, end = self._starts[scene : scene + 2]
            labels[first:end] = self._offered_labels(scene)[self._rows_of(scene)]
        return labels

    def _offered_labels(self, scene: int) -> Array:
        table = self._samples.table
        first = table.starts[scene]
        return table.labels[first : first + self._offered[scene]]

    def _rows_of(self, scene: int) -> Array:
        """The rows of a scene's items. Training leaves out the boxes on ignored objects."""
        if self.training:
            return np.flatnonzero(self._offered_labels(scene) != NO_LABEL)
        return np.arange(self._offered[scene])

    def _items(self, places: Array, zeros: Allocate) -> list[Item]:
        scenes = np.searchsorted(self._starts, places, "right") - 1
        chosen = np.empty_like(places)
        for scene in np.unique(scenes):
            own = scenes == scene
            chosen[own] = self._rows_of(scene)[places[own] - self._starts[scene]]

        encoder = self._samples.encoder
        volumes = zeros((len(places), *encoder.shape), encoder.dtype)
        rows, features = self._samples.fill(
            [volumes],
            scenes[None],
            chosen[None],
            fresh_generator,
            Workers(),
            torch.get_num_threads(),
        )
        batch = {"volume": volumes} | self._samples.targets(rows[0], scenes, chosen)
        batch |= {name: values[0] for name, values in features.items()}
        return items_of(batch)
