"""Reading a finished run: its manifest, lists and scenes. Only this knows where they lie."""

import os
from collections.abc import Sequence
from functools import cached_property
from pathlib import Path
from typing import TYPE_CHECKING, Any

import msgspec
import numpy as np
from msgspec import Struct

from dss_core import folders
from dss_core.arrays import Array
from dss_core.errors import DataError, StrPath, reading
from dss_core.formats import columns, lists, numeric
from dss_core.formats.lists import BoxListOptions, SceneRecord
from dss_core.options import STAGE_GROUPS
from dss_core.scans import Room, room_files
from dss_core.scene import Scene, to_metres
from dss_core.summary import FILE as SUMMARY
from dss_core.summary import Summary
from dss_core.targets.options import AnchorOptions
from dss_core.targets.statistics import Standardiser, Statistics
from dss_core.targets.tables import OBJECTS

if TYPE_CHECKING:
    from dss_core.formats.volumes import StoredVolumes

FORMAT_VERSION = 2
MANIFEST = "manifest.json"
CONFIG = "config.yaml"
REPORT = "report.html"

_POINTER = b"dss run: "  # how a file starts that stands for a run


class SceneEntry(Struct, frozen=True):
    name: str
    id: int
    split: str
    labelled: bool
    turn: float  # radians about z by which the scene was turned to face +y
    room_angle: float | None  # radians; None without the anchors stage
    fingerprint: str  # of the raw files' contents
    scan: str | None = None  # that it is a keyframe of


class RoomEntry(Struct, frozen=True):
    name: str  # its scan's
    id: int
    split: str
    labelled: bool
    points: int
    objects: dict[str, int]  # how many of each listed class
    fingerprint: str


class MeshEntry(Struct, frozen=True):
    name: str
    split: str
    label: int
    fingerprint: str


class Split(Struct, frozen=True):
    scenes: int
    training: bool
    box_list: BoxListOptions


class ExportEntry(Struct, frozen=True):
    """What a VoteNet or MMDetection3D export holds."""

    classes: list[str]  # by label, from 0
    labels: str  # "published" or "complete"
    objects: int
    # How many objects of its classes the complete labels have and the published ones lack, and in
    # how many scenes. None unless it was made from both of SUN RGB-D's v2 files.
    differing_objects: int | None
    differing_scenes: int | None
    skipped: list[str]  # scenes that have no such labels
    left_out_objects: dict[str, list[str]]  # as in the manifest, for the labels that it used


class MadeBy(Struct, frozen=True):
    code: str  # the key of the stage's code
    versions: dict[str, str]  # of Python, dss-core and the libraries that the stage imported


class Manifest(Struct, frozen=True):
    format_version: int
    id: str
    device: str  # that encoded the volumes
    versions: dict[str, str]
    config: dict[str, Any]
    anchors: AnchorOptions  # as used, with any fitted sizes
    export_labels: dict[str, str]  # "v1" or "v2", for exports of SUN RGB-D
    stages: list[str]
    classes: list[str]  # by label
    splits: dict[str, Split]
    absent: int  # scenes that the split files name, but that were not there
    unlisted: list[str]  # scenes in no split and meshes of no class, which were left out
    unlabelled: list[str]
    failed: list[dict[str, str]]  # name, file, cause
    scenes: list[SceneEntry]  # as in the lists: by id, but unlabelled training scenes last
    meshes: list[MeshEntry]
    left_out_objects: dict[str, list[str]] = {}  # by scene or scan, each unusable one's cause
    exports: dict[str, ExportEntry] = {}
    made_by: dict[str, list[MadeBy]] = {}  # by stage; several if its shards differ
    rooms: list[RoomEntry] = []
    left_out_frames: dict[str, dict[str, int]] = {}  # by scan, then cause
    split_source: str = ""
    stray_files: list[str] = []
    unreached_boxes: list[str] = []


class _Versioned(Struct):
    format_version: int


def pointer_to(folder: Path, contents: str = "") -> str:
    """The text of a file that `Run` opens as the run in `folder`, and that changes with a key
    of its `contents`."""
    return f"{_POINTER.decode()}{contents}\n{folder}"


def _folder_of(source: StrPath) -> Path:
    path = Path(source).expanduser()
    if folders.is_file(path):
        with reading(path), path.open("rb") as file:
            if file.read(len(_POINTER)) == _POINTER:
                file.readline()
                return Path(os.fsdecode(file.read()))
    return path.resolve()


class Run:
    """A finished run. It stays on the run that a link pointed to at first.

    Args:
        folder: such as "out/latest", or the output of the workflow's rule `publish`.
    """

    def __init__(self, folder: StrPath) -> None:
        self.folder = _folder_of(folder)
        path = self.folder / MANIFEST
        if not path.exists():
            raise DataError(folder, f"not a finished run, such as out/latest: it has no {MANIFEST}")
        with reading(path):
            data = path.read_bytes()
            version = msgspec.json.decode(data, type=_Versioned).format_version
            if version > FORMAT_VERSION:
                raise ValueError(f"its format {version} needs a later release of dss-core")
            self.manifest = msgspec.json.decode(data, type=Manifest)

    @classmethod
    def of(cls, source: "StrPath | Run") -> "Run":
        return source if isinstance(source, Run) else cls(source)

    @staticmethod
    def is_one(source: "StrPath | Run") -> bool:
        return isinstance(source, Run) or folders.exists(_folder_of(source) / MANIFEST)

    def __repr__(self) -> str:
        return f"Run({str(self.folder)!r})"

    def require(self, stage: str) -> None:
        if stage not in self.manifest.stages:
            raise DataError(self.folder, f"this run was made without the {stage} stage")

    def entries(self, split: str) -> list[SceneEntry]:
        """The split's scenes, in the order of its lists."""
        if split not in self.manifest.splits:
            known = ", ".join(self.manifest.splits) or "none"
            raise DataError(self.folder, f"no split {split!r}; the splits are: {known}")
        return [entry for entry in self.manifest.scenes if entry.split == split]

    @cached_property
    def summary(self) -> Summary:
        with reading(path := self.folder / SUMMARY):
            return msgspec.json.decode(path.read_bytes(), type=Summary)

    @cached_property
    def records(self) -> dict[str, SceneRecord]:
        """Every scene's camera and size, by name."""
        paths = [self.folder / f"lists/rpn_{split}.list" for split in self.manifest.splits]
        paths += self.folder.glob("lists/rpn_*_unlabelled.list")
        return {record.name: record for path in paths for record in lists.read_scene_list(path)}

    @property
    def report(self) -> Path:
        return self.folder / REPORT

    def scene(self, name: str, **parts: bool) -> Scene:
        """`parts` are `Scene.load`'s options."""
        record = self.records[name]
        path = self.scene_file(name)
        return Scene.load(path, record.K, record.R, record.height, record.width, **parts)

    def scene_file(self, name: str) -> Path:
        return self.folder / f"scenes/{name}.bin"

    def anchor_file(self, name: str) -> Path:
        self.require("anchors")
        return self.folder / f"rpn/{name}.bin"

    def hha(self, name: str) -> Array:
        """A scene's HHA image, uint8 RGB [H, W, 3]."""
        from dss_core.formats import images

        self.require("hha")
        return images.read_rgb(self.folder / f"hha/{name}.png")

    def crop_database(self, split: str, kind: str) -> Path:
        self.require("crops")
        self.entries(split)
        return self.folder / f"crops/{split}_{kind}"

    def view_labels(self, split: str) -> dict[str, Array]:
        """The columns of the split's synthetic views, mesh by mesh in the manifest's order."""
        return columns.read(self.folder / f"synthetic/labels_{split}")

    def view_depth(self, mesh: str, number: int) -> Array:
        """A synthetic view's depth, float metres [H, W]."""
        from dss_core.formats import images

        return to_metres(images.read_depth(self.folder / f"synthetic/views/{mesh}/{number}.png"))

    def view_volumes(self, mesh: str) -> "StoredVolumes":
        from dss_core.formats.volumes import StoredVolumes

        return StoredVolumes(self.folder / f"synthetic/views/{mesh}/volumes.zarr")

    def boxes(self, split: str) -> dict[str, Array]:
        """The columns of the split's proposals. Scene i has rows starts[i] to starts[i + 1]."""
        self.require("boxes")
        self.entries(split)
        return columns.read(self.folder / f"lists/boxes_{split}")

    @cached_property
    def standardiser(self) -> Standardiser:
        """Applies and undoes the training split's regression statistics."""
        self.require("boxes")
        with reading(path := self.folder / "lists/statistics.json"):
            return Standardiser(msgspec.json.decode(path.read_bytes(), type=Statistics))

    def objects(self, split: str) -> dict[str, Array]:
        """The columns of the split's annotated objects of listed classes, likewise."""
        self.entries(split)
        return columns.read(self.folder / f"lists/objects_{split}")

    def ignored(self, split: str) -> dict[str, Array]:
        """Likewise, those of which a scene shows too little for them to be its objects."""
        if not (self.folder / f"lists/ignored_{split}").exists():  # as in format 1
            return columns.empty(OBJECTS, len(self.entries(split)))
        return columns.read(self.folder / f"lists/ignored_{split}")

    def room(self, scan: str) -> Room:
        """A scan's cloud and objects, in its room's frame."""
        self.require("rooms")
        return room_files.read(self.folder / "rooms", scan)

    def keyframes(self, scan: str) -> dict[str, Array]:
        """By name, the [4, 4] from each of a scan's scenes to its poses' own world."""
        found: dict[str, Array] = {}
        for split in sorted({entry.split for entry in self.manifest.scenes if entry.scan == scan}):
            poses = numeric.read_npy(self.folder / f"lists/poses_{split}.npy")
            pairs = zip(self.entries(split), poses, strict=True)
            found |= {entry.name: np.array(pose) for entry, pose in pairs if entry.scan == scan}
        return found


def _flat(values: Any, prefix: str = "") -> dict[str, Any]:
    """Nested options by their dotted names."""
    if not isinstance(values, dict):
        return {prefix: values}
    flat: dict[str, Any] = {}
    for key, value in values.items():
        flat |= _flat(value, f"{prefix}.{key}".lstrip("."))
    return flat


def _chosen(group: dict[str, Any]) -> list[str]:
    """The stages of a config group. Format 1 has a false value for each of the others."""
    return [name for name, value in group.items() if value and name != "per"]


def differing_options(runs: Sequence[Run]) -> dict[str, list[Any]]:
    """Each option that is not the same in all `runs`, with its value in each."""
    configs = []
    for run in runs:
        config = run.manifest.config
        chosen = {group: _chosen(config.get(group, {})) for group in sorted(STAGE_GROUPS)}
        configs.append(chosen | _flat(config))
    differing = {}
    for key in dict.fromkeys(key for config in configs for key in config):
        values = [config.get(key) for config in configs]
        compared = values
        if key.endswith("._target_") or key.rpartition(".")[0].startswith(STAGE_GROUPS):
            # That a run lacks an export or a stage shows in that group's own column.
            compared = [config[key] for config in configs if key in config]
        is_choice = key.count(".") == 1 and key.startswith(STAGE_GROUPS) and key != "export.per"
        if not is_choice and compared.count(compared[0]) < len(compared):
            differing[key] = values
    return differing
