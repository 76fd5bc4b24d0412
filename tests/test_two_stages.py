import numpy as np
import pytest
import scipy.io
import torch
from workflows import block_sample, dss, on_raw, write_raw

from dss_core import boxes, metrics
from dss_core.formats import anchor_bin, lists
from dss_core.loaders import ObjectLoader, RPNLoader
from dss_core.metrics import Detections
from dss_core.runs import Run
from dss_core.targets import tables


@pytest.fixture
def run_with(tmp_path):
    write_raw(tmp_path / "raw", train=("a", "b"), test=("c", "d"))

    def run(*overrides, check=True):
        common = [*on_raw(tmp_path / "raw", tmp_path / "out", "[boxes]"), "anchors.min_density=300"]
        result = dss("run", *common, *overrides, check=check)
        return Run(tmp_path / "out/latest") if check else result

    return run


@pytest.mark.parametrize("offset", ["none", "dss2016"])
def test_targets_fed_back_recover_the_objects_through_both_stages(run_with, tmp_path, offset):
    first = run_with(f"anchors.offset={offset}")
    for split in ("train", "test"):
        loader = RPNLoader(first, split, 2, training=False, grid=(2, 2, 2))
        for batch in loader:
            scores, codes = (
                [batch[f"{name}_{g}"] for g in (0, 1)] for name in ("label", "regression")
            )
            loader.save_outputs(tmp_path / "outputs", batch, scores, codes)
    run = run_with(
        f"anchors.offset={offset}", "proposals=network", f"proposals.folder={tmp_path}/outputs"
    )

    proposals, objects = run.boxes("test"), run.objects("test")
    for i in range(2):
        own = slice(*proposals["starts"][i : i + 2])
        best = proposals["box"][own][proposals["score"][own] == 1]
        errors = np.abs(best[:, None, 9:] - objects["box"][2 * i : 2 * i + 2, 9:]).max(axis=2)
        assert errors.min(axis=0).max() < 1e-4 and errors.min(axis=1).max() < 1e-4

    loader = ObjectLoader(run, "test", batch_size=10_000, grid=(7, 7, 7))
    (batch,) = loader
    refined, results = metrics.refine(run, batch["box"], batch["label"], batch["regression"]), {}
    for i, name in enumerate(loader.scene_names):
        own = batch["scene"] == i
        results[name] = metrics.suppress(
            Detections(refined[own], batch["label"][own], torch.ones(int(own.sum())))
        )
        expected = objects["box"][2 * i : 2 * i + 2, 9:]
        errors = np.abs(refined[own & (batch["label"] > 0), None, 9:].numpy() - expected).max(
            axis=2
        )
        assert len(errors) > 10 and errors.min(axis=1).max() < 1e-4
    scores = metrics.evaluate(run, "test", results)
    assert scores.average_precision == {"chair": 1, "table": 1}
    assert scores.recall == 1 and scores.mean_best_iou > 0.98
    assert (
        metrics.evaluate(
            run, "test", {loader.scene_names[0]: results[loader.scene_names[0]]}
        ).mean_average_precision
        == 0.5
    )


def test_dense_outputs_decode_only_at_non_empty_anchors(run_with, tmp_path):
    first, rng = run_with("anchors.shape=[53,53,8]"), np.random.default_rng(0)
    score = rng.random((19, 53, 53, 8), np.float32)
    for entry in first.manifest.scenes:
        (tmp_path / "outputs" / entry.name).parent.mkdir(parents=True, exist_ok=True)
        np.savez(
            tmp_path / f"outputs/{entry.name}.npz",
            score=score,
            regression=np.zeros((6, *score.shape), "f2"),
        )
    run = run_with(
        "anchors.shape=[53,53,8]", "proposals=network", f"proposals.folder={tmp_path}/outputs"
    )
    table, index = run.boxes("test"), anchor_bin.read(run.folder / "rpn/SUNRGBD/kv/c.bin").index
    own = table["score"][: table["starts"][1]]
    assert (
        (np.diff(own) <= 0).all()
        and own[0] == score[*index.T].max()
        and set(own) <= set(score[*index.T])
    )


def test_proposals_from_npz_and_mat_files(run_with, tmp_path):
    folder = tmp_path / "mes propositions/SUNRGBD/kv"
    folder.mkdir(parents=True)
    for seed, name in enumerate("abc"):
        np.savez(folder / f"{name}.npz", boxes=block_sample(seed).boxes, scores=[0.1, 0.9, 0.5])
    box = block_sample(3).boxes[0].astype(float)
    candidate = {
        "basis": box[:9].reshape(3, 3),
        "centroid": box[9:12],
        "coeffs": box[12:],
        "conf": 0.7,
    }
    scipy.io.savemat(folder / "d.mat", {"candidates3d": candidate})
    overrides = ("proposals=files", f"proposals.folder={tmp_path}/mes propositions")
    run = run_with(*overrides)
    assert run.boxes("test")["label"].tolist() == [17, 0, 5, 5]
    assert (
        run.boxes("train")["source"].tolist() == ([tables.PROPOSAL] * 3 + [tables.OBJECT] * 2) * 2
    )
    assert [
        len(rows) for _, rows in lists.read_roi_list(run.folder / "lists/boxes2d_test.list")
    ] == [3, 1]
    assert metrics.evaluate(run, "test").recall == 0.75
    assert metrics.evaluate(run, "train", top=1).recall == 0.5

    np.savez(folder / "a.npz", boxes=np.zeros((1, 15)))
    (folder / "c.npz").unlink()
    table = run_with(*overrides, check=False).stderr
    assert "a.npz  proposals: box 0 must be" in table and "c.npz  proposals: No such file" in table
    skipped = run_with(*overrides, "on_error=skip")
    assert (len(skipped.manifest.failed), skipped.boxes("test")["starts"].tolist()) == (
        2,
        [0, 0, 1],
    )


def test_average_precision_by_hand():
    objects = boxes.upright([(0, 0, 0), (5, 0, 0), (9, 0, 0)], (1, 1, 1))
    found = boxes.upright([(0, 0, 0), (0.1, 0, 0), (20, 0, 0), (5, 0, 0)], (1, 1, 1))
    # Right, a duplicate, wrong, right; and one object is missed.
    scenes = [(found, np.array([0.9, 0.8, 0.7, 0.6]), objects)]
    assert metrics.average_precision(scenes) == pytest.approx((1 + 2 / 4) / 3)
    scenes.append((found[:1], np.array([1.0]), objects[:0]))
    assert metrics.average_precision(scenes) == pytest.approx((1 / 2 + 2 / 5) / 3)


@pytest.mark.parametrize("place", [0, 0.1, 3.3, 20])
def test_an_iou_exactly_at_the_threshold_is_a_miss(place):
    whole = boxes.upright((place, place, 0), (1, 1, 1))
    for share in (0.25, 0.5):
        scenes = [(boxes.upright((place, place, 0), (1, share, 1)), np.ones(1), whole)]
        assert metrics.average_precision(scenes, share) == 0
        assert metrics.average_precision(scenes, share - 1e-4) == 1


def test_finding_nothing_scores_zero(demo_run):
    name = demo_run.entries("test")[0].name
    nothing = Detections(torch.empty(0), torch.empty(0), torch.empty(0))
    for results in ({}, {name: np.zeros((0, 15))}, {name: metrics.suppress(nothing)}):
        scores = metrics.evaluate(demo_run, "test", results)
        assert (scores.mean_average_precision, scores.recall, scores.mean_best_iou) == (0, 0, 0)


def test_refining_needs_a_run_with_training_boxes(run_with):
    run = run_with("dataset.include=['*/c']")
    with pytest.raises(ValueError, match="the run that the network was trained on"):
        metrics.refine(run, run.boxes("test")["box"][:1], [5], np.ones((1, 120)))
