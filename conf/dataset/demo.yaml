# Generated rooms, written in SUN RGB-D's raw layout.
defaults: [_common, _self_]

kind: demo
size: 24  # rooms; every fourth is in the test split
seed: 0
image_size: [530, 730]  # height, width
