method: exact  # or dss2016: the numbers of the original's kernels
scale: 100.0
dtype: float16

# Volumes of objects and proposals. Encodings: directional, directional_fixed, directional_color,
# closeness, projective, projective_color, or their numbers.
encoding: directional
grid: [30, 30, 30]
padding: 3  # voxels of context on every side of a box

synthetic_encoding: projective

scene:
  encoding: directional_color
  grid: [208, 208, 100]
  centre: [0.0, 3.0, -0.25]
  half: [2.6, 2.6, 1.25]
