"""Scenes that the original's lists name: `.bin` files, and depth rendered into `.tensor` files."""

from pathlib import Path

from dss_core.errors import StrPath, reading
from dss_core.formats import tensor
from dss_core.formats.lists import SceneRecord
from dss_core.scene import Scene


def check_name(name: str) -> str:
    """The name, if it is a relative path that stays below the folder that it is joined to."""
    parts = name.split("/")
    if (
        {"", ".", ".."} & set(parts)
        or not name.isprintable()
        or max(len(p.encode()) for p in parts) > 240
    ):
        raise ValueError(
            f"the name {name[:300]!r} is not a relative path of printable parts, "
            "each under 240 bytes and none '..'"
        )
    return name


def scene_path(root: StrPath, name: str) -> Path:
    return Path(root, name if name.endswith(".tensor") else f"{name}.bin")


def read_scene(path: Path, record: SceneRecord, **parts: bool) -> Scene:
    """`parts` are `Scene.load`'s options."""
    size = (record.height, record.width)
    if path.suffix != ".tensor":
        return Scene.load(path, record.K, record.R, *size, **parts)
    with reading(path):
        depth = tensor.read(path)[0][1]
        if [n for n in depth.shape if n != 1] != [n for n in size if n != 1]:
            raise ValueError(f"its shape {list(depth.shape)} is not the list's {list(size)}")
        return Scene(depth.reshape(size), record.K, record.R)
