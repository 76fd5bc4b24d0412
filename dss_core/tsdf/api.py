"""Encoding the boxes of one scene."""

from collections.abc import Sequence
from typing import Any

from dss_core.arrays import ArrayOrTensor, is_tensor
from dss_core.scene import Scene
from dss_core.tsdf import devices, options, probe
from dss_core.tsdf.encoder import Encoder


def encode(
    scene: Scene,
    boxes: ArrayOrTensor,
    grid: Sequence[int] = (30, 30, 30),
    encoding: str | int = "directional",
    method: str = "exact",
    scale: float = 100.0,
    dtype: Any = "float16",
    *,
    threads: int | None = None,
) -> ArrayOrTensor:
    """The volumes [N, channels, *grid] of `boxes` [N, 15], taken as given (see `boxes.pad`).

    An array gives an array. A tensor gives a tensor on its device, computed there if it can be.

    Args:
        grid: voxels along the boxes' three basis rows.
        encoding: a name or number from `ENCODINGS`. A scene without colour is black.
        method: "exact", or "dss2016" for the numbers of the original's kernels.
        scale: multiplies the distance channels, which are in metres before it.
        dtype: float16 or float32.
        threads: on the CPU; by default one per core, at most OMP_NUM_THREADS.
    """
    encoder = Encoder(grid, encoding, method, scale, dtype)
    threads = options.check_threads(threads)
    if not is_tensor(boxes):
        return encoder(scene, boxes, None, threads)
    if devices.is_cpu(boxes.device) or probe.usable_or_warn(boxes.device):
        return encoder(scene, boxes, boxes.device, threads)
    return devices.to_tensor(encoder(scene, boxes, None, threads), boxes.device)
