# Scenes of several meshes, one JSON file each; see docs/your-data.md.
defaults: [_common, _self_]

kind: mesh_scenes
root: ???  # files below train/, val/ and test/ are in those splits, and others in "all"
