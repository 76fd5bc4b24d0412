// What a scene is prepared from, and where its tiles lie.
#pragma once

#include <stdlib.h>

#include "voxel.h"

namespace dss {

// A window's pixels as the caller has them: in any order, and not aligned.
struct Image {
  const uint8_t* corner;
  int64_t row_step, column_step;  // bytes
  int32_t pixel_bytes;            // 0 if there is no image

  DSS_INLINE const uint8_t* at(int column, int row) const {
    return corner + row * row_step + column * column_step;
  }
  // Whether a column's pixels lie closer together than a row's, as in a scene file.
  DSS_INLINE bool is_by_column() const { return llabs(row_step) < llabs(column_step); }
  DSS_INLINE Image transposed() const { return {corner, column_step, row_step, pixel_bytes}; }
};

// A pixel, counted from the window's corner.
struct Offset {
  int column, row;
};

struct SceneInput {
  Header layout;
  uint32_t* out;
  Image depth;  // float metres or uint16 millimetres
  Image rgb;    // three bytes, if the layout has colour
  // kCellSearch: ascending cell numbers, where each starts in `members`, and pixel numbers.
  const int32_t *cells, *starts, *members;

  template <class T>
  DSS_INLINE T* at(int64_t offset) const {
    return reinterpret_cast<T*>(out + offset);
  }
  DSS_INLINE const Window& window() const { return layout.camera.window; }

  DSS_INLINE Offset tile_corner(uint32_t tile) const {
    const uint32_t region = tile / kFan, columns = layout.region_columns;
    return {int(region % columns * kRegionSide + tile % 4 * kTileSide),
            int(region / columns * kRegionSide + tile % kFan / 4 * kTileSide)};
  }
  // The last regions have tiles beyond the window.
  DSS_INLINE bool holds(Offset pixel) const {
    return pixel.column < window().width && pixel.row < window().height;
  }
  // A pixel of the prepared image that starts at `image`.
  template <class T>
  DSS_INLINE T* pixel_of(int64_t image, Offset pixel) const {
    return at<T>(image) + pixel.row * window().padded_width() + pixel.column;
  }
};

}  // namespace dss
