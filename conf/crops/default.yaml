# The crops stage: LMDB databases of colour and HHA regions; see docs/images.md.
record: tensor_protos  # Caffe2's format, with regression targets; or datum: Caffe's, label only
encoding: jpeg  # jpeg, png or raw
quality: 95  # of JPEG
size: [256, 256]  # height, width; null leaves each crop at its own size
box: tight  # cut around the visible points (tight), or the whole projected box (full)
context: 0.125  # added on every side, as a share of the region's size

objects: true  # crop every labelled object
proposals: 16  # also crop up to this many proposals per scene
positive_share: 0.25  # of those proposals, in training splits; other splits ignore the labels
