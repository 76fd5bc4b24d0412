"""Upright oriented boxes, as arrays [N, 15]: three basis rows, centre, half sizes, in metres."""

from dss_core.boxes.algebra import (
    CENTRE,
    HALF,
    canonical,
    check_boxes,
    corners,
    pad,
    rotate,
    upright,
)
from dss_core.boxes.coder import box_coder
from dss_core.boxes.overlap import iou3d, nms

__all__ = [
    "CENTRE",
    "HALF",
    "box_coder",
    "canonical",
    "check_boxes",
    "corners",
    "iou3d",
    "nms",
    "pad",
    "rotate",
    "upright",
]
