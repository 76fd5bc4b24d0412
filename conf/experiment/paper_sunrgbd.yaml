# @package _global_
# As close to the original 2016 code as possible; docs/original.md lists what still differs.
defaults:
  - override /dataset: sunrgbd
  - override /tsdf: dss2016

dataset:
  splits: official
  labels: v1
  trim_index: true
anchors:
  offset: dss2016
rois:
  order: dss2016
