"""Truncated signed distance volumes of boxes in RGB-D scenes, on the CPU or a GPU.

Needs NumPy alone, and torch for tensors and GPUs.
"""

import sys

from dss_core.tsdf.api import encode
from dss_core.tsdf.devices import gpu_count
from dss_core.tsdf.encoder import Encoder
from dss_core.tsdf.options import ENCODINGS, METHODS, channels
from dss_core.tsdf.prepared import PreparedScenes, encode_batch, prepare

__all__ = [
    "ENCODINGS",
    "METHODS",
    "Encoder",
    "PreparedScenes",
    "channels",
    "encode",
    "encode_batch",
    "gpu_count",
    "prepare",
]

if "torch" in sys.modules:
    from dss_core.tsdf import ops as ops  # registers torch.ops.dss
