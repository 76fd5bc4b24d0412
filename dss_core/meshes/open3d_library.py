"""Importing Open3D, or saying what to install. Only rendering needs it."""

import re
import shutil
import subprocess
from importlib import util
from pathlib import Path
from typing import Any, NamedTuple

from dss_core.errors import MissingLibrary, install_advice

# The packages that hold the system's libraries which Open3D links to: (apt's, dnf's).
_SYSTEM_PACKAGES = {
    "libEGL": ("libegl1", "libglvnd-egl"),
    "libGL": ("libgl1", "libglvnd-glx"),
    "libX11": ("libx11-6", "libX11"),
    "libgfortran": ("libgfortran5", "libgfortran"),
    "libgomp": ("libgomp1", "libgomp"),
    "libidn2": ("libidn2-0", "libidn2"),
    "libudev": ("libudev1", "systemd-libs"),
    "libusb-1.0": ("libusb-1.0-0", "libusb1"),
}


class Classes(NamedTuple):
    RaycastingScene: Any
    Tensor: Any


def load() -> Classes:
    """The classes of Open3D that rendering uses."""
    try:
        # A plain `import open3d` would succeed in a thread that waited for another's failed one.
        from open3d import core, t
    except (ImportError, OSError) as error:
        check()
        raise MissingLibrary(f"rendering needs Open3D, which does not load: {error}") from error
    return Classes(t.geometry.RaycastingScene, core.Tensor)


def check() -> None:
    """Raise `MissingLibrary` if Open3D is absent, or a system library that it links to.

    It is not imported, since that is slow and starts threads.
    """
    spec = util.find_spec("open3d")
    if spec is None or spec.origin is None:
        raise MissingLibrary(
            f"rendering needs Open3D, which is not installed: {install_advice('render')}. "
            "It needs glibc 2.31, or 2.35 on Arm and with Python 3.13"
        )
    missing = _missing_libraries(Path(spec.origin).parent)
    if missing:
        apt = " ".join(_SYSTEM_PACKAGES[name][0] for name in missing)
        dnf = " ".join(_SYSTEM_PACKAGES[name][1] for name in missing)
        raise MissingLibrary(
            f"rendering needs Open3D, which does not load without {', '.join(missing)}: "
            f"apt-get install {apt} (or dnf install {dnf})"
        )


def _missing_libraries(package: Path) -> list[str]:
    """An import would name only the first of them; `ldd` lists them all."""
    modules = [*package.glob("pybind*.so"), *package.glob("cpu/pybind*.so")]  # of 0.20 and 0.19
    if not modules or not shutil.which("ldd"):
        return []
    listing = subprocess.run(["ldd", modules[0]], capture_output=True, text=True, errors="replace")
    not_found = re.findall(r"(\S+)\.so\S* => not found", listing.stdout)
    return sorted(_SYSTEM_PACKAGES.keys() & not_found)
