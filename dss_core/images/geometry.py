"""Which part of an image each output shows. Scaling and cropping become one source rectangle."""

import math
from collections.abc import Sequence
from typing import NamedTuple

from dss_core.images.options import ImageOptions

DRAWS = 44  # uniform numbers that `choose` takes
# As shares of the room that the crop has: the centre, the corners, then the middles of the sides.
_VIEWS = [(0.5, 0.5), (0, 0), (0, 1), (1, 0), (1, 1), (0, 0.5), (1, 0.5), (0.5, 0), (0.5, 1)]


class Window(NamedTuple):
    """A rectangle in source pixels, with edges that need not be whole."""

    top: float
    left: float
    height: float
    width: float
    mirror: bool


def _whole(draw: float, least: int, most: int) -> int:
    """An integer from `least` to `most` inclusive, for a uniform `draw` in [0, 1)."""
    return least + int(draw * (most - least + 1))


def _inception(height: int, width: int, draws: Sequence[float]) -> tuple[int, int, int, int] | None:
    """Inception's random crop as (top, left, height, width), or None if ten attempts misfit."""
    for attempt in range(10):
        share, aspect, down, across = draws[4 * attempt : 4 * attempt + 4]
        area = math.ceil((0.08 + 0.92 * share) * height * width)
        aspect = 3 / 4 + 7 / 12 * aspect
        rows, columns = int(math.sqrt(area / aspect)), int(math.sqrt(area * aspect))
        if 1 <= rows <= height and 1 <= columns <= width:
            return _whole(down, 0, height - rows), _whole(across, 0, width - columns), rows, columns
    return None


def _scaled_size(o: ImageOptions, height: int, width: int, draw: float) -> tuple[int, int]:
    """The (height, width) that an image is scaled to before it is cropped."""
    if o.fixed_size:
        return o.fixed_size
    side = o.scale or o.min_size
    if span := o.random_scale or o.size_jitter:
        side = _whole(draw, *span)
    if side is None:
        if o.crop_size is None or (height >= o.crop_size[0] and width >= o.crop_size[1]):
            return height, width
        side = max(o.crop_size)
    short = min(height, width)
    size = (side, side) if o.warp else (height * side // short, width * side // short)
    only_enlarges = not (o.scale or o.size_jitter)
    return (height, width) if only_enlarges and side <= short else size


def choose(
    o: ImageOptions, height: int, width: int, draws: Sequence[float] | None
) -> tuple[list[Window], tuple[int, int]]:
    """The windows to cut from an image, and the (height, width) that each is scaled to.

    `draws` are DRAWS uniform numbers in training, and None for the fixed views of testing.
    """
    mirror = draws is not None and o.mirror and draws[40] < 0.5
    if draws is not None and o.inception and o.crop_size:
        part = _inception(height, width, draws)
        if part:
            return [Window(*part, mirror)], o.crop_size
    rows, columns = _scaled_size(o, height, width, 0 if draws is None else draws[41])
    crop = o.crop_size or (rows, columns)
    down, across = rows - crop[0], columns - crop[1]
    if draws is None:
        corners = [(int(y * down), int(x * across)) for y, x in _VIEWS[: o.test_views]]
    else:
        corners = [(_whole(draws[42], 0, down), _whole(draws[43], 0, across))]
    tall, wide = height / rows, width / columns
    windows = [
        Window(y * tall, x * wide, crop[0] * tall, crop[1] * wide, mirror) for y, x in corners
    ]
    return windows, crop
