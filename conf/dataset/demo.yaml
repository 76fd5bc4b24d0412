# @package _global_
# Generated rooms, written in SUN RGB-D's raw layout.
dataset:
  _target_: dss_core.datasets.demo.Demo
  kind: demo
  size: 24  # the number of rooms; every fourth is in the test split
  seed: 0  # another seed gives other rooms
  image_size: [530, 730]  # height, width

stages: [scenes, anchors, boxes, hha, scene_volumes, object_volumes, synthetic, crops]
