// A prepared scene: one run of 32-bit words, a Header and then the arrays that it points to.
//
// It holds a window of the image, which may be all of it. Columns, rows and pixel keys are always
// the whole image's, while regions, tiles and leaves count from the window's corner.
//
// The search tree is the window itself, so building it needs no sorting and its size is known
// from the window's. A region (64² pixels) has 16 tiles, a tile 16 leaves, a leaf 4² pixels.
// A tile that spans a depth edge would get one long, empty bounding box, so its points are
// bounded in up to kLayers slices of depth, each a node of its own. The levels are
//
//   top   [region][layer]               middle   [region][layer][tile]
//   leaf  [region][layer][tile][leaf]   points   [region][tile][leaf]
//
// and node n's children are nodes 16n to 16n + 15 of the next level.
#pragma once

#include "scalar.h"

namespace dss {

constexpr uint32_t kMagic = 0x44535331;
constexpr int kMaxSide = 8192;  // pixels; keeps a node number and a voxel within 32 bits
constexpr int kFan = 16;
constexpr int kTileSide = 16, kRegionSide = 64;  // pixels
constexpr int kLayers = 4;
constexpr int kBoundsWords = 6 * kFan;  // of 16 siblings: low x, y, z, then high x, y, z
constexpr int kLeafWords = 3 * kFan;    // of a leaf's points, row by row: x, y, z
constexpr float kNowhere = 1e18f;       // coordinate of a missing point; its square is finite
constexpr float kMaxDepth = 8.f;

enum Search : int32_t { kNoSearch, kTreeSearch, kCellSearch };
enum Level : int { kLeaf, kMiddle, kTop };

// The pixels that a prepared scene holds. To a voxel, any other is out of view.
struct Window {
  int32_t left, top, width, height;
  float nearest, farthest;  // the tree has the points with nearest < depth <= farthest

  // The window's images are padded to whole tiles; the depth with zeros.
  DSS_INLINE int padded_width() const { return ceil_div(width, kTileSide) * kTileSide; }
  DSS_INLINE int padded_height() const { return ceil_div(height, kTileSide) * kTileSide; }
  // Where those images have a pixel.
  template <class I>
  DSS_INLINE I place(I column, I row) const {
    return row * padded_width() + column - (top * padded_width() + left);
  }
};

struct Camera {
  float R[9], fx, fy, cx, cy, inverse_fx, inverse_fy;
  Window window;
};

// The scene file's index of 2 cm cells.
struct CellGrid {
  int32_t dims[3];
  float origin[3], size;
  int32_t occupied, members, words;
};

struct Header {
  uint32_t magic;
  Search search;
  Camera camera;
  int32_t region_columns, regions;
  CellGrid grid;
  // Offsets in words from the start of the header.
  int64_t depth, color;                              // by Window::place; no color is 0
  int64_t slices, points, corners, bounds[3];        // kTreeSearch
  int64_t occupancy, nearby, starts, member_points;  // kCellSearch
  int64_t words;

  template <class T>
  DSS_INLINE T* at(int64_t offset) const {
    return reinterpret_cast<T*>(reinterpret_cast<uint32_t*>(const_cast<Header*>(this)) + offset);
  }
  DSS_INLINE int top_nodes() const { return regions * kLayers; }
  // Padded, so that a vector load at the last member stays inside.
  DSS_INLINE int member_stride() const { return grid.members + kFan; }
};

// 32 cells: which are occupied, and how many occupied cells come before them.
struct Occupancy {
  uint32_t bits, before;
};

// A pixel as one number that sorts like the pixel number of the file format.
constexpr int32_t kNoPixel = INT32_MAX;
template <class I>
DSS_INLINE I pixel_key(I column, I row) { return column << 16 | row; }
template <class I>
DSS_INLINE I key_column(I key) { return key >> 16; }
template <class I>
DSS_INLINE I key_row(I key) { return key & 0xffff; }

// Where node `node` has its low x; its other five bounds follow kFan words apart.
DSS_INLINE int bounds_offset(int node) { return node / kFan * kBoundsWords + node % kFan; }

// The first of the 16 leaves of points that a middle node bounds.
DSS_INLINE int first_leaf(uint32_t middle) {
  return (middle / (kFan * kLayers) * kFan + middle % kFan) * kFan;
}

DSS_INLINE Header lay_out(const Camera& camera, bool color, Search search, const CellGrid& grid) {
  Header h{};
  h.magic = kMagic;
  h.search = search;
  h.camera = camera;
  auto take = [&h](int64_t words) {
    const int64_t start = h.words;
    h.words += (words + kFan - 1) / kFan * kFan;
    return start;
  };
  take(sizeof(Header) / 4);
  const int pixels = camera.window.padded_height() * camera.window.padded_width();
  h.depth = take(pixels);
  if (color) h.color = take(pixels);
  h.region_columns = ceil_div(camera.window.width, kRegionSide);
  h.regions = h.region_columns * ceil_div(camera.window.height, kRegionSide);
  if (search == kTreeSearch) {
    const int64_t tiles = h.regions * kFan;
    h.slices = take(tiles * 3);
    h.points = take(tiles * kFan * kLeafWords);
    h.corners = take(tiles * kFan);
    h.bounds[kLeaf] = take(tiles * kLayers * kBoundsWords);
    h.bounds[kMiddle] = take(h.top_nodes() * kBoundsWords);
    h.bounds[kTop] = take(ceil_div(h.top_nodes(), kFan) * kBoundsWords);
  } else if (search == kCellSearch) {
    h.grid = grid;
    // A voxel's cell may lie one past the grid along each axis.
    h.grid.words = ((int64_t(grid.dims[0]) + 1) * grid.dims[1] + 1) * grid.dims[2] / 32 + 2;
    h.occupancy = take(2 * int64_t(h.grid.words));
    h.nearby = take(h.grid.words);
    h.starts = take(grid.occupied + 1);
    h.member_points = take(4 * int64_t(h.member_stride()));  // x, y, z, pixel key
  }
  return h;
}

}  // namespace dss
