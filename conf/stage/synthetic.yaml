synthetic:
  _target_: dss_core.stages.synthetic.Synthetic
