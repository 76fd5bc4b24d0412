// Fills a prepared scene, in steps whose items are independent, so that any device can run them.
//
// A step has count(layout) items, and run(input, item) does one. Where it can be, an item is
// a whole tile on the CPU, to fill its vectors, and one pixel or leaf for a thread of a GPU.
#pragma once

#include "prepare_cells.h"
#include "prepare_tree.h"

namespace dss {

struct WriteHeader {
  static DSS_INLINE int count(const Header&) { return 1; }
  static DSS_INLINE void run(const SceneInput& s, int) { *s.at<Header>(0) = s.layout; }
};

// Writes the prepared depth and colour images. An item is a square of side × side pixels: one
// pixel, or a whole tile.
template <int side>
struct ReadPixels {
  static constexpr uint32_t kPerSide = kTileSide / side, kPerTile = kPerSide * kPerSide;

  static DSS_INLINE int count(const Header& h) { return h.regions * kFan * kPerTile; }
  static DSS_INLINE void run(const SceneInput& s, uint32_t item) {
    const Offset tile = s.tile_corner(item / kPerTile);
    if (!s.holds(tile)) return;
    const Offset corner{tile.column + int(item % kPerSide), tile.row + int(item % kPerTile / kPerSide)};
    const int columns = lesser(side, s.window().width - corner.column);
    const int rows = lesser(side, s.window().height - corner.row);
    if (s.depth.pixel_bytes == sizeof(float)) read_depth<float>(s, corner, columns, rows);
    else read_depth<uint16_t>(s, corner, columns, rows);
    if (s.layout.color) read_color(s, corner, columns, rows);
  }

  static DSS_INLINE float metres(float depth) { return depth; }
  static DSS_INLINE float metres(uint16_t depth) { return to_float(int32_t(depth)) / 1000.f; }

  // The window has the first `columns` × `rows` pixels of the square.
  template <class T>
  static DSS_INLINE void read_depth(const SceneInput& s, Offset corner, int columns, int rows) {
    float* to = s.pixel_of<float>(s.layout.depth, corner);
    const int stride = s.window().padded_width();
    T lines[side][side];
    if (s.depth.is_by_column()) {
      read_lines(s.depth.transposed(), {corner.row, corner.column}, rows, columns, lines);
      DSS_VECTORISE
      for (int u = 0; u < side; ++u) {
        DSS_UNROLL
        for (int v = 0; v < side; ++v) to[v * stride + u] = metres(lines[u][v]);
      }
    } else {
      read_lines(s.depth, corner, columns, rows, lines);
      for (int v = 0; v < side; ++v) {
        DSS_VECTORISE
        for (int u = 0; u < side; ++u) to[v * stride + u] = metres(lines[v][u]);
      }
    }
  }

  template <class T>
  static DSS_INLINE void read_lines(const Image& image, Offset corner, int columns, int rows,
                                    T (&lines)[side][side]) {
    for (int v = 0; v < side; ++v) {
      const uint8_t* from = image.at(corner.column, corner.row + v);
      const int inside = v < rows ? columns : 0;
      if (inside == side && image.column_step == sizeof(T)) {
        memcpy(lines[v], from, sizeof lines[v]);
        continue;
      }
      memset(lines[v], 0, sizeof lines[v]);
      for (int u = 0; u < inside; ++u) memcpy(&lines[v][u], from + u * image.column_step, sizeof(T));
    }
  }

  static DSS_INLINE void read_color(const SceneInput& s, Offset corner, int columns, int rows) {
    for (int v = 0; v < rows; ++v) {
      int32_t* to = s.pixel_of<int32_t>(s.layout.color, {corner.column, corner.row + v});
      for (int u = 0; u < columns; ++u) {
        const uint8_t* rgb = s.rgb.at(corner.column + u, corner.row + v);
        to[u] = rgb[0] | rgb[1] << 8 | rgb[2] << 16;
      }
    }
  }
};

// The first steps, in order. Each region has an equal run of a step's items, which need only that
// region's part of the steps before.
template <bool whole_tiles, class Visit>
static void for_each_region_step(Search search, Visit visit) {
  visit(ReadPixels<whole_tiles ? kTileSide : 1>{});
  if (search != kTreeSearch) return;
  visit(SliceTile{});
  visit(FillLeaves<whole_tiles ? 4 : 1>{});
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
