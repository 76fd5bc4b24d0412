# SUN RGB-D; see docs/sunrgbd.md.
_target_: dss_core.datasets.sunrgbd.SunRgbd
kind: sunrgbd
root: ???  # holds SUNRGBD/ (or is that folder), and usually SUNRGBDtoolbox/
splits: official  # official, trainval (adds val), nyu, or none (one training split, "all")
labels: v1  # or v2, from SUNRGBDMeta3DBB_v2.mat in root or the toolbox's Metadata/
sensors: []  # use only these cameras, from kv1, kv2, realsense and xtion; empty means all
