"""Memory and launches on the CPU (through NumPy) and on a GPU (through torch)."""

import math
import os
from collections.abc import Callable, Iterable, Sequence
from typing import Any

import numpy as np

from dss_core.arrays import Array, ArrayOrTensor, is_tensor, to_numpy
from dss_core.boxes.algebra import check_boxes
from dss_core.tsdf import _native, options  # type: ignore[attr-defined]

_ALIGNMENT = 64


def gpu_count() -> int:
    """How many GPUs torch lists, or 0 if the extension was built without CUDA.

    This does not start CUDA, so the process can still fork. `probe.problem` tries a GPU.
    """
    if not _native.with_cuda:
        return 0
    import torch

    return torch.cuda.device_count()


def core_count() -> int:
    """The cores that this process may use."""
    return len(os.sched_getaffinity(0)) if hasattr(os, "sched_getaffinity") else os.cpu_count() or 1


def default_threads() -> int:
    """The cores that this process may use, or OMP_NUM_THREADS if that is fewer."""
    limit = os.environ.get("OMP_NUM_THREADS", "")
    return max(1, min(core_count(), int(limit))) if limit.isdecimal() else core_count()


def is_cpu(device: Any) -> bool:
    """Whether `device` is None or names the CPU. A number is a GPU, as in torch."""
    return device is None or str(device).partition(":")[0] == "cpu"


def torch_device(device: Any) -> Any:
    import torch

    if is_cpu(device):
        return torch.device("cpu")
    return torch.device("cuda", device) if isinstance(device, int) else torch.device(device)


def empty(shape: Sequence[int], dtype: str, device: Any) -> ArrayOrTensor:
    """An array if `device` is the CPU, else a tensor."""
    if not is_cpu(device):
        import torch

        return torch.empty(tuple(shape), dtype=getattr(torch, dtype), device=torch_device(device))
    # NumPy asks for huge pages, which makes the first write several times faster than torch's.
    size = math.prod(shape) * np.dtype(dtype).itemsize
    memory = np.empty(size + _ALIGNMENT, np.uint8)
    return np.ndarray(shape, dtype, memory, -memory.ctypes.data % _ALIGNMENT)


def upload(array: Array, device: Any) -> ArrayOrTensor:
    """`array` itself for the CPU, else a tensor on `device`."""
    return array if is_cpu(device) else to_tensor(array, device)


def to_tensor(values: ArrayOrTensor, device: Any) -> Any:
    """A tensor on `device`. A copy to a GPU does not wait for the work that is queued there."""
    import torch

    device = torch_device(device)
    if is_tensor(values) and not values.is_cpu:
        return values.to(device)
    if device.type != "cuda":
        # torch cannot promise to leave a read-only array alone, and warns.
        shareable = values if is_tensor(values) else np.require(values, requirements="W")
        return torch.as_tensor(shareable).to(device)
    # Only a copy from page-locked memory runs beside the CPU.
    dtype = values.dtype if is_tensor(values) else getattr(torch, values.dtype.name)
    staged = torch.empty(values.shape, dtype=dtype, pin_memory=True)
    if is_tensor(values):
        staged.copy_(values)
    else:
        staged.numpy()[...] = values
    return staged.to(device, non_blocking=True)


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
    boxes = check_boxes(boxes, np.float32)
    index = to_numpy(scene_index)
    if index.shape != (len(boxes),) or (index.size and index.dtype.kind not in "iu"):
        raise ValueError(f"scene_index must be {len(boxes)} integers, one per box")
    if index.size and not 0 <= index.min() <= index.max() < scene_count:
        raise ValueError(f"scene_index must be from 0 to {scene_count - 1}")
    return boxes, index.astype(np.int64, copy=False)


def prepare(
    data: ArrayOrTensor,
    crops: Sequence[Any],
    rows: Iterable[int],
    threads: int,
    others: Sequence[Array] = (),
) -> list[ArrayOrTensor]:
    """Prepare each of `crops` in `data`, from the start of its row on. 0 threads is the default.

    On a GPU this is one upload, and one launch for each step. The arrays in `others` go in
    the same upload, and are returned on `data`'s device.
    """
    starts = [row * data.shape[1] for row in rows]
    threads = threads or default_threads()
    if not is_tensor(data):
        launch(_native.prepare, data, None, crops, starts, threads)
        return list(others)
    import torch

    size = _native.packed_bytes(crops)
    places = []
    for array in others:
        places.append(slice(size, size + array.nbytes))
        size += math.ceil(array.nbytes / _ALIGNMENT) * _ALIGNMENT
    staged = torch.empty(size, dtype=torch.uint8, pin_memory=True)
    _native.pack(staged.numpy(), crops, starts, threads)
    for array, place in zip(others, places, strict=True):
        staged.numpy()[place] = array.ravel().view(np.uint8)

    packed = staged.to(data.device, non_blocking=True)
    launch(_native.prepare, data, packed, crops, starts, threads)
    return [
        packed[place].view(getattr(torch, array.dtype.name)).view(array.shape)
        for array, place in zip(others, places, strict=True)
    ]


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
    out: ArrayOrTensor = None,
) -> ArrayOrTensor:
    """Volumes from arrays, or from tensors on one GPU. 0 threads is the default."""
    if out is None:
        out = empty((len(boxes), options.channels(encoding), *grid), dtype, data.device)
    if len(boxes):
        settings = (encoding, method == "dss2016", scale, threads or default_threads())
        launch(_native.encode, out, data, boxes, scene_index, *settings)
    return out
