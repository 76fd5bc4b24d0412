"""Writing an encoder's volumes as a Zarr array."""

import math
from collections.abc import Iterable
from typing import Any

from dss_core.arrays import Array, to_numpy
from dss_core.errors import StrPath
from dss_core.formats import volumes
from dss_core.scene import Scene
from dss_core.tsdf.encoder import Encoder

_BATCH_VALUES = 2**25  # bounds memory, however many boxes a scene has


def write(path: StrPath, encoder: Encoder, count: int, batches: Iterable[Array]) -> None:
    """Store `count` volumes that `encoder` made, which come in `batches`."""
    attributes = {"encoding": encoder.encoding, "method": encoder.method, "scale": encoder.scale}
    volumes.write(path, (count, *encoder.shape), encoder.dtype, batches, attributes)


def encode_and_write(
    path: StrPath, encoder: Encoder, scene: Scene, boxes: Array, device: Any = None
) -> None:
    """Store the volumes of `boxes` [N, 15], encoded on `device` or by one thread of the CPU."""
    prepared = encoder.prepare(scene, device)
    step = max(_BATCH_VALUES // math.prod(encoder.shape), 1)
    batches = (
        to_numpy(encoder.encode(prepared, boxes[start : start + step]))
        for start in range(0, len(boxes), step)
    )
    write(path, encoder, len(boxes), batches)
