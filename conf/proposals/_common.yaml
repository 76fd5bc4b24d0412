# The options that all sources of proposals share; see docs/conventions.md.
limit: 2000  # the most proposals per scene
positive_iou: 0.25  # from this IoU with an object, a proposal takes the object's class
# The 2D regression target. difference: the object's left, top, width and height minus the
# proposal's. centre_size: the code of boxes.box_coder.
regression2d: difference

# For training splits only.
add_objects: true  # add the true boxes to the proposals
jittered_copies: 0  # also add this many randomly shifted and resized copies of each true box
jitter: 0.1  # a copy's largest shift and change of size, as a share of the box's size
