boxes:
  _target_: dss_core.stages.boxes.Boxes
