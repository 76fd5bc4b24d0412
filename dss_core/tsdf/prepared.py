"""Scenes with their search structures built, ready on a device for any number of calls."""

from collections.abc import Iterable
from dataclasses import dataclass
from typing import Any

from dss_core.arrays import Array, ArrayOrTensor, is_tensor
from dss_core.scene import Scene
from dss_core.tsdf import _native, devices, options  # type: ignore[attr-defined]

_IMAGES_ONLY, _TREE, _CELLS = range(3)  # as Search in csrc/scene.h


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
    search = _CELLS if options.check_method(method) == "dss2016" else _TREE
    if encoding is not None and options.is_projective(encoding):
        search = _IMAGES_ONLY
    colored = encoding is None or options.has_color(encoding)

    plans = [_plan(scene, colored, search) for scene in scenes]
    data = devices.empty((len(scenes), max(p.words for p, _ in plans)), "int32", device)
    for row, scene, (layout, runs) in zip(data, scenes, plans, strict=True):
        inputs = (scene.depth, scene.rgb if colored else None, *runs)
        uploaded = [None if part is None else devices.upload(part, data.device) for part in inputs]
        devices.launch(
            _native.prepare, row, layout, *uploaded, threads or devices.default_threads()
        )
    if device is not None and not is_tensor(data):
        import torch

        data = torch.from_numpy(data)
    return PreparedScenes(data, method, search != _IMAGES_ONLY, colored)


def _plan(scene: Scene, colored: bool, search: int) -> tuple[Any, tuple[Array | None, ...]]:
    """Where the scene's arrays go in its row, and its cell index if that is searched."""
    (fx, _, cx), (_, fy, cy), _ = scene.K.tolist()
    camera = (scene.height, scene.width, scene.R.ravel().tolist(), (fx, fy, cx, cy))
    colored = colored and scene.rgb is not None
    if search != _CELLS:
        return _native.layout(*camera, colored, search, (0, 0, 0), (0, 0, 0), 0, 0, 0), (None,) * 3
    index = scene.index
    cells, _, members = runs = index.runs()
    grid = (index.dims, index.origin.tolist(), index.cell, len(cells), len(members))
    return _native.layout(*camera, colored, search, *grid), runs
