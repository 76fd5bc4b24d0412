"""Memory and launches on the CPU (through NumPy) and on a GPU (through torch)."""

import math
import os
import warnings
from collections.abc import Callable, Sequence
from typing import Any

import numpy as np

from dss_core.arrays import Array, ArrayOrTensor, is_tensor, to_numpy
from dss_core.boxes.algebra import check_boxes
from dss_core.tsdf import _native, options  # type: ignore[attr-defined]

_ALIGNMENT = 64


def gpu_count() -> int:
    """How many GPUs there are that both the extension and torch were built to use."""
    if _native.cuda_device_count() == 0:
        return 0
    import torch

    return torch.cuda.device_count()


def default_threads() -> int:
    """The cores that this process may use, or OMP_NUM_THREADS if that is fewer."""
    cores = len(os.sched_getaffinity(0)) if hasattr(os, "sched_getaffinity") else os.cpu_count()
    limit = os.environ.get("OMP_NUM_THREADS", "")
    return max(1, min(cores or 1, int(limit))) if limit.isdecimal() else cores or 1


def empty(shape: Sequence[int], dtype: str, device: Any) -> ArrayOrTensor:
    """An array if `device` is the CPU, else a tensor."""
    if str(device) != "cpu":
        import torch

        return torch.empty(tuple(shape), dtype=getattr(torch, dtype), device=device)
    # NumPy asks for huge pages, which makes the first write several times faster than torch's.
    size = math.prod(shape) * np.dtype(dtype).itemsize
    memory = np.empty(size + _ALIGNMENT, np.uint8)
    return np.ndarray(shape, dtype, memory, -memory.ctypes.data % _ALIGNMENT)


def upload(array: Array, device: Any) -> ArrayOrTensor:
    """`array` on `device`, without waiting for the work queued there."""
    if str(device) == "cpu":
        return array
    import torch

    with warnings.catch_warnings(action="ignore"):  # about a read-only array, which is only read
        return torch.from_numpy(array).to(device, non_blocking=True)


def launch(function: Callable[..., None], out: ArrayOrTensor, *arguments: Any) -> None:
    """Call a native function that fills `out`; on a GPU, in the caller's stream."""
    if not is_tensor(out):
        return function(out, *arguments, 0)
    import torch

    # As capsules, because torch's own DLPack export synchronises streams.
    capsules = [torch.utils.dlpack.to_dlpack(a) if is_tensor(a) else a for a in (out, *arguments)]
    with torch.cuda.device(out.device):
        function(*capsules, torch.cuda.current_stream().cuda_stream)


def check_batch(
    scene_count: int, boxes: ArrayOrTensor, scene_index: ArrayOrTensor
) -> tuple[Array, Array]:
    """Boxes and scene numbers on the host as float32 [N, 15] and int64 [N], if they are valid."""
    boxes, index = check_boxes(boxes, np.float32), to_numpy(scene_index)
    if index.shape != (len(boxes),) or (index.size and index.dtype.kind not in "iu"):
        raise ValueError(f"scene_index must be {len(boxes)} integers, one per box")
    if index.size and not 0 <= index.min() <= index.max() < scene_count:
        raise ValueError(f"scene_index must be from 0 to {scene_count - 1}")
    return boxes, index.astype(np.int64, copy=False)


def encode(
    data: ArrayOrTensor,
    boxes: ArrayOrTensor,
    scene_index: ArrayOrTensor,
    grid: Sequence[int],
    encoding: int,
    method: str,
    scale: float,
    dtype: str,
    threads: int,
) -> ArrayOrTensor:
    """Volumes from arrays, or from tensors on one GPU. 0 threads is the default."""
    out = empty((len(boxes), options.channels(encoding), *grid), dtype, data.device)
    if len(boxes):
        settings = (encoding, method == "dss2016", scale, threads or default_threads())
        launch(_native.encode, out, data, boxes, scene_index, *settings)
    return out
