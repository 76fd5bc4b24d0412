"""Encoding boxes: in one scene, or in many at once."""

from collections.abc import Sequence
from typing import Any

import numpy as np

from dss_core.arrays import ArrayOrTensor, is_tensor
from dss_core.boxes.algebra import check_boxes
from dss_core.scene import Scene
from dss_core.tsdf import devices, options, probe
from dss_core.tsdf.prepared import PreparedScenes, prepare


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
    check_boxes(boxes)
    device = boxes.device if is_tensor(boxes) else None
    if not devices.is_cpu(device) and not probe.usable_or_warn(device):
        volumes = encode(scene, boxes.cpu(), grid, encoding, method, scale, dtype, threads=threads)
        return devices.to_tensor(volumes, device)
    prepared = prepare(scene, method, device, encoding=encoding, threads=threads)
    scene_index = np.zeros(len(boxes), np.int64)
    return encode_batch(prepared, boxes, scene_index, grid, encoding, scale, dtype, threads=threads)


def encode_batch(
    scenes: PreparedScenes,
    boxes: ArrayOrTensor,
    scene_index: ArrayOrTensor,
    grid: Sequence[int] = (30, 30, 30),
    encoding: str | int = "directional",
    scale: float = 100.0,
    dtype: Any = "float16",
    *,
    threads: int | None = None,
) -> ArrayOrTensor:
    """The volumes [N, channels, *grid] of `boxes` [N, 15], box n in scene `scene_index[n]`.

    The result is on the scenes' device: an array if they were prepared without one, else a
    tensor. On a GPU this is one launch that never waits for the device, so a box or index that
    is already there cannot be refused: if it is invalid, its volume is NaN. Works under
    `torch.compile`. The other arguments are `encode`'s.
    """
    number = options.encoding_number(encoding)
    has_search = scenes.searchable or options.is_projective(number)
    if not has_search or (options.has_color(number) and not scenes.colored):
        raise ValueError(f"these scenes were prepared for an encoding other than {encoding!r}")
    if threads is not None and threads < 1:
        raise ValueError(f"threads must be at least 1, not {threads}")
    settings = (
        options.check_grid(grid),
        number,
        scenes.method,
        options.check_scale(scale),
        options.dtype_name(dtype),
        threads or 0,
    )
    if is_tensor(scenes.data):
        from dss_core.tsdf import ops

        return ops.encode_on_device(scenes.data, boxes, scene_index, settings)
    if is_tensor(boxes):
        raise ValueError("tensors need scenes prepared on a device: tsdf.prepare(..., device=...)")
    boxes, scene_index = devices.check_batch(len(scenes), boxes, scene_index)
    return devices.encode(scenes.data, boxes, scene_index, *settings)
