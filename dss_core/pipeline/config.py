"""The schema of conf/: what each option may be. The defaults and their meanings are there."""

import re
from collections.abc import Sequence
from typing import TYPE_CHECKING, Annotated, Literal

from msgspec import Meta

from dss_core.arrays import Array
from dss_core.datasets.sample import CLASSES, class_labels
from dss_core.datasets.sunrgbd_listing import Splits
from dss_core.exports.classes import BENCHMARK_CLASSES
from dss_core.formats.lists import BoxListOptions
from dss_core.images.options import CropOptions, ImageOptions
from dss_core.meshes.options import Axis, Pixels, ViewOptions
from dss_core.options import Count, Fraction, Length, Options, Point, PositiveCount, Size
from dss_core.targets.options import AnchorOptions, ProposalOptions
from dss_core.tsdf import options as tsdf_options

MAX_VOXELS = 2**28  # of one volume

Seed = Annotated[int, Meta(ge=0, le=2**63 - 1)]
PathText = Annotated[str, Meta(min_length=1)]
_Side = Annotated[int, Meta(ge=1, le=tsdf_options.MAX_GRID_SIDE)]
_Pixel = Annotated[float, Meta(ge=1, le=1e5)]
_Intrinsics = tuple[_Pixel, _Pixel, _Pixel, _Pixel]
_Classes = Annotated[tuple[str, ...], Meta(min_length=1, max_length=10_000)]
Grid = tuple[_Side, _Side, _Side]
StageName = Literal[
    "scenes",
    "anchors",
    "boxes",
    "hha",
    "scene_volumes",
    "object_volumes",
    "proposal_volumes",
    "synthetic",
    "crops",
]


if TYPE_CHECKING:
    Encoding = str | int
else:
    Encoding = Literal[*tsdf_options.ENCODINGS, *tsdf_options.ENCODINGS.values()]


def is_path_option(name: str) -> bool:
    """Whether an option, by its name alone, holds a path."""
    return (
        re.search(r"(^|[+._])(output|root|folder|file)$", name) is not None
        and "aliases" not in name
    )


def _check_volume(grid: Grid) -> None:
    if grid[0] * grid[1] * grid[2] > MAX_VOXELS:
        raise ValueError(f"grid {list(grid)} is over the limit of {MAX_VOXELS:,} voxels")


def _check_classes(classes: tuple[str, ...]) -> None:
    if len(set(class_labels(classes, classes))) < len(classes):
        raise ValueError("classes holds a name twice")


class Dataset(Options, frozen=True, tag_field="kind"):
    classes: _Classes
    aliases: dict[str, str]
    include: tuple[str, ...]
    exclude: tuple[str, ...]
    trim_index: bool

    def __post_init__(self) -> None:
        _check_classes(self.classes)
        for alias, name in self.aliases.items():
            if not class_labels([name], self.classes)[0]:
                raise ValueError(f"aliases.{alias} is {name}, which is not one of the classes")

    def labels_of(self, names: Sequence[str]) -> Array:
        return class_labels(names, self.classes, self.aliases)


class Demo(Dataset, frozen=True, tag="demo"):
    size: PositiveCount
    seed: Seed
    image_size: tuple[Pixels, Pixels]


class SunRgbd(Dataset, frozen=True, tag="sunrgbd"):
    root: PathText
    splits: Splits
    labels: Literal["v1", "v2"]
    sensors: tuple[Literal["kv1", "kv2", "realsense", "xtion"], ...]


class Frames(Dataset, frozen=True, tag="frames"):
    root: PathText
    depth_unit: Literal["m", "cm", "mm", "0.2mm", "0.1mm"] | Annotated[float, Meta(gt=0, le=1e3)]
    intrinsics: _Intrinsics | None
    intrinsics_file: PathText | None
    color: Literal["aligned", "register", "none"] | None
    color_intrinsics: _Intrinsics | None
    color_intrinsics_file: PathText | None
    color_extrinsics_file: PathText | None
    up: Axis | None
    boxes_file: PathText | None
    boxes_frame: Literal["camera", "pose"]
    splits_folder: PathText | None
    test_share: Fraction

    def __post_init__(self) -> None:
        super().__post_init__()
        if self.intrinsics and self.intrinsics_file:
            raise ValueError("give intrinsics or intrinsics_file, not both")
        one_camera = bool(self.color_intrinsics) != bool(self.color_intrinsics_file)
        if self.color == "register" and not (one_camera and self.color_extrinsics_file):
            raise ValueError(
                "color=register needs color_extrinsics_file, "
                "and one of color_intrinsics and color_intrinsics_file"
            )
        if self.boxes_frame == "pose" and self.up is None:
            raise ValueError("boxes_frame=pose needs up, the poses' up axis")


class ListFile(Options, frozen=True):
    file: PathText | None
    objects: bool
    regression: bool
    regression2d: bool
    orientation: bool

    def __post_init__(self) -> None:
        BoxListOptions(self.regression, self.regression2d, self.orientation)


class Original(Dataset, frozen=True, tag="original"):
    root: PathText
    train: ListFile
    val: ListFile
    test: ListFile

    def __post_init__(self) -> None:
        super().__post_init__()
        if not (self.train.file or self.val.file or self.test.file):
            raise ValueError("give a list as train.file, val.file or test.file")


class MeshScenes(Dataset, frozen=True, tag="mesh_scenes"):
    root: PathText


class SceneVolume(Options, frozen=True):
    encoding: Encoding
    grid: Grid
    centre: Point
    half: Size

    def __post_init__(self) -> None:
        _check_volume(self.grid)


class Tsdf(Options, frozen=True):
    method: Literal["exact", "dss2016"]
    scale: Annotated[float, Meta(gt=0, le=tsdf_options.MAX_SCALE)]
    dtype: Literal["float16", "float32"]
    encoding: Encoding
    grid: Grid
    padding: Annotated[float, Meta(ge=0)]
    synthetic_encoding: Encoding
    scene: SceneVolume

    def __post_init__(self) -> None:
        _check_volume(self.grid)
        if min(self.grid) <= 2 * self.padding:
            raise ValueError(f"padding {self.padding:g} leaves nothing of grid {list(self.grid)}")


class ProceduralCounts(Options, frozen=True):
    train: Count
    test: Count


class Meshes(Options, frozen=True):
    root: PathText | None
    up: Axis
    front: Axis
    procedural: ProceduralCounts
    views_per_mesh: PositiveCount
    heights_from: Literal["config", "train"]
    heights: dict[str, tuple[Length, Annotated[float, Meta(ge=0, le=100)]]]
    view: ViewOptions

    def __post_init__(self) -> None:
        if self.up[1] == self.front[1]:
            raise ValueError("up and front must be different axes")


class Lists(Options, frozen=True):
    regression: bool
    regression2d: bool
    orientation: bool


class Rois(Options, frozen=True):
    order: Literal["roi_align", "dss2016"]


class PointExport(Options, frozen=True):
    points: PositiveCount
    classes: _Classes | None
    labels: Literal["published", "complete"]

    def __post_init__(self) -> None:
        _check_classes(self.classes or ())

    def classes_for(self, dataset: Dataset) -> tuple[str, ...]:
        """The export's classes by label. Any that the user chose come before the benchmark's."""
        if self.classes:
            return self.classes
        is_benchmark = isinstance(dataset, SunRgbd) and dataset.classes == CLASSES
        return BENCHMARK_CLASSES if is_benchmark else dataset.classes


class Exports(Options, frozen=True):
    votenet: PointExport | None = None
    mmdet3d: PointExport | None = None
    marvin: bool = False
    coco: bool = False


class Config(Options, frozen=True):
    output: PathText
    seed: Seed
    device: Literal["auto", "cpu", "cuda"]
    on_error: Literal["fail", "skip"]
    check_disk: bool
    report: bool
    stages: Annotated[tuple[StageName, ...], Meta(min_length=1)]
    lists: Lists
    rois: Rois
    dataset: Demo | SunRgbd | Frames | Original | MeshScenes
    tsdf: Tsdf
    anchors: AnchorOptions
    proposals: ProposalOptions
    meshes: Meshes
    crops: CropOptions
    images: ImageOptions
    export: Exports
