"""Each split's lists, and the same rows as columns. One scene is in memory at a time."""

from collections import defaultdict

import msgspec
import numpy as np

from dss_core import runs
from dss_core.arrays import Array
from dss_core.datasets.sample import TRAINING_SPLITS
from dss_core.formats import columns, lists
from dss_core.formats.lists import BoxListOptions
from dss_core.pipeline.config import Config
from dss_core.pipeline.context import Context
from dss_core.pipeline.records import BoxFacts, SceneInfo
from dss_core.pipeline.store import private_array
from dss_core.targets import statistics, tables


def list_options(config: Config, split: str) -> BoxListOptions:
    """What the split's box list holds. As in the original, a test list has no targets."""
    wanted = config.lists
    if split not in TRAINING_SPLITS or not wanted.regression:
        return BoxListOptions()
    return BoxListOptions(True, wanted.regression2d, wanted.orientation)


def scenes_by_split(context: Context) -> dict[str, list[SceneInfo]]:
    """Each split's scenes by id, but with a training split's unlabelled ones last."""
    infos, splits = context.scenes(), defaultdict(list)
    for item in context.items:
        if item.name in infos:
            splits[item.split].append(infos[item.name])
    for split in set(splits) & set(TRAINING_SPLITS):
        splits[split].sort(key=lambda info: not info.labelled)
    return splits


def _by_list(split: str, infos: list[SceneInfo]) -> dict[str, list[SceneInfo]]:
    """The scenes by the name that their list ends in. The original's layers would take an
    unlabelled scene for an empty room, so those of a training split get a list of their own."""
    found: dict[str, list[SceneInfo]] = {split: []}
    for info in infos:
        apart = split in TRAINING_SPLITS and not info.labelled
        found.setdefault(f"{split}_unlabelled" if apart else split, []).append(info)
    return found


def write_scene_lists(context: Context) -> None:
    folder = context.folder / "lists"
    for split, infos in scenes_by_split(context).items():
        for name, listed in _by_list(split, infos).items():
            lists.write_scene_list(folder / f"rpn_{name}.list", (info.record for info in listed))
        objects = [context.objects(info) for info in infos]
        columns.write(folder / f"objects_{split}", tables.OBJECTS, list(map(len, objects)), objects)


def write_box_lists(context: Context) -> None:
    folder, splits = context.folder / "lists", scenes_by_split(context)
    facts, entries = (
        context.notes("boxes", "facts", BoxFacts),
        context.entries_by_name("boxes", "facts"),
    )

    def raw(info: SceneInfo) -> Array:
        return np.load(private_array(entries[info.name], info.name))

    training = (
        info for split in TRAINING_SPLITS for info in splits.get(split, ()) if info.labelled
    )
    moments = statistics.fit(map(raw, training), len(context.config.dataset.classes) + 1)
    folder.mkdir()
    (context.folder / runs.STATISTICS).write_bytes(msgspec.json.encode(moments))
    standardiser = statistics.Standardiser(moments)

    for split, infos in splits.items():
        counted = [facts[info.name].count for info in infos]
        standardised = (standardiser.apply(raw(info)) for info in infos)
        columns.write(folder / f"boxes_{split}", tables.BOX_TARGETS, counted, standardised)
        options = list_options(context.config, split)
        for name, listed in _by_list(split, infos).items():
            lists.write_box_list(
                folder / f"boxes_{name}.list",
                ((i.record, _list_rows(standardiser.apply(raw(i)), options)) for i in listed),
            )
            lists.write_roi_list(
                folder / f"boxes2d_{name}.list", ((i.record, _roi_rows(raw(i))) for i in listed)
            )


def _list_rows(targets: Array, options: BoxListOptions) -> Array:
    rows = np.zeros(len(targets), options.row)
    for field in rows.dtype.names or ():
        rows[field] = targets["label"] > 0 if field == "has_target" else targets[field]
    if options.regression2d:
        rows["regression2d"][~targets["has_2d"]] = lists.NO_2D_TARGET
    return rows


def _roi_rows(targets: Array) -> Array:
    rows = np.zeros(len(targets), lists.ROI_ROW)
    rows["label"], rows["tight"], rows["full"] = targets["label"], *targets["roi"].swapaxes(0, 1)
    return rows
