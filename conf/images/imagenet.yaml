# The usual recipe for networks that were trained on ImageNet.
defaults: [default, _self_]

scale: 256
inception: true
mirror: true
order: rgb
mean: [123.675, 116.28, 103.53]
std: [58.395, 57.12, 57.375]
