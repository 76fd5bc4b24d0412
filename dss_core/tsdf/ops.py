"""The encoder as the torch operator `torch.ops.dss.tsdf`. Importing this module registers it."""

from typing import Any, Sequence  # noqa: UP035 (torch 2.4 knows only this Sequence)

import numpy as np
import torch
from torch import Tensor

from dss_core.arrays import ArrayOrTensor
from dss_core.tsdf import devices, options


@torch.library.custom_op("dss::tsdf", mutates_args=(), device_types=("cpu", "cuda"))
def tsdf(
    scenes: Tensor,
    boxes: Tensor,
    scene_index: Tensor,
    grid: Sequence[int],
    encoding: int,
    method: str,
    scale: float,
    dtype: str,
    threads: int = 0,
) -> Tensor:
    """`encode_batch` on `PreparedScenes.data`, with all three tensors on one device."""
    settings = (grid, encoding, options.check_method(method), scale, dtype, threads)
    if scenes.is_cuda:
        boxes = boxes.float().contiguous()
        scene_index = scene_index.long().contiguous()
        return devices.encode(scenes, boxes, scene_index, *settings)
    box_array, index = devices.check_batch(len(scenes), boxes, scene_index)
    return torch.from_numpy(devices.encode(scenes.numpy(), box_array, index, *settings))


@tsdf.register_fake
def _shape_only(
    scenes: Tensor,
    boxes: Tensor,
    scene_index: Tensor,
    grid: Sequence[int],
    encoding: int,
    method: str,
    scale: float,
    dtype: str,
    threads: int = 0,
) -> Tensor:
    shape = (boxes.shape[0], options.channels(encoding), *grid)
    return scenes.new_empty(shape, dtype=getattr(torch, dtype))


def encode_on_device(
    scenes: Tensor, boxes: ArrayOrTensor, scene_index: ArrayOrTensor, settings: Sequence[Any]
) -> Tensor:
    """Call the operator, after moving boxes and scene numbers to the scenes' device."""
    if not isinstance(boxes, Tensor):
        boxes, scene_index = devices.check_batch(len(scenes), boxes, scene_index)
        if scenes.is_cuda:  # nothing traces arrays, and the operator's first call imports dynamo
            uploaded = [devices.upload(array, scenes.device) for array in (boxes, scene_index)]
            return devices.encode(scenes, uploaded[0], uploaded[1], *settings)
    boxes = _moved(boxes, scenes.device)
    scene_index = _moved(scene_index, scenes.device)
    if boxes.shape[1:] != (15,) or scene_index.shape != boxes.shape[:1]:
        raise ValueError("boxes must have shape [N, 15], and scene_index [N]")
    if scene_index.is_floating_point():
        raise ValueError("scene_index must hold integers")
    return torch.ops.dss.tsdf(scenes, boxes.detach(), scene_index, *settings)


def _moved(values: ArrayOrTensor, device: torch.device) -> Tensor:
    if not isinstance(values, Tensor):
        return devices.to_tensor(np.asarray(values), device)
    return values if values.device == device else devices.to_tensor(values, device)
