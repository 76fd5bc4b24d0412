# Point clouds and boxes for VoteNet and 3DETR; see docs/configuration.md.
votenet:
  _target_: dss_core.exports.votenet.VoteNet
  points: 50000  # per sample
  # null means dataset.classes. On SUN RGB-D with the default classes, it means the benchmark's ten.
  classes: null
  labels: published  # or complete; they differ only for SUN RGB-D's v2 labels (docs/sunrgbd.md)
