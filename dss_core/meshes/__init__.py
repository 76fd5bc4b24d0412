"""Triangle meshes: loading them, making furniture, and rendering them into scenes."""

from dss_core.meshes.files import load
from dss_core.meshes.furniture import FURNITURE, make_furniture
from dss_core.meshes.mesh import Mesh
from dss_core.meshes.options import ViewOptions
from dss_core.meshes.render import Renderer, render_scene
from dss_core.meshes.views import View, draw_view

__all__ = [
    "FURNITURE",
    "Mesh",
    "Renderer",
    "View",
    "ViewOptions",
    "draw_view",
    "load",
    "make_furniture",
    "render_scene",
]
