# @package _global_
defaults: [paper_sunrgbd, _self_]

dataset:
  splits: nyu
