"""SUN RGB-D, from its raw folders."""

from dss_core.datasets.sunrgbd.dataset import SunRgbd
from dss_core.datasets.sunrgbd.scene import read_scene

__all__ = ["SunRgbd", "read_scene"]
