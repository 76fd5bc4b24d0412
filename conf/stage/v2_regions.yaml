v2_regions:
  _target_: dss_core.stages.v2_files.V2Regions
