// The exact nearest-point search on the CPU, for one block of 4³ voxels at a time.
//
// A greedy descent gives each voxel a good first candidate. All nodes that could hold a nearer
// point are then opened a level at a time, as lists of (node, voxel) pairs: every step is a
// loop of independent vector operations, with no branch that depends on a distance.
#pragma once

#include "simd.h"
// (keeps simd.h first)
#include "voxel.h"

namespace dss {
namespace {

DSS_INLINE Point<Floats> spread(const Point<float>& p) {
  return {all<Floats>(p.x), all<Floats>(p.y), all<Floats>(p.z)};
}

DSS_INLINE Bounds<Floats> spread(const Bounds<float>& b) { return {spread(b.low), spread(b.high)}; }

DSS_INLINE Point<Floats> load_points(const float* x, int stride) {
  return {load<Floats>(x), load<Floats>(x + stride), load<Floats>(x + 2 * stride)};
}

DSS_INLINE Bounds<Floats> load_bounds(const float* low_x) {
  return {load_points(low_x, kFan), load_points(low_x + 3 * kFan, kFan)};
}

class BlockSearch {
 public:
  // Voxel v of a block is (v / 16, v / 4 % 4, v % 4) from its corner.
  alignas(64) int32_t nearest[kBlockVoxels];

  BlockSearch(const Header& scene, const Volume& volume, const int32_t* grid)
      : scene_(scene),
        volume_(volume),
        grid_(grid),
        points_(scene.at<float>(scene.points)),
        corners_(scene.at<int32_t>(scene.corners)),
        levels_{scene.at<float>(scene.bounds[kLeaf]), scene.at<float>(scene.bounds[kMiddle]),
                scene.at<float>(scene.bounds[kTop])} {}

  // Limits later searches to points within reach of `region`. False if there are none.
  bool focus(const Bounds<float>& region) {
    const Bounds<Floats> bounds = spread(region);
    group_count_ = 0;
    for (int group = 0; group * kFan < scene_.top_nodes(); ++group) {
      int32_t reached[kFan + kWidth];
      int count = 0;
      collect(levels_[kTop], group, bounds, reached, count);
      groups_[group_count_] = group;
      group_count_ += count > 0;
    }
    return group_count_ > 0;
  }

  // Fills `nearest` for the block whose corner is voxel (i, j, k). False, with `nearest` left
  // as it was, if no voxel has a point within reach.
  bool search(int i, int j, int k) {
    const Bounds<Floats> bounds = spread(volume_.bounds(i, j, k, kBlock, kBlock, kBlock));
    int top_count = 0;
    for (int g = 0; g < group_count_; ++g) {
      collect(levels_[kTop], groups_[g], bounds, tops_, top_count);
    }
    // Where points are dense, so many nodes are within reach that the tree's top is the faster start.
    if (top_count > kMostTopsToOpen) return search_from<kTop>(tops_, top_count, i, j, k);
    int32_t middles[kMostTopsToOpen * kFan + kWidth];
    int count = 0;
    for (int t = 0; t < top_count; ++t) collect(levels_[kMiddle], tops_[t], bounds, middles, count);
    if (count > kMostMiddles) return search_from<kTop>(tops_, top_count, i, j, k);
    return count > 0 && search_from<kMiddle>(middles, count, i, j, k);
  }

 private:
  static constexpr int kMostTops = (kMaxSide / 64) * (kMaxSide / 64) * kLayers;
  static constexpr int kMostTopsToOpen = 24;
  static constexpr int kMostMiddles = 128;
  static constexpr int kPairs = 1024;

  static DSS_INLINE int pair_node(int32_t pair) { return uint32_t(pair) / kBlockVoxels; }
  static DSS_INLINE int pair_voxel(int32_t pair) { return uint32_t(pair) % kBlockVoxels; }

  // Appends those of the 16 siblings in `group` that are within reach of `bounds`.
  static DSS_INLINE void collect(const float* level, int group, const Bounds<Floats>& bounds,
                                 int32_t* nodes, int& count) {
    for (int lane = 0; lane < kFan; lane += kWidth) {
      const Floats d = distance_squared(bounds, load_bounds(level + group * kBoundsWords + lane));
      append(nodes, count, lane_numbers() + (group * kFan + lane),
             at_most(d, all<Floats>(kReachSquared)));
    }
  }

  DSS_INLINE Point<Floats> spread_voxel(int v) const {
    return spread(Point<float>{voxels_[0][v], voxels_[1][v], voxels_[2][v]});
  }

  DSS_INLINE Bounds<Floats> spread_node(Level level, int node) const {
    return spread(read_bounds(levels_[level], node));
  }

  template <Level level>
  bool search_from(const int32_t* nodes, int node_count, int i, int j, int k) {
    // Per voxel with any node in reach: where it is, and the nearest such node.
    alignas(64) float active[4][kBlockVoxels + kWidth];
    alignas(64) int32_t seeds[kBlockVoxels + kWidth];
    int count = 0;
    for (int v = 0; v < kBlockVoxels; v += kWidth) {
      const Ints voxel = lane_numbers() + v;
      const Ints vi = i + (voxel >> 4), vj = j + (voxel >> 2 & 3), vk = k + (voxel & 3);
      const Point<Floats> p = volume_.voxel(to_float(vi), to_float(vj), to_float(vk));
      const uint32_t wanted = bits(project(scene_.camera, p).in_view & (vi < grid_[0]) &
                                   (vj < grid_[1]) & (vk < grid_[2]));
      if (!wanted) continue;
      Floats closest = all<Floats>(INFINITY);
      Ints closest_node{};
      for (int n = 0; n < node_count; ++n) {
        const Floats d = distance_squared(p, spread_node(level, nodes[n]));
        closest_node = d < closest ? Ints{} + nodes[n] : closest_node;
        closest = lesser(d, closest);
      }
      const uint32_t lanes = wanted & at_most(closest, all<Floats>(kReachSquared));
      const Floats coordinates[] = {p.x, p.y, p.z};
      for (int axis = 0; axis < 3; ++axis) {
        store(voxels_[axis] + v, coordinates[axis]);
        store(active[axis] + count, pack(Ints(coordinates[axis]), lanes));
      }
      append(seeds, count, closest_node * kBlockVoxels + voxel, lanes);
    }
    if (count == 0) return false;

    if constexpr (level == kTop) descend<kTop>(seeds, count);
    descend<kMiddle>(seeds, count);
    for (int n = 0; n < count; ++n) active[3][n] = start_at_leaf(seeds[n]);
    for (int axis = 0; axis < 3; ++axis) store(active[axis] + count, Floats{});
    store(active[3] + count, all<Floats>(-1.f));
    store(seeds + count, Ints{});

    alignas(64) int32_t pairs[kPairs + kWidth];
    int pair_count = 0;
    for (int a = 0; a < count; a += kWidth) {
      const Point<Floats> p = load_points(active[0] + a, kBlockVoxels + kWidth);
      const Floats limit = load<Floats>(active[3] + a);
      const Ints voxel = load<Ints>(seeds + a) & (kBlockVoxels - 1);
      for (int n = 0; n < node_count; ++n) {
        const Floats d = distance_squared(p, spread_node(level, nodes[n]));
        append(pairs, pair_count, voxel + nodes[n] * kBlockVoxels, at_most(d, limit));
        if (pair_count >= kPairs) open<level>(pairs, pair_count), pair_count = 0;
      }
    }
    open<level>(pairs, pair_count);

    for (int v = 0; v < kBlockVoxels; v += kWidth) store(nearest + v, Ints{} + kNoPixel);
    for (int n = 0; n < count; ++n) finish(pair_voxel(seeds[n]));
    return true;
  }

  template <Level level>
  static DSS_INLINE int first_child(int node) {
    return level == kMiddle ? first_leaf(node) : node * kFan;
  }

  // Moves each pair on to its node's nearest child.
  template <Level level>
  DSS_INLINE void descend(int32_t* pairs, int count) const {
    for (int n = 0; n < count; ++n) {
      const int node = pair_node(pairs[n]), v = pair_voxel(pairs[n]);
      const Point<Floats> p = spread_voxel(v);
      const float* children = levels_[level - 1] + int64_t(node) * kBoundsWords;
      Ints best = Ints{} + INT32_MAX;
      for (int lane = 0; lane < kFan; lane += kWidth) {
        const Ints d = Ints(distance_squared(p, load_bounds(children + lane)));
        best = lesser(best, (d & -kFan) | (lane_numbers() + lane));
      }
      pairs[n] = (first_child<level>(node) + (least(best)[0] & (kFan - 1))) * kBlockVoxels + v;
    }
  }

  DSS_INLINE Floats leaf_distances(const Point<Floats>& p, int leaf, int lane) const {
    return distance_squared(p, load_points(points_ + int64_t(leaf) * kLeafWords + lane, kFan));
  }

  // Takes a leaf as the voxel's first candidates; returns the squared distance left to beat.
  DSS_INLINE float start_at_leaf(int32_t pair) {
    const int leaf = pair_node(pair), v = pair_voxel(pair);
    const Point<Floats> p = spread_voxel(v);
    Floats limit = all<Floats>(kReachSquared);
    for (int lane = 0; lane < kFan; lane += kWidth) {
      const Floats d = leaf_distances(p, leaf, lane);
      store(best_[v] + lane, d);
      store(best_corner_[v] + lane, Ints{} + corners_[leaf]);
      limit = lesser(limit, d);
    }
    return limits_[v] = Floats(least(Ints(limit)))[0];
  }

  template <Level level>
  void open(const int32_t* pairs, int count) {
    if constexpr (level == kLeaf) {
      for (int n = 0; n < count; ++n) {
        const int leaf = pair_node(pairs[n]), v = pair_voxel(pairs[n]);
        const Point<Floats> p = spread_voxel(v);
        const Ints corner = Ints{} + corners_[leaf];
        for (int lane = 0; lane < kFan; lane += kWidth) {
          const Ints d = Ints(leaf_distances(p, leaf, lane));
          const Ints best = load<Ints>(best_[v] + lane), kept = load<Ints>(best_corner_[v] + lane);
          const Ints tied = d == best ? lesser(corner, kept) : kept;
          store(best_corner_[v] + lane, d < best ? corner : tied);
          store(best_[v] + lane, lesser(d, best));
        }
      }
    } else {
      constexpr Level below = Level(level - 1);
      alignas(64) int32_t next[kPairs + kFan + kWidth];
      int next_count = 0;
      for (int n = 0; n < count; ++n) {
        const int node = pair_node(pairs[n]), v = pair_voxel(pairs[n]);
        const Point<Floats> p = spread_voxel(v);
        const float* children = levels_[below] + int64_t(node) * kBoundsWords;
        const int first = first_child<level>(node) * kBlockVoxels + v;
        for (int lane = 0; lane < kFan; lane += kWidth) {
          const Floats d = distance_squared(p, load_bounds(children + lane));
          append(next, next_count, (lane_numbers() + lane) * kBlockVoxels + first,
                 at_most(d, all<Floats>(limits_[v])));
        }
        if (next_count >= kPairs) open<below>(next, next_count), next_count = 0;
      }
      open<below>(next, next_count);
    }
  }

  DSS_INLINE void finish(int v) {
    Ints distance = Ints(all<Floats>(kReachSquared)), key = Ints{} + kNoPixel;
    for (int lane = 0; lane < kFan; lane += kWidth) {
      distance = lesser(distance, load<Ints>(best_[v] + lane));
    }
    distance = least(distance);
    for (int lane = 0; lane < kFan; lane += kWidth) {
      const Ints point = lane_numbers() + lane;
      const Ints keys = load<Ints>(best_corner_[v] + lane) + pixel_key(point & 3, point >> 2);
      key = load<Ints>(best_[v] + lane) == distance ? lesser(key, keys) : key;
    }
    nearest[v] = least(key)[0];
  }

  const Header& scene_;
  const Volume& volume_;
  const int32_t* grid_;
  const float* points_;
  const int32_t* corners_;
  const float* levels_[3];

  alignas(64) float voxels_[3][kBlockVoxels];
  alignas(64) float limits_[kBlockVoxels];
  // Per voxel and place in a leaf: the least squared distance met there, and in which leaf.
  alignas(64) float best_[kBlockVoxels][kFan];
  alignas(64) int32_t best_corner_[kBlockVoxels][kFan];
  int group_count_ = 0;
  int32_t groups_[kMostTops / kFan + 1];
  int32_t tops_[kMostTops + kWidth];
};

}  // namespace
}  // namespace dss
