# The crops stage: LMDB databases of colour and HHA regions.
record: tensor_protos  # Caffe2's, with regression targets; or datum, Caffe's, with the label alone
encoding: jpeg  # jpeg, png or raw
quality: 95  # of JPEG
size: [256, 256]  # height, width; null keeps each crop's own
box: tight  # or full
context: 0.125  # added on every side, as a share of the region's size

objects: true  # the annotated objects
proposals: 16  # and at most this many proposals per scene,
positive_share: 0.25  # of which this share are positives in training splits; others draw blindly
