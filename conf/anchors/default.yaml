# The fixed boxes that the region proposal network scores; see docs/conventions.md.
half_sizes:  # one row per anchor type, in metres: along the room's two walls, and up
  - [0.25, 0.25, 0.1]
  - [0.15, 0.15, 0.25]
  - [0.275, 0.275, 0.325]
  - [0.625, 0.625, 0.375]
  - [1.0, 1.0, 0.475]
  - [0.3, 0.3, 0.5]
  - [0.475, 0.475, 0.45]
  - [0.3, 0.1, 0.2]
  - [0.1, 0.3, 0.2]
  - [0.8, 0.4, 0.375]
  - [0.4, 0.8, 0.375]
  - [0.6, 0.25, 0.4]
  - [0.25, 0.6, 0.4]
  - [1.0, 0.75, 0.5]
  - [0.75, 1.0, 0.5]
  - [0.35, 0.15, 0.55]
  - [0.15, 0.35, 0.55]
  - [0.25, 0.125, 0.35]
  - [0.125, 0.25, 0.35]
clusters: 0  # if not 0, fit half_sizes to the data in this many clusters; see anchors=fit

# The anchors' centres are origin + step × (i, j, k), and shape is the number of positions along
# each axis. With null they fill the scene volume. For SUN RGB-D, that gives an origin of
# [-2.6, 0.4, -1.5] and a shape of [53, 53, 26].
origin: null
step: 0.1  # metres
shape: null
offset: none  # or dss2016, which shifts the centres by 5 or 10 cm, as in the original

# An anchor is kept if its central part holds this many points per m³. null means 5000 for
# SUN RGB-D. For other data, that is scaled by the square of the camera's focal length.
min_density: null

# If an object's best anchor has an IoU in this range, the anchor's overlap is raised to
# claimed_overlap, so that the object still has a positive anchor.
claim_range: [0.25, 0.35]
claimed_overlap: 0.36
