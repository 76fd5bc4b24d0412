"""The options of a kind of volume, as one value."""

from collections.abc import Sequence
from dataclasses import dataclass, replace
from typing import Any, Self

import numpy as np

from dss_core.arrays import Array, ArrayOrTensor
from dss_core.scene import Scene
from dss_core.tsdf import options
from dss_core.tsdf.api import encode_batch
from dss_core.tsdf.prepared import PreparedScenes, prepare


@dataclass(frozen=True)
class Encoder:
    """The options of `tsdf.encode`, checked. Two that give the same volumes are equal."""

    grid: Sequence[int] = (30, 30, 30)
    encoding: str | int = "directional"
    method: str = "exact"
    scale: float = 100.0
    dtype: str = "float16"

    def __post_init__(self) -> None:
        checked = {
            "grid": tuple(options.check_grid(self.grid)),
            "encoding": options.encoding_number(self.encoding),
            "method": options.check_method(self.method),
            "scale": options.check_scale(self.scale),
            "dtype": options.dtype_name(self.dtype),
        }
        for name, value in checked.items():
            object.__setattr__(self, name, value)

    def updated(self, **changes: Any) -> Self:
        """A copy with those `changes` that are not None."""
        given = {name: value for name, value in changes.items() if value is not None}
        return replace(self, **given)

    @property
    def shape(self) -> tuple[int, ...]:
        """Of one volume: (channels, gx, gy, gz)."""
        return (options.channels(self.encoding), *self.grid)

    def prepare(self, scene: Scene, device: Any = None, threads: int = 1) -> PreparedScenes:
        """The scene on `device`, with what these volumes need, for several calls of `encode`."""
        return prepare(scene, self.method, device, encoding=self.encoding, threads=threads)

    def encode(self, scene: PreparedScenes, boxes: Array, threads: int = 1) -> ArrayOrTensor:
        """The volumes [N, *shape] of `boxes` [N, 15] in one prepared scene, on its device."""
        return encode_batch(
            scene,
            boxes,
            np.zeros(len(boxes), np.int64),
            self.grid,
            self.encoding,
            self.scale,
            self.dtype,
            threads=threads,
        )

    def __call__(
        self, scene: Scene, boxes: Array, device: Any = None, threads: int = 1
    ) -> ArrayOrTensor:
        """The volumes [N, *shape] of `boxes` [N, 15]: an array, or a tensor on `device`."""
        return self.encode(self.prepare(scene, device, threads), boxes, threads)
