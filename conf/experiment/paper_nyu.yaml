# @package _global_
# As paper_sunrgbd, with NYU Depth v2's splits.
defaults: [paper_sunrgbd, _self_]

dataset:
  splits: nyu
