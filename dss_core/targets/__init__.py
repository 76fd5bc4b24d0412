"""Training targets: anchors, proposals, classes, regressions and 2D ROIs."""
