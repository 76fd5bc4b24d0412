// Fills a prepared scene, in steps whose items are independent, so that any device can run them.
#pragma once

#include "voxel.h"

namespace dss {

struct SceneInput {
  Header layout;
  uint32_t* out;
  const float* depth;  // [height][width]
  const uint8_t* rgb;  // [height][width][3], or null for black
  // kCellSearch: ascending cell numbers, where each starts in `members`, and pixel numbers.
  const int32_t *cells, *starts, *members;

  template <class T>
  DSS_INLINE T* at(int64_t offset) const {
    return reinterpret_cast<T*>(out + offset);
  }
  // The depth of a surface point, else 0.
  DSS_INLINE float surface_depth(int column, int row) const {
    if (column >= layout.camera.width || row >= layout.camera.height) return 0;
    const float d = depth[row * layout.camera.width + column];
    return d > 0 && d <= kMaxDepth ? d : 0;
  }
  DSS_INLINE int tile_column(int tile) const {
    return tile / kFan / layout.region_rows * 64 + tile % kFan / 4 * 16;
  }
  DSS_INLINE int tile_row(int tile) const {
    return tile / kFan % layout.region_rows * 64 + tile % 4 * 16;
  }
};

// How a tile's depths are cut into layers.
struct Slices {
  float nearest, per_metre;
  int32_t count;
};

DSS_INLINE Bounds<float> empty_bounds() {
  return {{kNowhere, kNowhere, kNowhere}, {-kNowhere, -kNowhere, -kNowhere}};
}

DSS_INLINE void include(Bounds<float>& b, const Point<float>& low, const Point<float>& high) {
  b.low = {lesser(b.low.x, low.x), lesser(b.low.y, low.y), lesser(b.low.z, low.z)};
  b.high = {greater(b.high.x, high.x), greater(b.high.y, high.y), greater(b.high.z, high.z)};
}

DSS_INLINE void write_bounds(float* level, int node, const Bounds<float>& value) {
  float* b = level + bounds_offset(node);
  b[0] = value.low.x, b[kFan] = value.low.y, b[2 * kFan] = value.low.z;
  b[3 * kFan] = value.high.x, b[4 * kFan] = value.high.y, b[5 * kFan] = value.high.z;
}

struct WriteHeader {
  static DSS_INLINE void run(const SceneInput& s, int) { *s.at<Header>(0) = s.layout; }
};

struct CopyPixel {
  static DSS_INLINE void run(const SceneInput& s, int pixel) {
    s.at<float>(s.layout.depth)[pixel] = s.depth[pixel];
    s.at<int32_t>(s.layout.color)[pixel] =
        s.rgb ? s.rgb[3 * pixel] | s.rgb[3 * pixel + 1] << 8 | s.rgb[3 * pixel + 2] << 16 : 0;
  }
};

struct SliceTile {
  static DSS_INLINE void run(const SceneInput& s, int tile) {
    const int column = s.tile_column(tile), row = s.tile_row(tile);
    float nearest = kMaxDepth, farthest = 0;
    for (int v = 0; v < 16; ++v) {
      for (int u = 0; u < 16; ++u) {
        const float d = s.surface_depth(column + u, row + v);
        nearest = lesser(nearest, d > 0 ? d : kMaxDepth);
        farthest = greater(farthest, d);
      }
    }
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
    const int column = s.tile_column(tile) + leaf % kFan / 4 * 4;
    const int row = s.tile_row(tile) + leaf % 4 * 4;
    s.at<int32_t>(s.layout.corners)[leaf] = pixel_key(column, row);
    float* points = s.at<float>(s.layout.points) + int64_t(leaf) * kLeafWords;
    int layers[kFan];
    for (int i = 0; i < kFan; ++i) {
      const float d = s.surface_depth(column + i / 4, row + i % 4);
      const Point<float> p = unproject(s.layout.camera, column + i / 4, row + i % 4, d);
      points[i] = d > 0 ? p.x : kNowhere;
      points[kFan + i] = p.y;
      points[2 * kFan + i] = p.z;
      const float layer = lesser((d - slices.nearest) * slices.per_metre, slices.count - 1.f);
      layers[i] = d > 0 ? to_int(layer) : -1;
    }
    for (int layer = 0; layer < slices.count; ++layer) {
      Bounds<float> bounds = empty_bounds();
      for (int i = 0; i < kFan; ++i) {
        const Point<float> p{points[i], points[kFan + i], points[2 * kFan + i]};
        if (layers[i] == layer) include(bounds, p, p);
      }
      const int middle = (tile / kFan * kLayers + layer) * kFan + tile % kFan;
      write_bounds(s.at<float>(s.layout.bounds[kLeaf]), middle * kFan + leaf % kFan, bounds);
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
    Bounds<float> bounds = empty_bounds();
    for (int i = 0; has_children && i < kFan; ++i) {
      const auto child = read_bounds(s.at<float>(s.layout.bounds[level - 1]), node * kFan + i);
      include(bounds, child.low, child.high);
    }
    write_bounds(s.at<float>(s.layout.bounds[level]), node, bounds);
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
  each(CopyPixel{}, h.camera.height * h.camera.width);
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
