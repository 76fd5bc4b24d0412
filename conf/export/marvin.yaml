# The original's image and HHA tensors, mesh list and height table.
marvin:
  _target_: dss_core.exports.marvin.MarvinImages
marvin_meshes:
  _target_: dss_core.exports.marvin.MarvinMeshes
