"""Scenes with their search structures built, and encoding any boxes in them."""

from collections.abc import Iterable, Sequence
from dataclasses import dataclass
from typing import Any

from dss_core.arrays import ArrayOrTensor, is_tensor
from dss_core.scene import Scene
from dss_core.tsdf import crops, devices, options


@dataclass(frozen=True, eq=False)
class PreparedScenes:
    """What `prepare` returns. `data` has one int32 row per scene, in no lasting format."""

    data: ArrayOrTensor
    method: str
    searchable: bool  # false if only projective encodings can use it
    colored: bool  # false if only encodings without colour can

    def __len__(self) -> int:
        return len(self.data)


def prepare(
    scenes: Scene | Iterable[Scene],
    method: str = "exact",
    device: Any = None,
    *,
    encoding: str | int | None = None,
    threads: int | None = None,
) -> PreparedScenes:
    """Build the scenes' points and search structures on `device`, for `encode_batch`.

    Args:
        scenes: any number, of any sizes. Each takes about 30 bytes per pixel of the largest.
        method: "exact" or "dss2016".
        device: a torch device, to hold the result in a tensor; None holds it in a NumPy array.
        encoding: if given, leave out what this encoding does not need.
        threads: as for `encode`.
    """
    scenes = [scenes] if isinstance(scenes, Scene) else list(scenes)
    if not scenes:
        raise ValueError("there are no scenes to prepare")
    whole = [crops.crop(scene, None, method, encoding) for scene in scenes]
    words = max(crop.words for crop in whole)
    data = devices.empty((len(whole), words), "int32", device)
    devices.prepare(data, whole, range(len(whole)), threads or 0)
    if device is not None and not is_tensor(data):
        data = devices.to_tensor(data, "cpu")
    searchable = encoding is None or not options.is_projective(encoding)
    colored = encoding is None or options.has_color(encoding)
    return PreparedScenes(data, method, searchable, colored)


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
    `torch.compile`. The other arguments are `tsdf.encode`'s.
    """
    number = options.encoding_number(encoding)
    has_search = scenes.searchable or options.is_projective(number)
    if not has_search or (options.has_color(number) and not scenes.colored):
        raise ValueError(f"these scenes were prepared for an encoding other than {encoding!r}")
    settings = (
        options.check_grid(grid),
        number,
        scenes.method,
        options.check_scale(scale),
        options.dtype_name(dtype),
        options.check_threads(threads),
    )
    if is_tensor(scenes.data):
        from dss_core.tsdf import ops

        return ops.encode_on_device(scenes.data, boxes, scene_index, settings)
    if is_tensor(boxes):
        raise ValueError("tensors need scenes prepared on a device: tsdf.prepare(..., device=...)")
    boxes, scene_index = devices.check_batch(len(scenes), boxes, scene_index)
    return devices.encode(scenes.data, boxes, scene_index, *settings)
