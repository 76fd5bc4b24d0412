"""Batches of box volumes with their targets, for the object recognition network."""

from collections.abc import Sequence
from functools import partial
from typing import Any, Unpack

import numpy as np

from dss_core.arrays import Array
from dss_core.errors import StrPath
from dss_core.loaders.base import Arrays, Loader, StreamOptions, check_counts, split_options
from dss_core.loaders.box_samples import BoxOptions, BoxSamples
from dss_core.loaders.memory import Recycler
from dss_core.loaders.pool import training_pools
from dss_core.loaders.prefetch import Workers
from dss_core.loaders.splits import LOADED, open_split
from dss_core.loaders.synthetic import SyntheticLoader
from dss_core.runs import Run


class ObjectLoaderOptions(BoxOptions, StreamOptions, total=False):
    """What a sample holds, and how batches are made."""


class ObjectLoader(Loader):
    """Volumes of proposals, encoded on demand. docs/training.md lists a batch's tensors.

    Args:
        source: a run folder, or one of the original's box lists.
        split: the run's split. For a list it only sets the default of `training`.
        training: sample negatives and positives; else give every proposal once, in order.
        every_row: in that ordered pass, also give the boxes that a training split adds from its
            labels. That suits feature extraction, but not scoring.
        negatives, positives: per batch. If there are none of one, the other takes its places.
        per_class: how many of the positives are reserved for each class that has any.
        batch_size: of the ordered pass; by default negatives + positives.
        batches: per epoch and rank in training; by default, as many boxes as there are.
        reuse: a scene that is opened gives one box to each of this many consecutive batches,
            which are made together. 1 shuffles fully, at about 60% of the speed.
        encoding, grid, padding, method, scale, dtype: of the volumes; by default the run's.
        regression_weights: six numbers.
        regression2d: which 2D box is regressed.
        features: a folder of `fc7_<i>.tensor` and `da_fc7_<i>.tensor`, with a row per box.
        feature_kinds: which of those two to read.
        augment: moves each scene, with its boxes and targets.
        synthetic: gives its views to a `synthetic_share` of each training batch.
        data_root, list_options, classes: for a list: where its names start from, what it holds,
            and its number of classes with background.
    """

    _dataset_name = "ObjectDataset"

    def __init__(
        self,
        source: StrPath | Run,
        split: str = "train",
        *,
        training: bool | None = None,
        every_row: bool = False,
        negatives: int = 288,
        positives: int = 96,
        per_class: int = 0,
        batch_size: int | None = None,
        batches: int | None = None,
        reuse: int = 12,
        synthetic: SyntheticLoader | None = None,
        synthetic_share: float = 0.25,
        data_root: StrPath | None = None,
        **options: Unpack[ObjectLoaderOptions],
    ) -> None:
        stream, sample = split_options(options)
        super().__init__(**{"prefetch": 2 if reuse == 1 else 1, **stream})
        check_counts(0, negatives=negatives, positives=positives, per_class=per_class)
        check_counts(
            1, batch_size=batch_size, batches=batches, reuse=reuse, batch=negatives + positives
        )
        data = open_split(source, split, data_root)
        self._samples = BoxSamples(data, **sample)
        self.training = data.is_training(training)
        self._origin = f"{data.origin}, training={self.training}"
        self.scene_names = data.scene_names
        self.classes = self._samples.classes
        self._memory = Recycler()

        self.batch_size = batch_size or negatives + positives
        self._synthetic = synthetic
        self._synthetic_count = 0
        if synthetic is not None:
            if options.get("features") or not self.training or not 0 < synthetic_share < 1:
                raise ValueError(
                    "synthetic needs training, no features, and a share between 0 and 1"
                )
            if data_root is None and synthetic.class_names != data.classes:
                raise ValueError(
                    "synthetic has other classes than the run; make it from the same run"
                )
            self._synthetic_count = round(self.batch_size * synthetic_share)

        starts = self._samples.table.starts
        self._pools = []
        if self.training:
            # batch_size alone keeps the ratio of negatives to positives.
            real = self.batch_size - self._synthetic_count
            positives = round(real * positives / (negatives + positives))
            self._group = reuse
            self._batches = batches
            self._labelled_boxes = int(self._samples.training_counts().sum())
            self._pools = training_pools(
                starts,
                self._samples.table.labels,
                data.labelled,
                self.classes,
                real - positives,
                positives,
                per_class,
                reuse,
            )
        else:
            starts = np.r_[0, np.cumsum(self._samples.pass_counts(every_row))]
        self._pass_starts = starts  # each scene's first place in the ordered pass

    def _length(self) -> int:
        if self.training:
            return self._batches or self._steps_through(self._labelled_boxes, self.batch_size)
        return self._steps_through(int(self._pass_starts[-1]), self.batch_size)

    def _sizes(self) -> list[int]:
        return [self._pass_starts[-1], self.batch_size, *(count for _, count in self._pools)]

    def _choose(self, epoch: int, steps: Sequence[int]) -> tuple[Array, Array]:
        """The scene of each box of each batch, [batches, boxes], and its row in that scene."""
        if not self.training:
            starts = self._pass_starts
            places = self._share(range(starts[-1]), steps[0], self.batch_size, never_empty=False)
            scenes = np.searchsorted(starts, places, "right") - 1
            return scenes[None], (places - starts[scenes])[None]
        parts = []
        for pool, count in self._pools:
            draws = self._draws(epoch, steps, count)
            taken = pool.take(self.seed, draws.start, draws.batches * count)
            # Dealt like cards, so that a run's boxes go to different batches.
            dealt = np.reshape(taken, (2, count, draws.batches))
            parts.append(dealt[:, :, draws.wanted])
        scenes, rows = np.concatenate(parts, axis=1).swapaxes(1, 2)
        return scenes, rows

    def _make(self, epoch: int, steps: Sequence[int], workers: Workers) -> list[Arrays]:
        scenes, chosen = self._choose(epoch, steps)
        size = scenes.shape[1] + self._synthetic_count
        volumes = [self._memory.volumes(self._samples.encoder, size, workers.gpu) for _ in steps]
        rng_for = partial(self._rng, epoch, steps[0] // self._group, self.rank)
        calls_at_once = 1 if workers.gpu else max(len(np.unique(scenes)), 1)
        threads = max(workers.count // calls_at_once, 1)
        rows, features = self._samples.fill(volumes, scenes, chosen, rng_for, workers, threads)
        if self._synthetic_count:
            rows = np.hstack([rows, self._render_views(epoch, steps, workers, volumes)])
            at_end = ((0, 0), (0, self._synthetic_count))
            scenes = np.pad(scenes, at_end, constant_values=-1)
            chosen = np.pad(chosen, at_end, constant_values=-1)

        batches = []
        for i, volume in enumerate(volumes):
            batch = {"volume": volume} | self._samples.targets(rows[i], scenes[i], chosen[i])
            batch |= {name: values[i] for name, values in features.items()}
            batches.append(batch)
        return batches

    def _render_views(
        self, epoch: int, steps: Sequence[int], workers: Workers, volumes: list[Any]
    ) -> Array:
        """Fill the end of each batch's volumes, and return the views' rows of `LOADED`.

        A view's box is its object's, so it has no regression.
        """
        assert self._synthetic is not None
        draws = self._draws(epoch, steps, self._synthetic_count)
        ends = [volume[-self._synthetic_count :] for volume in volumes]
        views = self._synthetic.render(
            self.seed, draws, workers, self._samples.encoder, self._samples.padding, ends
        )
        rows = np.zeros((len(steps), self._synthetic_count), LOADED)
        for field in ("box", "label", "heading", "orientation"):
            rows[field] = views[field]
        return rows
