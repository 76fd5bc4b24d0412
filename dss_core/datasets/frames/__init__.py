"""A folder of any depth camera's frames."""

from dss_core.datasets.frames.dataset import Frames

__all__ = ["Frames"]
