"""The anchor grid, its non-empty anchors, and their overlaps and regressions."""

from collections.abc import Iterator

import numpy as np

from dss_core import boxes
from dss_core.arrays import Array
from dss_core.boxes import CENTRE
from dss_core.formats.anchor_bin import AnchorTargets
from dss_core.jit import kernel
from dss_core.targets import ignoring, regression
from dss_core.targets.options import AnchorOptions
from dss_core.targets.point_counts import PointCounts

MIN_REGRESSED_OVERLAP = 0.01


class AnchorGrid:
    """Anchor boxes on a regular grid. An index, uint8 [n, 4], picks some by type, x, y and z."""

    def __init__(self, options: AnchorOptions | None = None) -> None:
        self.options = options = (options or AnchorOptions()).checked()
        self.half_sizes = np.array(options.half_sizes)
        self.shape = (len(self.half_sizes), *options.shape)
        self._origins = np.tile(options.origin, (len(self.half_sizes), 1))
        if options.offset == "dss2016":
            odd = np.floor(self.half_sizes / options.step + 0.5) % 2
            self._origins = self._origins + options.step / 2 * (1 + odd)

    def axes(self, kind: int) -> list[Array]:
        """The world x, y and z of the centres of one type of anchor."""
        pairs = zip(self._origins[kind], self.options.shape, strict=True)
        return [origin + self.options.step * np.arange(size) for origin, size in pairs]

    def check(self, index: Array) -> None:
        if any(column.max(initial=0) >= n for column, n in zip(index.T, self.shape, strict=True)):
            raise ValueError(f"some anchors lie outside the grid of {self.shape}")

    def boxes(self, index: Array, room_angle: float) -> Array:
        """The anchors as float32 boxes [n, 15], canonical since the room angle is within 45°."""
        self.check(index)
        templates = boxes.upright((0, 0, 0), self.half_sizes, room_angle)
        return _place(np.ascontiguousarray(index), templates, self._origins, self.options.step)

    def count(self, counts: PointCounts, kind: int, half: Array) -> Array:
        """int32 [X, Y, Z]: the points in a box of `half` sizes about each anchor of one type."""
        xs, ys, zs = self.axes(kind)
        return counts.count(xs, ys, zs, half)

    def non_empty(self, counts: PointCounts) -> Array:
        """The index [n, 4], in file order, of the anchors whose central part is dense enough."""
        parts = []
        for kind, half in enumerate(self.half_sizes):
            fewest = self.options.min_density * half.prod() * (1 - 1e-9)
            parts.append(_places_of(self.count(counts, kind, half / 2) >= fewest, kind))
        return np.concatenate(parts)

    def targets(
        self, index: Array, room_angle: float, objects: Array | None, ignored: Array | None = None
    ) -> AnchorTargets:
        """Match anchors to `objects` [M, 15], those of listed classes; None if unlabelled.

        An anchor that lies on one of the `ignored` boxes has overlap NaN.
        """
        overlap = np.full(len(index), np.nan if objects is None else 0, np.float32)
        codes = np.zeros((len(index), 6), np.float32)
        if objects is not None and len(objects) and len(index):
            anchors = self.boxes(index, room_angle)
            objects = boxes.canonical(objects)
            iou = boxes.iou3d(anchors, objects)
            matched = iou.argmax(axis=1)
            overlap = iou[np.arange(len(iou)), matched]
            for row, claimant in self._claims(anchors, objects, iou):
                overlap[row] = self.options.claimed_overlap
                matched[row] = claimant
            rows = np.flatnonzero(overlap >= MIN_REGRESSED_OVERLAP)
            # NumPy is several times as fast along whole columns as along rows of three.
            near = np.asfortranarray(anchors.take(rows, axis=0))
            codes[rows] = regression.encode_ratios(near, objects.T.take(matched[rows], axis=1).T)
        if ignored is not None and len(ignored) and len(index):
            is_ignored = ignoring.on_ignored(self.boxes(index, room_angle), overlap, ignored)
            overlap[is_ignored] = np.nan
            codes[is_ignored] = 0
        return AnchorTargets(index, overlap, codes)

    def _claims(self, anchors: Array, objects: Array, iou: Array) -> Iterator[tuple[int, int]]:
        """Pairs of rows (anchor, object) that count as positives despite their overlap.

        An object whose best overlap is within `claim_range` claims the nearest of its best
        anchors, unless that anchor overlaps another object more.
        """
        low, high = np.array(self.options.claim_range, np.float32)
        for claimant, column in enumerate(iou.T):
            best = column.max()
            if low < best <= high:
                tied = np.flatnonzero(column >= best - 1e-6)
                offsets = anchors[tied, CENTRE].astype(float) - objects[claimant, CENTRE]
                distances = np.linalg.norm(offsets, axis=1)
                row = tied[np.argmax(distances <= distances.min() + 1e-6)]
                if iou[row].max() <= column[row]:
                    yield row, claimant


@kernel
def _places_of(chosen: Array, kind: int) -> Array:
    """The index [n, 4] of the `chosen` (bool [X, Y, Z]) anchors of one type."""
    index = np.empty((np.count_nonzero(chosen), 4), np.uint8)
    count = 0
    for x, y in np.ndindex(chosen.shape[:2]):
        for z in range(chosen.shape[2]):
            if chosen[x, y, z]:
                index[count, 0] = kind
                index[count, 1], index[count, 2], index[count, 3] = x, y, z
                count += 1
    return index


@kernel
def _place(index: Array, templates: Array, origins: Array, step: float) -> Array:
    placed = np.empty((len(index), 15), np.float32)
    for i in range(len(index)):
        kind = index[i, 0]
        for k in range(15):
            placed[i, k] = templates[kind, k]
        for axis in range(3):
            placed[i, 9 + axis] = origins[kind, axis] + step * index[i, 1 + axis]
    return placed
