# The original's lists, and the scene .bin or rendered .tensor files that they name; see
# docs/original.md.
_target_: dss_core.datasets.original.Original
kind: original
root: ???  # the folder that the scene names in the lists are relative to

train: &list
  file: null  # the split's .list file
  objects: false  # false for a scene list; true for a box list whose positives are the objects
  regression: false  # this and the next two say which targets that box list holds
  regression2d: false
  orientation: false
val: *list  # the same options as train
test: *list
