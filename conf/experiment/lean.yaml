# @package _global_
# Stores no volumes. The loaders encode them as they go.
stages: [scenes, anchors, boxes, hha]
