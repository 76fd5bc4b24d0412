scenes:
  _target_: dss_core.stages.scenes.Scenes
