# Scenes of several meshes, one JSON file each; see docs/your-data.md.
_target_: dss_core.datasets.mesh_scenes.MeshScenes
kind: mesh_scenes
root: ???  # files below train/, val/ and test/ are in those splits, and others in "all"
