# Fits the anchors' sizes by clustering the training objects. A cluster with an oblong footprint
# gives two anchors, one turned by 90°.
defaults: [default, _self_]

clusters: 12
