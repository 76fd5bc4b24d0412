"""The schema of conf/: what each option may be. The defaults and their meanings are there."""

from typing import TYPE_CHECKING, Annotated, Literal

from msgspec import Meta

from dss_core.datasets.sunrgbd_listing import Splits
from dss_core.meshes.options import Axis, Pixels, ViewOptions
from dss_core.options import Count, Length, Options, Point, PositiveCount, Size
from dss_core.targets.options import AnchorOptions, ProposalOptions
from dss_core.tsdf import options as tsdf_options

MAX_VOXELS = 2**28  # of one volume
PATH_OPTIONS = ("output", "root", "folder", "file")  # by the last part of their names

Seed = Annotated[int, Meta(ge=0, le=2**63 - 1)]
PathText = Annotated[str, Meta(min_length=1)]
_Side = Annotated[int, Meta(ge=1, le=tsdf_options.MAX_GRID_SIDE)]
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
]


if TYPE_CHECKING:
    Encoding = str | int
else:
    Encoding = Literal[*tsdf_options.ENCODINGS, *tsdf_options.ENCODINGS.values()]


def _check_volume(grid: Grid) -> None:
    if grid[0] * grid[1] * grid[2] > MAX_VOXELS:
        raise ValueError(f"grid {list(grid)} is over the limit of {MAX_VOXELS:,} voxels")


class Dataset(Options, frozen=True, tag_field="kind"):
    classes: Annotated[tuple[str, ...], Meta(min_length=1, max_length=10_000)]

    def __post_init__(self) -> None:
        if len({name.strip().casefold() for name in self.classes}) < len(self.classes):
            raise ValueError("classes holds a name twice")


class Demo(Dataset, frozen=True, tag="demo"):
    size: PositiveCount
    seed: Seed
    image_size: tuple[Pixels, Pixels]


class SunRgbd(Dataset, frozen=True, tag="sunrgbd"):
    root: PathText
    splits: Splits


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
    heights: dict[str, tuple[Length, Annotated[float, Meta(ge=0, le=100)]]]
    view: ViewOptions

    def __post_init__(self) -> None:
        if self.up[1] == self.front[1]:
            raise ValueError("up and front must be different axes")


class Lists(Options, frozen=True):
    regression: bool
    regression2d: bool
    orientation: bool


class Config(Options, frozen=True):
    output: PathText
    seed: Seed
    device: Literal["auto", "cpu", "cuda"]
    on_error: Literal["fail", "skip"]
    stages: Annotated[tuple[StageName, ...], Meta(min_length=1)]
    lists: Lists
    dataset: Demo | SunRgbd
    tsdf: Tsdf
    anchors: AnchorOptions
    proposals: ProposalOptions
    meshes: Meshes
