plans:
  _target_: plans.Plans
  cell: 0.05
