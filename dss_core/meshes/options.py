"""The options of synthetic views. conf/meshes has the same defaults, and says what each means."""

from typing import Annotated, Literal

from msgspec import Meta

from dss_core.formats.limits import MAX_IMAGE_SIDE
from dss_core.options import Count, Length, Options, PositiveCount

Axis = Literal["+x", "-x", "+y", "-y", "+z", "-z"]
Pixels = Annotated[int, Meta(ge=16, le=MAX_IMAGE_SIDE)]
_Degrees = Annotated[float, Meta(ge=-89, le=89)]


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
