"""Depth files of any camera, and whether their values are depth in the unit that was stated."""

from collections.abc import Sequence
from pathlib import Path

import numpy as np

from dss_core.arrays import Array
from dss_core.errors import DataError, Refusal, StrPath, reading
from dss_core.formats import exr, images, numeric
from dss_core.formats.limits import check_image_size
from dss_core.scans import glances
from dss_core.scans.glances import Glance
from dss_core.scene import percentile

UNITS = {"m": 1.0, "cm": 0.01, "mm": 0.001, "0.25mm": 0.00025, "0.2mm": 0.0002, "0.1mm": 0.0001}

_ROUGHEST = 0.15  # the usual step between neighbouring pixels, as a share of depth
_LEAST_SLOPED = 0.05  # of neighbouring pixels must differ, for the order of bytes to show
_JUMP = 3.5  # times, in median depth from one frame to those around it
_NEAREST_ORDINARY = 0.1  # metres, of a frame's median
_FARTHEST_ORDINARY = 5  # metres, of its nearest pixels


def read_values(path: StrPath) -> Array:
    """float32 [H, W] in the file's own unit; 0 where it marks depth as missing."""
    with reading(path):
        match Path(path).suffix.lower():
            case ".npy":
                values = numeric.read_npy(path)
            case ".exr":
                values = exr.read(path)
            case _:
                values = images.read_as_stored(path)
        values = values[..., 0] if values.shape[2:] == (1,) else values
        if values.ndim != 2 or values.dtype.kind not in "uif" or values.itemsize == 1:
            raise ValueError(
                f"depth must be [H, W] of 16-bit or wider values, not {values.dtype} {values.shape}"
            )
        check_image_size(*values.shape)
    missing = values == 65535 if values.dtype == np.uint16 else ~np.isfinite(values) | (values < 0)
    result = values.astype(np.float32)
    result[missing] = 0
    return result


def shape_of(path: StrPath) -> tuple[int, ...]:
    if Path(path).suffix.lower() in (".npy", ".exr"):
        return read_values(path).shape
    with reading(path):
        return images.claimed_size(Path(path).read_bytes())


def check_unit(
    paths: Sequence[StrPath], metres_per_value: float, typical: tuple[float, float]
) -> None:
    """Refuse values that are no depth, and a unit that puts their median outside `typical`."""
    medians = {}
    faults = {}
    for path in paths:
        try:
            values = read_values(path)
        except DataError:
            continue  # reported with its frame
        if values.any():
            medians[path] = percentile(values[values > 0], 50)
            if fault := _why_not_depth(values):
                faults[path] = fault
    if 2 * len(faults) > len(medians):
        raise DataError(*next(iter(faults.items())))
    if not medians:
        return
    path = sorted(medians, key=medians.__getitem__)[len(medians) // 2]
    metres = medians[path] * metres_per_value
    if typical[0] <= metres <= typical[1]:
        return
    advice = [
        f"dataset.depth_unit={unit} ({medians[path] * size:.3g} m)"
        for unit, size in UNITS.items()
        if typical[0] <= medians[path] * size <= typical[1]
    ]
    cause = f"its median depth would be {metres:.4g} m. "
    if advice:
        cause += (
            f"These units would fit, and the camera's manual says which is its: {', '.join(advice)}"
        )
    else:
        cause += "No usual unit would fit"
    if 0.02 < metres < typical[0]:
        cause += (
            f". If it is a close-up, say dataset.typical_depth=[{metres / 2:.2g},{typical[1]:g}]"
        )
    raise DataError(path, cause)


def _steps(values: Array) -> Array:
    """The differences between neighbouring pixels that both have a value, across and down."""
    found = []
    for plane in (values, values.T):
        before, after = plane[:, :-1], plane[:, 1:]
        found.append(np.abs(before - after)[(before > 0) & (after > 0)])
    return np.concatenate(found)


def _has_swapped_bytes(whole: Array, steps: Array) -> bool:
    """Whether uint16 values become a far smoother surface once their two bytes change places.

    `steps` are their `_steps` as they are.
    """
    changes = steps > 0
    if changes.sum() <= _LEAST_SLOPED * len(steps):
        return False  # flat patches, whose few edges tell nothing
    if not (whole & 255).any():
        return False  # coarse steps, which swapping only scales down
    swapped = _steps(whole.byteswap().astype(np.float32))
    return 4 * percentile(swapped[changes], 50) < percentile(steps[changes], 50)


def _why_not_depth(values: Array) -> str:
    steps = _steps(values)
    if not steps.any():
        return ""
    if values.max() <= 65535 and np.array_equal(values, np.rint(values)):
        whole = values.astype(np.uint16)
        if not (whole % 257).any():
            return "it is an 8-bit picture of depth saved with 16 bits, which has lost its scale"
        if _has_swapped_bytes(whole, steps):
            return "its values are no depth: the two bytes of each are swapped. Save it again"
    is_noise = percentile(steps, 50) > _ROUGHEST * values[values > 0].mean()
    return "its values are no depth: they are noise" if is_noise else ""


def check_one_unit(seen: dict[str, Glance], poses: dict[str, Array]) -> None:
    """Refuse a frame whose depth is several times that of the frames around it, where that cannot
    come of looking elsewhere. Both dicts are by depth file; `poses` may be empty."""
    paths = list(seen)
    for place, path in enumerate(paths):
        around = sorted(
            paths[max(place - 3, 0) : place] + paths[place + 1 : place + 4],
            key=lambda p: seen[p].median,
        )
        if not around:
            continue
        ratio = seen[path].median / seen[around[len(around) // 2]].median
        if 1 / _JUMP < ratio < _JUMP:
            continue
        small = seen[path].small
        nearest = percentile(small[small > 0].astype(np.float32), 5)
        is_extreme = seen[path].median < _NEAREST_ORDINARY or nearest > _FARTHEST_ORDINARY
        neighbours = [other for other in paths[max(place - 1, 0) : place + 2] if other != path]
        if is_extreme or any(_is_same_view(path, other, seen, poses) for other in neighbours):
            raise Refusal(
                f"{path}: its median depth is {seen[path].median:.3g} m, {ratio:.3g} times that of "
                f"the frames around it, such as {Path(around[0]).name}. One of them is in another "
                "unit: save it again, or leave it out with dataset.exclude"
            )


def _is_same_view(path: str, other: str, seen: dict[str, Glance], poses: dict[str, Array]) -> bool:
    """Whether two frames show the same thing, at depths that differ by a factor."""
    ratio = seen[path].median / seen[other].median
    if 1 / _JUMP < ratio < _JUMP:
        return False
    if poses:
        moved = np.linalg.norm(poses[path][:3, 3] - poses[other][:3, 3])
        is_parallel = poses[path][:3, 2] @ poses[other][:3, 2] > np.cos(np.radians(15))
        if is_parallel and moved < 0.3 * abs(seen[path].median - seen[other].median):
            return True
    # Any two views of a flat wall are alike but for a factor.
    small = seen[other].small.astype(np.float32)
    has_relief = percentile(small[small > 0], 95) > 1.4 * percentile(small[small > 0], 5)
    return has_relief and glances.likeness(seen[path], seen[other], ratio) > 0.4
