"""The two passes over an image: resampling its window, then all colour changes at once."""

import numpy as np

from dss_core.arrays import Array
from dss_core.images.lanes import blend
from dss_core.jit import inlined, kernel, reordering

_GREY = np.array([0.114, 0.587, 0.299])  # of B, G, R
# The principal components of ImageNet's colours (Krizhevsky et al. 2012) as rows B, G, R, times
# their eigenvalues, in grey levels.
_LIGHTING = (
    255
    * np.array([[-0.5836, -0.6948, 0.4203], [-0.5808, -0.0045, -0.8140], [-0.5675, 0.7192, 0.4009]])
    * np.array([0.2175, 0.0188, 0.0045])
)
COLOR_DRAWS = 16


@kernel
def _overlaps(start: float, length: float, count: int, size: int) -> tuple[Array, Array]:
    """The area filter that resamples a span of an axis of `size` pixels to `count` pixels.

    Returns each output's first source pixel [count], and the weights [count, taps] from there on.
    """
    step = length / count
    taps = min(int(np.ceil(step - 1e-9)) + 1, size)
    firsts = np.empty(count, np.int64)
    weights = np.empty((count, taps), np.float32)
    for i in range(count):
        low, high = start + i * step, min(start + (i + 1) * step, size)
        firsts[i] = min(int(low), size - taps)
        for tap in range(taps):
            pixel = firsts[i] + tap
            weights[i, tap] = max(min(high, pixel + 1) - max(low, pixel), 0) / (high - low)
    return firsts, weights


@kernel
def resample(
    source: Array, top: float, left: float, height: float, width: float, mirror: bool, out: Array
) -> None:
    """Fill float32 `out` [C, h, w] with the mean of `source` [H, W, C] over each of its pixels.

    Means of uint8 are rounded to whole levels, as OpenCV's INTER_AREA gives them.
    """
    channels, rows, columns = out.shape
    first_rows, row_weights = _overlaps(top, height, rows, source.shape[0])
    first_columns, weights = _overlaps(left, width, columns, source.shape[1])
    taps = weights.shape[1]
    start = first_columns[0] * channels
    offsets = (first_columns * channels - start).astype(np.uint32)
    line = np.zeros(offsets[-1] + taps * channels + 1, np.float32)[:-1]  # blend reads one more
    if mirror:
        offsets = offsets[::-1].copy()
        weights = weights[::-1].copy()
    flat = source.reshape(source.shape[0], -1)
    for y in range(rows):
        line[:] = 0
        for tap in range(row_weights.shape[1]):
            weight = row_weights[y, tap]
            pixels = flat[first_rows[y] + tap, start : start + len(line)]
            if weight > 0:
                for i in range(len(line)):
                    line[i] += weight * np.float32(pixels[i])
        if channels == 3 and taps == 2:
            _three_channels(line, offsets, weights, 2, out[0, y], out[1, y], out[2, y])
        elif channels == 3 and taps == 3:
            _three_channels(line, offsets, weights, 3, out[0, y], out[1, y], out[2, y])
        elif channels == 3:
            _three_channels(line, offsets, weights, taps, out[0, y], out[1, y], out[2, y])
        else:
            for x in range(columns):
                out[0, y, x] = 0
                for tap in range(taps):
                    out[0, y, x] += weights[x, tap] * line[offsets[x] + tap]
    if source.itemsize == 1:
        values = out.reshape(-1)
        for i in range(len(values)):
            values[i] = np.rint(values[i])


@inlined
def _three_channels(
    line: Array, offsets: Array, weights: Array, taps: int, b: Array, g: Array, r: Array
) -> None:
    """Resample one BGR line into three planes. A constant `taps` unrolls the inner loop."""
    for x in range(len(offsets)):
        total = (np.float32(0), np.float32(0), np.float32(0), np.float32(0))
        for tap in range(taps):
            total = blend(line, offsets[x] + 3 * tap, weights[x, tap], total)  # type: ignore[call-arg]
        b[x], g[x], r[x] = total[0], total[1], total[2]


@reordering
def _mean(values: Array) -> float:
    total = 0.0
    for i in range(len(values)):
        total += values[i]
    return total / len(values)


@kernel
def color_change(planes: Array, amounts: Array, draws: Array) -> Array:
    """The affine colour map [C, C + 1] of random jitter, lighting and a colour bump.

    `amounts` are those of saturation, brightness, contrast, lighting and the bump; `draws` are
    COLOR_DRAWS uniform numbers. Every one of these changes is affine, so they compose.
    """
    channels = len(planes)
    change = np.eye(channels, channels + 1)
    for step in np.argsort(draws[:3]):
        if amounts[step] == 0:
            continue
        alpha = 1 + amounts[step] * (2 * draws[3 + step] - 1)
        grey = _GREY[0] * change[0] + _GREY[1] * change[1] + _GREY[2] * change[2]
        change *= alpha
        if step == 0:
            change += (1 - alpha) * grey
        elif step == 2:
            level = grey[3]
            for c in range(3):
                level += grey[c] * _mean(planes[c].reshape(-1))
            change[:, 3] += (1 - alpha) * level
    if amounts[3]:
        for j in range(3):
            normal = np.sqrt(-2 * np.log(1 - draws[6 + j])) * np.cos(2 * np.pi * draws[9 + j])
            change[:, 3] += amounts[3] * normal * _LIGHTING[:, j]
    change[:, channels] += amounts[4] * (2 * draws[12 : 12 + channels] - 1)
    return change


@kernel
def finish(
    planes: Array, change: Array, vignette: float, mean: Array, gain: Array, out: Array
) -> None:
    """Apply the colour map, the vignette and normalisation to `planes` [C, h, w].

    out[c] = (change[c] · pixel × shade - mean[c]) × gain[c], where `mean` is [C, h or 1, w], and
    the shade falls from 1 at the centre to 1 - `vignette` in the corners.
    """
    channels, rows, columns = planes.shape
    across = (np.linspace(-1, 1, columns) ** 2 * (vignette / 2)).astype(np.float32)
    down = (1 - np.linspace(-1, 1, rows) ** 2 * (vignette / 2)).astype(np.float32)
    for c in range(channels):
        m = change[c].astype(np.float32)
        factor = np.float32(gain[c])
        last = channels - 1
        # A grey image is read as three equal planes, of which two have no weight.
        m0, m1, m2 = m[0], m[1] * np.float32(last > 0), m[last] * np.float32(last > 0)
        offset = m[channels]
        for y in range(rows):
            first, second, third = planes[0, y], planes[last // 2, y], planes[last, y]
            target = out[c, y]
            means = mean[c, y % mean.shape[1]]
            shade = down[y]
            for x in range(columns):
                level = m0 * first[x] + m1 * second[x] + m2 * third[x] + offset
                target[x] = (level * (shade - across[x]) - means[x]) * factor
