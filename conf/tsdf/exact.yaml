# How TSDF volumes are encoded; see docs/conventions.md.
method: exact  # or dss2016, which reproduces the original's approximate search
scale: 100.0  # multiplies the distances, so 100 gives centimetres
dtype: float16  # or float32

# Volumes of objects and proposals. Encodings: directional, directional_fixed, directional_color,
# closeness, projective, projective_color, or their numbers.
encoding: directional
grid: [30, 30, 30]  # voxels along the box's axes, including the padding
padding: 3  # voxels of context on every side of a box

synthetic_encoding: projective  # for the volumes of synthetic views

# The volume of the whole scene, which the region proposal network reads. For SUN RGB-D, null means
# the original's: a grid of [208, 208, 100], a centre of [0, 3, -0.25] and half sizes of
# [2.6, 2.6, 1.25] metres. For other data, that volume is moved or enlarged to cover the training
# objects, unless you give centre or half.
scene:
  encoding: directional_color
  grid: null
  centre: null
  half: null
