"""Turn RGB-D scenes into training data for 3D object detection."""

import importlib
from types import ModuleType

from dss_core.errors import DataError
from dss_core.scene import Scene

__all__ = ["DataError", "Scene", "boxes", "hha", "loaders", "meshes", "metrics", "tsdf"]


def __getattr__(name: str) -> ModuleType:
    # Numba and Open3D are slow to import, and dss_core.tsdf must do without them.
    if name in __all__:
        return importlib.import_module(f"{__name__}.{name}")
    raise AttributeError(f"module {__name__!r} has no attribute {name!r}")
