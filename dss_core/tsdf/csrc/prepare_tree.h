// The steps that build a scene's search tree from its prepared depth image.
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

// An item is n points of a leaf.
template <int n>
struct PlacePoints {
  static DSS_INLINE int count(const Header& h) { return h.regions * kFan * kFan * (kFan / n); }
  static DSS_INLINE void run(const SceneInput& s, uint32_t item) {
    const uint32_t leaf = item / (kFan / n), first = item % (kFan / n) * n;
    if (s.at<Slices>(s.layout.slices)[leaf / kFan].count == 0) return;
    const Offset tile = s.tile_corner(leaf / kFan);
    const Offset corner{tile.column + int(leaf % 4 * 4), tile.row + int(leaf % kFan / 4 * 4)};
    const int column = s.window().left + corner.column, row = s.window().top + corner.row;
    if (first == 0) s.at<int32_t>(s.layout.corners)[leaf] = pixel_key(column, row);

    const float* depths = s.pixel_of<float>(s.layout.depth, corner);
    float d[n];
    DSS_UNROLL
    for (int i = 0; i < n; i += 4) {
      const float* line = depths + (first + i) / 4 * s.window().padded_width() + first % 4;
      for (int u = 0; u < lesser(n, 4); ++u) d[i + u] = line[u];
    }
    float* points = s.at<float>(s.layout.points) + int64_t(leaf) * kLeafWords + first;
    DSS_VECTORISE
    for (int i = 0; i < n; ++i) {
      const int point = first + i;
      const Point<float> p = unproject(s.layout.camera, column + (point & 3), row + (point >> 2), d[i]);
      points[i] = is_in_tree(s.window(), d[i]) ? p.x : kNowhere;
      points[kFan + i] = p.y;
      points[2 * kFan + i] = p.z;
    }
  }
};

// An item is n leaves of a tile, in each of its layers. They are bounded side by side.
template <int n>
struct BoundLeaves {
  static DSS_INLINE int count(const Header& h) { return h.regions * kFan * (kFan / n); }
  static DSS_INLINE void run(const SceneInput& s, uint32_t item) {
    const uint32_t tile = item / (kFan / n), first = item % (kFan / n) * n;
    const Slices slices = s.at<Slices>(s.layout.slices)[tile];
    if (slices.count == 0) return;
    const Offset corner = s.tile_corner(tile);
    const float* depths = s.pixel_of<float>(s.layout.depth, corner);
    const int stride = s.window().padded_width();
    float lines[4][4 * n];  // each leaf's first row of pixels, side by side; then each one's second
    DSS_UNROLL
    for (int i = 0; i < n; i += 4) {
      const float* leaf = depths + (first + i) / 4 * 4 * stride + first % 4 * 4;
      DSS_UNROLL
      for (int v = 0; v < 4; ++v) {
        for (int u = 0; u < 4 * lesser(n, 4); ++u) lines[v][4 * i + u] = leaf[v * stride + u];
      }
    }

    // By place in the leaf, and leaf. A pixel that is not in the tree is in no layer.
    float points[3][kFan][n];
    int32_t layers[kFan][n];
    DSS_UNROLL
    for (int v = 0; v < 4; ++v) {
      DSS_VECTORISE
      for (int i = 0; i < n; ++i) {
        const int leaf = first + i;
        const int column = s.window().left + corner.column + (leaf & 3) * 4;
        const int row = s.window().top + corner.row + (leaf >> 2) * 4 + v;
        DSS_UNROLL
        for (int u = 0; u < 4; ++u) {
          const float depth = lines[v][4 * i + u];
          const Point<float> p = unproject(s.layout.camera, column + u, row, depth);
          points[0][4 * v + u][i] = p.x, points[1][4 * v + u][i] = p.y, points[2][4 * v + u][i] = p.z;
          const float layer = lesser((depth - slices.nearest) * slices.per_metre, slices.count - 1.f);
          layers[4 * v + u][i] = to_int(is_in_tree(s.window(), depth) ? layer : -1);
        }
      }
    }

    for (int layer = 0; layer < slices.count; ++layer) {
      const int middle = (tile / kFan * kLayers + layer) * kFan + tile % kFan;
      float* bounds = s.at<float>(s.layout.bounds[kLeaf]) + int64_t(middle) * kBoundsWords + first;
      DSS_VECTORISE
      for (int i = 0; i < n; ++i) {
        float low_x = kNowhere, low_y = kNowhere, low_z = kNowhere;
        float high_x = -kNowhere, high_y = -kNowhere, high_z = -kNowhere;
        DSS_UNROLL
        for (int point = 0; point < kFan; ++point) {
          // lesser and greater pass over a NaN that comes first.
          const float mask = layers[point][i] == layer ? 0 : NAN;
          const float x = points[0][point][i] + mask;
          const float y = points[1][point][i] + mask;
          const float z = points[2][point][i] + mask;
          low_x = lesser(x, low_x), high_x = greater(x, high_x);
          low_y = lesser(y, low_y), high_y = greater(y, high_y);
          low_z = lesser(z, low_z), high_z = greater(z, high_z);
        }
        bounds[i] = low_x, bounds[kFan + i] = low_y, bounds[2 * kFan + i] = low_z;
        bounds[3 * kFan + i] = high_x, bounds[4 * kFan + i] = high_y, bounds[5 * kFan + i] = high_z;
      }
    }
  }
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
