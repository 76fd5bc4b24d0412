"""Makes the volumes and targets of chosen boxes, for `ObjectLoader` and `ObjectDataset`."""

from collections.abc import Callable, Iterable, Iterator, Sequence
from functools import cached_property, partial
from pathlib import Path
from typing import Any, Literal, TypedDict

import numpy as np
import torch

from dss_core import boxes
from dss_core.arrays import Array, ArrayOrTensor, is_tensor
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

# The most that the scenes of one launch may take on a GPU. Those of a default batch take 1 GB.
GPU_BYTES = 3 * 2**29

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
            threads: that encode one scene, or for a GPU pack an upload.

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

        def encode(first: int, crops: list[Crop]) -> None:
            """The boxes of the scenes from numbers[first] on, of which these are the crops."""
            places = np.flatnonzero((scene_index >= first) & (scene_index < first + len(crops)))
            is_one_batch = len(volumes) == 1 and len(places) == len(padded)
            out = volumes[0][: len(places)] if is_one_batch else None
            crop_index = scene_index[places] - first
            encoded = self.encoder.encode_crops(
                crops, padded[places], crop_index, workers.gpu, threads, out
            )
            if out is None:
                _scatter(encoded, volumes, [divmod(place, shape[1]) for place in places.tolist()])

        if workers.gpu:
            for first, crops in _launches(workers.map(crop, range(len(numbers)))):
                encode(first, crops)
        else:  # a scene at a time, so that each is used while it is in the cache
            list(workers.map(lambda i: encode(i, [crop(i)]), range(len(numbers))))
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


def _launches(crops: Iterable[Crop]) -> Iterator[tuple[int, list[Crop]]]:
    """Runs of crops that fit a GPU together, each with the number of its first."""
    first = 0
    run: list[Crop] = []
    size = 0
    for crop in crops:
        if run and size + 4 * crop.words > GPU_BYTES:
            yield first, run
            first += len(run)
            run = []
            size = 0
        run.append(crop)
        size += 4 * crop.words
    if run:
        yield first, run


def _scatter(
    volumes: ArrayOrTensor, batches: list[ArrayOrTensor], places: list[tuple[int, int]]
) -> None:
    """Put each of `volumes` in its place, which is a batch's number and a slot in it."""
    targets = [batches[number][slot] for number, slot in places]
    if is_tensor(volumes):
        torch._foreach_copy_(targets, volumes.unbind())  # one launch
    else:
        for target, volume in zip(targets, volumes, strict=True):
            target[...] = volume
