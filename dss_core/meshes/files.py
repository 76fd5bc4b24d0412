"""Loading and writing mesh files."""

from pathlib import Path

from dss_core.errors import StrPath, reading
from dss_core.formats import binary, gltf, obj, off, ply, polygons, stl
from dss_core.meshes.mesh import Mesh
from dss_core.meshes.triangulation import triangulate

_READERS = {
    ".off": off.read,
    ".obj": obj.read,
    ".ply": ply.read,
    ".stl": stl.read,
    ".glb": gltf.read,
}
SUFFIXES = tuple(_READERS)


def load(path: StrPath) -> Mesh:
    """Read an OFF, OBJ, PLY, STL or GLB file as one mesh of triangles, in the file's own frame."""
    path = Path(path)
    with reading(path):
        if path.suffix.lower() not in SUFFIXES:
            raise ValueError(f"meshes are read from {', '.join(SUFFIXES)} files")
        found = _READERS[path.suffix.lower()](path)
        polygons.check_corners(found.corners, len(found.vertices))
        polygons.check_finite(found.vertices)
        return Mesh(found.vertices, triangulate(found))


def write_off(path: StrPath, mesh: Mesh) -> None:
    with binary.replacing(path) as file:
        file.write(b"OFF\n%d %d 0\n" % (len(mesh.vertices), len(mesh.faces)))
        file.write(b"%.7g %.7g %.7g\n" * len(mesh.vertices) % tuple(mesh.vertices.ravel().tolist()))
        file.write(b"3 %d %d %d\n" * len(mesh.faces) % tuple(mesh.faces.ravel().tolist()))
