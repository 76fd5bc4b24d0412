import numpy as np
import pytest
import references
import torch
from hypothesis import given
from hypothesis import strategies as st

from dss_core import boxes


def random_boxes(count, seed, spread=1.5):
    rng = np.random.default_rng(seed)
    made = boxes.upright(
        rng.uniform(-spread, spread, (count, 3)),
        rng.uniform(0.05, 1.2, (count, 3)),
        rng.uniform(-4, 4, count),
    )
    made[::3, 0:3] *= -1  # left-handed
    made[::4, 3:6] += 0.03 * made[::4, 0:3]  # off square
    return made


one_box = st.builds(
    boxes.upright,
    st.tuples(*[st.floats(-20, 20)] * 3),
    st.tuples(*[st.floats(0.005, 100)] * 3),
    st.floats(-7, 7),
)


def test_iou_agrees_with_shapely():
    a, b = random_boxes(300, 0), random_boxes(200, 1)
    expected = references.iou3d(a, b)
    assert (expected > 0.05).sum() > 1000
    np.testing.assert_allclose(boxes.iou3d(a, b), expected, atol=1e-6)
    np.testing.assert_array_equal(boxes.iou3d(a, b) > 0, expected > 0)


def test_stacked_boxes_share_a_footprint_but_not_an_iou():
    a = np.repeat(random_boxes(20, 0), 5, axis=0)
    a[:, 11] += np.tile([-3, -0.5, 0, 0.5, 1], 20)
    b = random_boxes(9, 1)
    np.testing.assert_allclose(boxes.iou3d(a, b), references.iou3d(a, b), atol=1e-6)


@pytest.mark.parametrize("dtype", [np.float32, np.float64])
def test_hard_boxes_have_iou_one_with_themselves(dtype):
    low, high = np.array([11.74, 3.17, -2.31]), np.array([12.05, 3.36, -1.93])
    small = boxes.upright((low + high) / 2, (high - low) / 2)
    wide = boxes.upright((672.4, 290.7, 0), (180.64 / 2, 136.36 / 2, 1), 0.956)
    for box in (small, wide):
        assert boxes.iou3d(box.astype(dtype), box.astype(dtype)) == 1


@given(one_box, one_box)
def test_iou_properties(a, b):
    assert 0 <= boxes.iou3d(a, b) <= 1
    assert boxes.iou3d(a, b) == pytest.approx(boxes.iou3d(b, a), abs=1e-6)
    assert boxes.iou3d(a, a) == boxes.iou3d(a, boxes.canonical(a)) == 1


@pytest.mark.parametrize("turn", [0, 1e-12, 1e-9, 1e-7, 1e-5])
@pytest.mark.parametrize("angle", [0, 0.3, np.pi / 4])
def test_shared_and_nearly_parallel_edges(angle, turn):
    def moved(along):
        box = boxes.upright((along, 0, 0), (0.5, 0.25, 1)).astype(float)
        return boxes.rotate(box, angle + turn * bool(along))

    for along, expected in ((0.5, 1 / 3), (1, 0), (2**-30, 1)):
        assert boxes.iou3d(moved(0), moved(along)) == pytest.approx(expected, abs=1e-4)


def test_tensors_give_tensors_and_empty_gives_empty(device):
    some = random_boxes(5, 0)
    result = boxes.iou3d(torch.from_numpy(some).to(device), some)
    assert result.device.type == device
    np.testing.assert_array_equal(result.cpu(), boxes.iou3d(some, some))
    assert boxes.nms(some, torch.arange(5.0).bfloat16(), 1).tolist() == [4, 3, 2, 1, 0]
    assert boxes.iou3d(some, some[:0]).shape == (5, 0)
    assert boxes.iou3d([], some).shape == (0, 5)


@pytest.mark.parametrize(
    ("column", "value", "message"),
    [
        (9, np.nan, "finite"),
        (13, 0, "positive size"),
        (12, -1, "positive size"),
        (8, 0.5, "upright"),
    ],
)
def test_bad_boxes_are_named(column, value, message):
    some = random_boxes(5, 0)
    some[3, column] = value
    with pytest.raises(ValueError, match=f"box 3 must be.*{message}"):
        boxes.iou3d(some, some)


@pytest.mark.parametrize("threshold", [0, 0.1, 0.35, 1])
def test_nms_equals_the_obvious_loop(threshold):
    some, scores = random_boxes(400, 2, spread=1), np.random.default_rng(3).integers(0, 30, 400)
    expected = references.nms(references.iou3d(some, some), scores, threshold)
    assert boxes.nms(some, scores, threshold).tolist() == expected
    assert boxes.nms(some, scores, threshold, limit=3).tolist() == expected[:3]


@given(one_box)
def test_canonical_and_padded_boxes_face_x_and_y(box):
    canonical, padded = boxes.canonical(box)[0], boxes.pad(box)[0]
    assert canonical[0] >= canonical[3] >= 0
    assert padded[1] >= padded[4] >= 0
    assert boxes.iou3d(box, padded[None]) == pytest.approx(0.8**3, abs=1e-5)


def test_a_tie_keeps_the_order():
    s = np.sqrt(0.5)
    box = np.array([[s, -s, 0, -s, -s, 0, 0, 0, 1, 0, 0, 0, 1, 2, 3]])
    np.testing.assert_allclose(
        boxes.pad(box)[0], [-s, s, 0, s, s, 0, 0, 0, 1, 0, 0, 0, 1.25, 2.5, 3.75]
    )
    np.testing.assert_allclose(boxes.canonical(box)[0], [s, -s, 0, s, s, 0, *box[0, 6:]])
