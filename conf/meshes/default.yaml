root: null  # a folder of <class>/<train|test>/<mesh>; null for procedural furniture
up: +z  # of the meshes in root
front: -y
procedural: {train: 3, test: 1}  # meshes per class, without a root
views_per_mesh: 8

heights_from: config  # or train: measured on its objects, for classes with two or more
heights:  # mean and deviation in metres; rough figures for household furniture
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
  focal_length: 518.857901
  camera_height: 1.0
  tilt: [0.0, 5.0]  # degrees down
  distance: [1.5, 5.0]
  sideways: 0.25  # at most, as a share of the distance
  background: 10.0  # depth where the mesh is not
  min_pixels: 500  # a view that shows no more is drawn again,
  attempts: 50  # up to this many times
