# Point clouds and boxes for MMDetection3D 1.x; see docs/configuration.md.
mmdet3d:
  _target_: dss_core.exports.mmdet3d.MmDet3d
  points: 50000  # per sample
  # null means dataset.classes. On SUN RGB-D with the default classes, it means the benchmark's ten.
  classes: null
  labels: published  # or complete; they differ only for SUN RGB-D's v2 labels (docs/sunrgbd.md)
