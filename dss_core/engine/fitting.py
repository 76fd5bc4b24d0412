"""Gives the options that are left to the data their values, before a run is planned.

A stage could measure the scenes too, but all that needed it would be made again for each new scene.
Here only the rounded values reach a key.
"""

from collections.abc import Iterator
from functools import cached_property
from typing import Any

import msgspec
import numpy as np
from msgspec import Struct
from msgspec.structs import replace

from dss_core import boxes
from dss_core.arrays import Array
from dss_core.config import Config, Tsdf, set_option
from dss_core.datasets.base import Dataset, Item
from dss_core.datasets.sample import Classes, Sample
from dss_core.engine import plugins
from dss_core.engine.code import CodeReader
from dss_core.engine.hashing import States, key_of
from dss_core.engine.store import Store
from dss_core.engine.surveys import Surveys
from dss_core.targets import fitting
from dss_core.targets.options import AnchorOptions

_MEASURED_SCENES = 128
_TESTED_POINTS = 30_000  # of a scene, for whether an object is seen
_MARGIN = 0.1  # metres around an object, in which a point shows that it is seen


class _Measured(Struct, frozen=True):
    """One scene's camera, and its objects at which it shows any surface."""

    focal_length: float  # pixels
    names: list[str]
    extents: list[list[list[float]]]  # [N, 2, 3]: the least and greatest x, y and z, in metres


def choose_classes(config: Config) -> None:
    """Give the data set the classes of its labels, if those are left to the data."""
    if "dataset.classes" not in config.left_to_data:
        return
    dataset = config.dataset
    found = Classes.of_labels(dataset.label_names() or (), dataset.aliases)
    found.check()
    dataset.classes = tuple(found.names)


def fitted(config: Config, items: list[Item], store: Store, states: States) -> Config:
    """The options, with the scene volume and anchors that suit those raw scenes."""
    options = [option for option in config.left_to_data if option != "dataset.classes"]
    if not options:
        return config
    training = [item for item in items if item.training]
    # Without a training split there is still a camera, but no object may be looked at.
    scenes = _Measurer(config.dataset, store, states).some_of(training or items)
    extents = [_listed(scene, config.dataset.class_list) for scene in scenes if training]
    centre, half = fitting.scene_volume(np.concatenate([np.zeros((0, 2, 3)), *extents]))
    filling = fitting.anchors_that_fill(centre, half, config.anchors.step)
    chosen: dict[str, Any] = {
        "tsdf.scene.centre": centre,
        "tsdf.scene.half": half,
        "tsdf.scene.grid": fitting.scene_grid(half),
        "anchors.origin": filling["origin"],
        "anchors.shape": filling["shape"],
    }
    if scenes:
        focal_length = float(np.median([scene.focal_length for scene in scenes]))
        chosen["anchors.min_density"] = fitting.min_density(focal_length)

    values = msgspec.to_builtins({"tsdf": config.tsdf, "anchors": config.anchors})
    for option in chosen.keys() & options:
        set_option(values, option, chosen[option])
    tsdf = plugins.convert(values["tsdf"], Tsdf, "tsdf")
    anchors = plugins.convert(values["anchors"], AnchorOptions, "anchors")
    return replace(config, tsdf=tsdf, anchors=anchors)


def _listed(scene: _Measured, classes: Classes) -> Array:
    """The extents [N, 2, 3] of a scene's objects of those classes."""
    return np.reshape(scene.extents, (-1, 2, 3))[classes.labels_of(scene.names) > 0]


class _Measurer:
    """Reads raw scenes, and keeps what it measured until their files change."""

    def __init__(self, dataset: Dataset, store: Store, states: States) -> None:
        self._dataset = dataset
        self._reader = dataset.reader().open({})
        self._survey = Surveys(dataset, store, states, "measuring the training scenes")
        code = CodeReader(store.code_cache)
        self._code_key = code.of([__name__]).key
        code.cache.save()

    def some_of(self, items: list[Item]) -> list[_Measured]:
        """A sample of the scenes. Where few are labelled, it grows until it has enough of those."""
        scenes: list[_Measured] = []
        for batch in _batches(items):
            scenes += self._measure(batch)
            with_objects = sum(bool(scene.names) for scene in scenes)
            if with_objects >= _MEASURED_SCENES // 2 or not self._has_labels:
                break
        return scenes

    @cached_property
    def _has_labels(self) -> bool:
        return bool(self._dataset.label_names())

    def _measure(self, items: list[Item]) -> list[_Measured]:
        by_name = {item.name: item for item in items}

        def look(asked: Item) -> _Measured | None:
            item = by_name[asked.name].showing("files", "details", "folder")
            try:
                return _measured(self._reader.read(item))
            except Exception:  # the scene's own job meets the same, and reports it
                return None

        detail = {"measured by": self._code_key, "read with": self._dataset.reader().options}
        asked = [replace(item, details=item.details | detail) for item in items]
        return [scene for scene in self._survey(look, asked, _Measured) if scene]


def _batches(items: list[Item]) -> Iterator[list[Item]]:
    """In the order of their names' hashes, so that a new scene takes at most one other's place."""
    shuffled = sorted(items, key=lambda item: key_of(item.name))
    for start in range(0, len(shuffled), _MEASURED_SCENES):
        yield shuffled[start : start + _MEASURED_SCENES]


def _measured(sample: Sample) -> _Measured:
    points = sample.scene.points if sample.names else np.zeros((0, 3))
    points = points[:: len(points) // _TESTED_POINTS + 1]
    names = []
    extents = []
    for name, corners in zip(sample.names, boxes.corners(sample.boxes), strict=True):
        low = corners.min(axis=0)
        high = corners.max(axis=0)
        is_near = (points >= low - _MARGIN) & (points <= high + _MARGIN)
        if is_near.all(axis=1).any():
            names.append(name)
            extents.append([low.tolist(), high.tolist()])
    K = sample.scene.K
    return _Measured(float(np.sqrt(abs(K[0, 0] * K[1, 1]))), names, extents)
