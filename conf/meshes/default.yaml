# The meshes and the camera of synthetic views; see docs/your-data.md and docs/conventions.md.
root: null  # a folder of <class>/<train|val|test>/<mesh>; null generates furniture instead
up: +z  # the axis that points up in the mesh files
front: -y  # the axis that points out of an object's front
procedural: {train: 3, test: 1}  # how many meshes to generate per class, if root is null
views_per_mesh: 8

# Each view scales its mesh to a random height for its class. config takes the heights from the
# table below. train measures them on the training objects, for classes that have two or more.
heights_from: config
heights:  # mean and standard deviation in metres; rough figures for household furniture
  bathtub: [0.56, 0.08]
  bed: [1.0, 0.2]
  bookshelf: [1.6, 0.35]
  box: [0.32, 0.12]
  chair: [0.86, 0.1]
  counter: [0.95, 0.12]
  desk: [0.78, 0.08]
  door: [2.05, 0.1]
  dresser: [1.05, 0.22]
  garbage_bin: [0.55, 0.15]
  lamp: [0.85, 0.3]
  monitor: [0.45, 0.08]
  night_stand: [0.63, 0.09]
  pillow: [0.32, 0.1]
  sink: [0.4, 0.15]
  sofa: [0.85, 0.09]
  table: [0.72, 0.1]
  tv: [0.62, 0.15]
  toilet: [0.77, 0.08]

view:
  image_size: [480, 640]  # height, width
  focal_length: 518.857901  # pixels
  camera_height: 1.0  # metres above the floor
  tilt: [0.0, 5.0]  # degrees down, least and most
  distance: [1.5, 5.0]  # metres to the mesh, least and most
  sideways: 0.25  # the largest shift to the side, as a share of the distance
  background: 10.0  # the depth in metres of pixels that miss the mesh
  min_pixels: 500  # a view is drawn again unless the mesh covers more pixels than this
  attempts: 50  # the most draws for one view
