# @package _global_
# Saves disk: stores no volumes and no synthetic views. The loaders make those as they go.
stages: [scenes, anchors, boxes, hha]
