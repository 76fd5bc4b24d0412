# The original's lists, and the scene .bin or rendered .tensor files that they name.
_target_: dss_core.datasets.original.Original
kind: original
root: ???  # what the names in the lists start from

train: &list
  file: null
  objects: false  # false for a scene list; true for a box list whose positives are the objects
  regression: false  # what that box list holds
  regression2d: false
  orientation: false
val: *list
test: *list
