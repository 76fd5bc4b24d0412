// The steps that build a scene's search tree from its prepared depth image.
// They leave out a value by making it NaN, which lesser and greater pass over if it comes first.
#pragma once

#include "scene_input.h"

namespace dss {

DSS_INLINE bool is_in_tree(const Window& window, float depth) {
  return (depth > window.nearest) & (depth <= window.farthest);
}

// How a tile's depths are cut into layers. A tile with no point has none.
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

struct SliceTile {
  static DSS_INLINE int count(const Header& h) { return h.regions * kFan; }
  static DSS_INLINE void run(const SceneInput& s, int tile) {
    const Offset corner = s.tile_corner(tile);
    s.at<Slices>(s.layout.slices)[tile] = s.holds(corner) ? slice(s, corner) : Slices{};
  }

  static DSS_INLINE Slices slice(const SceneInput& s, Offset corner) {
    const float* depths = s.pixel_of<float>(s.layout.depth, corner);
    const int stride = s.window().padded_width();
    float lows[kTileSide], highs[kTileSide];
    DSS_VECTORISE
    for (int u = 0; u < kTileSide; ++u) {
      float low = kMaxDepth, high = 0;
      DSS_UNROLL
      for (int v = 0; v < kTileSide; ++v) {
        const float d = depths[v * stride + u];
        const float counted = is_in_tree(s.window(), d) ? d : NAN;
        low = lesser(counted, low);
        high = greater(counted, high);
      }
      lows[u] = low, highs[u] = high;
    }
    const float nearest = least_of_16([&](int u) { return lows[u]; });
    const float farthest = -least_of_16([&](int u) { return -highs[u]; });
    Slices slices{nearest, 0, farthest > 0};
    // A layer may be about twice as deep as the tile is wide.
    const float layers = (farthest - nearest) / (32 * nearest * s.layout.camera.inverse_fx);
    if (layers > 1) {
      slices.count = 1 + to_int(lesser(layers, float(kLayers - 1)));
      slices.per_metre = slices.count / (farthest - nearest);
    }
    return slices;
  }
};

// Writes leaves' points, and their bounds in each layer. An item is a square of side × side
// leaves: one leaf, or a whole tile.
template <int side>
class FillLeaves {
 public:
  static DSS_INLINE int count(const Header& h) { return h.regions * kFan * kFan / kLeaves; }
  static DSS_INLINE void run(const SceneInput& s, uint32_t item) {
    const uint32_t leaf = item * kLeaves, tile = leaf / kFan;
    const Slices slices = s.at<Slices>(s.layout.slices)[tile];
    if (slices.count == 0) return;
    const Offset tile_corner = s.tile_corner(tile);
    const Offset corner{tile_corner.column + int(leaf % 4 * 4), tile_corner.row + int(leaf % kFan / 4 * 4)};
    FillLeaves square;
    square.unproject_pixels(s, corner, slices);
    square.write_points(s, corner, leaf);
    for (int layer = 0; layer < slices.count; ++layer) {
      const int middle = (tile / kFan * kLayers + layer) * kFan + tile % kFan;
      float* bounds = s.at<float>(s.layout.bounds[kLeaf]) + int64_t(middle) * kBoundsWords;
      for (int row = 0; row < side; ++row) square.write_bounds(bounds + leaf % kFan + 4 * row, row, layer);
    }
  }

 private:
  static constexpr int kLeaves = side * side, kPixels = 4 * side;

  DSS_INLINE void unproject_pixels(const SceneInput& s, Offset corner, const Slices& slices) {
    const int column = s.window().left + corner.column, row = s.window().top + corner.row;
    for (int v = 0; v < kPixels; ++v) {
      const float* depths = s.pixel_of<float>(s.layout.depth, {corner.column, corner.row + v});
      DSS_VECTORISE
      for (int u = 0; u < kPixels; ++u) {
        const Point<float> p = unproject(s.layout.camera, column + u, row + v, depths[u]);
        const bool is_point = is_in_tree(s.window(), depths[u]);
        points_[0][v][u] = is_point ? p.x : kNowhere;
        points_[1][v][u] = p.y;
        points_[2][v][u] = p.z;
        const float place = greater((depths[u] - slices.nearest) * slices.per_metre, 0.f);
        layers_[v][u] = to_int(lesser(place, slices.count - 1.f)) | -int32_t(!is_point);
      }
    }
  }

  DSS_INLINE void write_points(const SceneInput& s, Offset corner, int first_leaf) const {
    const int32_t key = pixel_key(s.window().left + corner.column, s.window().top + corner.row);
    for (int i = 0; i < kLeaves; ++i) {
      const int column = i % side * 4, row = i / side * 4;
      s.at<int32_t>(s.layout.corners)[first_leaf + i] = key + pixel_key(column, row);
      LeafRow* to = s.at<LeafRow>(s.layout.points + int64_t(first_leaf + i) * kLeafWords);
      DSS_UNROLL
      for (int line = 0; line < 3 * 4; ++line) {
        const float* from = points_[line / 4][row + line % 4] + column;
        to[line] = LeafRow{from[0], from[1], from[2], from[3]};
      }
    }
  }

  // Of the leaves in one row of the square.
  DSS_INLINE void write_bounds(float* bounds, int row, int layer) const {
    float lows[3][kPixels], highs[3][kPixels];  // of each column of four pixels
    DSS_VECTORISE
    for (int u = 0; u < kPixels; ++u) {
      DSS_UNROLL
      for (int axis = 0; axis < 3; ++axis) {
        float low = kNowhere, high = -kNowhere;
        DSS_UNROLL
        for (int v = 0; v < 4; ++v) {
          const float mask = layers_[4 * row + v][u] == layer ? 0 : NAN;
          const float value = points_[axis][4 * row + v][u] + mask;
          low = lesser(value, low);
          high = greater(value, high);
        }
        lows[axis][u] = low;
        highs[axis][u] = high;
      }
    }
    DSS_UNROLL
    for (int axis = 0; axis < 3; ++axis) {
      const float *low = lows[axis], *high = highs[axis];
      DSS_VECTORISE
      for (int i = 0; i < side; ++i) {
        bounds[axis * kFan + i] =
            lesser(lesser(low[4 * i], low[4 * i + 1]), lesser(low[4 * i + 2], low[4 * i + 3]));
        bounds[(3 + axis) * kFan + i] =
            greater(greater(high[4 * i], high[4 * i + 1]), greater(high[4 * i + 2], high[4 * i + 3]));
      }
    }
  }

  // Four floats that are written at once.
#ifdef __CUDACC__
  using LeafRow = float4;
#else
  typedef float LeafRow __attribute__((vector_size(16)));
#endif

  float points_[3][kPixels][kPixels];
  int32_t layers_[kPixels][kPixels];  // -1 for a pixel that is not in the tree
};

// Bounds a middle or top node by its 16 children.
template <Level level>
struct BoundNode {
  static DSS_INLINE int count(const Header& h) {
    return level == kTop ? ceil_div(h.top_nodes(), kFan) * kFan : h.top_nodes() * kFan;
  }
  static DSS_INLINE void run(const SceneInput& s, int node) {
    const bool has_children =
        level == kTop ? node < s.layout.top_nodes()
                      : node / kFan % kLayers <
                            s.at<Slices>(s.layout.slices)[first_leaf(node) / kFan].count;
    float* bounds = s.at<float>(s.layout.bounds[level]) + bounds_offset(node);
    const float* children = s.at<float>(s.layout.bounds[level - 1]) + int64_t(node) * kBoundsWords;
    for (int low = 0; low < 3 * kFan; low += kFan) {
      const int high = low + 3 * kFan;
      if (has_children) {
        bounds[low] = least_of_16([&](int i) { return children[low + i]; });
        bounds[high] = -least_of_16([&](int i) { return -children[high + i]; });
      } else {
        bounds[low] = kNowhere;
        bounds[high] = -kNowhere;
      }
    }
  }
};

}  // namespace dss
