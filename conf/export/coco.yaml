# The objects' 2D boxes, with their images.
coco:
  _target_: dss_core.exports.coco.Coco
