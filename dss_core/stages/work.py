"""What a stage works with: its scenes, and what earlier stages made of them."""

import os
import shutil
from collections.abc import Callable, Container
from contextlib import closing
from dataclasses import dataclass, field
from functools import cached_property, partial
from pathlib import Path
from typing import Any

import msgspec
import numpy as np
from msgspec import Struct
from numpy.typing import ArrayLike

from dss_core import boxes
from dss_core.arrays import Array
from dss_core.datasets.base import Dataset, Item, Reader
from dss_core.datasets.sample import Classes
from dss_core.errors import DataError, Failure, Refusal, changed, is_machine_fault
from dss_core.formats import binary
from dss_core.formats.lists import SceneRecord
from dss_core.scene import Scene
from dss_core.stages.threads import results_in_order
from dss_core.targets.tables import OBJECTS

PRIVATE = "private"  # an entry's files for later stages; a run folder links to all the others
WHOLE = ""  # the name of `gather`'s result
_RESULTS = f"{PRIVATE}/.results"
_FAILURES = f"{PRIVATE}/.failures"


def failure_table(failures: list[Failure], advice: str) -> str:
    rows = [Failure("scene or mesh", "file", "cause"), *failures]
    name_width = max(len(row.name) for row in rows)
    file_width = max(len(row.file) for row in rows)
    lines = [f"{row.name:{name_width}}  {row.file:{file_width}}  {row.cause}" for row in rows]
    return "\n".join([f"{len(failures)} could not be read:", "", *lines, "", advice])


class Converted(Struct, frozen=True):
    """What a converted scene has beside its `.bin`."""

    R: list[list[float]]
    K: list[list[float]]
    height: int
    width: int
    labelled: bool
    turn: float
    names: tuple[str, ...]
    boxes: list[list[float]]
    headings: list[float]
    left_out: tuple[str, ...]  # a cause for each annotated object that cannot be used
    seen: list[float]  # the share of each object; empty where that is not measured
    ignored_names: tuple[str, ...]
    ignored: bytes  # float32 [M, 16]: each box, and the share of it that is seen
    to_world: list[list[float]] | None


class Input:
    """What an earlier stage made: one shard's entry in the store, or all of its entries."""

    def __init__(self, folders: list[Path]) -> None:
        self.folders = folders
        self._last: tuple[Any, Any] = (None, None)  # a large result is asked for by every scene

    @property
    def folder(self) -> Path:
        (only,) = self.folders
        return only

    @cached_property
    def _results(self) -> dict[str, tuple[Path, msgspec.Raw]]:
        decode = msgspec.msgpack.Decoder(dict[str, msgspec.Raw]).decode
        return {
            name: (folder, result)
            for folder in self.folders
            for name, result in decode((folder / _RESULTS).read_bytes()).items()
        }

    def __contains__(self, name: str) -> bool:
        return name in self._results

    def result(self, name: str = WHOLE, kind: Any = Any) -> Any:
        """What the stage returned for a scene, as a `kind`; by default, what `gather` did."""
        asked, result = self._last
        if asked != (name, kind):
            result = msgspec.msgpack.decode(self._results[name][1], type=kind)
            self._last = ((name, kind), result)
        return result

    def folder_of(self, name: str) -> Path:
        return self._results[name][0]

    def failures(self) -> list[Failure]:
        decode = msgspec.msgpack.Decoder(list[Failure]).decode
        return [one for path in self.folders for one in decode((path / _FAILURES).read_bytes())]


@dataclass
class Work:
    """One job: a shard of a stage, or a stage's `gather`."""

    items: list[Item]
    params: Any
    inputs: dict[str, Input]  # by stage
    folder: Path  # to fill
    gathered: str = ""  # the stage whose results `gather` reads by default
    threads: int = 1
    lent_cores: Callable[[], int] = lambda: 0  # that `each` may use for now, beside `threads`
    device: str | None = None
    present: Container[str] = ()  # the raw files that were there when the run was planned
    finished: Callable[[Item], None] = lambda item: None
    results: dict[str, bytes] = field(default_factory=dict)
    failures: list[Failure] = field(default_factory=list)
    _dataset: Dataset | None = None

    def scenes(self) -> list["StageScene"]:
        return [StageScene(item, self) for item in self.items]

    def dataset(self, reader: Reader) -> Dataset:
        if self._dataset is None:
            self._dataset = reader.open(self.inputs)
        return self._dataset

    def each(self, run: Callable[["StageScene", Any, Path], Any]) -> None:
        """Call `run` for every scene. One that is damaged leaves no file, and stops no other."""
        scratch = self.folder / ".scenes"

        def attempt(place: int, scene: StageScene) -> Path | None:
            folder = scratch / str(place)
            folder.mkdir(parents=True)
            try:
                self.keep(scene.name, run(scene, self.params, folder))
                return folder
            except DataError as error:
                scene.report(error)
                return None
            except Exception as error:
                error.add_note(f"in the scene {scene.name}")
                raise

        attempts = [partial(attempt, place, scene) for place, scene in enumerate(self.scenes())]
        with closing(results_in_order(attempts, self.usable_threads)) as written:
            for item, folder in zip(self.items, written, strict=True):
                self.finished(item)
                if folder:
                    _move_into(folder, self.folder, item.name)
        shutil.rmtree(scratch, ignore_errors=True)

    def usable_threads(self) -> int:
        return self.threads + self.lent_cores()

    def keep(self, name: str, result: Any) -> None:
        self.results[name] = msgspec.msgpack.encode(result, enc_hook=_as_plain_value)

    def save(self) -> None:
        """Write the results and failures, in an order that threads do not change."""
        results = {name: msgspec.Raw(self.results[name]) for name in sorted(self.results)}
        (self.folder / PRIVATE).mkdir(exist_ok=True)
        (self.folder / _RESULTS).write_bytes(msgspec.msgpack.encode(results))
        (self.folder / _FAILURES).write_bytes(msgspec.msgpack.encode(sorted(set(self.failures))))


class StageScene:
    """One scene, or mesh, as a stage sees it."""

    def __init__(self, item: Item, work: Work) -> None:
        self.item = item  # as far as the stage's `view` keeps it
        self.name = item.name
        self.work = work
        self.device = work.device  # for `tsdf`: a GPU, or None

    def result(self, stage: str | None = None, kind: Any = Any) -> Any:
        """What a needed stage returned for this scene; by default, the one that is gathered."""
        made, name = self._input(stage)
        return made.result(name, kind)

    def folder(self, stage: str | None = None) -> Path:
        """The folder that a needed stage wrote this scene's files below."""
        made, name = self._input(stage)
        return made.folder_of(name)

    def array(self, stage: str) -> Array:
        """What a needed stage kept for this scene with `save_array`."""
        return np.load(_array_path(self.folder(stage), self.name))

    def _input(self, stage: str | None) -> tuple[Input, str]:
        """A needed stage's input, and this scene's name in it; one that gathers has one for all."""
        stage = stage or self.work.gathered
        if stage not in self.work.inputs:
            raise Refusal(f"a stage reads {stage!r}, which is not among its needs")
        made = self.work.inputs[stage]
        return made, WHOLE if WHOLE in made else self.name

    @cached_property
    def info(self) -> Converted:
        """The camera, size and annotation."""
        return self.result("scenes", Converted)

    @property
    def record(self) -> SceneRecord:
        R = np.array(self.info.R, np.float32)
        K = np.array(self.info.K, np.float32)
        return SceneRecord(self.name, R, K, self.info.height, self.info.width)

    def load(self, *, color: bool = True, index: bool = True) -> Scene:
        """The converted scene; the options are those of `Scene.load`."""
        path = self.folder("scenes") / f"scenes/{self.name}.bin"
        info = self.info
        return Scene.load(path, info.K, info.R, info.height, info.width, color=color, index=index)

    @property
    def boxes(self) -> Array:
        """float32 [N, 15]: every annotated object, as `info.names` lists them."""
        return np.array(self.info.boxes, np.float32).reshape(-1, 15)

    def objects(self, classes: Classes) -> Array:
        """Rows of `OBJECTS`: the objects of those classes, as canonical boxes."""
        info = self.info
        seen = info.seen or np.nan
        return _of_classes(self.boxes, classes.labels_of(info.names), info.headings, seen)

    def ignored(self, classes: Classes) -> Array:
        """Rows of `OBJECTS`: those of which too little is seen for them to be objects."""
        numbers = np.frombuffer(self.info.ignored, np.float32).reshape(-1, 16)
        labels = classes.labels_of(self.info.ignored_names)
        return _of_classes(numbers[:, :15], labels, np.nan, numbers[:, 15])

    def report(self, error: DataError) -> None:
        """List a damaged raw file among the run's failures.

        They are stored for good, so a fault of the machine or of the store is raised instead.
        """
        store = self.work.folder.parents[1]
        if is_machine_fault(error) or error.path.is_relative_to(store):
            raise error
        if isinstance(error.__cause__, FileNotFoundError) and str(error.path) in self.work.present:
            raise changed(error.path)
        # A scan's keyframes share all files but their images, so it is named once for them all.
        images = (self.item.files.get(role) for role in ("depth", "color"))
        is_own = str(error.path) in map(str, images)
        name = self.name if is_own else self.item.scan or self.name
        self.work.failures.append(Failure.of(name, error, self.item.folder))


def _of_classes(annotated: Array, labels: Array, headings: ArrayLike, seen: ArrayLike) -> Array:
    rows = np.zeros(len(labels), OBJECTS)
    rows["box"] = boxes.canonical(annotated)
    rows["label"] = labels
    rows["heading"] = headings
    rows["seen"] = seen
    return rows[labels > 0]


def _array_path(folder: Path, scene: str) -> Path:
    return folder / PRIVATE / f"arrays/{scene}.npy"


def save_array(folder: Path, scene: str, array: Array) -> None:
    """In `run`: keep one array of a scene for later stages."""
    with binary.replacing(_array_path(folder, scene)) as file:
        np.save(file, array)


def link(stored: Path, path: Path) -> None:
    """In `gather`: give a file that `run` wrote another path in the run, without copying it."""
    path.parent.mkdir(parents=True, exist_ok=True)
    path.symlink_to(os.path.relpath(stored, path.parent))


def _as_plain_value(value: Any) -> Any:
    if isinstance(value, np.ndarray | np.generic):
        return value.tolist()
    raise NotImplementedError(f"a stage must return plain values, not {type(value).__name__}")


def _move_into(source: Path, target: Path, scene: str) -> None:
    """Move what is in one folder into another, which may have some of its folders already."""
    for path in source.iterdir():
        moved = target / path.name
        if not moved.exists():
            path.rename(moved)
        elif path.is_dir() and moved.is_dir():
            _move_into(path, moved, scene)
        else:
            raise Refusal(f"{scene} and another scene both write {path.name}; name it by the scene")
