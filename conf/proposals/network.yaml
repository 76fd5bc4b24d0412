# Makes proposals from a trained region proposal network's saved outputs; see docs/training.md.
defaults: [_common, _self_]

source: network
folder: ???  # holds <scene name>.npz, as RPNLoader.save_outputs writes them
nms_threshold: 0.35  # the IoU for non-maximum suppression, which is done within each anchor type
per_anchor: 150  # how many boxes of each anchor type to keep
