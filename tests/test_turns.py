"""The second stage's turn: exact targets must give back the objects, whatever their angle."""

import numpy as np
import pytest
import torch
from workflows import ROOT

from dss_core import boxes, metrics
from dss_core.loaders import Augment, ObjectLoader
from dss_core.loaders.augment import MOVES, Similarity, move_targets
from dss_core.loaders.splits import LOADED
from dss_core.runs import Run
from dss_core.targets import classification, refinement, regression, statistics, tables
from dss_core.targets.options import ProposalOptions

TINY = {"grid": (2, 2, 2), "padding": 0}
DEGREES = np.array([0, 10, -30, 44.9, 45, -45, 45.1, 80, 90, 135, -170])


def pairs(proposal_degrees):
    """Proposals, and long objects that are DEGREES further round."""
    angles = np.radians(np.full(len(DEGREES), proposal_degrees))
    proposals = boxes.upright((1, 3, 0), (0.5, 0.4, 0.5), angles)
    objects = boxes.upright((1.1, 2.9, 0.05), (0.8, 0.3, 0.45), angles + np.radians(DEGREES))
    return boxes.canonical(proposals), objects


def rebuilt(proposals, objects):
    codes = regression.encode_differences(proposals, objects)
    turns = regression.encode_turns(proposals, objects)
    assert np.abs(turns).max() <= np.float32(np.pi / 4)
    return regression.decode_turns(regression.decode_differences(proposals, codes), turns)


def test_a_turn_is_counter_clockwise_to_the_nearest_axes():
    degrees = np.degrees(regression.encode_turns(*pairs(20)))
    expected = [0, 10, -30, 44.9, -44.9, -10, 0, 10]
    np.testing.assert_allclose(degrees[np.abs(DEGREES) % 90 != 45], expected, atol=1e-3)


@pytest.mark.parametrize("proposal_degrees", [0, 20, -20, 45, 100])
@pytest.mark.parametrize("flipped", [[], [0, 1], [3, 4]])
def test_codes_and_turns_rebuild_objects_of_either_hand(proposal_degrees, flipped):
    proposals, objects = pairs(proposal_degrees)
    objects[:, flipped] *= -1
    assert boxes.iou3d(rebuilt(proposals, objects), objects).diagonal().min() > 0.9999


@pytest.mark.parametrize("skew", [-1, 1])
def test_bases_that_are_off_square(skew):
    proposals, objects = pairs(20)
    objects[:, 3:6] = boxes.rotate(objects, np.radians(skew))[:, 3:6]
    assert boxes.iou3d(rebuilt(proposals, objects), objects).diagonal().min() > 0.98
    assert boxes.iou3d(rebuilt(objects, proposals), proposals).diagonal().min() > 0.98
    np.testing.assert_array_equal(regression.encode_turns(objects, objects), 0)


@pytest.mark.parametrize(
    "move", [Similarity(False, 0, 1), Similarity(True, 0, 1), Similarity(True, 0.9, 1.2)]
)
def test_labelled_and_moved_rows_refine_to_the_moved_object(room, move):
    annotated = np.zeros(1, tables.OBJECTS)
    annotated["box"] = boxes.upright((1, 3, 0), (0.7, 0.35, 0.45), 0.3)
    annotated["label"] = 1
    near = boxes.upright((1.1, 3, 0), (0.5, 0.4, 0.5), 0.3 + np.radians(DEGREES))
    far = boxes.upright((-2, 3, 0), (0.5, 0.4, 0.5), 0.6)
    labelled = classification.label(room, np.vstack([near, far]), annotated, ProposalOptions())
    standardiser = statistics.Standardiser(statistics.fit([labelled], 2))
    rows = np.zeros(len(labelled), LOADED)
    rows[list(tables.BOX_TARGETS.names)] = standardiser.apply(labelled)
    rows["has_target"] = rows["label"] > 0
    assert rows["turn"][[1, -1]] == pytest.approx([np.radians(-10), 0], abs=1e-6)

    moved = move_targets(rows, np.array([move] * len(rows), MOVES), standardiser)
    assert moved["turn"][1] == pytest.approx(np.radians(10 if move.mirror else -10), abs=1e-6)
    codes = np.c_[np.ones((len(rows), 6)), moved["regression"]]
    turns = np.c_[np.ones(len(rows)), moved["turn"]]
    found = refinement.refine(standardiser, moved["box"], moved["label"], codes, turns)
    assert boxes.iou3d(found[:-1], move.boxes(annotated["box"])).min() > 0.9999
    np.testing.assert_array_equal(found[-1], moved["box"][-1])  # background


@pytest.mark.parametrize("mirror", [False, True])
def test_a_batchs_targets_refine_to_the_runs_objects(demo_run, mirror):
    augment = Augment(mirror=1, turn=0, scale=(1, 1)) if mirror else None
    (batch,) = ObjectLoader(
        demo_run, negatives=10, positives=90, batches=1, augment=augment, **TINY
    )
    objects = Similarity(mirror, 0, 1).boxes(demo_run.objects("train")["box"])
    outputs = [batch[key] for key in ("box", "label", "regression", "turn")]
    turned = metrics.refine(demo_run, *outputs)[10:]
    unturned = metrics.refine(demo_run, *outputs[:3])[10:]
    assert metrics.best_ious(objects, turned).min() > 0.999
    assert metrics.best_ious(objects, unturned).min() < 0.95

    slots = torch.nn.functional.one_hot(batch["label"], 20).float()
    slots[:, 0] = 0
    assert torch.equal(batch["turn_weights"], slots)
    assert not batch["turn"][slots == 0].any()


@pytest.mark.parametrize("version", [1, 2])
@pytest.mark.parametrize("augment", [None, Augment()])
def test_runs_without_the_column_give_no_weights(version, augment):
    run = Run(ROOT / f"tests/stored/format_{version}/latest")
    (batch,) = ObjectLoader(run, batch_size=8, batches=1, augment=augment, **TINY)
    assert batch["regression_weights"].any()
    assert not batch["turn_weights"].any() and not batch["turn"].any()
    outputs = [batch[key] for key in ("box", "label", "regression", "turn")]
    assert torch.equal(metrics.refine(run, *outputs), metrics.refine(run, *outputs[:3]))


def test_outputs_of_the_wrong_shape_are_refused(demo_run):
    proposals = boxes.upright(np.zeros((2, 3)), (1, 1, 1))
    codes = np.zeros((2, 120))
    with pytest.raises(ValueError, match=r"turns must have shape \[2, 20\]"):
        metrics.refine(demo_run, proposals, [1, 2], codes, np.zeros(2))
    with pytest.raises(ValueError, match=r"codes must have shape \[2, 120\]"):
        metrics.refine(demo_run, proposals, [1, 2], codes.T)
    with pytest.raises(ValueError, match=r"codes must have shape \[2, 120\]"):
        metrics.refine(demo_run, proposals, [1, 2], np.zeros((2, 6, 20)))
    with pytest.raises(ValueError, match=r"labels must have shape \[2\]"):
        metrics.refine(demo_run, proposals, [1], codes)
    with pytest.raises(ValueError, match="no label 20"):
        metrics.refine(demo_run, proposals, [1, 20], codes)
    assert metrics.refine(demo_run, proposals[:0], [], codes[:0], np.zeros((0, 20))).shape == (
        0,
        15,
    )
