defaults: [_classes, _self_]

kind: sunrgbd
root: ???  # holds SUNRGBD/ (or is that folder), and usually SUNRGBDtoolbox/
splits: official  # official, trainval (adds val), nyu, or none (one training split, "all")
