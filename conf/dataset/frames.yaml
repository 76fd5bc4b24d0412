# A folder of depth images from any camera; see docs/your-data.md.
_target_: dss_core.datasets.frames.Frames
kind: frames
root: ???
depth_unit: ???  # m, cm, mm, 0.2mm (TUM), 0.1mm, or the metres per stored value

# In OpenCV's pixel convention. With neither, a file in root named like intrinsics is used.
intrinsics: null  # [fx, fy, cx, cy]
intrinsics_file: null  # a text matrix, four numbers, or Open3D's JSON

color: null  # aligned, register or none; it must be said if there are colour images
color_intrinsics: null  # for register, likewise
color_intrinsics_file: null
color_extrinsics_file: null  # 4×4, from the depth camera to the colour camera, in metres

up: null  # the poses' up axis, such as +z or -y; without it, gravity is estimated from depth

boxes_file: null  # CSV or JSON
boxes_frame: camera  # or pose

splits_folder: null  # holds train.txt, val.txt and test.txt; by default root
test_share: 0.2  # of the sequences, without such files
