# The defaults of ImageLoader on this run's crops. docs/images.md explains each.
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
crop: 224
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
