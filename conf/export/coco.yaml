# The objects' 2D boxes, with their images.
coco: true
