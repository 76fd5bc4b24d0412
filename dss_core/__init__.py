"""Turn RGB-D scenes into training data for 3D object detection."""

import importlib
import sys
from pathlib import Path
from types import ModuleType


def _built_package() -> Path:
    """The folder to import the rest of the package from.

    Python and Snakemake, when started in a checkout, find its sources before the copy that
    `pip install .` has made. Only that copy has the compiled extension.
    """
    here = Path(__file__).parent
    if any(here.glob("tsdf/_native.*")):
        return here
    sites = [entry for entry in sys.path if entry.endswith(("site-packages", "dist-packages"))]
    copies = [Path(site, "dss_core") for site in sites]
    return next((copy for copy in copies if (copy / "__init__.py").is_file()), here)


_FOLDER = _built_package()
if not _FOLDER.samefile(Path(__file__).parent):
    __path__[:] = [str(_FOLDER)]

from dss_core.errors import DataError  # noqa: E402
from dss_core.scene import Scene  # noqa: E402

# For `include:` or `module` in a Snakefile.
SNAKEFILE = str(_FOLDER / "cli/bundle/workflow/dss.smk")

__all__ = [
    "SNAKEFILE",
    "DataError",
    "Scene",
    "boxes",
    "hha",
    "inference",
    "loaders",
    "meshes",
    "metrics",
    "tsdf",
]


def __getattr__(name: str) -> ModuleType:
    # Numba and Open3D are slow to import, and dss_core.tsdf must do without them.
    if name in __all__:
        return importlib.import_module(f"{__name__}.{name}")
    raise AttributeError(f"module {__name__!r} has no attribute {name!r}")
