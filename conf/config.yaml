# The top-level options; see docs/configuration.md. Each line under defaults picks a file from the
# folder of that name. On the command line, dataset=scannet picks another.
defaults:
  - _self_
  - tsdf: exact
  - anchors: default
  - proposals: geometry
  - meshes: default
  - crops: default
  - images: default
  - dataset: demo  # comes after the groups above, so that it can change their defaults
  - export: none  # files for other tools; one, or several: export=[votenet,coco]
  - stage: null  # adds to the stages below; one, or several: stage=[crops,rooms]
  - experiment: null  # several choices at once, such as lean

# On the command line, like=<run> also copies a finished run's classes, scene volume and anchors.

output: out  # the folder for runs and their cached files
name: null  # makes <output>/<name> a link to the run
seed: 0  # for the random draws
device: auto  # where stored volumes are encoded: auto, cpu or cuda. The results are the same
on_error: fail  # or skip: finish without damaged scenes and meshes, and list them in the manifest
check_disk: true  # refuse to start without room for the output
report: true  # write report.html

# The outputs to make. Any stage that these depend on is made too. The other stages are rooms,
# crops, and proposal_volumes, which takes 110 MB a scene.
stages: [scenes, anchors, boxes, hha, scene_volumes, object_volumes, synthetic]

# Which targets a training split's boxes_<split>.list holds for each positive proposal.
lists:
  regression: true
  regression2d: true
  orientation: true

rois:
  order: roi_align  # the form of ROILoader's 2D regions: roi_align, or dss2016 for the original's

export:
  # What one sample of the votenet and mmdet3d exports is: room or frame. null means room for
  # ScanNet and ARKitScenes, and frame for other data.
  per: null
stage: {}  # holds the options of the stages that stage=... adds

# The options of every data set.
dataset:
  # The class names for labels 1, 2, ...; 0 is background. Case and surrounding space are ignored.
  # null takes the names found in the labels. SUN RGB-D and unlabelled data get the original's 19.
  classes: null
  aliases: {}  # other names of classes, as in +dataset.aliases.couch=sofa

  # Shell patterns for scene names, such as '*/NYUdata/*'. An empty include means all scenes.
  include: []
  exclude: []

  # As the original did, leave the highest 10% and the outer 0.02% of a scene's points out of the
  # index that tsdf=dss2016 searches.
  trim_index: false
