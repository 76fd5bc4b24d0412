import json

import numpy as np
import pytest
import torch

from dss_core.boxes import box_coder

ENCODE, DECODE = "encode_center_size", "decode_center_size"


def random_boxes(count, seed):
    corners = np.random.default_rng(seed).uniform(1, 9, (count, 4))
    return np.c_[corners[:, :2], corners[:, :2] + corners[:, 2:]]


def test_paddles_results(shared, device):
    cases = json.loads((shared / "golden/box_coder.json").read_text())
    assert len(cases) == 18
    for case in cases:
        expected = case.pop("output")
        arrays = case | {name: np.float32(case[name]) for name in ("prior_box", "target_box")}
        tensors = case | {
            name: torch.tensor(case[name], device=device) for name in ("prior_box", "target_box")
        }
        assert box_coder(**arrays).dtype == np.float32
        for result in (box_coder(**arrays), box_coder(**tensors).cpu()):
            np.testing.assert_allclose(result, expected, rtol=1e-5, atol=1e-5)


def test_a_code_by_hand():
    code = box_coder([[0, 0, 2, 4]], [0.1, 0.1, 0.2, 0.2], [[1, 0, 5, 2]], ENCODE)
    np.testing.assert_allclose(code, [[[10, -2.5, np.log(2) / 0.2, -np.log(2) / 0.2]]])


@pytest.mark.parametrize("normalized", [True, False])
@pytest.mark.parametrize("variance", [None, [0.1, 0.2, 0.3, 0.4], random_boxes(3, 2)])
def test_decoding_undoes_encoding_along_either_axis(variance, normalized):
    priors, targets = random_boxes(3, 0), random_boxes(5, 1)
    code = box_coder(priors, variance, targets, ENCODE, normalized)
    expected = targets[:, None].repeat(3, axis=1) - (0 if normalized else 0.5)
    np.testing.assert_allclose(box_coder(priors, variance, code, DECODE, normalized), expected)
    by_row = box_coder(priors, variance, code.swapaxes(0, 1), DECODE, normalized, axis=1)
    np.testing.assert_allclose(by_row, expected.swapaxes(0, 1))


def test_gradients():
    priors, variance, targets = (
        torch.tensor(random_boxes(3, seed), requires_grad=True) for seed in range(3)
    )
    assert torch.autograd.gradcheck(box_coder, (priors, variance, targets, ENCODE))
    assert torch.autograd.gradcheck(box_coder, (priors, variance, targets[None] / 50, DECODE))


@pytest.mark.parametrize(
    ("change", "message"),
    [
        ({"code_type": "corner"}, "code_type"),
        ({"prior_box_var": [1, 2, 3]}, "four numbers"),
        ({"prior_box_var": np.ones((2, 4))}, "four numbers"),
        ({"prior_box": np.ones((3, 5))}, r"\[M, 4\]"),
        ({"target_box": np.ones((5, 3, 4))}, "to encode"),
        ({"code_type": DECODE}, "to decode"),
        ({"code_type": DECODE, "target_box": np.ones((5, 3, 4)), "axis": 1}, "to decode"),
        ({"axis": 2}, "axis"),
    ],
)
def test_refusals(change, message):
    arguments = {
        "prior_box": random_boxes(3, 0),
        "prior_box_var": None,
        "target_box": random_boxes(5, 1),
    }
    with pytest.raises(ValueError, match=message):
        box_coder(**arguments | change)
