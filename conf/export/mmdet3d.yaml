mmdet3d:
  points: 50000
  classes: [bed, table, sofa, chair, toilet, desk, dresser, night_stand, bookshelf, bathtub]
