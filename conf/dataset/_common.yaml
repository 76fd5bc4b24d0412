# Labels 1, 2, ...; 0 is background. Case and surrounding space are ignored.
classes: [bathtub, bed, bookshelf, box, chair, counter, desk, door, dresser, garbage_bin, lamp,
          monitor, night_stand, pillow, sink, sofa, table, tv, toilet]
aliases: {}  # other names of classes, as in +dataset.aliases.couch=sofa

# Shell patterns for scene names, such as '*/NYUdata/*'. Without include, all are included.
include: []
exclude: []

trim_index: false  # as the original did: leave the highest 10% and outer 0.02% out of the cell index
