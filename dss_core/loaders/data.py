"""What loaders read: a split of a run, or one of the original's lists with its data root."""

from collections.abc import Sequence
from dataclasses import dataclass, field
from functools import cached_property
from pathlib import Path
from typing import Any

import numpy as np
import torch

from dss_core import tsdf
from dss_core.arrays import Array, ArrayOrTensor, is_tensor
from dss_core.datasets import listed
from dss_core.datasets.sample import CLASSES, TRAINING_SPLITS
from dss_core.errors import DataError, StrPath, reading
from dss_core.formats import lists
from dss_core.formats.lists import BoxListOptions, SceneRecord
from dss_core.loaders.memory import Recycler
from dss_core.runs import Run
from dss_core.scene import Scene
from dss_core.targets.tables import BOX_TARGETS


@dataclass(frozen=True)
class Encoder:
    """The options of a loader's volumes."""

    encoding: str | int = "directional"
    grid: Sequence[int] = (30, 30, 30)
    method: str = "exact"
    scale: float = 100.0
    dtype: Any = "float16"
    memory: Recycler = field(default_factory=Recycler)

    def __post_init__(self) -> None:
        tsdf.options.check_grid(self.grid)
        tsdf.options.check_method(self.method)
        tsdf.options.check_scale(self.scale)
        tsdf.options.dtype_name(self.dtype)
        tsdf.channels(self.encoding)

    @classmethod
    def of(cls, *layers: dict[str, Any]) -> "Encoder":
        """From defaults, then each layer's values that are not None."""
        fields = cls.__dataclass_fields__
        return cls(
            **{k: v for layer in layers for k, v in layer.items() if k in fields and v is not None}
        )

    def empty(self, count: int, gpu: Any) -> ArrayOrTensor:
        shape = (count, tsdf.channels(self.encoding), *self.grid)
        dtype = tsdf.options.dtype_name(self.dtype)
        return tsdf.devices.empty(shape, dtype, gpu) if gpu else self.memory.empty(shape, dtype)

    def __call__(self, scene: Scene, boxes: Array, gpu: Any, threads: int = 1) -> ArrayOrTensor:
        prepared = tsdf.prepare(scene, self.method, gpu, encoding=self.encoding, threads=threads)
        settings = (self.grid, self.encoding, self.scale, self.dtype)
        return tsdf.encode_batch(
            prepared, boxes, np.zeros(len(boxes), int), *settings, threads=threads
        )


class SplitData:
    """The scenes of one split, in list order.

    Attributes:
        run: None for a list.
        config: the run's options; empty for a list.
    """

    def __init__(self, source: StrPath | Run, split: str, data_root: StrPath | None) -> None:
        self.split, self.run = split, source if isinstance(source, Run) else None
        if not isinstance(source, Run):
            self.list_path = Path(source).expanduser()
            if not self.list_path.is_file():
                self.run = Run(source)
        if (self.run is None) == (data_root is None):
            raise ValueError("data_root goes with one of the original's lists, and only with that")
        self.root = self.run.folder / "scenes" if self.run else Path(str(data_root)).expanduser()
        self.config: dict[str, Any] = self.run.manifest.config if self.run else {}
        self.classes = self.run.manifest.classes if self.run else ["background", *CLASSES]
        self.training = split in TRAINING_SPLITS
        self.entries = self.run.entries(split) if self.run else []
        self.records: list[SceneRecord] = (
            [self.run.records[e.name] for e in self.entries] if self.run else []
        )

    def use_records(self, records: list[SceneRecord]) -> None:
        with reading(self.list_path):
            if not records:
                raise ValueError("the list is empty")
            for record in records:
                listed.check_name(record.name)
        self.records = records

    def require_run(self, feature: str) -> Run:
        if self.run is None:
            raise ValueError(
                f"{feature} needs a run folder: the original's lists lack what it uses"
            )
        return self.run

    @cached_property
    def labelled(self) -> Array:
        return np.array(
            [e.labelled for e in self.entries] if self.run else [True] * len(self.records)
        )

    def usable(self, training: bool) -> Array:
        """The scenes to go through: in training, only those with labels."""
        scenes = np.flatnonzero(self.labelled | (not training))
        if not len(scenes):
            raise DataError(self.root.parent, f"no scene of the split {self.split} has labels")
        return scenes

    def scene(self, number: int, **parts: bool) -> Scene:
        record = self.records[number]
        path = (
            self.root / f"{record.name}.bin"
            if self.run
            else listed.scene_path(self.root, record.name)
        )
        return listed.read_scene(path, record, **parts)

    def scene_for(self, number: int, encoder: Encoder) -> Scene:
        color = tsdf.options.has_color(encoder.encoding)
        return self.scene(number, color=color, index=encoder.method == "dss2016")


class RunBoxes:
    """A split's proposals, from a run's columns. Scene i has labels[starts[i]:starts[i + 1]]."""

    def __init__(self, run: Run, split: str) -> None:
        self._columns = run.boxes(split)
        self.starts, self.labels = self._columns["starts"], self._columns["label"]

    def rows(self, scene: int, chosen: Array) -> Array:
        """`BOX_TARGETS` for some of a scene's boxes, with has_target where the label is not 0."""
        rows = np.empty(len(chosen), LOADED)
        for name in BOX_TARGETS.names or ():
            rows[name] = self._columns[name][self.starts[scene] + chosen]
        rows["has_target"] = rows["label"] > 0
        return rows


class ListBoxes:
    """The same from one of the original's box lists."""

    def __init__(self, data: SplitData, options: BoxListOptions) -> None:
        self._file = lists.BoxListFile(data.list_path, options)
        self.starts, self.labels = self._file.starts, self._file.labels
        data.use_records(self._file.records)

    def rows(self, scene: int, chosen: Array) -> Array:
        stored, rows = self._file[scene][chosen], np.zeros(len(chosen), LOADED)
        for name in stored.dtype.names or ():
            rows[name] = stored[name]
        has = dict.fromkeys(stored.dtype.names or (), rows["has_target"])
        rows["orientation"] = np.where(has.get("orientation", False), rows["orientation"], -1)
        no_2d = (rows["regression2d"] == lists.NO_2D_TARGET).all(axis=2).any(axis=1)
        rows["has_2d"] = has.get("regression2d", False) & ~no_2d
        return rows


LOADED = np.dtype([*BOX_TARGETS.descr, ("has_target", "?")])


def scatter(
    volumes: ArrayOrTensor, batches: list[ArrayOrTensor], turns: Array, slots: Array
) -> None:
    """Put volumes[i] at batches[turns[i]][slots[i]]."""
    if is_tensor(volumes):
        targets = [
            batches[turn][slot] for turn, slot in zip(turns.tolist(), slots.tolist(), strict=True)
        ]
        torch._foreach_copy_(targets, volumes.unbind())  # one launch
    else:
        for volume, turn, slot in zip(volumes, turns, slots, strict=True):
            batches[turn][slot] = volume
