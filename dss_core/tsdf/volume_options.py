"""Which volumes a run has: of boxes, of whole scenes and of synthetic views."""

from collections.abc import Mapping
from typing import Any, NamedTuple

from dss_core.tsdf.encoder import Encoder


class VolumeOptions(NamedTuple):
    """The defaults are the original's, for its lists, which do not state them."""

    box: Encoder = Encoder()
    view: Encoder = Encoder(encoding="projective")
    padding: float = 3  # voxels of context around a box or a view's object
    scene: Encoder = Encoder((208, 208, 100), "directional_color")
    scene_centre: tuple[float, ...] = (0, 3, -0.25)  # metres
    scene_half: tuple[float, ...] = (2.6, 2.6, 1.25)

    @classmethod
    def of(cls, group: Mapping[str, Any]) -> "VolumeOptions":
        """From the `tsdf` group of a run's options."""
        box = Encoder(
            group["grid"], group["encoding"], group["method"], group["scale"], group["dtype"]
        )
        scene = group["scene"]
        return cls(
            box=box,
            view=box.updated(encoding=group["synthetic_encoding"]),
            padding=group["padding"],
            scene=box.updated(grid=scene["grid"], encoding=scene["encoding"]),
            scene_centre=tuple(scene["centre"]),
            scene_half=tuple(scene["half"]),
        )
