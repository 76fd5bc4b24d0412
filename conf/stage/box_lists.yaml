box_lists:
  _target_: dss_core.stages.box_lists.BoxLists
