"""A run in figures, as its `summary.json` holds them: what the report and a sweep's table show."""

from collections import defaultdict
from collections.abc import Iterable

import numpy as np
from msgspec import Struct

FILE = "summary.json"
RECALL_IOU = 0.25
LARGEST_PLAUSIBLE = (8.0, 8.0, 4.0)  # metres: a box's two sides and its height
MOST_NAMED = 200


class ObjectFacts(Struct, frozen=True):
    """None stands for what the run's stages did not measure."""

    scene: str
    split: str
    name: str
    size: list[float]  # metres
    points: int | None
    anchor_iou: float | None
    proposal_iou: float | None  # without the objects that training splits add


class Figures(Struct, frozen=True):
    objects: int
    anchor_recall: float | None
    proposal_recall: float | None
    mean_best_iou: float | None  # of proposals


class Summary(Struct, frozen=True):
    splits: dict[str, Figures]
    classes: dict[str, dict[str, Figures]]  # by class, then split
    other_names: dict[str, int]  # the commonest annotated names that are no class
    anchors_per_scene: float | None
    boxes_per_scene: float | None
    odd_count: int  # objects that hold no point or are implausibly large
    odd: list[ObjectFacts]  # the first of them


def _figures(objects: list[ObjectFacts]) -> Figures:
    def mean(values: list[float | None], reached: bool = False) -> float | None:
        if not values or None in values:
            return None
        array = np.array(values)
        return round(float(np.mean(array >= RECALL_IOU if reached else array)), 4)

    anchors, proposals = [o.anchor_iou for o in objects], [o.proposal_iou for o in objects]
    return Figures(len(objects), mean(anchors, True), mean(proposals, True), mean(proposals))


def summarise(
    objects: list[ObjectFacts],
    splits: Iterable[str],
    other_names: dict[str, int],
    anchor_counts: list[int],
    box_counts: list[int],
) -> Summary:
    by_split: dict[str, list[ObjectFacts]] = {split: [] for split in splits}
    by_class: dict[str, dict[str, list[ObjectFacts]]] = defaultdict(
        lambda: {s: [] for s in by_split}
    )
    for facts in objects:
        by_split[facts.split].append(facts)
        by_class[facts.name][facts.split].append(facts)
    odd = [o for o in objects if o.points == 0 or (np.array(o.size) > LARGEST_PLAUSIBLE).any()]
    anchors, boxes = (
        round(float(np.mean(n)), 1) if n else None for n in (anchor_counts, box_counts)
    )
    return Summary(
        {split: _figures(found) for split, found in by_split.items()},
        {
            name: {s: _figures(found) for s, found in by_class[name].items()}
            for name in sorted(by_class)
        },
        other_names,
        anchors,
        boxes,
        len(odd),
        odd[:MOST_NAMED],
    )
