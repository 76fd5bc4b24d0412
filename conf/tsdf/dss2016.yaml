# Reproduces the original's approximate volumes; see docs/original.md.
defaults: [exact, _self_]

method: dss2016
