"""Crops: the part of a scene that some boxes need, which is all that is read and prepared.

A box's volume depends only on the pixels that its voxels project to, and on the points within
0.1 m of them. For furniture that is about a quarter of the image.
"""

from typing import Any, Protocol

import numpy as np

from dss_core.arrays import Array
from dss_core.scene import Scene
from dss_core.tsdf import _native, options  # type: ignore[attr-defined]

_IMAGES_ONLY, _TREE, _CELLS = range(3)  # as Search in csrc/scene.h

Crop = Any  # _native.Crop; `words` is its size once it is prepared


class Images(Protocol):
    """A scene, or something that reads a scene's pixels only when asked for them."""

    K: Array
    R: Array
    height: int
    width: int

    def pixels(self, rows: slice, columns: slice) -> tuple[Array, Array | None]:
        """Depth [h, w] in float32 metres or uint16 millimetres, and uint8 RGB [h, w, 3] or None."""


def needs_index(method: str, encoding: str | int | None) -> bool:
    """Whether such volumes are made from a `Scene`'s cell index, and so from all of its image."""
    return _search(method, encoding) == _CELLS


def crop(scene: Images, boxes: Array | None, method: str, encoding: str | int | None) -> Crop:
    """What the volumes of `boxes`, valid float32 [N, 15], need of `scene`.

    With None for `boxes` or `encoding`, the crop serves any.
    """
    search = _search(method, encoding)
    (fx, _, cx), (_, fy, cy), _ = scene.K.tolist()
    camera = _native.camera(scene.height, scene.width, scene.R.ravel().tolist(), (fx, fy, cx, cy))
    index = None
    if search == _CELLS:
        assert isinstance(scene, Scene)
        index = (
            scene.index.dims,
            scene.index.origin.tolist(),
            scene.index.cell,
            *scene.index.runs(),
        )
    elif boxes is not None:
        camera = camera.narrowed(boxes, search == _TREE)

    window = camera.window
    rows = slice(window.top, window.top + window.height)
    columns = slice(window.left, window.left + window.width)
    depth, rgb = scene.pixels(rows, columns)
    if encoding is not None and not options.has_color(encoding):
        rgb = None
    depth_bytes = depth[..., None].view(np.uint8)
    return _native.Crop(camera, search, depth_bytes, rgb, index)


def _search(method: str, encoding: str | int | None) -> int:
    options.check_method(method)
    if encoding is not None and options.is_projective(encoding):
        return _IMAGES_ONLY
    return _CELLS if method == "dss2016" else _TREE
