defaults:
  - _self_
  - dataset: demo
  - tsdf: exact
  - anchors: default
  - proposals: geometry
  - meshes: default
  - crops: default
  - images: default
  - export: none  # or several: export=[votenet,coco]
  - experiment: null

output: out
seed: 0
device: auto  # auto, cpu or cuda; all give the same bytes
on_error: fail  # or skip: finish without damaged scenes and meshes, and list them in the manifest
check_disk: true  # refuse to start without room for the output
report: true

# What to make; what a stage needs is added. There are also crops, which the demo has, and
# proposal_volumes, at 110 MB a scene.
stages: [scenes, anchors, boxes, hha, scene_volumes, object_volumes, synthetic]

# What the box lists of training splits hold for each positive.
lists:
  regression: true
  regression2d: true
  orientation: true

rois:
  order: roi_align  # what ROILoader gives by default; or dss2016
