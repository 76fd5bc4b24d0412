"""Batches of box volumes with their targets, for the object recognition network."""

from collections.abc import Sequence
from pathlib import Path
from typing import Any, Literal, Unpack

import numpy as np

from dss_core import boxes
from dss_core.arrays import Array
from dss_core.errors import DataError, StrPath
from dss_core.formats import tensor
from dss_core.formats.lists import BoxListOptions
from dss_core.loaders.augment import Augment
from dss_core.loaders.base import Arrays, Loader, Map, StreamOptions, check_counts
from dss_core.loaders.box_batch import box_targets, check_weights
from dss_core.loaders.data import LOADED, Encoder, ListBoxes, RunBoxes, SplitData, scatter
from dss_core.loaders.pool import Pool
from dss_core.loaders.synthetic import SyntheticLoader
from dss_core.runs import Run

_FEATURE_FILES = {"image": "fc7_", "hha": "da_fc7_"}


class ObjectLoader(Loader):
    """Volumes of proposals, encoded on demand. docs/training.md lists a batch's tensors.

    Args:
        source: a run folder, or one of the original's box lists.
        split: the run's split. For a list it only sets the default of `training`.
        training: sample negatives and positives; else give every box once, in order.
        negatives, positives: per batch. If there are none of one, the other takes its places.
        per_class: how many of the positives are reserved for each class that has any.
        batch_size: of the ordered pass; by default negatives + positives.
        batches: per epoch and rank in training; by default, as many boxes as there are.
        reuse: a scene that is opened gives one box to each of this many consecutive batches,
            which are made together. 1 shuffles fully, at a quarter of the speed.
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

    def __init__(
        self,
        source: StrPath | Run,
        split: str = "train",
        *,
        training: bool | None = None,
        negatives: int = 288,
        positives: int = 96,
        per_class: int = 0,
        batch_size: int | None = None,
        batches: int | None = None,
        reuse: int = 12,
        encoding: str | int | None = None,
        grid: Sequence[int] | None = None,
        padding: float | None = None,
        method: str | None = None,
        scale: float | None = None,
        dtype: Any = None,
        regression_weights: Sequence[float] = (1,) * 6,
        regression2d: Literal["tight", "full"] = "tight",
        features: StrPath | None = None,
        feature_kinds: Sequence[Literal["image", "hha"]] = ("image", "hha"),
        augment: Augment | None = None,
        synthetic: SyntheticLoader | None = None,
        synthetic_share: float = 0.25,
        data_root: StrPath | None = None,
        list_options: BoxListOptions = BoxListOptions(),  # noqa: B008
        classes: int | None = None,
        **stream: Unpack[StreamOptions],
    ) -> None:
        super().__init__(**{"prefetch": 1, **stream})  # type: ignore[arg-type]
        check_counts(0, negatives=negatives, positives=positives, per_class=per_class)
        check_counts(
            1, batch_size=batch_size, batches=batches, reuse=reuse, batch=negatives + positives
        )
        self._data = data = SplitData(source, split, data_root)
        self._boxes = RunBoxes(data.run, split) if data.run else ListBoxes(data, list_options)
        self.training = data.training if training is None else training
        self.scene_names = [record.name for record in data.records]
        self.classes = classes or len(data.classes)
        labels = self._boxes.labels
        if len(labels) and not 0 <= labels.min() <= labels.max() < self.classes:
            raise DataError(str(source), f"it has a class beyond the {self.classes} that there are")

        defaults = data.config.get("tsdf", {"padding": 3})
        given = {
            "encoding": encoding,
            "grid": grid,
            "method": method,
            "scale": scale,
            "dtype": dtype,
        }
        self._encoder = Encoder.of(defaults, given)
        self._padding = defaults["padding"] if padding is None else padding
        if regression2d not in ("tight", "full") or not set(feature_kinds) <= set(_FEATURE_FILES):
            raise ValueError("regression2d is tight or full, and feature_kinds are image and hha")
        self._weights, self._full_2d = check_weights(regression_weights), regression2d == "full"
        self._features = {k: Path(features) for k in feature_kinds} if features else {}
        self._augment, self._synthetic = augment, synthetic
        if augment:
            self._standardiser = data.require_run("augment").standardiser
        if synthetic is not None and (features or not self.training or not 0 < synthetic_share < 1):
            raise ValueError("synthetic needs training, no features, and a share between 0 and 1")
        if synthetic is not None and data.run and synthetic.class_names != data.classes:
            raise ValueError("synthetic has other classes than the run; make it from the same run")

        self.batch_size = batch_size or negatives + positives
        self._synthetic_count, self._pools = 0, []
        if self.training:
            # batch_size alone keeps the ratio of negatives to positives.
            self._synthetic_count = (
                round(self.batch_size * synthetic_share) if synthetic is not None else 0
            )
            real = self.batch_size - self._synthetic_count
            positives = round(real * positives / (negatives + positives))
            self._group, self._batches = reuse, batches
            self._pools = self._make_pools(real - positives, positives, per_class)

    def _make_pools(self, negatives: int, positives: int, per_class: int) -> list[tuple[Pool, int]]:
        """Each pool with its boxes per batch."""
        starts, labels, labelled = self._boxes.starts, self._boxes.labels, self._data.labelled
        rows = np.flatnonzero(labels)
        counts = np.zeros((self.classes, len(labelled)), np.int64)
        np.add.at(counts, (labels[rows], np.searchsorted(starts, rows, "right") - 1), 1)
        counts[0] = np.diff(starts) - counts.sum(axis=0)
        counts *= labelled

        def pool(first: int, last: int) -> Pool:
            def members(scene: int) -> Array:
                own = labels[starts[scene] : starts[scene + 1]]
                return np.flatnonzero((own >= first) & (own <= last))

            return Pool(
                counts[first : last + 1].sum(axis=0), members, self._group, f"{first}-{last}"
            )

        negative, positive = pool(0, 0), pool(1, self.classes - 1)
        if not (negative.size or positive.size):
            raise ValueError(f"the split {self._data.split} has no labelled boxes to train on")
        if not (negative.size and positive.size):
            total = negatives + positives
            negatives, positives = (total, 0) if negative.size else (0, total)
        reserved = [pool(c, c) for c in range(1, self.classes) if per_class and counts[c].any()]
        if per_class * len(reserved) > positives:
            raise ValueError(
                f"{len(reserved)} classes × per_class is over the {positives} positives"
            )
        shared = positives - per_class * len(reserved)
        return [
            (negative, negatives),
            *((each, per_class) for each in reserved),
            (positive, shared),
        ]

    def _length(self) -> int:
        if not self.training:
            return self._steps_through(len(self._boxes.labels), self.batch_size)
        labelled = int(np.diff(self._boxes.starts)[self._data.labelled].sum())
        return self._batches or self._steps_through(labelled, self.batch_size)

    def _identity(self) -> list[Any]:
        return [len(self._boxes.labels), self.batch_size, *(count for _, count in self._pools)]

    def _choose(self, epoch: int, steps: Sequence[int]) -> tuple[Array, Array]:
        """[batches, boxes] of scenes, and of rows within them."""
        if not self.training:
            starts = self._boxes.starts
            rows = self._share(range(starts[-1]), steps[0], self.batch_size, never_empty=False)
            scenes = np.searchsorted(starts, rows, "right") - 1
            return scenes[None], (rows - starts[scenes])[None]
        parts = []
        for pool, count in self._pools:
            start, batches, first = self._draws(epoch, steps[0], count)
            # Dealt like cards, so that a run's boxes go to different batches.
            dealt = np.reshape(pool.take(self.seed, start, batches * count), (2, count, batches))
            parts.append(dealt[:, :, np.subtract(steps, steps[0] - first)])
        scenes, rows = np.concatenate(parts, axis=1).swapaxes(1, 2)
        return scenes, rows

    def _make(self, epoch: int, steps: Sequence[int], each: Map, device: Any) -> list[Arrays]:
        scenes, chosen = self._choose(epoch, steps)
        real = scenes.shape[1]
        shape = (len(steps), real + self._synthetic_count)
        volumes = [self._encoder.empty(shape[1], device) for _ in steps]
        rows = np.zeros(shape, LOADED)
        threads = max(self.workers // max(len(np.unique(scenes)), 1), 1) if each is not map else 1

        def fill(scene_number: int) -> tuple[tuple[Array, ...], dict[str, Array]]:
            places = np.nonzero(scenes == scene_number)
            scene, own = self._data.scene_for(scene_number, self._encoder), chosen[places]
            targets = self._boxes.rows(scene_number, own)
            if self._augment:
                move = self._augment.draw(
                    self._rng(epoch, steps[0] // self._group, self.rank, scene_number)
                )
                scene = move.scene(scene, self._data.config["dataset"]["trim_index"])
                targets = move.targets(targets, self._standardiser)
            rows[places] = targets
            padded = boxes.pad(targets["box"], self._encoder.grid, self._padding)
            scatter(self._encoder(scene, padded, device, threads), volumes, *places)
            return places, self._read_features(scene_number, own)

        found = list(each(fill, np.unique(scenes).tolist()))
        if self._synthetic_count:
            self._add_views(epoch, steps, each, device, volumes, rows[:, real:])
        beyond = ((0, 0), (0, self._synthetic_count))
        others = {
            "scene": np.pad(scenes, beyond, constant_values=-1),
            "row": np.pad(chosen, beyond, constant_values=-1),
        }
        for places, features in found:
            for name, values in features.items():
                if name not in others:
                    others[name] = np.zeros((*shape, values.shape[1]), np.float32)
                others[name][places] = values
        return [
            {"volume": volume}
            | box_targets(rows[i], self.classes, self._weights, self._full_2d)
            | {name: values[i] for name, values in others.items()}
            for i, volume in enumerate(volumes)
        ]

    def _add_views(
        self,
        epoch: int,
        steps: Sequence[int],
        each: Map,
        device: Any,
        volumes: list[Any],
        rows: Array,
    ) -> None:
        """Fill the end of each batch. A view's box is its object's, so it has no regression."""
        assert self._synthetic is not None
        start, batches, first = self._draws(epoch, steps[0], self._synthetic_count)
        turns = [step - steps[0] + first for step in steps]
        ends = [volume[-rows.shape[1] :] for volume in volumes]
        views = self._synthetic.fill(
            self.seed, start, batches, turns, each, device, self._encoder, self._padding, ends
        )
        for field in ("box", "label", "heading", "orientation"):
            rows[field] = views[field]

    def _read_features(self, scene: int, chosen: Array) -> dict[str, Array]:
        features, count = {}, self._boxes.starts[scene + 1] - self._boxes.starts[scene]
        for kind, folder in self._features.items():
            path = folder / f"{_FEATURE_FILES[kind]}{scene}.tensor"
            values = tensor.read(path)[0][1]
            # The original pads a scene's rows to a fixed count.
            if len(values) < count:
                raise DataError(path, f"it has {len(values)} rows for the scene's {count} boxes")
            features[f"{kind}_features"] = values[chosen].reshape(len(chosen), -1)
        return features
