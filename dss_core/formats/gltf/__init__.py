"""Binary glTF 2.0 (GLB): the triangles of a file's default scene."""

from dss_core.formats.gltf.scene import read

__all__ = ["read"]
