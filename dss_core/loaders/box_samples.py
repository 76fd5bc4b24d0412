"""Makes the volumes and targets of chosen boxes, for `ObjectLoader` and `ObjectDataset`."""

from collections.abc import Callable, Sequence
from functools import cached_property, partial
from pathlib import Path
from typing import Any, Literal, TypedDict

import numpy as np

from dss_core import boxes
from dss_core.arrays import Array, ArrayOrTensor
from dss_core.boxes.algebra import check_boxes
from dss_core.errors import DataError, StrPath
from dss_core.formats import tensor
from dss_core.formats.lists import BoxListOptions
from dss_core.loaders.augment import MOVES, Augment, MovedImages, Similarity, move_targets
from dss_core.loaders.base import Arrays
from dss_core.loaders.box_batch import box_targets, check_weights
from dss_core.loaders.prefetch import Workers
from dss_core.loaders.reopened import Reopened
from dss_core.loaders.splits import Boxes, RunSplit, Split, pinned
from dss_core.targets.tables import NO_LABEL
from dss_core.tsdf.crops import Crop, Images, needs_index

_FEATURE_FILES = {"image": "fc7_", "hha": "da_fc7_"}


class BoxOptions(TypedDict, total=False):
    """What a box's sample holds. `BoxSamples` has their defaults."""

    encoding: str | int | None
    grid: Sequence[int] | None
    padding: float | None
    method: str | None
    scale: float | None
    dtype: Any
    regression_weights: Sequence[float]
    regression2d: Literal["tight", "full"]
    features: StrPath | None
    feature_kinds: Sequence[Literal["image", "hha"]]
    augment: Augment | None
    list_options: BoxListOptions
    classes: int | None


class BoxSamples(Reopened):
    """The boxes of a split. `ObjectLoader` describes the options."""

    def __init__(
        self,
        split: Split,
        *,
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
        list_options: BoxListOptions = BoxListOptions(),  # noqa: B008
        classes: int | None = None,
    ) -> None:
        if regression2d not in ("tight", "full") or not set(feature_kinds) <= set(_FEATURE_FILES):
            raise ValueError("regression2d is tight or full, and feature_kinds are image and hha")
        self.split = split
        self._list_options = list_options
        self.classes = classes or len(split.classes)
        labels = self.table.labels
        least = NO_LABEL if isinstance(split, RunSplit) else 0
        if len(labels) and not least <= labels.min() <= labels.max() < self.classes:
            raise DataError(split.path, f"it has a class beyond the {self.classes} that there are")

        self.encoder = split.volumes.box.updated(
            encoding=encoding, grid=grid, method=method, scale=scale, dtype=dtype
        )
        self.padding = split.volumes.padding if padding is None else padding
        self._weights = check_weights(regression_weights)
        self._full_2d = regression2d == "full"
        self._features: dict[str, Path] = {}  # the folder of each kind
        if features:
            self._features = {kind: pinned(features) for kind in feature_kinds}
        self._augment = augment
        if augment:
            run = split.run_for("augment")
            self._standardiser = run.standardiser
            self._trim_index = run.manifest.config["dataset"]["trim_index"]

    @cached_property
    def table(self) -> Boxes:
        return self.split.boxes(self._list_options)

    def pass_counts(self, every_row: bool) -> Array:
        """How many boxes of each scene, from its first, an ordered pass gives."""
        starts = self.table.starts
        return np.diff(starts) if every_row else self.split.proposal_counts(starts)

    def training_counts(self) -> Array:
        """How many boxes each scene has to train on: none, if it is unlabelled."""
        counts = np.diff(self.table.starts) * self.split.labelled
        if not counts.any():
            raise ValueError(f"the split {self.split.name} has no labelled boxes to train on")
        return counts

    def fill(
        self,
        volumes: list[ArrayOrTensor],
        scenes: Array,
        chosen: Array,
        rng_for: Callable[[int], np.random.Generator],
        workers: Workers,
        threads: int,
    ) -> tuple[Array, dict[str, Array]]:
        """Encode the boxes of G batches of B, opening each scene once.

        Args:
            volumes: per batch, room for at least B volumes.
            scenes, chosen: [G, B], each box's scene and its row in that scene.
            rng_for: from a scene's number, what its augmentation is drawn with.
            threads: that encode one scene on the CPU.

        Returns:
            The boxes' rows [G, B] of `LOADED`, and their features [G, B, D] by name.
        """
        shape = scenes.shape
        scenes = scenes.ravel()
        chosen = chosen.ravel()
        numbers, scene_index = np.unique(scenes, return_inverse=True)
        rows = self.table.rows(scenes, chosen)
        moves = []
        if self._augment:
            moves = [self._augment.draw(rng_for(number)) for number in numbers.tolist()]
            rows = move_targets(rows, np.array(moves, MOVES)[scene_index], self._standardiser)
        padded = check_boxes(boxes.pad(rows["box"], self.encoder.grid, self.padding))

        def crop(i: int) -> Crop:
            """What its boxes need of scene numbers[i]."""
            scene = self._open(int(numbers[i]), moves[i] if moves else None)
            return self.encoder.crop(scene, padded[scene_index == i])

        def encode_on_cpu(i: int) -> None:
            """A scene at a time, so that each is used while it is in the cache."""
            places = np.flatnonzero(scene_index == i)
            own = padded[places]
            encoded = self.encoder.encode_crops(
                [crop(i)], own, np.zeros_like(places), None, threads
            )
            for place, volume in zip(places.tolist(), encoded, strict=True):
                batch, slot = divmod(place, shape[1])
                volumes[batch][slot] = volume

        if workers.gpu is None:
            list(workers.map(encode_on_cpu, range(len(numbers))))
        elif len(numbers):
            crops = list(workers.map(crop, range(len(numbers))))
            self._encode_on_gpu(volumes, crops, padded, scene_index, workers)
        features = self._read_features(scenes, chosen, workers)
        by_batch = {name: values.reshape(*shape, -1) for name, values in features.items()}
        return rows.reshape(shape), by_batch

    def _open(self, number: int, move: Similarity | None) -> Images:
        scene = self.split.images_for(number, self.encoder)
        if move is None:
            return scene
        if needs_index(self.encoder.method, self.encoder.encoding):
            return move.scene(scene, self._trim_index)
        return MovedImages(scene, move)

    def _encode_on_gpu(
        self,
        volumes: list[ArrayOrTensor],
        crops: list[Crop],
        padded: Array,
        crop_index: Array,
        workers: Workers,
    ) -> None:
        """Fill the first B `volumes` of each of G batches from boxes [G·B, 15], in one launch."""
        size = len(padded) // len(volumes)
        out = volumes[0][:size] if len(volumes) == 1 else None
        encoded = self.encoder.encode_crops(
            crops, padded, crop_index, workers.gpu, workers.count, out
        )
        if out is None:
            for batch, part in zip(volumes, encoded.split(size), strict=True):
                batch[:size] = part

    def targets(self, rows: Array, scenes: Array, chosen: Array) -> Arrays:
        """All of a batch but its volumes and features, from its rows [B] of `LOADED`.

        `scenes` and `chosen` [B] are each box's scene and row, or -1 for a synthetic view.
        """
        batch = box_targets(rows, self.classes, self._weights, self._full_2d)
        in_unlabelled_scene = (scenes >= 0) & ~self.split.labelled[scenes]
        batch["label"][in_unlabelled_scene] = NO_LABEL
        return batch | {"scene": scenes, "row": chosen, "labelled": batch["label"] != NO_LABEL}

    def _read_features(self, scenes: Array, chosen: Array, workers: Workers) -> dict[str, Array]:
        """float32 [N, D] by name, of the boxes in `scenes` [N] at their rows `chosen` [N]."""
        features: dict[str, Array] = {}
        numbers = np.unique(scenes).tolist()
        for kind in self._features:
            name = f"{kind}_features"
            read = partial(self._features_of_scene, kind, scenes, chosen)
            for number, values in zip(numbers, workers.map(read, numbers), strict=True):
                if name not in features:
                    features[name] = np.zeros((len(scenes), values.shape[1]), np.float32)
                features[name][scenes == number] = values
        return features

    def _features_of_scene(self, kind: str, scenes: Array, chosen: Array, number: int) -> Array:
        path = self._features[kind] / f"{_FEATURE_FILES[kind]}{number}.tensor"
        values = tensor.read(path)[0][1]
        count = self.table.starts[number + 1] - self.table.starts[number]
        # The original pads a scene's rows to a fixed count.
        if len(values) < count:
            raise DataError(path, f"it has {len(values)} rows for the scene's {count} boxes")
        own = chosen[scenes == number]
        return values[own].reshape(len(own), -1)
