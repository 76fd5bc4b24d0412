// Fills a prepared scene, in steps whose items are independent, so that any device can run them.
#pragma once

#include "voxel.h"

namespace dss {

struct SceneInput {
  Header layout;
  uint32_t* out;
  const float* depth;  // [height][width]
  const uint8_t* rgb;  // [height][width][3], if the layout has colour
  // kCellSearch: ascending cell numbers, where each starts in `members`, and pixel numbers.
  const int32_t *cells, *starts, *members;

  template <class T>
  DSS_INLINE T* at(int64_t offset) const {
    return reinterpret_cast<T*>(out + offset);
  }
  // The depths of n pixels of a row; 0 beyond the image.
  template <int n>
  DSS_INLINE void depths(int column, int row, float* to) const {
    const int inside = row < layout.camera.height ? layout.camera.width - column : 0;
    const int start = row * layout.camera.width + column;
    if (inside >= n) {
      for (int i = 0; i < n; ++i) to[i] = depth[start + i];
    } else {
      for (int i = 0; i < n; ++i) to[i] = i < inside ? depth[start + i] : 0;
    }
  }
  DSS_INLINE int tile_column(int tile) const {
    return tile / kFan % layout.region_columns * 64 + tile % 4 * 16;
  }
  DSS_INLINE int tile_row(int tile) const {
    return tile / kFan / layout.region_columns * 64 + tile % kFan / 4 * 16;
  }
};

DSS_INLINE bool is_surface(float depth) { return (depth > 0) & (depth <= kMaxDepth); }

// How a tile's depths are cut into layers.
struct Slices {
  float nearest, per_metre;
  int32_t count;
};

template <class Value>
DSS_INLINE float least_of_16(Value value) {
  float v[kFan];
  DSS_VECTORISE
  for (int i = 0; i < kFan; ++i) v[i] = value(i);
  DSS_VECTORISE
  for (int i = 0; i < 8; ++i) v[i] = lesser(v[i], v[i + 8]);
  DSS_VECTORISE
  for (int i = 0; i < 4; ++i) v[i] = lesser(v[i], v[i + 4]);
  return lesser(lesser(v[0], v[2]), lesser(v[1], v[3]));
}

// Bounds a node by its 16 parts. part(axis, i, high) is part i's low bound, or minus its high
// one; kNowhere if it is empty.
template <class Part>
DSS_INLINE void write_bounds(float* level, int node, Part part) {
  for (int k = 0; k < 3; ++k) {
    float* low = level + bounds_offset(node) + k * kFan;
    low[0] = least_of_16([&](int i) { return part(k, i, false); });
    low[3 * kFan] = -least_of_16([&](int i) { return part(k, i, true); });
  }
}

struct WriteHeader {
  static DSS_INLINE void run(const SceneInput& s, int) { *s.at<Header>(0) = s.layout; }
};

struct CopyDepth {
  static DSS_INLINE void run(const SceneInput& s, int pixel) {
    s.at<float>(s.layout.depth)[pixel] = s.depth[pixel];
  }
};

struct PackColor {
  static DSS_INLINE void run(const SceneInput& s, int pixel) {
    const uint8_t* rgb = s.rgb + 3 * int64_t(pixel);
    s.at<int32_t>(s.layout.color)[pixel] = rgb[0] | rgb[1] << 8 | rgb[2] << 16;
  }
};

struct SliceTile {
  static DSS_INLINE void run(const SceneInput& s, int tile) {
    float lows[kFan], negated_highs[kFan], d[kFan];
    for (int u = 0; u < kFan; ++u) lows[u] = kMaxDepth, negated_highs[u] = 0;
    for (int v = 0; v < kFan; ++v) {
      s.depths<kFan>(s.tile_column(tile), s.tile_row(tile) + v, d);
      DSS_VECTORISE
      for (int u = 0; u < kFan; ++u) {
        lows[u] = lesser(lows[u], is_surface(d[u]) ? d[u] : kMaxDepth);
        negated_highs[u] = lesser(negated_highs[u], is_surface(d[u]) ? -d[u] : 0);
      }
    }
    const float nearest = least_of_16([&](int u) { return lows[u]; });
    const float farthest = -least_of_16([&](int u) { return negated_highs[u]; });
    Slices slices{nearest, 0, farthest > 0};
    // A layer may be about twice as deep as the tile is wide.
    const float layers = (farthest - nearest) / (32 * nearest * s.layout.camera.inverse_fx);
    if (layers > 1) {
      slices.count = 1 + to_int(lesser(layers, float(kLayers - 1)));
      slices.per_metre = slices.count / (farthest - nearest);
    }
    s.at<Slices>(s.layout.slices)[tile] = slices;
  }
};

struct FillLeaf {
  static DSS_INLINE void run(const SceneInput& s, int leaf) {
    const int tile = leaf / kFan;
    const Slices slices = s.at<Slices>(s.layout.slices)[tile];
    if (slices.count == 0) return;
    const int column = s.tile_column(tile) + leaf % 4 * 4;
    const int row = s.tile_row(tile) + leaf % kFan / 4 * 4;
    s.at<int32_t>(s.layout.corners)[leaf] = pixel_key(column, row);
    float d[kFan], points[3][kFan], layers[kFan];
    for (int v = 0; v < 4; ++v) s.depths<4>(column, row + v, d + 4 * v);
    DSS_VECTORISE
    for (int i = 0; i < kFan; ++i) {
      const Point<float> p = unproject(s.layout.camera, column + (i & 3), row + (i >> 2), d[i]);
      points[0][i] = is_surface(d[i]) ? p.x : kNowhere, points[1][i] = p.y, points[2][i] = p.z;
      const float layer = lesser((d[i] - slices.nearest) * slices.per_metre, slices.count - 1.f);
      layers[i] = is_surface(d[i]) ? layer : -1;
    }
    float* to = s.at<float>(s.layout.points) + int64_t(leaf) * kLeafWords;
    for (int axis = 0; axis < 3; ++axis) {
      for (int i = 0; i < kFan; ++i) to[axis * kFan + i] = points[axis][i];
    }
    for (int layer = 0; layer < slices.count; ++layer) {
      const int middle = (tile / kFan * kLayers + layer) * kFan + tile % kFan;
      write_bounds(s.at<float>(s.layout.bounds[kLeaf]), middle * kFan + leaf % kFan,
                   [&](int axis, int i, bool high) {
                     const float value = high ? -points[axis][i] : points[axis][i];
                     return (layers[i] >= layer) & (layers[i] < layer + 1) ? value : kNowhere;
                   });
    }
  }
};

template <Level level>
struct BoundNode {
  static DSS_INLINE void run(const SceneInput& s, int node) {
    const bool has_children =
        level == kTop ? node < s.layout.top_nodes()
                      : node / kFan % kLayers <
                            s.at<Slices>(s.layout.slices)[first_leaf(node) / kFan].count;
    const float* children = s.at<float>(s.layout.bounds[level - 1]) + int64_t(node) * kBoundsWords;
    write_bounds(s.at<float>(s.layout.bounds[level]), node, [&](int axis, int i, bool high) {
      if (!has_children) return kNowhere;
      return high ? -children[(3 + axis) * kFan + i] : children[axis * kFan + i];
    });
  }
};

struct PlaceMember {
  static DSS_INLINE void run(const SceneInput& s, int member) {
    const Camera& camera = s.layout.camera;
    Point<float> p{kNowhere, 0, 0};
    int32_t key = kNoPixel;
    const int32_t pixel = member < s.layout.grid.members ? s.members[member] : -1;
    if (pixel >= 0 && pixel < camera.width * camera.height) {
      const int column = pixel / camera.height, row = pixel % camera.height;
      p = unproject(camera, column, row, s.depth[row * camera.width + column]);
      key = pixel_key(column, row);
    }
    const int stride = s.layout.member_stride();
    float* out = s.at<float>(s.layout.member_points) + member;
    out[0] = p.x, out[stride] = p.y, out[2 * stride] = p.z;
    s.at<int32_t>(s.layout.member_points)[3 * stride + member] = key;
  }
};

struct CopyStart {
  static DSS_INLINE void run(const SceneInput& s, int i) {
    s.at<int32_t>(s.layout.starts)[i] = lesser(greater(s.starts[i], 0), s.layout.grid.members);
  }
};

struct MarkOccupied {
  static DSS_INLINE void run(const SceneInput& s, int word) {
    int first = 0;
    for (int last = s.layout.grid.occupied; first < last;) {
      const int middle = (first + last) / 2;
      if (s.cells[middle] / 32 < word) first = middle + 1;
      else last = middle;
    }
    uint32_t bits = 0;
    for (int i = first; i < s.layout.grid.occupied && s.cells[i] / 32 == word; ++i) {
      bits |= 1u << (s.cells[i] & 31);
    }
    s.at<Occupancy>(s.layout.occupancy)[word] = {bits, uint32_t(first)};
  }
};

// Marks every cell with an occupied one among its 5³ neighbours, and a few more at the
// grid's faces, where cell numbers wrap.
struct MarkNearby {
  static DSS_INLINE void run(const SceneInput& s, int word) {
    const CellGrid& grid = s.layout.grid;
    auto bits = [&](int64_t w) -> uint64_t {
      return w >= 0 && w < grid.words ? s.at<Occupancy>(s.layout.occupancy)[w].bits : 0;
    };
    uint64_t columns = 0;  // bit 2 + i stands for this word's cell i
    for (int dx = -2; dx <= 2; ++dx) {
      for (int dy = -2; dy <= 2; ++dy) {
        const int64_t cell = 32ll * word - 2 + (int64_t(dx) * grid.dims[1] + dy) * grid.dims[2];
        const int64_t w = cell >> 5;
        const int shift = cell & 31;
        columns |= (bits(w) | bits(w + 1) << 32) >> shift | bits(w + 2) << 32 << (32 - shift);
      }
    }
    s.at<uint32_t>(s.layout.nearby)[word] =
        uint32_t(columns | columns >> 1 | columns >> 2 | columns >> 3 | columns >> 4);
  }
};

// `each(Step{}, n)` must call Step::run for items 0 to n - 1, after the step before it.
template <class Each>
static void prepare_scene(const SceneInput& s, Each each) {
  const Header& h = s.layout;
  each(WriteHeader{}, 1);
  each(CopyDepth{}, h.camera.height * h.camera.width);
  if (h.color) each(PackColor{}, h.camera.height * h.camera.width);
  if (h.search == kTreeSearch) {
    each(SliceTile{}, h.regions * kFan);
    each(FillLeaf{}, h.regions * kFan * kFan);
    each(BoundNode<kMiddle>{}, h.top_nodes() * kFan);
    each(BoundNode<kTop>{}, ceil_div(h.top_nodes(), kFan) * kFan);
  } else if (h.search == kCellSearch) {
    each(PlaceMember{}, h.member_stride());
    each(CopyStart{}, h.grid.occupied + 1);
    each(MarkOccupied{}, h.grid.words);
    each(MarkNearby{}, h.grid.words);
  }
}

}  // namespace dss
