mmdet3d:
  _target_: dss_core.exports.mmdet3d.MmDet3d
  points: 50000
  classes: null  # dataset.classes; on SUN RGB-D, unless you changed those, its benchmark's ten
  labels: published  # or complete; they differ only for SUN RGB-D's v2 labels (docs/sunrgbd.md)
