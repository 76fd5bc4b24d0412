object_volumes:
  _target_: dss_core.stages.volumes.ObjectVolumes
