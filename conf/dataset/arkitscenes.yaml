# @package _global_
# ARKitScenes' 3D object detection set; see docs/scans.md.
dataset:
  _target_: dss_core.datasets.arkitscenes.ArkitScenes
  kind: arkitscenes
  root: ???  # holds 3dod/, or is that folder
  keyframes: 20  # how many frames of each capture become scenes, or all
  classes: [cabinet, refrigerator, shelf, stove, bed, sink, washer, toilet, bathtub, oven,
            dishwasher, fireplace, stool, chair, table, tv_monitor, sofa]

stages: [rooms, scenes, anchors, boxes, hha, scene_volumes, object_volumes, synthetic]
