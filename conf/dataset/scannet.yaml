# @package _global_
# ScanNet v2; see docs/scans.md.
dataset:
  _target_: dss_core.datasets.scannet.ScanNet
  kind: scannet
  root: ???  # holds scans/ and scannetv2-labels.combined.tsv, and optionally scans_test/
  keyframes: 20  # how many frames of each scan become scenes, or all
  classes: [cabinet, bed, chair, sofa, table, door, window, bookshelf, picture, counter, desk,
            curtain, refrigerator, showercurtrain, toilet, sink, bathtub, garbagebin]

stages: [rooms, scenes, anchors, boxes, hha, scene_volumes, object_volumes, synthetic]
