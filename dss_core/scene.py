"""A depth image with its camera, and the index of its points by 2 cm cell."""

from functools import cached_property

import numpy as np

from dss_core.arrays import Array, ArrayOrTensor, to_numpy
from dss_core.errors import StrPath, reading
from dss_core.formats import scene_bin
from dss_core.formats.limits import check_image_size
from dss_core.formats.scene_bin import CellIndex
from dss_core.geometry import camera

MAX_DEPTH = 8.0  # metres; a farther pixel is no surface point
CELL = 0.02
FARTHEST_STORED = 65.535
# Depth cameras see from about 40 cm, so in centimetres or less nearly all values exceed this.
_NEAR = 40.0
_LEAST_NEAR_SHARE = 0.02
_WILD_SHARE = 0.001


def check_depth(value: ArrayOrTensor) -> Array:
    """A copy of a depth image in metres, with 0 for NaN and 65.535 for anything farther."""
    depth = to_numpy(value)
    if depth.ndim != 2:
        raise ValueError(f"depth must have shape [height, width], not {list(depth.shape)}")
    if depth.dtype.kind != "f":
        raise ValueError(f"depth must be floating-point metres, not {depth.dtype}")
    check_image_size(*depth.shape)
    if _is_all_near(depth):
        return depth.copy()
    if not depth.min() >= 0:
        depth = np.where(np.isnan(depth) | np.isneginf(depth), 0, depth)
        if depth.min() < 0:
            raise ValueError("depth holds negative values; use 0 or NaN where it is missing")
    _check_unit(depth)
    return depth.clip(0, FARTHEST_STORED)


def _is_all_near(depth: Array) -> bool:
    """Whether `depth` is float32 from 0 to `_NEAR`, as most is. That takes one pass to see: such
    floats sort like their bits, and negative ones and NaN come after them."""
    if depth.dtype != np.float32:
        return False
    return bool(depth.view(np.uint32).max() <= np.float32(_NEAR).view(np.uint32))


def _check_unit(depth: Array) -> None:
    """Refuse an image with next to nothing nearby: its values cannot be metres."""
    near = np.count_nonzero((depth > 0) & (depth <= _NEAR))
    if near >= _LEAST_NEAR_SHARE * depth.size:
        return
    out_of_range = np.isinf(depth) | np.isclose(depth, FARTHEST_STORED)
    measured = depth[(depth > 0) & ~out_of_range]
    # A rendered background is one value, the farthest, and may fill most of the image.
    foreground = measured[measured < measured.max(initial=0)]
    if foreground.size > _WILD_SHARE * measured.size:
        measured = foreground
    if near < _LEAST_NEAR_SHARE * measured.size:
        raise ValueError(
            f"depth must be in metres, but its median is {percentile(measured, 50):g}; "
            "divide millimetres by 1000, or centimetres by 100"
        )


def to_millimetres(depth: Array) -> Array:
    """Float metres as the uint16 that files store."""
    return np.rint(depth * np.float32(1000)).astype(np.uint16)


def to_metres(millimetres: Array) -> Array:
    return millimetres.astype(np.float32, order="C") / np.float32(1000)


def _frozen(array: Array) -> Array:
    array.flags.writeable = False
    return array


class Scene:
    """One RGB-D frame. It keeps read-only copies of its arrays.

    Args:
        depth: float metres [H, W]; 0 or NaN where missing. Smaller units are refused.
        K: intrinsics [3, 3] for 1-based pixel centres (add 1 to OpenCV's cx and cy).
        R: rotation [3, 3] from the camera (x right, y forward, z up) to the world (z up).
        rgb: uint8 [H, W, 3], aligned with depth.
    """

    def __init__(
        self,
        depth: ArrayOrTensor,
        K: ArrayOrTensor,
        R: ArrayOrTensor,
        rgb: ArrayOrTensor | None = None,
    ) -> None:
        self.depth = _frozen(check_depth(depth).astype(np.float32, copy=False))
        self.K = _frozen(camera.check_intrinsics(K).astype(np.float32))
        self.R = _frozen(camera.check_rotation(R).astype(np.float32))
        self.height, self.width = self.depth.shape
        self.rgb = None if rgb is None else _frozen(to_numpy(rgb).copy())
        expected = (self.height, self.width, 3)
        if self.rgb is not None and (self.rgb.shape, self.rgb.dtype) != (expected, np.uint8):
            raise ValueError(
                f"rgb must be uint8 {list(expected)}, not {self.rgb.dtype} {list(self.rgb.shape)}"
            )

    def __repr__(self) -> str:
        return f"Scene({self.width}×{self.height}, {int(self.surface.sum())} surface points)"

    def pixels(self, rows: slice, columns: slice) -> tuple[Array, Array | None]:
        """Views of a window: its depth [h, w], and its colour [h, w, 3] or None."""
        return self.depth[rows, columns], None if self.rgb is None else self.rgb[rows, columns]

    @cached_property
    def surface(self) -> Array:
        """bool [H, W]: the pixels that are surface points."""
        return _frozen((self.depth > 0) & (self.depth <= MAX_DEPTH))

    @cached_property
    def xyz(self) -> Array:
        """float32 [3, H, W]: every pixel's world coordinates in metres."""
        rays = camera.rays(self.K, self.R, np.arange(self.width), np.arange(self.height))
        return _frozen(np.multiply(rays, self.depth, out=rays))

    @property
    def points(self) -> Array:
        """float32 [N, 3]: the surface points, row by row."""
        return np.stack([axis[self.surface] for axis in self.xyz], axis=1)

    @cached_property
    def index(self) -> CellIndex:
        """The surface points by cell; for a loaded scene, the index that its file holds."""
        return index_pixels(self, self.surface)

    def as_stored(self) -> "Scene":
        """The scene with its depth to the millimetre, as a `.bin` holds it."""
        stored = to_metres(to_millimetres(self.depth))
        if np.array_equal(stored, self.depth):
            return self
        return Scene(stored, self.K, self.R, self.rgb)

    def save(self, path: StrPath) -> None:
        """Write a scene `.bin`: depth to the millimetre, colour and the index, but not K and R."""
        scene_bin.write(path, to_millimetres(self.depth), self.rgb, self.as_stored().index)

    @classmethod
    def load(
        cls,
        path: StrPath,
        K: ArrayOrTensor,
        R: ArrayOrTensor,
        height: int,
        width: int,
        *,
        color: bool = True,
        index: bool = True,
    ) -> "Scene":
        """Read a scene `.bin`, given the camera and size that its list holds.

        It is faster without the `color` and the stored `index`, which only dss2016 searches.
        """
        with reading(path):
            file = scene_bin.Reader(path, height, width)
            millimetres, rgb = file.pixels(slice(None), slice(None), color)
            scene = cls(to_metres(millimetres), K, R, rgb)
            if index:
                scene.index = file.index()
        return scene


class StoredScene:
    """A scene `.bin` of which only windows are read. It takes `Scene.load`'s arguments."""

    def __init__(
        self, path: StrPath, K: Array, R: Array, height: int, width: int, *, color: bool
    ) -> None:
        with reading(path):
            self._file = scene_bin.Reader(path, height, width)
            self.K = camera.check_intrinsics(K).astype(np.float32)
            self.R = camera.check_rotation(R).astype(np.float32)
        self.height = int(height)
        self.width = int(width)
        self._path = path
        self._color = color

    def pixels(self, rows: slice, columns: slice) -> tuple[Array, Array | None]:
        """Of a window: uint16 millimetres [h, w], and uint8 RGB [h, w, 3] or None."""
        with reading(self._path):
            return self._file.pixels(rows, columns, self._color)


def check_surface(scene: Scene) -> None:
    if not scene.surface.any():
        raise ValueError(f"no valid depth: every pixel is missing or beyond {MAX_DEPTH:g} m")


def index_pixels(scene: Scene, chosen: Array) -> CellIndex:
    """Group the pixels in `chosen` (bool [H, W]) by the cell that their points lie in."""
    if not chosen.any():
        empty = np.zeros(0, np.uint32)
        return CellIndex((0, 0, 0), np.zeros(3, np.float32), CELL, empty, empty, empty)
    keys = np.zeros(np.count_nonzero(chosen), np.int64)
    origin = np.zeros(3, np.float32)
    dims = []
    for axis, plane in enumerate(scene.xyz):
        values = plane[chosen]
        origin[axis] = values.min()
        steps = ((values - origin[axis]) / np.float32(CELL)).astype(np.int32)
        dims.append(int(steps.max()) + 1)
        keys *= dims[-1]
        keys += steps
    scene_bin.check_dims(dims)
    numbers = np.arange(chosen.size, dtype=np.uint32).reshape(scene.width, scene.height).T
    # With the cell in the high half of a key and the pixel in the low half, one sort groups them.
    keys <<= 32
    keys |= numbers[chosen]
    keys.sort()
    members = keys.astype(np.uint32)
    cells = (keys >> 32).astype(np.uint32)
    edges = np.concatenate([[0], np.flatnonzero(cells[1:] != cells[:-1]) + 1, [len(keys)]])
    spans = np.stack([edges[:-1], edges[1:]], axis=1).astype(np.uint32).ravel() + 1
    return CellIndex(tuple(dims), origin, CELL, spans, cells[edges[:-1]], members)


def percentile(values: Array, percent: float) -> float:
    """The value of the nearest rank; several times faster than np.percentile's interpolation."""
    rank = round((len(values) - 1) * percent / 100)
    return float(np.partition(values, rank)[rank])


def trimmed_index(scene: Scene) -> CellIndex:
    """The index as the original cut it: without the highest 10% of the points, or the outer
    0.02% along each axis."""
    chosen = scene.surface.copy()
    if not chosen.any():
        return index_pixels(scene, chosen)
    for plane, top in zip(scene.xyz, (99.98, 99.98, 90), strict=True):
        values = plane[scene.surface]
        chosen &= (plane >= percentile(values, 0.02)) & (plane <= percentile(values, top))
    return index_pixels(scene, chosen)
