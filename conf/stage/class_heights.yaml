class_heights:
  _target_: dss_core.stages.meshes.ClassHeights
