"""Collections of meshes with their classes: folders in ModelNet's layout, and procedural ones."""

from collections.abc import Mapping
from pathlib import Path
from typing import NamedTuple

from dss_core import folders, seeds
from dss_core.datasets.sample import split_of_path
from dss_core.errors import DataError, StrPath, reading
from dss_core.meshes import files
from dss_core.meshes.furniture import FURNITURE, make_furniture
from dss_core.meshes.mesh import Mesh
from dss_core.meshes.options import Axis


class MeshSource(NamedTuple):
    name: str
    category: str
    split: str
    path: str | None = None  # None for procedural furniture

    def load(self, seed: int = 0, up: Axis = "+z", front: Axis = "-y") -> Mesh:
        """The mesh with z up and its front at -y. Furniture uses `seed`, and files the axes."""
        if self.path is None:
            return make_furniture(self.category, seeds.generator(seed, "furniture", self.name))
        with reading(self.path):
            return files.load(self.path).upright(up, front)


def procedural(counts: Mapping[str, int]) -> list[MeshSource]:
    """`counts[split]` pieces of each class of furniture. No piece is in two splits."""
    return [
        MeshSource(f"{category}/{split}/{category}_{number:04d}", category, split)
        for category in FURNITURE
        for split, count in counts.items()
        for number in range(count)
    ]


def in_folder(root: StrPath) -> list[MeshSource]:
    """The meshes at `<class>/<train|val|test>/…`, by name. Others below `<class>/` are "train"."""
    found = []
    for name in folders.files_below(root):
        category, _, rest = name.partition("/")
        if rest and name.lower().endswith(files.SUFFIXES):
            split = split_of_path(rest) or "train"
            found.append(MeshSource(name, category, split, str(Path(root, name))))
    if not found:
        raise DataError(root, f"no meshes here, at <class>/<split>/*{'|'.join(files.SUFFIXES)}")
    return found
