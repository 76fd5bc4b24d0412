import json
import pickle
from dataclasses import replace

import numpy as np
import pytest
import references
import torch
from pycocotools.coco import COCO
from workflows import block_sample, dss, on_raw, write_raw

from dss_core import Scene, boxes
from dss_core.datasets.sunrgbd import writer as sunrgbd_writer
from dss_core.exports import votenet
from dss_core.exports.classes import ClassSizes
from dss_core.geometry import camera
from dss_core.loaders import ROILoader, SyntheticLoader
from dss_core.runs import Run


def turned_away(sample, angle):
    scene = Scene(
        sample.scene.depth, sample.scene.K, camera.turn(angle) @ sample.scene.R, sample.scene.rgb
    )
    return replace(
        sample,
        scene=scene,
        boxes=boxes.rotate(sample.boxes, angle),
        headings=sample.headings + angle,
    )


OFFICIAL = turned_away(block_sample(), 1.0)


@pytest.fixture(scope="module")
def run(tmp_path_factory):
    root = tmp_path_factory.mktemp("exports")
    folders = write_raw(root / "raw", train=("a", "unlabelled"))
    sunrgbd_writer.write_scene(folders["c"], OFFICIAL)
    (folders["unlabelled"] / "annotation3Dfinal/index.json").unlink()
    overrides = (
        "export=[votenet,mmdet3d,coco,marvin]",
        "anchors.min_density=500",
        "meshes.procedural.train=1",
    )
    dss("run", *on_raw(root / "raw", root / "out", "[boxes]"), *overrides)
    return Run(root / "out/latest")


def test_votenet_is_in_the_official_frame(run):
    train, val = (
        run.folder / f"exports/sunrgbd_pc_bbox_votes_50k_v1_{split}" for split in ("train", "val")
    )
    assert sorted(path.name for path in train.iterdir()) == [
        "000002_bbox.npy",
        "000002_pc.npz",
        "000002_votes.npz",
    ]
    objects, points = np.load(val / "000001_bbox.npy"), np.load(val / "000001_pc.npz")["pc"]
    expected = np.c_[OFFICIAL.boxes[:2, [9, 10, 11, 13, 12, 14]], -OFFICIAL.headings[:2], [3, 1]]
    np.testing.assert_allclose(objects, expected, atol=1e-5)
    assert (objects.dtype, points.dtype, points.shape) == (np.float64, np.float32, (50_000, 6))

    x, depth, up = (points[:, :3] @ OFFICIAL.scene.R).T
    (fx, _, cx), (_, fy, cy), _ = OFFICIAL.scene.K
    pixels = (
        np.rint(cy - 1 - up * fy / depth).astype(int),
        np.rint(cx - 1 + x * fx / depth).astype(int),
    )
    np.testing.assert_allclose(depth, np.minimum(OFFICIAL.scene.depth[pixels], 8), atol=1e-4)
    np.testing.assert_allclose(
        points[:, 3:] * 255, run.scene("SUNRGBD/kv/c").rgb[pixels], atol=1e-4
    )
    flags = np.load(val / "000001_votes.npz")["point_votes"][:, 0]
    inside = np.any([references.inside(points[:, :3], box) for box in OFFICIAL.boxes[:2]], axis=0)
    assert inside.sum() > 1000 and (flags != inside).sum() <= 5


def test_votes_in_label_order():
    objects = np.array([[x, 0, 0, 5, 5, 5, 0] for x in (0, 3, 6, 7.0)])
    found = votenet.votes(np.array([[x, 0, 0] for x in (-9, -4, -1, 1.5, 4)]), objects)
    centres = found[:, 1::3] + np.array([[0], [-4], [-1], [1.5], [4]])
    assert found[:, 0].tolist() == [0, 1, 1, 1, 1]
    assert centres.tolist() == [[0, 0, 0], [0, 0, 0], [0, 3, 0], [0, 3, 6], [0, 3, 7]]


def test_mmdet3d_records(run):
    folder = run.folder / "exports"
    infos = pickle.loads((folder / "sunrgbd_infos_val.pkl").read_bytes())
    assert json.loads(json.dumps(infos)) == infos  # plain Python numbers
    assert infos["metainfo"]["categories"]["bathtub"] == 9
    (record,) = infos["data_list"]
    points = np.fromfile(folder / "points" / record["lidar_points"]["lidar_path"], "<f4").reshape(
        -1, 6
    )
    np.testing.assert_array_equal(
        points, np.load(folder / "sunrgbd_pc_bbox_votes_50k_v1_val/000001_pc.npz")["pc"]
    )
    image = record["images"]["CAM0"]
    assert (folder / "sunrgbd_trainval/image" / image["img_path"]).read_bytes()[:2] == b"\xff\xd8"
    for instance, box, heading in zip(
        record["instances"], OFFICIAL.boxes, OFFICIAL.headings, strict=False
    ):
        np.testing.assert_allclose(
            instance["bbox_3d"], [*box[9:12], *2 * box[[13, 12, 14]], heading], atol=1e-5
        )
        u, v, depth = np.array(image["depth2img"]) @ boxes.corners(box[None])[0].T
        bounds = [(u / depth).min(), (v / depth).min(), (u / depth).max(), (v / depth).max()]
        np.testing.assert_allclose(instance["bbox"], np.clip(bounds, 1, [200, 150] * 2), atol=0.51)


def test_coco_loads(run):
    coco = COCO(run.folder / "exports/coco/train.json")
    (image,) = coco.loadImgs(coco.getImgIds())
    assert (run.folder / "exports/coco/images" / image["file_name"]).exists()
    (chair,) = coco.loadAnns(coco.getAnnIds(catIds=coco.getCatIds("chair")))
    scene = run.scene(image["scene"])
    top, bottom, left, right = references.tight_roi(
        scene, run.objects("train")["box"][0], references.world_points(scene)
    )
    assert chair["bbox"] == [left, top, right - left + 1, bottom - top + 1]


def test_marvins_files_feed_the_loaders(run):
    folder = run.folder / "exports/marvin"
    (theirs,) = ROILoader(
        run.folder / "lists/boxes2d_test.list", data_root=folder / "image", hha_root=folder / "hha"
    )
    (ours,) = ROILoader(run, "test")
    torch.testing.assert_close(theirs, ours, atol=0.07, rtol=0)
    loader = SyntheticLoader(folder / "meshes_train.list", batch_size=12, workers=0)
    assert loader.class_names == run.manifest.classes
    assert len(next(iter(loader))["label"].unique()) == 12


def test_real_scenes_equal_the_peers(shared, tmp_path):
    dss("run", *on_raw(shared / "data/sunrgbd", tmp_path), "export=[votenet,mmdet3d]")
    folder, peers = tmp_path / "latest/exports", shared / "data/peer_outputs"
    ours = np.load(folder / "sunrgbd_pc_bbox_votes_50k_v1_val/000001_bbox.npy")
    np.testing.assert_allclose(ours, np.load(peers / "votenet/000001_bbox_v1.npy"), atol=2e-6)

    def layout(value):
        if isinstance(value, dict):
            return {key: layout(item) for key, item in value.items()}
        return [layout(value[0])] if isinstance(value, list) else type(value)

    theirs = json.loads((peers / "mmdet3d/sunrgbd_000017_infos.json").read_text())["data_list"]
    assert layout(
        pickle.loads((folder / "sunrgbd_infos_val.pkl").read_bytes())["data_list"]
    ) == layout(theirs)


def test_own_classes_get_their_training_splits_mean_sizes(tmp_path):
    folders = write_raw(tmp_path / "raw")
    # Name, half sizes along x, y and z, and heading. Length is along the heading.
    rooms = {
        "a": [("crate", (0.5, 0.25, 0.5), 0), ("table", (1, 0.5, 0.25), np.pi / 2)],
        "b": [("crate", (0.75, 1, 1), -np.pi / 2), ("bed", (1, 1, 1), 0)],
        "c": [("crate", (2, 2, 2), 0), ("piano", (3, 3, 3), 0)],
    }
    for room, objects in rooms.items():
        names, halves, headings = zip(*objects, strict=True)
        placed = boxes.upright((0, 3, 0), halves)
        sample = replace(block_sample(), boxes=placed, names=names, headings=np.array(headings))
        sunrgbd_writer.write_scene(folders[room], sample)
    overrides = ["export=[votenet,mmdet3d]", "dataset.classes=[piano,crate,table]"]
    dss("run", *on_raw(tmp_path / "raw", tmp_path / "out"), *overrides)
    run = Run(tmp_path / "out/latest")
    folder = run.folder / "exports"

    found = {path.name[:6]: np.load(path)[:, 7].tolist() for path in folder.glob("*/*_bbox.npy")}
    assert found == {"000001": [1, 0], "000002": [1, 2], "000003": [1]}
    infos = pickle.loads((folder / "sunrgbd_infos_val.pkl").read_bytes())
    assert infos["metainfo"]["categories"] == {"piano": 0, "crate": 1, "table": 2}
    assert [i["bbox_label_3d"] for i in infos["data_list"][0]["instances"]] == [1, 0]
    assert run.manifest.exports["votenet"].classes == ["piano", "crate", "table"]

    # Only the test split has a piano, so that takes the mean of the three training objects.
    sizes = {"piano": [1.333333, 1.333333, 1.166667], "crate": [1.5, 1, 1.5], "table": [1, 2, 0.5]}
    assert json.loads((folder / "votenet_classes.json").read_text()) == {
        "type2class": {"piano": 0, "crate": 1, "table": 2},
        "type_mean_size": sizes,
        "training_objects": {"piano": 0, "crate": 2, "table": 1},
    }
    assert json.loads((folder / "mmdet3d_classes.json").read_text()) == {
        "class_names": ["piano", "crate", "table"],
        "mean_sizes": list(sizes.values()),
        "training_objects": [0, 2, 1],
    }


def test_mean_sizes_without_training_objects_are_a_metre():
    sizes = ClassSizes.of(["bed"], np.zeros(0), np.zeros((0, 3)))
    assert (sizes.means, sizes.counts) == ([[1, 1, 1]], [0])
