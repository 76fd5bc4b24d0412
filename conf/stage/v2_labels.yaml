v2_labels:
  _target_: dss_core.stages.v2_files.V2Labels
