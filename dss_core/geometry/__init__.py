"""Cameras, projection and surface normals. `dss_core.gravity` builds on them."""
