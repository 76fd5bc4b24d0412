"""The classes of the point detectors' exports, and the size priors that those detectors need."""

from collections.abc import Sequence
from dataclasses import dataclass

import numpy as np

from dss_core.arrays import Array

# What results on SUN RGB-D are published for, by label from 0.
BENCHMARK_CLASSES = (
    "bed",
    "table",
    "sofa",
    "chair",
    "toilet",
    "desk",
    "dresser",
    "night_stand",
    "bookshelf",
    "bathtub",
)


@dataclass(frozen=True)
class ClassSizes:
    """Each list is by label, from 0."""

    names: list[str]
    means: list[list[float]]  # whole length (along the heading), width and height, in metres
    counts: list[int]  # of the objects that were measured

    @classmethod
    def of(cls, names: Sequence[str], labels: Array, sizes: Array) -> "ClassSizes":
        """From the training objects' labels [N] and whole sizes [N, 3].

        The detectors divide by these sizes, so a class without objects takes the mean of all
        objects, or a metre if there are none.
        """
        overall = sizes.mean(axis=0) if len(sizes) else np.ones(3)
        by_class = [sizes[labels == label] for label in range(len(names))]
        means = [own.mean(axis=0) if len(own) else overall for own in by_class]
        return cls(list(names), np.round(means, 6).tolist(), [len(own) for own in by_class])
