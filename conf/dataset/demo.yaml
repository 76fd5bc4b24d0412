# @package _global_
# Generated rooms, written in SUN RGB-D's raw layout.
defaults:
  - _common@dataset
  - _self_

dataset:
  kind: demo
  size: 24  # rooms; every fourth is in the test split
  seed: 0
  image_size: [530, 730]  # height, width

stages: [scenes, anchors, boxes, hha, scene_volumes, object_volumes, synthetic, crops]
