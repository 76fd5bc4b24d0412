"""The centre-size code, in any number of dimensions, and PaddlePaddle's 2D box coder on it.

Arrays and tensors take the same path, so that gradients flow through it.
"""

import sys
from typing import Any

import numpy as np

from dss_core.arrays import ArrayOrTensor, is_tensor

CODE_TYPES = ("encode_center_size", "decode_center_size")


def _library(value: ArrayOrTensor) -> Any:
    return sys.modules["torch"] if is_tensor(value) else np


def encode(
    centre: ArrayOrTensor,
    size: ArrayOrTensor,
    target_centre: ArrayOrTensor,
    target_size: ArrayOrTensor,
) -> ArrayOrTensor:
    """The code [..., 2D] from a box to a target, whose centres and sizes [..., D] broadcast.

    It is the centre's offset in units of the box's size, then the logarithm of the size ratio.
    """
    xp = _library(centre)
    # Laid out so that the logarithms are taken before broadcasting.
    prior = xp.concatenate([centre, xp.log(abs(size))], -1)
    target = xp.concatenate([target_centre, xp.log(abs(target_size))], -1)
    return (target - prior) / xp.concatenate([size, xp.ones_like(size)], -1)


def decode(
    centre: ArrayOrTensor, size: ArrayOrTensor, code: ArrayOrTensor
) -> tuple[ArrayOrTensor, ArrayOrTensor]:
    """The target's centre and size [..., D], from a box's and the code [..., 2D]."""
    dimensions = size.shape[-1]
    return code[..., :dimensions] * size + centre, _library(code).exp(code[..., dimensions:]) * size


def _as_floats(*values: Any) -> list[ArrayOrTensor]:
    """Tensors on one device if any is a tensor, else arrays; all of one floating type."""
    tensors = [value for value in values if is_tensor(value)]
    if tensors:
        torch = sys.modules["torch"]
        kinds = [tensor.dtype for tensor in tensors if tensor.is_floating_point()]
        dtype = max(kinds, key=lambda kind: kind.itemsize, default=torch.float32)
        return [torch.as_tensor(value, dtype=dtype, device=tensors[0].device) for value in values]
    kinds = [value.dtype for value in values if isinstance(value, np.ndarray)]
    return [np.asarray(value, np.result_type(np.float32, *kinds or [float])) for value in values]


def box_coder(
    prior_box: ArrayOrTensor,
    prior_box_var: ArrayOrTensor | None,
    target_box: ArrayOrTensor,
    code_type: str = "encode_center_size",
    box_normalized: bool = True,
    axis: int = 0,
) -> ArrayOrTensor:
    """PaddlePaddle's `box_coder`, on boxes (xmin, ymin, xmax, ymax). Returns [N, M, 4].

    Args:
        prior_box: [M, 4]; or, to decode with `axis` 1, [N, 4].
        prior_box_var: None, four numbers, or a row per prior. Codes are divided by it.
        target_box: boxes [N, 4] to encode, or codes [N, M, 4] to decode.
        code_type: "encode_center_size" or "decode_center_size".
        box_normalized: false for whole pixels with inclusive ends. As in Paddle, decoding then
            gives boxes half a pixel before those encoded.
    """
    if code_type not in CODE_TYPES:
        raise ValueError(f"code_type must be {' or '.join(CODE_TYPES)}, not {code_type!r}")
    if axis not in (0, 1):
        raise ValueError(f"axis must be 0 or 1, not {axis!r}")
    given = [] if prior_box_var is None or not len(prior_box_var) else [prior_box_var]
    prior, target, *variances = _as_floats(prior_box, target_box, *given)
    encoding = code_type == CODE_TYPES[0]
    extra = int(not box_normalized)
    if prior.shape[1:] != (4,):
        raise ValueError(f"prior_box must have shape [M, 4], not {list(prior.shape)}")
    if variances and variances[0].shape not in ((4,), prior.shape):
        raise ValueError(
            f"prior_box_var must be four numbers or {list(prior.shape)}, "
            f"not {list(variances[0].shape)}"
        )
    if encoding and target.shape[1:] != (4,):
        raise ValueError(f"to encode, target_box must be [N, 4], not {list(target.shape)}")
    if not encoding and (target.shape[2:] != (4,) or target.shape[1 - axis] != len(prior)):
        wanted = f"[{len(prior)}, M, 4]" if axis else f"[N, {len(prior)}, 4]"
        raise ValueError(f"to decode, target_box must be {wanted}, not {list(target.shape)}")

    if axis == 1 and not encoding:
        prior = prior[:, None]
        variances = [variance[..., None, :] for variance in variances]
    size = prior[..., 2:] - prior[..., :2] + extra
    centre = prior[..., :2] + size / 2
    if encoding:
        low, high = target[:, None, :2], target[:, None, 2:]
        code = encode(centre, size, (low + high) / 2, high - low + extra)
        return code / variances[0] if variances else code
    centre, size = decode(centre, size, target * variances[0] if variances else target)
    return _library(centre).concatenate([centre - size / 2, centre + size / 2 - extra], -1)
