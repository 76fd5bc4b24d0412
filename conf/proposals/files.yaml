# Imports finished proposals from your own files; see docs/training.md.
defaults: [_common, _self_]

source: files
folder: ???  # holds <scene name>.npz (boxes, scores) or the original's <scene name>.mat
