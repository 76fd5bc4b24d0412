# Labels 1, 2, ...; 0 is background. Case and surrounding space are ignored.
classes: [bathtub, bed, bookshelf, box, chair, counter, desk, door, dresser, garbage_bin, lamp,
          monitor, night_stand, pillow, sink, sofa, table, tv, toilet]
