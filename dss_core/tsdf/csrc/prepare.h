// Fills a prepared scene, in steps whose items are independent, so that any device can run them.
//
// A step has count(layout) items, and run(input, item) does one. Where a step takes a size n, an
// item is n pixels or leaves: 16 to fill the CPU's vectors, or 1 for a thread of a GPU.
#pragma once

#include "prepare_cells.h"
#include "prepare_tree.h"

namespace dss {

struct WriteHeader {
  static DSS_INLINE int count(const Header&) { return 1; }
  static DSS_INLINE void run(const SceneInput& s, int) { *s.at<Header>(0) = s.layout; }
};

// Writes the prepared depth and colour images. An item is n pixels in a row of a tile.
template <int n>
struct ReadPixels {
  static constexpr uint32_t kPerRow = kTileSide / n, kPerTile = kTileSide * kPerRow;

  static DSS_INLINE int count(const Header& h) { return h.regions * kFan * kPerTile; }
  static DSS_INLINE void run(const SceneInput& s, uint32_t item) {
    const Offset tile = s.tile_corner(item / kPerTile);
    if (!s.holds(tile)) return;
    const Offset first{tile.column + int(item % kPerRow * n), tile.row + int(item % kPerTile / kPerRow)};
    const int inside = s.holds(first) ? lesser(n, s.window().width - first.column) : 0;

    float* depths = s.pixel_of<float>(s.layout.depth, first);
    if (s.depth.pixel_bytes == sizeof(float)) {
      read(s.depth, first, inside, depths);
    } else {
      uint16_t millimetres[n];
      read(s.depth, first, inside, millimetres);
      DSS_VECTORISE
      for (int i = 0; i < n; ++i) depths[i] = to_float(int32_t(millimetres[i])) / 1000.f;
    }
    if (s.layout.color) {
      int32_t* colors = s.pixel_of<int32_t>(s.layout.color, first);
      for (int i = 0; i < inside; ++i) {
        const uint8_t* rgb = s.rgb.at(first.column + i, first.row);
        colors[i] = rgb[0] | rgb[1] << 8 | rgb[2] << 16;
      }
    }
  }

  // n values from `first` on, of which `inside` are the image's and the rest 0.
  template <class T>
  static DSS_INLINE void read(const Image& image, Offset first, int inside, T* to) {
    if (inside < n) {
      for (int i = 0; i < n; ++i) to[i] = 0;
      for (int i = 0; i < inside; ++i) memcpy(to + i, image.at(first.column + i, first.row), sizeof(T));
    } else if (image.column_step == sizeof(T)) {
      memcpy(to, image.at(first.column, first.row), n * sizeof(T));
    } else {
      DSS_UNROLL
      for (int i = 0; i < n; ++i) memcpy(to + i, image.at(first.column + i, first.row), sizeof(T));
    }
  }
};

// The first steps, in order. Each region has an equal run of a step's items, which need only that
// region's part of the steps before.
template <int n, class Visit>
static void for_each_region_step(Search search, Visit visit) {
  visit(ReadPixels<n>{});
  if (search != kTreeSearch) return;
  visit(SliceTile{});
  visit(PlacePoints<n>{});
  visit(BoundLeaves<n>{});
  visit(BoundNode<kMiddle>{});
}

// The remaining steps, in order. Each may need all of the steps before.
template <class Visit>
static void for_each_scene_step(Search search, Visit visit) {
  visit(WriteHeader{});
  if (search == kTreeSearch) {
    visit(BoundNode<kTop>{});
  } else if (search == kCellSearch) {
    visit(PlaceMember{});
    visit(CopyStart{});
    visit(MarkOccupied{});
    visit(MarkNearby{});
  }
}

}  // namespace dss
