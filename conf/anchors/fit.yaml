# Sizes clustered from the training split's objects. An oblong cluster gives two anchors.
defaults: [default, _self_]

clusters: 12
