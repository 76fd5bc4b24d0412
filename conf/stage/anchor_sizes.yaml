anchor_sizes:
  _target_: dss_core.stages.anchor_sizes.AnchorSizes
