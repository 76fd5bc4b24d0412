anchors:
  _target_: dss_core.stages.anchors.Anchors
