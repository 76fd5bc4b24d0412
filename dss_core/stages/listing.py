"""The order of scenes in a run's lists, and the objects that may be learnt from."""

from collections import defaultdict

import numpy as np

from dss_core.arrays import Array
from dss_core.datasets.sample import TRAINING_SPLITS, Classes
from dss_core.stages.work import StageScene
from dss_core.targets.tables import OBJECTS


def _is_set_apart(scene: StageScene) -> bool:
    """The original's layers would train on an unlabelled scene as on an empty room."""
    return scene.item.training and not scene.info.labelled


def in_list_order(scenes: list[StageScene]) -> list[StageScene]:
    """By id, but with the unlabelled training scenes last."""
    return sorted(scenes, key=_is_set_apart)


def by_split(scenes: list[StageScene]) -> dict[str, list[StageScene]]:
    """In the order given."""
    splits = defaultdict(list)
    for scene in scenes:
        splits[scene.item.split].append(scene)
    return splits


def by_list(split: str, scenes: list[StageScene]) -> dict[str, list[StageScene]]:
    """A split's scenes, by the name that their list ends in."""
    found: dict[str, list[StageScene]] = {split: []}
    for scene in scenes:
        name = f"{split}_unlabelled" if _is_set_apart(scene) else split
        found.setdefault(name, []).append(scene)
    return found


def training_objects(scenes: list[StageScene], classes: Classes) -> Array:
    """Rows of `OBJECTS`, of the training splits only."""
    splits = by_split(scenes)
    training = [scene for split in TRAINING_SPLITS for scene in splits.get(split, ())]
    return np.concatenate([np.zeros(0, OBJECTS), *(scene.objects(classes) for scene in training)])
