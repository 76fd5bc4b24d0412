"""Decoding the second stage, and scoring proposals and detections against a run's objects."""

from collections.abc import Iterable, Mapping
from dataclasses import dataclass
from typing import NamedTuple

import numpy as np

from dss_core import boxes
from dss_core.arrays import Array, ArrayOrTensor, like, to_numpy
from dss_core.errors import StrPath
from dss_core.runs import Run
from dss_core.targets import regression
from dss_core.targets.tables import PROPOSAL


class Detections(NamedTuple):
    """Those of one scene."""

    boxes: ArrayOrTensor  # [N, 15]
    labels: ArrayOrTensor  # [N]
    scores: ArrayOrTensor  # [N]


@dataclass(frozen=True)
class Scores:
    """Each dict is by class name, for the classes that have objects."""

    recall: float  # the share of all objects that some box reaches
    mean_best_iou: float
    class_recall: dict[str, float]
    average_precision: dict[str, float]  # empty for proposals

    @property
    def mean_average_precision(self) -> float:
        return float(np.mean([*self.average_precision.values()]))


def refine(
    run: StrPath | Run, proposals: ArrayOrTensor, labels: ArrayOrTensor, codes: ArrayOrTensor
) -> ArrayOrTensor:
    """Apply the object network's regression [N, 6·C], in the slots of `labels` [N], to a batch's
    "box" [N, 15]. Background boxes stay as they are."""
    run = Run.of(run)
    chosen, sources = to_numpy(labels, np.int64), to_numpy(proposals, np.float32)
    slots = to_numpy(codes, np.float32).reshape(len(chosen), len(run.manifest.classes), 6)
    metres = run.standardiser.restore("regression", slots[np.arange(len(chosen)), chosen], chosen)
    return like(regression.decode_differences(sources, metres * (chosen > 0)[:, None]), proposals)


def suppress(detections: Detections, threshold: float = 0.1) -> Detections:
    """Non-maximum suppression within each class. Background is dropped."""
    found, labels, scores = map(to_numpy, detections)
    kept = [np.zeros(0, np.int64)]
    for label in np.unique(labels[labels > 0]):
        rows = np.flatnonzero(labels == label)
        kept.append(rows[boxes.nms(found[rows], scores[rows], threshold)])
    rows = np.concatenate(kept)
    return Detections(*(like(array[rows], detections.boxes) for array in (found, labels, scores)))


def best_ious(found: ArrayOrTensor, objects: ArrayOrTensor) -> Array:
    """[M]: each object's best IoU with any of the boxes `found`."""
    return to_numpy(boxes.iou3d(found, objects)).max(axis=0, initial=0)


def average_precision(scenes: Iterable[tuple[Array, Array, Array]], iou: float = 0.25) -> float:
    """PASCAL VOC's area under the precision envelope, from each scene's (boxes, scores, objects)
    of one class. A box is right if it is the first to reach its best object.

    Without objects it is NaN.
    """
    scores, right, total = [np.zeros(0)], [np.zeros(0, bool)], 0
    for found, confidence, objects in scenes:
        order, hits = (
            np.argsort(-confidence.astype(float), kind="stable"),
            np.zeros(len(found), bool),
        )
        if len(objects) and len(found):
            overlaps = boxes.iou3d(found[order], objects)
            reaching = np.flatnonzero(overlaps.max(axis=1) >= np.float32(iou))
            hits[reaching[np.unique(overlaps[reaching].argmax(axis=1), return_index=True)[1]]] = (
                True
            )
        scores.append(confidence[order])
        right.append(hits)
        total += len(objects)
    ranked = np.concatenate(right)[np.argsort(-np.concatenate(scores), kind="stable")]
    precision = np.cumsum(ranked) / np.arange(1, len(ranked) + 1)
    envelope = np.maximum.accumulate(precision[::-1])[::-1]
    return float(envelope[ranked].sum() / total) if total else np.nan


def evaluate(
    run: StrPath | Run,
    split: str,
    results: Mapping[str, Detections | ArrayOrTensor] | None = None,
    iou: float = 0.25,
    top: int | None = None,
) -> Scores:
    """Score the labelled scenes of a split.

    Args:
        results: by scene name, `Detections`, or proposals [N, 15] best first. A scene that is
            left out has none. By default, the run's own proposals, without added objects.
        top: use only each scene's first so many proposals.
    """
    run = Run.of(run)
    entries, table, classes = run.entries(split), run.objects(split), run.manifest.classes
    if results is None:
        own = run.boxes(split)
        spans = (slice(*own["starts"][i : i + 2]) for i in range(len(entries)))
        results = {
            e.name: own["box"][s][: np.count_nonzero(own["source"][s] == PROPOSAL)]
            for e, s in zip(entries, spans, strict=True)
        }
    if unknown := set(results) - {entry.name for entry in entries}:
        raise ValueError(f"{min(unknown)} is not a scene of the split {split}")

    best, detected = np.zeros(len(table["label"])), []
    for i, entry in enumerate(entries):
        rows, result = slice(*table["starts"][i : i + 2]), results.get(entry.name, table["box"][:0])
        if not entry.labelled:
            continue
        if isinstance(result, Detections):
            found, labels, scores = map(to_numpy, result)
        else:
            found, labels, scores = to_numpy(result)[:top], np.zeros(0), np.zeros(0)
        best[rows] = best_ious(found, table["box"][rows])
        detected.append(
            (found[: len(labels)], labels, scores, table["box"][rows], table["label"][rows])
        )
    if not len(best):
        raise ValueError(f"the split {split} has no objects of listed classes")

    def precision(label: int) -> float:
        return average_precision(
            ((f[n == label], s[n == label], o[m == label]) for f, n, s, o, m in detected), iou
        )

    present, reached = np.unique(table["label"]).tolist(), best >= np.float32(iou)
    has_classes = any(isinstance(result, Detections) for result in results.values())
    return Scores(
        float(reached.mean()),
        float(best.mean()),
        {classes[label]: float(reached[table["label"] == label].mean()) for label in present},
        {classes[label]: precision(label) for label in present if has_classes},
    )
