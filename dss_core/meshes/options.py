"""The options of synthetic views. conf/meshes has the same defaults, and says what each means."""

from typing import Annotated, Literal

from msgspec import Meta

from dss_core.formats.limits import MAX_IMAGE_SIDE
from dss_core.options import Count, Length, Options, PositiveCount

Axis = Literal["+x", "-x", "+y", "-y", "+z", "-z"]
Pixels = Annotated[int, Meta(ge=16, le=MAX_IMAGE_SIDE)]
_Degrees = Annotated[float, Meta(ge=-89, le=89)]

# The mean and deviation of each class's height, in metres.
HEIGHTS = {
    "bathtub": (0.56, 0.08),
    "bed": (1.0, 0.2),
    "bookshelf": (1.6, 0.35),
    "box": (0.32, 0.12),
    "chair": (0.86, 0.1),
    "counter": (0.95, 0.12),
    "desk": (0.78, 0.08),
    "door": (2.05, 0.1),
    "dresser": (1.05, 0.22),
    "garbage_bin": (0.55, 0.15),
    "lamp": (0.85, 0.3),
    "monitor": (0.45, 0.08),
    "night_stand": (0.63, 0.09),
    "pillow": (0.32, 0.1),
    "sink": (0.4, 0.15),
    "sofa": (0.85, 0.09),
    "table": (0.72, 0.1),
    "tv": (0.62, 0.15),
    "toilet": (0.77, 0.08),
}


class ViewOptions(Options, frozen=True):
    image_size: tuple[Pixels, Pixels] = (480, 640)
    focal_length: Annotated[float, Meta(ge=1, le=1e5)] = 518.857901
    camera_height: Length = 1.0
    tilt: tuple[_Degrees, _Degrees] = (0.0, 5.0)
    distance: tuple[Length, Length] = (1.5, 5.0)
    sideways: Annotated[float, Meta(ge=0, le=10)] = 0.25
    background: Annotated[float, Meta(ge=0, le=65)] = 10.0
    min_pixels: Count = 500
    attempts: PositiveCount = 50

    def __post_init__(self) -> None:
        if self.tilt[0] > self.tilt[1] or self.distance[0] > self.distance[1]:
            raise ValueError("tilt and distance must each be [least, most]")
