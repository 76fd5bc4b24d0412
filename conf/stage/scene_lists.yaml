scene_lists:
  _target_: dss_core.stages.scene_lists.SceneLists
