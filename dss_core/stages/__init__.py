"""The workflow's stages, and what a new one is made of: see docs/extending.md."""

from dss_core.stages.base import Stage
from dss_core.stages.work import StageScene, link

__all__ = ["Stage", "StageScene", "link"]
