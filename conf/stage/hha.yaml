hha:
  _target_: dss_core.stages.hha.Hha
