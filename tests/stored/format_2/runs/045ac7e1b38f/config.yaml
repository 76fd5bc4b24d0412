seed: 0
device: auto
on_error: fail
check_disk: true
report: false
stages:
- scenes
- anchors
- boxes
- hha
- scene_volumes
- object_volumes
- synthetic
- crops
lists:
  regression: true
  regression2d: true
  orientation: true
rois:
  order: roi_align
dataset:
  _target_: dss_core.datasets.demo.Demo
  size: 4
  seed: 0
  image_size:
  - 48
  - 64
  kind: demo
  classes:
  - bed
  - table
  - chair
  aliases: {}
  include: []
  exclude: []
  trim_index: false
tsdf:
  method: exact
  scale: 100.0
  dtype: float16
  encoding: directional
  grid:
  - 8
  - 8
  - 8
  padding: 1.0
  synthetic_encoding: projective
  scene:
    encoding: directional_color
    grid:
    - 13
    - 13
    - 6
    centre:
    - 0.0
    - 3.0
    - -0.25
    half:
    - 2.6
    - 2.6
    - 1.25
anchors:
  half_sizes:
  - - 0.25
    - 0.25
    - 0.1
  - - 0.15
    - 0.15
    - 0.25
  - - 0.275
    - 0.275
    - 0.325
  - - 0.625
    - 0.625
    - 0.375
  - - 1.0
    - 1.0
    - 0.475
  - - 0.3
    - 0.3
    - 0.5
  - - 0.475
    - 0.475
    - 0.45
  - - 0.3
    - 0.1
    - 0.2
  - - 0.1
    - 0.3
    - 0.2
  - - 0.8
    - 0.4
    - 0.375
  - - 0.4
    - 0.8
    - 0.375
  - - 0.6
    - 0.25
    - 0.4
  - - 0.25
    - 0.6
    - 0.4
  - - 1.0
    - 0.75
    - 0.5
  - - 0.75
    - 1.0
    - 0.5
  - - 0.35
    - 0.15
    - 0.55
  - - 0.15
    - 0.35
    - 0.55
  - - 0.25
    - 0.125
    - 0.35
  - - 0.125
    - 0.25
    - 0.35
  clusters: 0
  origin:
  - -2.6
  - 0.4
  - -1.5
  step: 0.4
  shape:
  - 14
  - 14
  - 7
  offset: none
  min_density: 30.0
  claim_range:
  - 0.25
  - 0.35
  claimed_overlap: 0.36
proposals:
  source: geometry
  folder: null
  margin: 0.15
  nms_threshold: 0.35
  per_anchor: 105
  limit: 12
  positive_iou: 0.25
  regression2d: difference
  add_objects: true
  jittered_copies: 0
  jitter: 0.1
meshes:
  root: null
  up: +z
  front: -y
  procedural:
    train: 1
    test: 0
  views_per_mesh: 1
  heights_from: config
  heights:
    bathtub:
    - 0.56
    - 0.08
    bed:
    - 1.0
    - 0.2
    bookshelf:
    - 1.6
    - 0.35
    box:
    - 0.32
    - 0.12
    chair:
    - 0.86
    - 0.1
    counter:
    - 0.95
    - 0.12
    desk:
    - 0.78
    - 0.08
    door:
    - 2.05
    - 0.1
    dresser:
    - 1.05
    - 0.22
    garbage_bin:
    - 0.55
    - 0.15
    lamp:
    - 0.85
    - 0.3
    monitor:
    - 0.45
    - 0.08
    night_stand:
    - 0.63
    - 0.09
    pillow:
    - 0.32
    - 0.1
    sink:
    - 0.4
    - 0.15
    sofa:
    - 0.85
    - 0.09
    table:
    - 0.72
    - 0.1
    tv:
    - 0.62
    - 0.15
    toilet:
    - 0.77
    - 0.08
  view:
    image_size:
    - 480
    - 640
    focal_length: 518.857901
    camera_height: 1.0
    tilt:
    - 0.0
    - 5.0
    distance:
    - 1.5
    - 5.0
    sideways: 0.25
    background: 10.0
    min_pixels: 500
    attempts: 50
crops:
  record: tensor_protos
  encoding: png
  quality: 95
  size:
  - 8
  - 8
  box: tight
  context: 0.125
  objects: true
  proposals: 2
  positive_share: 0.25
images:
  batch_size: 64
  record: auto
  limit: null
  split_db: false
  max_pixels: 50000000
  workers: null
  prefetch: 2
  label_type: single
  num_labels: null
  label_dtype: null
  extra_outputs: {}
  channels: 3
  bounding_box: null
  scale: null
  min_size: null
  original_size: null
  warp: false
  random_scale: null
  size_jitter: null
  inception: false
  crop: 8
  mirror: false
  test_views: 1
  jitter: false
  saturation: 0.4
  brightness: 0.4
  contrast: 0.4
  lighting: false
  lighting_std: 0.1
  vignette: 0.0
  color_bump: 0.0
  mean: null
  mean_file: null
  std: null
  gain: null
  order: bgr
  dtype: float32
  layout: nchw
  normalise_on_device: false
export:
  coco:
    _target_: dss_core.exports.coco.Coco
stage: {}
