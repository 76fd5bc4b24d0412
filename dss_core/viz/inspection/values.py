"""Inspecting files of plain values: arrays, images, and nested dicts and lists."""

import io
import pickle
from collections.abc import Iterable
from contextlib import suppress
from functools import partial
from pathlib import Path
from typing import Any

import numpy as np
from matplotlib.axes import Axes

from dss_core.arrays import Array
from dss_core.formats import images
from dss_core.viz.figures import axes_or_new
from dss_core.viz.inspection.description import Description


def describe_image(path: Path) -> Description:
    with suppress(ValueError):
        return describe_arrays("a 16-bit depth image", [("values", images.read_depth(path))])
    with suppress(ValueError):
        return describe_arrays("an 8-bit image", [("RGB", images.read_rgb(path))])
    raise ValueError("it is damaged, or not an image")


def describe_arrays(kind: str, named: Iterable[tuple[str, Array]]) -> Description:
    """Each array's type, shape and range. The picture shows the largest numeric one."""
    lines = [kind]
    numeric = []
    for name, array in named:
        line = f"{name}: {array.dtype} {list(array.shape)}"
        if array.size and array.dtype.kind in "buif":
            line += f", from {np.fmin.reduce(array, None):.5g} to {np.fmax.reduce(array, None):.5g}"
            numeric.append(array)
        lines.append(line)
    if not numeric:
        return Description(lines)
    return Description(lines, partial(_draw_array, max(numeric, key=np.size).squeeze()))


def _draw_array(array: Array) -> Axes:
    """As an image or a point cloud if it has the shape of one, or else as a histogram."""
    ax = axes_or_new(None)
    if array.ndim == 3 and len(array) == 3:  # B, G, R planes
        rgb = np.moveaxis(array[::-1], 0, -1).astype(float)
        ax.imshow((rgb - rgb.min()) / (np.ptp(rgb) or 1))
    elif array.shape[2:] == (3,) or (array.ndim == 2 and min(array.shape) > 15):
        ax.imshow(array)
    elif is_point_cloud(array):
        draw_points(array, ax)
    else:
        first_values = array.ravel()[: 10**6].astype(float)
        ax.hist(np.nan_to_num(first_values, posinf=0, neginf=0), 50)
    return ax


def is_point_cloud(array: Array) -> bool:
    """Whether it is [N, 6]: x, y, z, and then red, green and blue from 0 to 1."""
    return array.shape[1:] == (6,) and array[:, 3:].min() >= 0 and array[:, 3:].max() <= 1


def draw_points(points: Array, ax: Axes | None = None) -> Axes:
    """A point cloud [N, 6] from above."""
    ax = axes_or_new(ax)
    ax.scatter(points[:, 0], points[:, 1], s=1, c=points[:, 3:])
    return ax


def describe_nested(kind: str, value: Any) -> Description:
    """A line for each of the first keys at the top level."""
    entries = list(value.items())[:30] if isinstance(value, dict) else [("content", value)]
    return Description([kind, *(f"{key}: {_abridged(item)}" for key, item in entries)])


def _abridged(value: Any) -> str:
    if isinstance(value, dict):
        keys = ", ".join(map(str, value))
        return ("{" + keys + "}")[:100]
    if isinstance(value, list) or np.ndim(value):
        return f"{len(value):,} entries"
    return str(value)[:100]


class _PlainUnpickler(pickle.Unpickler):
    def find_class(self, module: str, name: str) -> Any:
        raise ValueError(f"it would run {module}.{name}; only plain data is unpickled")


def describe_pickle(path: Path) -> Description:
    try:
        value = _PlainUnpickler(io.BytesIO(path.read_bytes())).load()
    except (pickle.UnpicklingError, EOFError) as error:
        raise ValueError(f"not a whole pickle: {error}") from error
    return describe_nested("a pickle", value)
