crops:
  _target_: dss_core.stages.crops.Crops
