"""What loaders read: a split of a run, or one of the original's lists with its data root."""

from abc import ABC, abstractmethod
from collections.abc import Callable
from dataclasses import dataclass
from functools import cached_property, partial
from pathlib import Path

import numpy as np
import xxhash

from dss_core import folders, tsdf
from dss_core.arrays import Array
from dss_core.datasets import listed
from dss_core.datasets.sample import CLASSES, TRAINING_SPLITS
from dss_core.errors import DataError, StrPath, reading
from dss_core.formats import lists, tensor
from dss_core.formats.lists import BoxListOptions, SceneRecord
from dss_core.images import frames
from dss_core.loaders.reopened import Reopened
from dss_core.runs import Run
from dss_core.scene import Scene, StoredScene
from dss_core.targets.options import AnchorOptions
from dss_core.targets.tables import BOX_TARGETS, PROPOSAL
from dss_core.tsdf.crops import Images, needs_index
from dss_core.tsdf.volume_options import VolumeOptions

ImageReader = Callable[[int, Array], None]  # fills float32 [3, H, W] for a scene

LOADED = np.dtype([*BOX_TARGETS.descr, ("has_target", "?"), ("has_turn", "?")])


def pinned(path: StrPath) -> Path:
    """An absolute path that stays on the run that `latest` points at now."""
    path = Path(path).expanduser()
    # A run's files are links into the store, but others are found from their folder in the run.
    return path.parent.resolve() / path.name if folders.is_file(path) else path.resolve()


def fingerprint(*values: object) -> str:
    return xxhash.xxh3_64_hexdigest(repr(values).encode())


@dataclass(frozen=True)
class Boxes:
    """The boxes of a split. Scene i has labels[starts[i]:starts[i + 1]]."""

    starts: Array
    labels: Array
    rows: Callable[[Array, Array], Array]  # [N] of `LOADED`, from scenes [N] and rows in them [N]


@dataclass(frozen=True)
class Regions:
    """The 2D boxes of one scene."""

    labels: Array  # [N]
    tight: Array  # [N, 4]: top, bottom, left, right
    full: Array


@dataclass(frozen=True)
class Anchors:
    options: AnchorOptions
    files: list[Path]  # per scene
    room_angles: Array  # per scene, in radians; NaN if unknown


class Split(Reopened, ABC):
    """The scenes that a loader goes through, in list order."""

    path: Path  # of the run or list
    records: list[SceneRecord]
    labelled: Array  # bool, per scene
    classes: list[str]  # by label
    volumes: VolumeOptions
    roi_order = "roi_align"

    def __init__(self, name: str) -> None:
        self.name = name

    def is_training(self, choice: bool | None) -> bool:
        """The user's `choice`, or without one whether this is a training split."""
        return self.name in TRAINING_SPLITS if choice is None else choice

    @property
    def scene_names(self) -> list[str]:
        return [record.name for record in self.records]

    @property
    @abstractmethod
    def origin(self) -> str:
        """Tells this split from every other, wherever its files lie."""

    @abstractmethod
    def run_for(self, feature: str) -> Run:
        """The run, which `feature` cannot do without."""

    @abstractmethod
    def scene_file(self, number: int) -> Path: ...

    @abstractmethod
    def boxes(self, options: BoxListOptions) -> Boxes:
        """`options` say what a box list holds."""

    @abstractmethod
    def regions(self) -> list[Regions]: ...

    @abstractmethod
    def anchors(self, root: StrPath | None, options: AnchorOptions | None) -> Anchors:
        """`root` and `options` are those of a list's anchor files."""

    @abstractmethod
    def image_readers(self, hha: bool, hha_root: StrPath | None) -> dict[str, ImageReader]:
        """For "image", and if wanted "hha". `hha_root` is the folder of a list's HHA tensors."""

    def proposal_counts(self, starts: Array) -> Array:
        """How many of each scene's boxes are proposals. Boxes made from labels come after them."""
        return np.diff(starts)

    def usable(self, training: bool) -> Array:
        """The scenes to go through: in training, only those with labels."""
        scenes = np.flatnonzero(self.labelled | (not training))
        if not len(scenes):
            raise DataError(self.path, f"no scene of the split {self.name} has labels")
        return scenes

    def scene(self, number: int, **parts: bool) -> Scene:
        """`parts` are `Scene.load`'s options."""
        return listed.read_scene(self.scene_file(number), self.records[number], **parts)

    def scene_for(self, number: int, encoder: tsdf.Encoder) -> Scene:
        """The scene, with only the parts that `encoder` reads."""
        color = tsdf.options.has_color(encoder.encoding)
        return self.scene(number, color=color, index=needs_index(encoder.method, encoder.encoding))

    def images_for(self, number: int, encoder: tsdf.Encoder) -> Images:
        """As `scene_for`, but if `encoder` needs only windows of the file, it is not read yet."""
        if needs_index(encoder.method, encoder.encoding):
            return self.scene_for(number, encoder)
        color = tsdf.options.has_color(encoder.encoding)
        if (number, color) not in self._stored_scenes:
            path = self.scene_file(number)
            if path.suffix != ".bin":
                return self.scene_for(number, encoder)
            record = self.records[number]
            scene = StoredScene(path, record.K, record.R, record.height, record.width, color=color)
            self._stored_scenes[number, color] = scene
        return self._stored_scenes[number, color]

    @cached_property
    def _stored_scenes(self) -> dict[tuple[int, bool], StoredScene]:
        """Those used so far, so that each file and camera is checked once. They hold no pixels."""
        return {}


class RunSplit(Split):
    def __init__(self, run: Run, name: str) -> None:
        super().__init__(name)
        self.run = run
        self.path = run.folder
        self.entries = run.entries(name)
        self.records = [run.records[entry.name] for entry in self.entries]
        self.labelled = np.array([entry.labelled for entry in self.entries])
        self.classes = run.manifest.classes
        self.volumes = VolumeOptions.of(run.manifest.config["tsdf"])
        self.roi_order = run.manifest.config["rois"]["order"]

    @property
    def origin(self) -> str:
        return f"{self.name} of run {self.run.manifest.id}"

    def run_for(self, feature: str) -> Run:
        return self.run

    def scene_file(self, number: int) -> Path:
        return self.run.scene_file(self.records[number].name)

    def boxes(self, options: BoxListOptions) -> Boxes:
        columns = self.run.boxes(self.name)
        has_turns = "turn" in columns  # earlier releases did not store them
        stored = [name for name in BOX_TARGETS.names or () if has_turns or name != "turn"]

        def rows(scenes: Array, chosen: Array) -> Array:
            places = columns["starts"][scenes] + chosen
            found = np.zeros(len(chosen), LOADED)
            for name in stored:
                found[name] = columns[name][places]
            found["has_target"] = found["label"] > 0
            found["has_turn"] = found["has_target"] & has_turns
            return found

        return Boxes(columns["starts"], columns["label"], rows)

    def regions(self) -> list[Regions]:
        columns = self.run.boxes(self.name)
        labels = np.split(columns["label"], columns["starts"][1:-1])
        pairs = np.split(columns["roi"], columns["starts"][1:-1])
        return [Regions(n, pair[:, 0], pair[:, 1]) for n, pair in zip(labels, pairs, strict=True)]

    def anchors(self, root: StrPath | None, options: AnchorOptions | None) -> Anchors:
        files = [self.run.anchor_file(entry.name) for entry in self.entries]
        angles = np.array([entry.room_angle for entry in self.entries], np.float32)
        return Anchors(self.run.manifest.anchors, files, angles)

    def image_readers(self, hha: bool, hha_root: StrPath | None) -> dict[str, ImageReader]:
        if not hha:
            return {"image": self._read_color}
        self.run.require("hha")
        return {"image": self._read_color, "hha": self._read_hha}

    def _read_color(self, scene: int, out: Array) -> None:
        frames.prepare(np.asarray(self.scene(scene, index=False).rgb), out)

    def _read_hha(self, scene: int, out: Array) -> None:
        frames.prepare(self.run.hha(self.records[scene].name), out)

    def proposal_counts(self, starts: Array) -> Array:
        added = np.flatnonzero(self.run.boxes(self.name)["source"] != PROPOSAL)
        return np.diff(starts) - np.diff(np.searchsorted(added, starts))


class OriginalList(Split):
    """A list does not say what kind it is, so it has scenes once it has been read as one."""

    def __init__(self, path: Path, name: str, data_root: Path) -> None:
        super().__init__(name)
        self.path = path
        self.data_root = data_root
        self.classes = ["background", *CLASSES]
        self.volumes = VolumeOptions()

    @property
    def origin(self) -> str:
        return f"a list of scenes {fingerprint(self.scene_names)}"

    def run_for(self, feature: str) -> Run:
        raise ValueError(f"{feature} needs a run folder: the original's lists lack what it uses")

    def scene_file(self, number: int) -> Path:
        return listed.scene_path(self.data_root, self.records[number].name)

    def anchors(self, root: StrPath | None, options: AnchorOptions | None) -> Anchors:
        if root is None:
            raise ValueError("a list needs anchor_root, the folder of its anchor files")
        self._use(lists.read_scene_list(self.path))
        folder = pinned(root)
        files = [folder / f"{name}.bin" for name in self.scene_names]
        angles = np.full(len(files), np.nan, np.float32)
        return Anchors(options or AnchorOptions(offset="dss2016"), files, angles)

    def image_readers(self, hha: bool, hha_root: StrPath | None) -> dict[str, ImageReader]:
        readers: dict[str, ImageReader] = {"image": partial(self._read_tensor, self.data_root)}
        if hha:
            if hha_root is None:
                raise ValueError(
                    "a list needs hha_root, the folder of its HHA tensors, or hha=False"
                )
            readers["hha"] = partial(self._read_tensor, pinned(hha_root))
        return readers

    def _read_tensor(self, root: Path, scene: int, out: Array) -> None:
        path = root / f"{self.records[scene].name}.tensor"
        stored = tensor.read(path)[0][1]
        if stored.shape[-3:] != out.shape or stored.size != out.size:
            raise DataError(path, f"its shape is {list(stored.shape)}, not {list(out.shape)}")
        out[...] = stored

    def boxes(self, options: BoxListOptions) -> Boxes:
        file = lists.BoxListFile(self.path, options)
        self._use(file.records)

        def rows(scenes: Array, chosen: Array) -> Array:
            stored = np.zeros(len(chosen), options.row)
            for scene in np.unique(scenes).tolist():
                own = scenes == scene
                stored[own] = file[scene][chosen[own]]
            found = np.zeros(len(chosen), LOADED)
            for name in stored.dtype.names or ():
                found[name] = stored[name]
            has_orientation = found["has_target"] & options.orientation
            found["orientation"][~has_orientation] = -1
            no_2d = (found["regression2d"] == lists.NO_2D_TARGET).all(axis=2).any(axis=1)
            found["has_2d"] = found["has_target"] & options.regression2d & ~no_2d
            return found

        return Boxes(file.starts, file.labels, rows)

    def regions(self) -> list[Regions]:
        scenes = list(lists.read_roi_list(self.path))
        self._use([record for record, _ in scenes])
        return [Regions(rows["label"], rows["tight"], rows["full"]) for _, rows in scenes]

    def _use(self, records: list[SceneRecord]) -> None:
        with reading(self.path):
            if not records:
                raise ValueError("the list is empty")
            for record in records:
                listed.check_name(record.name)
        self.records = records
        self.labelled = np.ones(len(records), bool)


def open_split(source: StrPath | Run, name: str, data_root: StrPath | None) -> Split:
    """A run's split, or with `data_root` the list at `source`."""
    if isinstance(source, Run) or Run.is_one(source) or not folders.is_file(pinned(source)):
        split = RunSplit(Run.of(source), name)
        if data_root is None:
            return split
    elif data_root is not None:
        return OriginalList(pinned(source), name, pinned(data_root))
    raise ValueError("data_root goes with one of the original's lists, and only with that")
