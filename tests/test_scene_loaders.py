import itertools
import shutil

import numpy as np
import pytest
import torch
import trimesh
from generated import SCENE_BOX
from workflows import block_sample, dss, on_raw, write_raw

from dss_core import DataError, metrics, tsdf
from dss_core.datasets.sunrgbd import writer as sunrgbd_writer
from dss_core.formats import anchor_bin, images, lists, mesh_list
from dss_core.loaders import Augment, ObjectLoader, ROILoader, RPNLoader, SyntheticLoader
from dss_core.runs import Run

GROUPS = [1, 1, 0, 0, 0, 0, 0, 1, 1] + [0] * 10


@pytest.fixture(scope="module")
def mixed_run(tmp_path_factory):
    """Training scenes of two sizes, one with no objects, and one without labels."""
    root = tmp_path_factory.mktemp("mixed")
    folders = write_raw(root / "raw", train=("unlabelled", "a", "tall", "bare"))
    sunrgbd_writer.write_scene(folders["tall"], block_sample(height=210, width=160))
    (folders["bare"] / "annotation3Dfinal/index.json").write_text('{"objects": []}')
    shutil.rmtree(folders["unlabelled"] / "annotation3Dfinal")
    dss("run", *on_raw(root / "raw", root / "out", "[boxes,hha]"), "anchors.min_density=500")
    return Run(root / "out/latest")


@pytest.mark.parametrize(
    ("groups", "thresholds"), [(None, (0.35, 0.3)), ([i % 3 for i in range(19)], (0.4, 0.2, 0.3))]
)
def test_dense_targets_equal_the_obvious_loop(demo_run, groups, thresholds):
    options = {"pos_weight": 2, "neg_weight": 3, "regression_weights": range(1, 7)}
    loader = RPNLoader(
        demo_run.folder,
        "train",
        2,
        groups=groups,
        positive_overlap=groups and thresholds,
        **options,
    )
    batch, groups = {k: v[1].numpy() for k, v in next(iter(loader)).items()}, groups or GROUPS
    name = loader.scene_names[batch["scene"]]
    np.testing.assert_array_equal(
        batch["volume"], tsdf.encode(demo_run.scene(name), SCENE_BOX, (26, 26, 12), 102)[0]
    )
    anchors, positives, negatives = anchor_bin.read(demo_run.folder / f"rpn/{name}.bin"), 0, 0
    for (kind, *place), overlap, codes in zip(
        anchors.index.tolist(), anchors.overlap, anchors.regression, strict=True
    ):
        group, at = groups[kind], (slice(None), groups[:kind].count(groups[kind]), *place)
        weights = batch[f"label_weights_{group}"][at].tolist()
        if overlap >= np.float32(thresholds[group]):
            positives += 1
            assert (batch[f"label_{group}"][at], weights) == (1, [2, 2])
            assert batch[f"regression_{group}"][at].tolist() == codes.tolist()
            assert batch[f"regression_weights_{group}"][at].tolist() == [1, 2, 3, 4, 5, 6]
        elif weights != [0, 0]:
            negatives += 1
            assert overlap < 0.15 and weights == [3, 3]
    assert positives > 0 and negatives == max(256 - positives, positives)

    def total(key):
        return sum(np.count_nonzero(batch[f"{key}_{group}"]) for group in set(groups))

    assert (total("label"), total("label_weights")) == (positives, 2 * (positives + negatives))
    assert (total("regression_weights"), total("non_empty")) == (6 * positives, len(anchors.index))
    assert batch["label_0"].shape == (1, groups.count(0), 53, 53, 26)


def test_negatives_are_drawn_afresh_and_may_be_too_few(demo_run):
    loader = RPNLoader(demo_run, "test", grid=(2, 2, 2))
    first, second = next(iter(loader)), next(iter(loader))
    assert torch.equal(first["label_0"], second["label_0"])
    assert not torch.equal(first["label_weights_0"], second["label_weights_0"])
    none = next(iter(RPNLoader(demo_run, "test", grid=(2, 2, 2), negative_overlap=0)))
    assert torch.equal(none["label_weights_0"][:, :1], none["label_0"])


def test_rpn_augmentation_moves_volume_and_targets_together(demo_run):
    options = {"encoding": "closeness", "dtype": "float32"}
    plain, mirrored = (
        next(iter(RPNLoader(demo_run, "test", augment=a, **options)))
        for a in (None, Augment(1, 0, (1, 1)))
    )
    assert (mirrored["volume"].flip(2) - plain["volume"]).abs().mean() < 0.01
    assert mirrored["room_angle"] == pytest.approx(-plain["room_angle"], abs=0.01)
    both = (mirrored["label_0"].flip(3) * plain["label_0"]).bool()
    assert both.sum() > 0.85 * plain["label_0"].sum()
    shifts = mirrored["regression_0"].flip(3)[:, :1][both], plain["regression_0"][:, :1][both]
    torch.testing.assert_close(shifts[0], -shifts[1], atol=1e-3, rtol=0)


def test_the_originals_files_give_the_same_rpn_batches(demo_run):
    folder, options = demo_run.folder, {"split": "test", "grid": (9, 9, 9)}
    theirs = RPNLoader(
        folder / "lists/rpn_test.list",
        data_root=folder / "scenes",
        anchor_root=folder / "rpn",
        **options,
    )
    for a, b in zip(RPNLoader(folder, **options), theirs, strict=True):
        torch.testing.assert_close(a | {"room_angle": 0}, b | {"room_angle": 0}, rtol=0, atol=0)


def test_training_skips_unlabelled_scenes_and_takes_bare_ones(mixed_run):
    for loader in (
        RPNLoader(mixed_run, grid=(2, 2, 2)),
        ROILoader(mixed_run),
        ObjectLoader(mixed_run, grid=(7, 7, 7)),
    ):
        seen = {
            loader.scene_names[n].rpartition("/")[2] for batch in loader for n in batch["scene"]
        }
        assert seen == {"a", "tall", "bare"}
    assert len(RPNLoader(mixed_run, training=False)) == 4


def test_an_unlabelled_scene_is_marked_and_is_not_background(mixed_run):
    options = {"training": False, "grid": (2, 2, 2)}
    (objects,) = ObjectLoader(mixed_run, batch_size=10_000, padding=0, **options)
    unlabelled = objects["scene"] == 3
    assert unlabelled.any() and torch.equal(objects["labelled"], ~unlabelled)
    scores = torch.zeros(len(unlabelled), 20)
    losses = torch.nn.functional.cross_entropy(scores, objects["label"], reduction="none")
    assert torch.equal(losses == 0, unlabelled)
    refined = metrics.refine(mixed_run, objects["box"], objects["label"], scores.repeat(1, 6) + 1)
    assert torch.equal(refined[unlabelled], objects["box"][unlabelled])

    (rois,) = ROILoader(mixed_run, batch_size=4, training=False, image_size=(20, 20))
    (anchors,) = RPNLoader(mixed_run, batch_size=4, **options)
    assert rois["labelled"].tolist() == anchors["labelled"].tolist() == [True] * 3 + [False]
    assert torch.equal(rois["label"], objects["label"])
    assert not anchors["label_weights_0"][3].any()


def test_the_originals_training_lists_hold_no_unlabelled_scene(mixed_run):
    held = mixed_run.manifest.splits["train"].box_list
    names = [entry.name for entry in mixed_run.entries("train")]
    assert names[3].endswith("unlabelled")
    for ending, expected in (("train", names[:3]), ("train_unlabelled", names[3:])):
        folder = mixed_run.folder / "lists"
        for records in (
            lists.read_scene_list(folder / f"rpn_{ending}.list"),
            [record for record, _ in lists.read_box_list(folder / f"boxes_{ending}.list", held)],
            [record for record, _ in lists.read_roi_list(folder / f"boxes2d_{ending}.list")],
        ):
            assert [record.name for record in records] == expected


@pytest.mark.parametrize("every_row", [False, True])
def test_an_ordered_pass_gives_true_boxes_only_on_request(mixed_run, every_row):
    table = mixed_run.boxes("train")
    options = {"training": False, "every_row": every_row, "batch_size": 3000}
    batches = list(ObjectLoader(mixed_run, grid=(2, 2, 2), padding=0, **options))
    rows = np.concatenate([table["starts"][b["scene"]] + b["row"].numpy() for b in batches])
    assert table["source"].any()
    assert rows.tolist() == np.flatnonzero((table["source"] == 0) | every_row).tolist()
    np.testing.assert_array_equal(torch.cat([b["box"] for b in batches]), table["box"][rows])
    (rois,) = ROILoader(mixed_run, image_size=(20, 20), **options)
    assert torch.equal(rois["row"], torch.cat([batch["row"] for batch in batches]))


@pytest.mark.parametrize("box", ["tight", "full"])
def test_rois_fit_their_own_image_in_a_batch_of_mixed_sizes(mixed_run, box):
    loader, table = ROILoader(mixed_run, batch_size=3, box=box), mixed_run.boxes("train")
    (batch,) = loader
    assert batch["image"].shape == batch["hha"].shape == (3, 3, 688, 904)
    mean = torch.tensor([102.9801, 115.9465, 122.7717])[:, None, None]
    for place, number in enumerate(batch["scene"].tolist()):
        scene = mixed_run.scene(loader.scene_names[number])
        scale, rows = (
            min(688 / scene.height, 904 / scene.width),
            slice(*table["starts"][number : number + 2]),
        )
        hha = images.read_rgb(mixed_run.folder / f"hha/{loader.scene_names[number]}.png")
        for kind, rgb in (("image", scene.rgb), ("hha", hha)):
            planes = torch.tensor(rgb).permute(2, 0, 1).flip(0)[None].float()
            scaled = torch.nn.functional.interpolate(planes, scale_factor=scale, mode="bilinear")[0]
            height, width = scaled.shape[1:]
            torch.testing.assert_close(
                batch[kind][place, :, :height, :width] + mean, scaled, atol=0.02, rtol=0
            )
            padding = batch[kind][place] + mean
            assert not padding[:, height + 1 :].any() and not padding[:, :, width + 1 :].any()
        top, bottom, left, right = table["roi"][rows, ["tight", "full"].index(box)].T
        own = batch["rois"][:, 0] == place
        np.testing.assert_allclose(
            batch["rois"][own, 1:].T,
            np.array([left, top, right + 1, bottom + 1]) * scale,
            rtol=1e-6,
        )
        np.testing.assert_array_equal(batch["label"][own], table["label"][rows])


def test_the_originals_roi_order_and_padding(mixed_run):
    table = mixed_run.boxes("train")
    batch = next(
        iter(
            ROILoader(
                mixed_run,
                "train",
                2,
                training=False,
                every_row=True,
                order="dss2016",
                rois_per_image=2100,
                hha=False,
            )
        )
    )
    count, second = table["starts"][2] - table["starts"][1], batch["rois"][2100:]
    expected = table["roi"][table["starts"][1] : table["starts"][2], 0] * 688.0 / 210 - 1
    np.testing.assert_allclose(second[:count], np.c_[np.ones(count), expected], atol=1e-3)
    assert (
        len(second) == 2100
        and not second[count:].any()
        and (batch["row"][2100 + count :] == -1).all()
    )
    with pytest.raises(ValueError, match="would be lost"):
        ROILoader(mixed_run, rois_per_image=5)


def test_synthetic_views_never_end_or_repeat_and_splits_share_no_mesh():
    loader = SyntheticLoader(batch_size=6, per_class=1, reuse=2, workers=0)
    batches = list(itertools.islice(loader, 8))
    assert batches[0]["volume"].shape == (6, 3, 30, 30, 30)
    assert len(torch.cat([batch["heading"] for batch in batches]).unique()) == 48
    assert torch.cat([batch["mesh"] for batch in batches]).bincount().tolist() == [4] * 12
    for batch in batches:
        assert [loader.class_names[n] for n in batch["label"]] == [
            loader.mesh_names[n].split("/")[0] for n in batch["mesh"]
        ]
    assert not set(loader.mesh_names) & set(SyntheticLoader(split="test").mesh_names)


def test_heights_come_from_a_list_a_dict_or_a_training_split(demo_run, tmp_path):
    (tmp_path / "bed/train").mkdir(parents=True)
    trimesh.creation.box((2, 2, 1)).export(tmp_path / "bed/train/a.stl")
    mesh_list.write(tmp_path / "meshes.list", "heights.txt", [("bed/train/a.stl", 1)])
    (tmp_path / "heights.txt").write_text("2\r\nbackground 1 0\r\ncrate\t0.7 0\r\n")
    objects = demo_run.objects("train")
    beds = 2 * objects["box"][objects["label"] == 2, 14]
    for source, heights, label, mean, deviation in (
        (tmp_path / "meshes.list", None, 1, 0.7, 0),
        (tmp_path, {"bed": (0.4, 0)}, 2, 0.4, 0),
        (tmp_path, demo_run.folder, 2, beds.mean(), beds.std()),
    ):
        batch = next(
            iter(SyntheticLoader(source, heights=heights, reuse=1, workers=0, grid=(7, 7, 7)))
        )
        assert (batch["label"] == label).all()
        assert 2 * batch["box"][:, 14].mean() == pytest.approx(
            mean, abs=float(deviation) / 2 + 1e-5
        )


@pytest.mark.parametrize("processes", [False, True])
def test_a_bad_mesh_is_reported_by_name(tmp_path, processes):
    (tmp_path / "bed").mkdir()
    trimesh.creation.box().export(tmp_path / "bed/a.off")
    (tmp_path / "bed/flat.off").write_text("OFF\n3 1 0\n0 0 0\n1 0 0\n0 1 0\n3 0 1 2\n")
    with pytest.raises(DataError, match=r"flat\.off: the mesh has no height"):
        next(iter(SyntheticLoader(tmp_path, batch_size=2, workers=1, processes=processes)))
