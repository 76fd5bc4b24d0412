# A folder of depth images from any camera; see docs/your-data.md.
_target_: dss_core.datasets.frames.Frames
kind: frames
root: ???
keyframes: all  # or how many frames of each sequence become scenes

depth_unit: ???  # m, cm, mm, 0.25mm, 0.2mm (TUM), 0.1mm, or the metres per stored value
typical_depth: [0.25, 7.0]  # metres; a median depth outside this is refused as a wrong unit

# Give intrinsics or intrinsics_file, in OpenCV's pixel convention. With neither, the nearest file
# named *intrinsic* or camera* is used.
intrinsics: null  # [fx, fy, cx, cy]
intrinsics_file: null  # a text matrix, four numbers, or Open3D's JSON
intrinsics_size: null  # [width, height], if the intrinsics are for images of another size

# Required if there are colour images. aligned: they show the same view as the depth. register:
# they come from a separate camera, which the four options below describe. none: do not use them.
color: null
color_intrinsics: null
color_intrinsics_file: null
color_intrinsics_size: null
color_extrinsics_file: null  # 4×4, from the depth camera to the colour camera, in metres

use_poses: true  # false ignores any poses, and estimates each frame's gravity from its depth
poses_file: null  # one file with all poses; null looks for such a file, or for a file per frame
# How the poses differ from camera-to-world, in OpenCV's axes and metres: any of world_to_camera,
# opengl and wxyz, and one of cm, mm and ft.
pose_format: []
up: null  # the poses' up axis, such as +z, or a direction [x,y,z]; null estimates it
turned: null  # without poses: the degrees, counter-clockwise, that would make the images upright

boxes_file: null  # a CSV or JSON table, or labelCloud's folder of labels
boxes_frame: camera  # the boxes' coordinates: camera, pose (the poses' world) or room (the cloud's)

splits_folder: null  # the folder with train.txt, val.txt and test.txt; null means root
test_share: 0.2  # the chance that a sequence goes to test, if no files or folders name the splits
