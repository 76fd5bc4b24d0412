"""SUN RGB-D's v2 labels. The files have the fields that VoteNet's extract_rgbd_data_v2.m reads."""

import json
import pickle

import numpy as np
import pytest
import scipy.io
from workflows import block_sample, dss, on_raw, write_raw

from dss_core import DataError
from dss_core.datasets.sample import Classes
from dss_core.datasets.sunrgbd import listing as sunrgbd_listing
from dss_core.datasets.sunrgbd import v2 as sunrgbd_v2
from dss_core.exports import mmdet3d
from dss_core.exports.classes import BENCHMARK_CLASSES
from dss_core.exports.points import of_v2_files
from dss_core.runs import Run

SCENE = block_sample().scene
EMPTY = np.zeros((0, 0))  # MATLAB's []


def struct_array(rows):
    if not rows:
        return EMPTY
    array = np.empty((1, len(rows)), [(field, object) for field in rows[0]])
    for place, row in enumerate(rows):
        array[0, place] = tuple(row.values())
    return array


def solid(name, x=0.0, **changes):
    """An object of the 3D file that faces -y: 0.5 m long, 1 m wide and 0.75 m high."""
    fields = {
        "basis": np.eye(3),
        "coeffs": np.array([0.5, 0.25, 0.375]),
        "centroid": np.array([x, 3.0, 0.0]),
        "classname": name,
        "orientation": np.array([0.0, -1, 0]),
    }
    return fields | changes


def flat(name, region=(5.0, 6.0, 10.0, 20.0)):
    return {"objid": 1, "gtBb2D": np.array(region), "classname": name, "has3dbox": 0}


def write_3d(root, objects_by_scene, cameras=None):
    rows = []
    for name, objects in objects_by_scene.items():
        R, K = (cameras or {}).get(name, (SCENE.R, SCENE.K))
        rows.append(
            {"sequenceName": name, "Rtilt": R, "K": K, "groundtruth3DBB": struct_array(objects)}
        )
    scipy.io.savemat(root / "SUNRGBDMeta3DBB_v2.mat", {"SUNRGBDMeta": struct_array(rows)})
    return root / "SUNRGBDMeta3DBB_v2.mat"


def write_2d(root, objects_by_scene):
    rows = [
        {"sequenceName": name, "groundtruth2DBB": struct_array(objects)}
        for name, objects in objects_by_scene.items()
    ]
    scipy.io.savemat(root / "SUNRGBDMeta2DBB_v2.mat", {"SUNRGBDMeta2DBB": struct_array(rows)})
    return root / "SUNRGBDMeta2DBB_v2.mat"


def select(root, solids, flats, published_only=True):
    entry = sunrgbd_v2.read_3d(write_3d(root, {"a": solids})).of("a")
    list_2d = sunrgbd_v2.read_2d(write_2d(root, {"a": flats})).of("a")
    return of_v2_files(SCENE, entry, list_2d, Classes(BENCHMARK_CLASSES), published_only)


def instances(run, split):
    infos = pickle.loads((run.folder / f"exports/sunrgbd_infos_{split}.pkl").read_bytes())
    return [record["instances"] for record in infos["data_list"]]


BED, DESK, SOFA = flat("bed"), flat("desk"), flat("sofa")
# What the middle of bed, desk and sofa is changed by; the 2D list; the places that are published,
# and those that are complete.
CUTS = {
    "agreement": ({}, [BED, DESK, SOFA], [0, 1, 2], [0, 1, 2]),
    "longer 2D list": ({}, [BED, DESK, SOFA, BED], [0, 1, 2], [0, 1, 2]),
    "shorter 2D list": ({}, [BED, DESK], [0, 1], [0, 1, 2]),
    "one 2D object": ({}, [BED], [0], [0, 1, 2]),
    "no 2D object": ({}, [], [], [0, 1, 2]),
    "another name": ({}, [BED, flat("table"), SOFA], [0], [0, 1, 2]),
    "another case": ({}, [BED, flat("Desk"), SOFA], [0], [0, 1, 2]),
    "a trailing space": ({}, [BED, flat("desk "), SOFA], [0], [0, 1, 2]),
    "capitals in both": ({"classname": "Desk"}, [BED, flat("Desk"), SOFA], [0, 2], [0, 1, 2]),
    "an unlisted class disagrees": ({"classname": "lamp"}, [BED, DESK, SOFA], [0], [0, 2]),
    "empty 2D box": ({}, [BED, flat("desk", EMPTY), SOFA], [0], [0, 1, 2]),
    "no volume": ({"coeffs": np.zeros(3)}, [BED, DESK, SOFA], [0, 2], [0, 2]),
    "no volume, and disagrees": ({"coeffs": np.zeros(3)}, [BED, SOFA, SOFA], [0], [0, 2]),
    "NaN centre": ({"centroid": np.full(3, np.nan)}, [BED, DESK, SOFA], [0, 2], [0, 2]),
    "empty centre": ({"centroid": EMPTY}, [BED, DESK, SOFA], [0], [0, 2]),
    "empty basis": ({"basis": EMPTY}, [BED, DESK, SOFA], [0, 2], [0, 2]),
    "empty orientation": ({"orientation": EMPTY}, [BED, DESK, SOFA], [0], [0, 1, 2]),
    "empty name": ({"classname": EMPTY}, [BED, flat(EMPTY), SOFA], [0], [0, 2]),
    "blank name in both": ({"classname": ""}, [BED, flat(""), SOFA], [0, 2], [0, 2]),
}


@pytest.mark.parametrize("case", CUTS)
def test_published_labels_end_where_the_makers_script_raises(tmp_path, case):
    changes, flats, published, complete = CUTS[case]
    solids = [solid("bed", 0), solid("desk", 1, **changes), solid("sofa", 2)]
    for published_only, places in ((True, published), (False, complete)):
        selected = select(tmp_path, solids, flats, published_only)
        assert selected.scene.boxes[:, 9].tolist() == places
        assert selected.unpublished == len(complete) - len(published)


def test_2d_boxes_pair_by_place_where_names_agree(tmp_path):
    solids = [solid("bed", coeffs=np.zeros(3)), solid("bed"), solid("desk"), solid("sofa")]
    flats = [BED, flat("bed", (1, 2, 3, 4)), flat("lamp"), flat("sofa", (7, 8, 9, 10))]
    bed, desk, sofa = mmdet3d.instances(select(tmp_path, solids, flats, False).scene)
    assert (bed["bbox"], sofa["bbox"]) == ([1, 2, 4, 6], [7, 8, 16, 18])

    corners = [(x, y, z) for x in (-0.5, 0.5) for y in (2.75, 3.25) for z in (-0.375, 0.375)]
    u, v, depth = SCENE.K @ [[1, 0, 0], [0, 0, -1], [0, 1, 0]] @ SCENE.R.T @ np.transpose(corners)
    bounds = [min(u / depth), min(v / depth), max(u / depth), max(v / depth)]
    np.testing.assert_allclose(desk["bbox"], np.clip(bounds, 1, [200, 150] * 2), atol=0.51)


@pytest.mark.parametrize("whole", [np.uint8, np.uint16])
def test_whole_numbers_neither_wrap_nor_lose_precision(tmp_path, whole):
    numbers = {"basis": np.eye(3), "coeffs": [1, 2, 3], "centroid": [0, 4, 0]}
    fields = {field: whole(value) for field, value in numbers.items()}
    bed = solid("bed", orientation=whole([0, 1, 0]), **fields)
    selected = select(tmp_path, [bed], [flat("bed", whole([200, 100, 250, 200]))])
    (instance,) = mmdet3d.instances(selected.scene)
    assert instance["bbox"] == [200, 100, 450, 300]
    assert instance["bbox_3d"] == pytest.approx([0, 4, 0, 4, 2, 6, np.pi / 2], abs=1e-12)


def test_a_scene_without_objects_exports_none(tmp_path):
    assert mmdet3d.instances(select(tmp_path, [], [BED]).scene) == []


def test_an_odd_entry_spoils_no_other(tmp_path):
    odd = [solid(EMPTY), solid("bed", coeffs="big"), solid("bed", np.inf), solid("sofa")]
    scenes = {"odd": odd, "no camera": [solid("bed")], "": [], "sound": [solid("desk")]}
    entries = sunrgbd_v2.read_3d(write_3d(tmp_path, scenes, {"no camera": (EMPTY, EMPTY)}))
    labels, faults = entries.usable, entries.faults
    assert {name: entry.names for name, entry in labels.items()} == {
        "odd": ("sofa",),
        "sound": ("desk",),
    }
    assert labels["odd"].left_out == (
        "object 0: it has no name",
        "object 1: its basis, centroid or coeffs lacks numbers",
        "object 2: its coordinates are not finite metres",
    )
    assert list(faults) == ["no camera"]
    assert "R must be 3×3" in faults["no camera"]


def test_the_wrong_file_is_refused(tmp_path):
    path = write_3d(tmp_path, {"a": []})
    with pytest.raises(DataError, match=r"3DBB_v2\.mat: it has no struct array SUNRGBDMeta2DBB"):
        sunrgbd_v2.read_2d(path)
    scipy.io.savemat(path, {"SUNRGBDMeta": {"sequenceName": "a"}})
    with pytest.raises(DataError, match="SUNRGBDMeta has no field Rtilt"):
        sunrgbd_v2.read_3d(path)


def test_the_manifest_says_which_labels_an_export_holds(tmp_path):
    raw = tmp_path / "raw"
    write_raw(raw, train=("a", "not in 2D", "not in 3D", "no camera"))
    a, not_in_2d, no_camera, c = (f"SUNRGBD/kv/{n}" for n in ("a", "not in 2D", "no camera", "c"))
    solids = [solid("couch"), solid(EMPTY), solid("bed", coeffs=np.ones(3)), solid("desk")]
    scenes = {a: solids, not_in_2d: [solid("bed")], no_camera: [], c: [solid("bed")]}
    write_3d(raw, scenes, {no_camera: (EMPTY, EMPTY)})
    overrides = [*on_raw(raw, tmp_path / "out"), "export=[votenet,mmdet3d]"]
    overrides += ["+dataset.aliases.couch=sofa"]

    failed = dss("run", *overrides, check=False)
    assert failed.returncode != 0
    assert f"{no_camera}  SUNRGBDMeta3DBB_v2.mat  the scene's entry is malformed" in failed.stderr

    finished = dss("run", *overrides, "on_error=skip")
    run = Run(tmp_path / "out/latest")
    export = run.manifest.exports["mmdet3d"]
    assert "the published ones need SUNRGBDMeta2DBB_v2.mat" in finished.stderr
    assert run.manifest.export_labels == {"votenet": "v1", "mmdet3d": "v2"}
    assert (export.labels, export.objects, export.differing_objects) == ("complete", 5, None)

    write_2d(raw, {a: [flat("couch"), BED, BED, DESK], c: [BED]})
    dss("run", *overrides, "on_error=skip", "dataset.labels=v2", "export.votenet.labels=complete")
    run = Run(tmp_path / "out/latest")
    export = run.manifest.exports["mmdet3d"]
    assert [[i["bbox_label"] for i in scene] for scene in instances(run, "train")] == [[2]]
    assert (export.labels, export.objects) == ("published", 2)
    assert (export.differing_objects, export.differing_scenes) == (2, 1)
    assert export.skipped == [not_in_2d, "SUNRGBD/kv/not in 3D"]
    assert export.left_out_objects == {a: ["object 1: it has no name"]}
    settings = json.loads((run.folder / "exports/mmdet3d_classes.json").read_text())
    assert settings["training_objects"] == [0, 0, 1, 0, 0, 0, 0, 0, 0, 0]

    complete = np.load(run.folder / "exports/sunrgbd_pc_bbox_votes_50k_v2_train/000002_bbox.npy")
    assert complete[:, 7].tolist() == [2, 0, 5]
    assert run.manifest.exports["votenet"].labels == "complete"

    # The run's own objects are never cut.
    table = run.objects("train")
    assert table["starts"].tolist() == [0, 3, 4, 4]
    assert table["label"].tolist() == [16, 2, 7, 2]
    np.testing.assert_allclose(table["box"][0, 9:], [0, 3, 0, 0.5, 0.25, 0.375])
    np.testing.assert_allclose(table["heading"], -np.pi / 2)
    assert run.manifest.unlabelled == ["SUNRGBD/kv/not in 3D"]
    assert [failure["name"] for failure in run.manifest.failed] == [no_camera]


def test_real_scenes_equal_the_published_labels(shared, tmp_path):
    """The v2 files are rebuilt from VoteNet's label files, with more objects past their ends."""
    peers, raw = shared / "data/peer_outputs/votenet", tmp_path / "raw"
    raw.mkdir()
    for folder in ("SUNRGBD", "SUNRGBDtoolbox"):
        (raw / folder).symlink_to(shared / "data/sunrgbd" / folder)
    solids, flats, cameras, expected = {}, {}, {}, []
    for scene in sunrgbd_listing.list_scenes(raw).items[:3]:
        calibration = np.loadtxt(peers / f"calib/{scene.id:06d}.txt")
        cameras[scene.name] = [row.reshape(3, 3).T for row in calibration]
        solids[scene.name], flats[scene.name], rows = [], [], []
        for line in (peers / f"label/{scene.id:06d}.txt").read_text().splitlines():
            name, *numbers = line.split()
            region, centre, half, (x, y) = np.split(np.array(numbers, float), [4, 7, 10])
            basis = np.array([[y, -x, 0], [x, y, 0], [0, 0, 1]])
            solids[scene.name].append(
                solid(name, basis=basis, coeffs=half, centroid=centre, orientation=basis[1])
            )
            flats[scene.name].append(flat(name, region))
            if name in BENCHMARK_CLASSES:
                box = [*centre, *2 * half[[1, 0, 2]], np.arctan2(y, x)]
                rows.append([*region[:2], *region[:2] + region[2:], *box])
        solids[scene.name] += [solid("desk"), solid("sofa")]
        flats[scene.name] += [flat("pillow"), SOFA]
        expected.append(rows)
    write_3d(raw, solids, cameras)
    write_2d(raw, flats)

    dss("run", *on_raw(raw, tmp_path / "out"), "dataset.labels=v2", "export=[votenet,mmdet3d]")
    run = Run(tmp_path / "out/latest")
    ours = np.load(run.folder / "exports/sunrgbd_pc_bbox_votes_50k_v2_val/000001_bbox.npy")
    np.testing.assert_allclose(ours, np.load(peers / "000001_bbox_v2.npy"), atol=1e-12)
    for scene, rows in zip(instances(run, "val"), expected, strict=True):
        np.testing.assert_allclose([i["bbox"] + i["bbox_3d"] for i in scene], rows, atol=1e-12)
    assert [export.differing_objects for export in run.manifest.exports.values()] == [6, 6]
