"""Anchor sizes that suit a data set's boxes."""

import numpy as np

from dss_core import seeds
from dss_core.arrays import Array

_SQUARE = 1.25  # a footprint with a greater ratio of sides is also used turned by 90°


def size_iou(a: Array, b: Array) -> Array:
    """[N, M]: the IoU of boxes of half sizes [N, 3] and [M, 3] with one centre and one angle."""
    shared = np.minimum(a[:, None], b).prod(axis=2)
    return shared / (a.prod(axis=1)[:, None] + b.prod(axis=1) - shared)


def fit(half_sizes: Array, clusters: int, seed: int = 0) -> tuple[tuple[float, float, float], ...]:
    """Cluster half sizes [N, 3] by IoU. Each oblong cluster gives two anchors, one turned."""
    if not len(half_sizes):
        raise ValueError("there are no boxes to fit anchors to")
    long_side_first = np.sort(half_sizes[:, :2], axis=1)[:, ::-1]
    sizes = np.column_stack([long_side_first, half_sizes[:, 2]]).astype(float)
    sizes = sizes[np.lexsort(sizes.T)]
    rng = seeds.generator(seed, "anchors")
    trials = [_k_means(sizes, clusters, rng) for _ in range(5)]
    centres = max(trials, key=lambda trial: size_iou(sizes, trial).max(axis=1).mean())
    anchors = []
    for long, short, height in centres[np.argsort(centres.prod(axis=1))].clip(0.01, 100):
        side = np.sqrt(long * short)
        sides = [(long, short), (short, long)] if long > _SQUARE * short else [(side, side)]
        anchors += [
            (round(float(x), 3), round(float(y), 3), round(float(height), 3)) for x, y in sides
        ]
    return tuple(dict.fromkeys(anchors))


def _k_means(sizes: Array, clusters: int, rng: np.random.Generator) -> Array:
    """Up to `clusters` median sizes [K, 3], by k-means++ with 1 - IoU as the distance."""
    centres = sizes[[rng.integers(len(sizes))]]
    while len(centres) < clusters:
        weights = (1 - size_iou(sizes, centres).max(axis=1)) ** 2
        if weights.sum() < 1e-12:
            break
        centres = np.vstack([centres, rng.choice(sizes, p=weights / weights.sum())])
    for _ in range(30):
        nearest = size_iou(sizes, centres).argmax(axis=1)
        previous = centres
        centres = np.array([np.median(sizes[nearest == i], axis=0) for i in np.unique(nearest)])
        if np.array_equal(centres, previous):
            break
    return centres
