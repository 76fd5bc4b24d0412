"""The options of a kind of volume, as one value."""

import itertools
import math
from collections.abc import Sequence
from dataclasses import dataclass, replace
from typing import Any, Self

import numpy as np

from dss_core.arrays import Array, ArrayOrTensor, is_tensor
from dss_core.boxes.algebra import check_boxes
from dss_core.scene import Scene
from dss_core.tsdf import crops, devices, options
from dss_core.tsdf.crops import Crop, Images
from dss_core.tsdf.prepared import PreparedScenes, encode_batch, prepare

_ROW_WORDS = 256  # crops are prepared end to end, each from the start of a row of this size
# On a GPU, large amounts are rounded up to this many rows (256 MB). Otherwise torch would keep one
# more block of memory for each batch that is larger than all before it.
_ROW_STEP = 2**18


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

    def crop(self, scene: Images, boxes: Array) -> Crop:
        """Read what the volumes of `boxes`, valid float32 [N, 15], need of `scene`."""
        return crops.crop(scene, boxes, self.method, self.encoding)

    def encode_crops(
        self,
        cropped: Sequence[Crop],
        boxes: Array,
        crop_index: Array,
        device: Any = None,
        threads: int = 1,
        out: ArrayOrTensor = None,
    ) -> ArrayOrTensor:
        """The volumes [N, *shape] of float32 `boxes` [N, 15], as an array or a tensor on a GPU.

        Box n must be one of those that `cropped[crop_index[n]]` was made for. On a GPU this is one
        upload, one launch for each step of preparing, and one launch to encode.
        """
        sizes = [math.ceil(crop.words / _ROW_WORDS) for crop in cropped]
        *rows, row_count = itertools.accumulate(sizes, initial=0)
        if row_count > _ROW_STEP and not devices.is_cpu(device):
            row_count = math.ceil(row_count / _ROW_STEP) * _ROW_STEP
        data = devices.empty((row_count, _ROW_WORDS), "int32", device)
        box_rows = np.array(rows, np.int64)[crop_index]
        boxes, box_rows = devices.prepare(data, cropped, rows, threads, (boxes, box_rows))
        encoding = options.encoding_number(self.encoding)
        settings = (self.grid, encoding, self.method, self.scale, self.dtype, threads)
        return devices.encode(data, boxes, box_rows, *settings, out)

    def __call__(
        self,
        scene: Images,
        boxes: ArrayOrTensor,
        device: Any = None,
        threads: int = 1,
        out: ArrayOrTensor = None,
    ) -> ArrayOrTensor:
        """The volumes [N, *shape] of `boxes` [N, 15]: an array, or a tensor on `device`.

        `out` is where to write them: a contiguous array, or for a GPU a tensor there.
        """
        boxes = check_boxes(boxes, np.float32)
        shape = (len(boxes), *self.shape)
        if out is not None and (out.shape != shape or options.dtype_name(out.dtype) != self.dtype):
            raise ValueError(f"out must be {self.dtype} {list(shape)}")
        cropped = [self.crop(scene, boxes)]
        crop_index = np.zeros(len(boxes), np.int64)
        volumes = self.encode_crops(cropped, boxes, crop_index, device, threads, out)
        if device is None or is_tensor(volumes):
            return volumes
        return devices.to_tensor(volumes, device)
