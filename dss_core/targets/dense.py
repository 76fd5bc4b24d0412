"""The RPN's dense targets: anchor files laid out on the grid, per size group."""

from collections.abc import Sequence
from dataclasses import dataclass

import numpy as np

from dss_core.arrays import Allocate, Array
from dss_core.formats.anchor_bin import AnchorTargets

_SMALL = 0.064  # m³; the original's small anchors are up to 0.05, and its others from 0.0875
_CHANNELS = {"label": 1, "label_weights": 2, "regression": 6, "regression_weights": 6}


def size_groups(half_sizes: Array) -> list[int]:
    """Per anchor type: 1 for small ones if there are larger ones too, else 0."""
    small = 8 * np.prod(half_sizes, axis=1) < _SMALL
    return (small & ~small.all()).astype(int).tolist()


@dataclass(frozen=True)
class DenseTargets:
    """Lays out scenes' anchors as the label, regression and weight maps of an RPN batch.

    Args:
        shape: of the grid, (types, X, Y, Z).
        groups: each type's size group, from 0.
        positive_overlap: per group, the least overlap of a positive.
        negative_overlap: anchors with a lower overlap are negatives.
        samples: max(samples - positives, positives) negatives are drawn per scene.
    """

    shape: tuple[int, ...]
    groups: Sequence[int]
    positive_overlap: Sequence[float]
    negative_overlap: float
    samples: int
    pos_weight: float
    neg_weight: float
    regression_weights: Array

    def __post_init__(self) -> None:
        if len(self.groups) != self.shape[0] or set(self.groups) != set(range(self.count)):
            raise ValueError(f"groups must give each of {self.shape[0]} anchors a group 0, 1, ...")
        if (
            len(self.positive_overlap) != self.count
            or min(self.positive_overlap) < self.negative_overlap
        ):
            raise ValueError(
                f"positive_overlap must be {self.count} numbers, from negative_overlap up"
            )

    @property
    def count(self) -> int:
        return max(self.groups) + 1

    def empty(self, scenes: int, zeros: Allocate = np.zeros) -> dict[str, Array]:
        """A batch of zeros: [scenes, channels, A, X, Y, Z] for each map and size group."""
        batch = {}
        for group in range(self.count):
            grid = (list(self.groups).count(group), *self.shape[1:])
            for name, channels in _CHANNELS.items():
                batch[f"{name}_{group}"] = zeros((scenes, channels, *grid), np.float32)
            batch[f"non_empty_{group}"] = zeros((scenes, 1, *grid), bool)
        return batch

    def places(self, index: Array) -> list[tuple[Array, Array]]:
        """Per group: the rows of `index` in it, and their flat places in its [A, X, Y, Z] grid."""
        groups = np.array(self.groups)
        kinds = index[:, 0]
        found = []
        for group in range(self.count):
            rows = np.flatnonzero((groups == group)[kinds])
            within = (np.cumsum(groups == group) - 1)[kinds[rows]]
            found.append((rows, np.ravel_multi_index((within, *index[rows, 1:].T), self.shape)))
        return found

    def fill(
        self, batch: dict[str, Array], scene: int, anchors: AnchorTargets, rng: np.random.Generator
    ) -> None:
        """Write one scene's targets into row `scene` of a batch from `empty`."""
        thresholds = np.array(self.positive_overlap, np.float32)[list(self.groups)]
        positive = anchors.overlap >= thresholds[anchors.index[:, 0]]
        negatives = np.flatnonzero(anchors.overlap < np.float32(self.negative_overlap))
        count = int(positive.sum())
        wanted = max(self.samples - count, count)
        chosen = rng.choice(negatives, min(wanted, len(negatives)), replace=False)
        drawn = np.zeros_like(positive)
        drawn[chosen] = True
        for group, (rows, places) in enumerate(self.places(anchors.index)):
            maps = {name: batch[f"{name}_{group}"][scene] for name in (*_CHANNELS, "non_empty")}
            flat = {name: array.reshape(len(array), -1) for name, array in maps.items()}
            hits = places[positive[rows]]
            flat["non_empty"][:, places] = True
            flat["label"][:, hits] = 1
            flat["label_weights"][:, hits] = self.pos_weight
            flat["label_weights"][:, places[drawn[rows]]] = self.neg_weight
            flat["regression"][:, hits] = anchors.regression[rows[positive[rows]]].T
            flat["regression_weights"][:, hits] = self.regression_weights[:, None]
