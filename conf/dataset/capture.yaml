# Captures of 3D Scanner App, Polycam or Record3D; see docs/phones.md.
_target_: dss_core.datasets.capture.Capture
kind: capture
root: ???  # one unpacked capture, or a folder of them
keyframes: 20  # how many frames of each capture become scenes, or all

boxes_file: null  # labelCloud's folder of labels, or a CSV or JSON table
boxes_frame: room  # the boxes' coordinates: room (the point cloud's), pose (the app's) or camera

splits_folder: null  # the folder with train.txt, val.txt and test.txt; null means root
test_share: 0.2  # the chance that a capture goes to test, if no files or folders name the splits
