"""The map-style data sets: their items are the loaders' rows, and torch's tools work on them."""

import json
import pickle
import shutil

import numpy as np
import pytest
import torch
from torch.utils import data
from torch.utils.data import DataLoader, default_collate
from workflows import ROOT

from dss_core.formats import scene_bin, tensor
from dss_core.loaders import (
    NO_LABEL,
    Augment,
    ObjectDataset,
    ObjectLoader,
    ROIDataset,
    ROILoader,
    RPNDataset,
    RPNLoader,
    SyntheticLoader,
    collate_rois,
)
from dss_core.runs import Run, pointer_to

BOXES = {"grid": (2, 2, 2), "padding": 0}
SCENES = {"grid": (4, 4, 4)}
IMAGES = {"image_size": (20, 30)}
KINDS = {ObjectDataset: BOXES, RPNDataset: SCENES, ROIDataset: IMAGES}
FIXED_MOVE = Augment(mirror=1, turn=0, scale=(1.1, 1.1))


def assert_same(ours, theirs):
    assert ours.keys() == theirs.keys()
    for key in ours:
        assert ours[key].dtype == theirs[key].dtype and torch.equal(ours[key], theirs[key]), key


def seeded_item(dataset, index):
    torch.manual_seed(0)
    return dataset[index]


@pytest.fixture(params=KINDS)
def dataset(request, demo_run):
    return request.param(demo_run.folder, **KINDS[request.param])


@pytest.fixture
def ignored_row(demo_run):
    """A background box of the first training scene."""
    return int(np.flatnonzero(demo_run.boxes("train")["label"] == 0)[1])


@pytest.fixture
def partly_labelled(demo_run, ignored_row, tmp_path):
    """The demo run, as if training scene 1 had no labels, and a box lay on an ignored object."""
    for path in demo_run.folder.iterdir():
        if path.name not in ("lists", "manifest.json"):
            (tmp_path / path.name).symlink_to(path)
    shutil.copytree(demo_run.folder / "lists", tmp_path / "lists", copy_function=shutil.copyfile)
    labels = demo_run.boxes("train")["label"].copy()
    labels[ignored_row] = NO_LABEL
    np.save(tmp_path / "lists/boxes_train/label.npy", labels)
    manifest = json.loads((demo_run.folder / "manifest.json").read_text())
    training = [scene for scene in manifest["scenes"] if scene["split"] == "train"]
    training[1]["labelled"] = False
    (tmp_path / "manifest.json").write_text(json.dumps(manifest))
    return Run(tmp_path)


@pytest.mark.parametrize("augment", [None, FIXED_MOVE])
def test_boxes_equal_a_training_batchs_rows(demo_run, tmp_path, augment):
    starts = demo_run.boxes("train")["starts"]
    for scene, count in enumerate(np.diff(starts)):
        values = np.arange(count, dtype="f4").reshape(-1, 1, 1, 1) + scene / 8
        tensor.write(tmp_path / f"fc7_{scene}.tensor", [("fc7", values)])
    options = {"augment": augment, "regression2d": "full", "regression_weights": range(6), **BOXES}
    options |= {"features": tmp_path, "feature_kinds": ["image"]}
    (batch,) = ObjectLoader(demo_run, batch_size=24, batches=1, reuse=1, **options)
    dataset = ObjectDataset(demo_run, **options)
    places = starts[batch["scene"]] + batch["row"].numpy()
    (collated,) = DataLoader(dataset, batch_sampler=[places])
    assert_same(collated, batch)
    assert_same(dataset[places[-1]], {key: values[-1] for key, values in batch.items()})


@pytest.mark.parametrize("every_row", [False, True])
def test_boxes_without_training_are_the_ordered_pass(partly_labelled, ignored_row, every_row):
    options = {"training": False, "every_row": every_row, **BOXES}
    (whole,) = ObjectLoader(partly_labelled, batch_size=20_000, **options)
    dataset = ObjectDataset(partly_labelled, **options)
    assert dataset.labels.tolist() == whole["label"].tolist()
    assert dataset.scenes.tolist() == whole["scene"].tolist()
    ends_of_scenes = np.flatnonzero(np.diff(dataset.scenes))
    places = [ignored_row, *ends_of_scenes, *(ends_of_scenes + 1), -1]
    expected = {key: values[places] for key, values in whole.items()}
    assert_same(default_collate(dataset.__getitems__(places)), expected)
    sources = partly_labelled.boxes("train")["source"]
    assert len(dataset) == (len(sources) if every_row else np.sum(sources == 0))


def test_training_leaves_out_what_has_no_label(partly_labelled, ignored_row):
    table = partly_labelled.boxes("train")
    dataset = ObjectDataset(partly_labelled, **BOXES)
    left_out = [ignored_row, *range(*table["starts"][1:3])]
    assert dataset.labels.tolist() == np.delete(table["label"], left_out).tolist()
    first_of_next = table["starts"][1] - 1
    found = default_collate(dataset.__getitems__([ignored_row - 1, ignored_row, first_of_next]))
    assert found["scene"].tolist() == [0, 0, 2]
    assert found["row"].tolist() == [ignored_row - 1, ignored_row + 1, 0]
    for kind in (RPNDataset, ROIDataset):
        scenes = kind(partly_labelled, **KINDS[kind])
        assert scenes.scenes.tolist() == [0, 2, 3, 4, 5] and scenes[1]["scene"] == 2
        assert not kind(partly_labelled, training=False, **KINDS[kind])[1]["labelled"]


@pytest.mark.parametrize("augment", [None, FIXED_MOVE])
def test_rpn_scenes_equal_the_loaders_rows(demo_run, augment):
    options = {"samples": 10**7, "augment": augment, **SCENES}  # so every negative is drawn
    (batch,) = RPNLoader(demo_run, "test", 2, **options)
    (collated,) = DataLoader(RPNDataset(demo_run, "test", **options), 2)
    assert_same(collated, batch)


def test_a_worker_makes_its_batch_in_shared_memory(demo_run):
    def collate(items):
        batch = default_collate(items)
        large = ("volume", "regression_0")
        assert all(items[0][key].is_shared() for key in large)
        assert all(batch[key].data_ptr() == items[0][key].data_ptr() for key in large)
        return batch

    options = {"samples": 10**7, "grid": (40, 40, 40)}
    (expected,) = RPNLoader(demo_run, "test", 2, **options)
    dataset = RPNDataset(demo_run, "test", **options)
    (batch,) = DataLoader(dataset, 2, num_workers=1, collate_fn=collate)
    assert type(batch) is dict
    assert_same(batch, expected)


def test_items_that_were_changed_are_collated_as_they_are(demo_run):
    dataset = ObjectDataset(demo_run)
    items = dataset.__getitems__(range(8))
    assert type(dataset[0]) is dict
    for changed in (items[::-1], items[:7], [*items[:7], dataset[9]]):
        assert_same(default_collate(changed), default_collate([dict(item) for item in changed]))
    items[3]["volume"] = items[3]["volume"].transpose(1, 2)
    assert torch.equal(default_collate(items)["volume"][3], items[3]["volume"])


def test_rpn_outputs_are_saved_under_their_scenes_name(demo_run, tmp_path):
    dataset = RPNDataset(demo_run, "test", **SCENES)
    batch = default_collate([dataset[1]])
    scores = [batch["label_0"], batch["label_1"]]
    dataset.save_outputs(tmp_path, batch, scores, [batch["regression_0"], batch["regression_1"]])
    assert list(tmp_path.rglob("*.npz")) == [tmp_path / f"{demo_run.entries('test')[1].name}.npz"]


@pytest.mark.parametrize("options", [{}, {"training": False}, {"rois_per_image": 3000}])
def test_collated_regions_equal_the_loaders_batch(demo_run, options):
    batch = next(iter(ROILoader(demo_run, batch_size=2, workers=0, **options, **IMAGES)))
    dataset = ROIDataset(demo_run, **options, **IMAGES)
    items = dataset.__getitems__(batch["scene"])
    assert_same(collate_rois(items), batch)
    if "rois_per_image" in options:
        assert torch.equal(default_collate(items)["rois"], batch["rois"][:, 1:].view(2, 3000, 4))


def test_indices(dataset):
    length = len(dataset)
    last = seeded_item(dataset, length - 1)
    assert last["scene"] == dataset.scenes[-1] == 5
    for index in (-1, np.int32(-1), torch.tensor(length - 1)):
        assert_same(seeded_item(dataset, index), last)
    assert dataset[-length]["scene"] == 0
    assert dataset.__getitems__([]) == []
    for index in (length, -length - 1, 2**70):
        with pytest.raises(IndexError, match=f"has {length} items"):
            dataset[index]
    for index in (slice(2), [0, 1], 1.0, torch.tensor([0, 1])):
        with pytest.raises(TypeError, match="Subset"):
            dataset[index]


def test_subsets_and_samplers(demo_run):
    train = ObjectDataset(demo_run, **BOXES)
    test = ObjectDataset(demo_run, "test", **BOXES)
    sampler = data.WeightedRandomSampler((train.labels > 0) & (train.scenes == 3), 8)
    (batch,) = DataLoader(train, 8, sampler=sampler)
    assert (batch["label"] > 0).all() and (batch["scene"] == 3).all()

    part, _ = data.random_split(train, [5, len(train) - 5])
    joined = data.ConcatDataset([part, data.Subset(test, torch.tensor([-1]))])
    expected = np.r_[train.scenes[part.indices], test.scenes[-1]]
    for rank in (0, 1):
        sampler = data.DistributedSampler(joined, 2, rank, shuffle=False)
        (batch,) = DataLoader(joined, 3, sampler=sampler)
        assert batch["scene"].tolist() == expected[rank::2].tolist()


def test_a_batch_opens_each_scene_once(demo_run, monkeypatch):
    opened = []

    def counted(file, *window, real=scene_bin.Reader.pixels):
        opened.append(file)
        return real(file, *window)

    monkeypatch.setattr(scene_bin.Reader, "pixels", counted)
    dataset = ObjectDataset(demo_run, **BOXES)
    (batch,) = DataLoader(data.Subset(dataset, [0, -1, 7, -2, 0]), 5)
    assert batch["scene"].tolist() == [0, 5, 0, 5, 0]
    assert len(opened) == 2


def test_a_subclass_is_asked_for_each_item(demo_run):
    class Pairs(ObjectDataset):
        def __getitem__(self, index):
            item = super().__getitem__(index)
            return item["volume"], item["row"]

    _, rows = next(iter(DataLoader(Pairs(demo_run, **BOXES), 2)))
    assert rows.tolist() == [0, 1]


@pytest.mark.parametrize(
    "workers", [{}, {"num_workers": 2}, {"num_workers": 2, "persistent_workers": True}]
)
def test_draws_differ_by_epoch_and_follow_torchs_seed(demo_run, workers):
    dataset = data.Subset(ObjectDataset(demo_run, augment=Augment(), **BOXES), [0, 0])

    def two_epochs():
        torch.manual_seed(3)
        loader = DataLoader(dataset, **workers)
        return [batch["box"].numpy().tobytes() for _ in range(2) for batch in loader]

    drawn = two_epochs()
    assert len(set(drawn)) == 4
    assert two_epochs() == drawn


def test_negatives_are_drawn_anew(demo_run):
    dataset = RPNDataset(demo_run, **SCENES)
    first, second = dataset.__getitems__([0, 0])
    assert torch.equal(first["label_0"], second["label_0"])
    assert not torch.equal(first["label_weights_0"], second["label_weights_0"])


@pytest.mark.parametrize("kind", KINDS)
def test_a_pickled_copy_is_small_and_stays_on_its_run(demo_run, tmp_path, kind):
    latest = tmp_path / "latest"
    latest.write_text(pointer_to(demo_run.folder))
    dataset = kind(latest, **KINDS[kind])
    expected = seeded_item(dataset, -1)
    assert len(dataset.scenes) == len(dataset)
    latest.write_text(pointer_to(ROOT / "tests/stored/format_2/latest"))
    pickled = pickle.dumps(dataset)
    assert len(pickled) < demo_run.boxes("train")["iou"].nbytes  # not even a narrow column
    assert_same(seeded_item(pickle.loads(pickled), -1), expected)


def test_a_spawned_worker_reads_runs_and_the_originals_lists(demo_run):
    folder = demo_run.folder
    from_list = ObjectDataset(
        folder / "lists/boxes_test.list", "test", data_root=folder / "scenes", **BOXES
    )
    datasets = [
        from_list,
        ObjectDataset(folder, augment=FIXED_MOVE, **BOXES),
        RPNDataset(folder, samples=10**7, augment=FIXED_MOVE, **SCENES),
        ROIDataset(folder, **IMAGES),
    ]
    lasts = data.ConcatDataset([data.Subset(dataset, [-1]) for dataset in datasets])
    loader = DataLoader(lasts, None, num_workers=1, multiprocessing_context="spawn")
    for item, dataset in zip(loader, datasets, strict=True):
        assert_same(item, dataset[-1])


def test_indexing_a_loader_names_the_data_set(demo_run):
    for kind, name in (
        (ObjectLoader, "ObjectDataset"),
        (RPNLoader, "RPNDataset"),
        (ROILoader, "ROIDataset"),
        (SyntheticLoader, "loop over it"),
    ):
        with pytest.raises(TypeError, match=name):
            kind(demo_run)[0]
