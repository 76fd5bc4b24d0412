"""A plugin of the build backend, which adds the extra `render` to the dependencies.

Open3D has no wheels for older systems, and a marker cannot ask for a version of glibc. So a build
from source requires Open3D wherever it can be installed. A portable wheel never does.
"""

import os
import platform
import sys


def has_wheel(machine, python, glibc):
    """Open3D 0.19 serves x86-64 up to Python 3.12, and 0.20 the rest."""
    if machine == "x86_64" and python < (3, 13):
        return glibc >= (2, 31)
    return machine in ("x86_64", "aarch64") and glibc >= (2, 35)


def dynamic_metadata(settings, project):
    if os.environ.get("DSS_PORTABLE") == "1":
        return {"dependencies": []}
    library, version = platform.libc_ver()
    if library == "glibc":
        glibc = tuple(int(part) for part in version.split(".")[:2])
        if not has_wheel(platform.machine(), sys.version_info[:2], glibc):
            return {"dependencies": []}
    return {"dependencies": project["optional-dependencies"]["render"]}


def dynamic_wheel(settings):
    """Has a source distribution say that its wheels may have other dependencies."""
    return {"dependencies": True}
