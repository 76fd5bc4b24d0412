"""What a stage's function works with."""

import logging
import time
from collections.abc import Callable, Sequence
from concurrent.futures import ThreadPoolExecutor
from dataclasses import dataclass
from pathlib import Path
from typing import Any, TypeVar

import msgspec
import numpy as np

from dss_core import boxes
from dss_core.arrays import Array
from dss_core.datasets.sample import TRAINING_SPLITS
from dss_core.errors import DataError, StrPath
from dss_core.formats import columns
from dss_core.pipeline.config import Config
from dss_core.pipeline.hashing import content_of
from dss_core.pipeline.records import Failure, Inventory, Item, Job, SceneInfo
from dss_core.pipeline.refusal import Refusal
from dss_core.pipeline.store import PRIVATE, Store
from dss_core.scene import Scene
from dss_core.targets.options import AnchorOptions
from dss_core.targets.tables import OBJECTS

Input = TypeVar("Input")
Result = TypeVar("Result")

_PROGRESS_SECONDS = 5
log = logging.getLogger("dss")


@dataclass(frozen=True)
class Context:
    job: Job
    store: Store
    folder: Path  # to fill
    threads: int

    @property
    def config(self) -> Config:
        return self.job.config

    @property
    def inventory(self) -> Inventory:
        return next(iter(self.job.inventories.values()))

    @property
    def items(self) -> list[Item]:
        """The job's raw scenes or meshes."""
        return self.inventory.items

    def inputs(self, stage: str) -> list[Path]:
        return [self.store.entry(stage, key) for key in self.job.inputs.get(stage, ())]

    def input(self, stage: str) -> Path:
        """The entry of this job's shard."""
        (entry,) = self.inputs(stage)
        return entry

    def note(self, topic: str, values: dict[str, Any]) -> None:
        """Leave `values`, by scene or mesh, for later stages."""
        (self.folder / PRIVATE / topic).write_bytes(msgspec.msgpack.encode(values))

    def notes(self, stage: str, topic: str, kind: type[Result]) -> dict[str, Result]:
        """What the input entries of `stage` left on `topic`."""
        decoder = msgspec.msgpack.Decoder(dict[str, kind])  # type: ignore[valid-type]
        merged = {}
        for entry in self.inputs(stage):
            merged.update(decoder.decode((entry / PRIVATE / topic).read_bytes()))
        return merged

    def entries_by_name(self, stage: str, topic: str) -> dict[str, Path]:
        """The input entry of `stage` that holds each scene named in its note on `topic`."""
        notes = ((entry, (entry / PRIVATE / topic).read_bytes()) for entry in self.inputs(stage))
        decode = msgspec.msgpack.Decoder(dict[str, msgspec.Raw]).decode
        return {name: entry for entry, note in notes for name in decode(note)}

    def scenes(self) -> dict[str, SceneInfo]:
        """The scenes that were converted, by name."""
        return self.notes("scenes", "results", SceneInfo)

    def anchor_options(self) -> AnchorOptions:
        """With the fitted sizes, if the job has those as an input."""
        return self.notes("anchor_sizes", "fit", AnchorOptions).get("", self.config.anchors)

    def training_objects(self) -> Array:
        """Rows of `OBJECTS` for the training splits; needs the scene lists as an input."""
        folders = (
            self.input("scene_lists") / f"lists/objects_{split}" for split in TRAINING_SPLITS
        )
        tables = [columns.read(folder) for folder in folders if folder.exists()]
        rows = np.zeros(sum(len(table["box"]) for table in tables), OBJECTS)
        for field in (OBJECTS.names or ()) if tables else ():
            rows[field] = np.concatenate([table[field] for table in tables])
        return rows

    def load(self, info: SceneInfo) -> Scene:
        path = self.input("scenes") / "scenes" / f"{info.name}.bin"
        return Scene.load(path, info.K, info.R, info.height, info.width)

    def objects(self, info: SceneInfo) -> Array:
        """Rows of `OBJECTS`: the scene's objects of listed classes, as canonical boxes."""
        rows = np.zeros(len(info.names), OBJECTS)
        rows["box"], rows["heading"] = boxes.canonical(info.box_array), info.headings
        rows["label"] = self.config.dataset.labels_of(info.names)
        return rows[rows["label"] > 0]

    def each(self, function: Callable[[Input], Result], inputs: Sequence[Input]) -> list[Result]:
        """Map over the job's threads, showing progress."""
        results, start = [], time.monotonic()
        shown, pool = start, ThreadPoolExecutor(self.threads)
        try:
            for result in pool.map(function, inputs):
                results.append(result)
                if (now := time.monotonic()) - shown > _PROGRESS_SECONDS:
                    shown, left = now, (now - start) * (len(inputs) / len(results) - 1)
                    log.info("%d of %d done, %.0f s to go", len(results), len(inputs), left)
        finally:
            pool.shutdown(cancel_futures=True)
        return results

    def each_scene(self, function: Callable[[SceneInfo], Result]) -> dict[str, Result]:
        scenes = self.scenes()
        return dict(zip(scenes, self.each(function, [*scenes.values()]), strict=True))

    def each_raw(self, function: Callable[[Item], Any], folder: Callable[[Item], Path]) -> None:
        """Map over the raw items; note "results" and, for the damaged ones, "failures".

        A failure names its file from the item's `folder`, since paths are in no key.
        """

        def attempt(item: Item) -> Any:
            try:
                return function(item)
            except DataError as error:
                log.warning("%s", error)
                inside = error.path.is_relative_to(folder(item))
                file = error.path.relative_to(folder(item)) if inside else error.path.name
                return Failure(item.name, str(file), error.cause)
            finally:
                check_unchanged(item)

        names = [item.name for item in self.items]
        outcomes = dict(zip(names, self.each(attempt, self.items), strict=True))
        self.note("results", {k: v for k, v in outcomes.items() if not isinstance(v, Failure)})
        self.note("failures", {k: v for k, v in outcomes.items() if isinstance(v, Failure)})


def check_unchanged(item: Item | Inventory) -> None:
    """Call after reading raw files: an entry must hold what its key says."""
    for role, path in item.files.items():
        if content_of(path) != item.checksums[role]:
            raise changed(path)


def changed(path: StrPath) -> Refusal:
    return Refusal(f"{path} changed during the run; run it again")
