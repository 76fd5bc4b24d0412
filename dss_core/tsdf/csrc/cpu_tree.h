// Reads a scene's search tree a vector at a time, and finds the nodes within reach of a region.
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

constexpr int kMostTops = (kMaxSide / 64) * (kMaxSide / 64) * kLayers;

// Some of the tree's top nodes, in groups that fill a vector.
struct TopGroups {
  int count;
  int32_t first_nodes[kMostTops / kWidth];
};

class Tree {
 public:
  explicit Tree(const Header& scene)
      : top_nodes_(scene.top_nodes()),
        points_(scene.at<float>(scene.points)),
        corners_(scene.at<int32_t>(scene.corners)),
        levels_{scene.at<float>(scene.bounds[kLeaf]), scene.at<float>(scene.bounds[kMiddle]),
                scene.at<float>(scene.bounds[kTop])} {}

  DSS_INLINE const float* points(size_t leaf) const { return points_ + leaf * kLeafWords; }

  DSS_INLINE Point<float> point(size_t leaf, size_t number) const {
    const float* x = points(leaf) + number;
    return {x[0], x[kFan], x[2 * kFan]};
  }

  DSS_INLINE int32_t key(size_t leaf, uint32_t number) const {
    return corners_[leaf] + pixel_key(number % 4, number / 4);
  }

  // The node's low x, which those of its later siblings follow.
  DSS_INLINE const float* bounds(Level level, size_t node) const {
    return levels_[level] + node / kFan * kBoundsWords + node % kFan;
  }
  DSS_INLINE const float* child_bounds(Level level, size_t node) const {
    return levels_[level - 1] + node * kBoundsWords;
  }

  // first_leaf for a vector of middle nodes, and its like for top nodes.
  static DSS_INLINE Ints first_children(Level level, Ints nodes) {
    if (level == kTop) return nodes * kFan;
    static_assert(kFan == 16 && kLayers == 4);
    const Ints region = nodes >> 6;
    const Ints tile = region * kFan + (nodes & 15);
    return tile * kFan;
  }

  void list_groups(TopGroups& groups) const {
    groups.count = ceil_div(top_nodes_, kWidth);
    for (int g = 0; g < groups.count; ++g) groups.first_nodes[g] = g * kWidth;
  }

  // Keeps the groups with a node within reach of `region`. `kept` may be `groups` itself.
  void narrow(const TopGroups& groups, const Bounds<float>& region, TopGroups& kept) const {
    const Bounds<Floats> from = spread(region);
    const int group_count = groups.count;
    int count = 0;
    for (int g = 0; g < group_count; ++g) {
      const int first = groups.first_nodes[g];
      kept.first_nodes[count] = first;
      count += within_reach(from, bounds(kTop, first)) != 0;
    }
    kept.count = count;
  }

  // Lists the groups' nodes within reach of `region`, and returns how many they are.
  DSS_INLINE int list_tops(const TopGroups& groups, const Bounds<Floats>& region,
                           int32_t* tops) const {
    int count = 0;
    for (int g = 0; g < groups.count; ++g) {
      const int first = groups.first_nodes[g];
      append_numbers(tops, count, Ints{} + first, within_reach(region, bounds(kTop, first)));
    }
    return count;
  }

  // The same for the children of `tops`. Gives up once there are more than `most`, so the list
  // needs room for most + kFan.
  DSS_INLINE int list_middles(const int32_t* tops, int top_count, const Bounds<Floats>& region,
                              int most, int32_t* middles) const {
    int count = 0;
    for (int t = 0; t < top_count && count <= most; ++t) {
      const float* children = child_bounds(kTop, tops[t]);
      const Ints first = Ints{} + tops[t] * kFan;
      for (int lane = 0; lane < kFan; lane += kWidth) {
        append_numbers(middles, count, first + lane, within_reach(region, children + lane));
      }
    }
    return count;
  }

 private:
  static DSS_INLINE uint32_t within_reach(const Bounds<Floats>& region, const float* nodes) {
    return at_most(distance_squared(region, load_bounds(nodes)), all<Floats>(kReachSquared));
  }

  int top_nodes_;
  const float* points_;
  const int32_t* corners_;
  const float* levels_[3];
};

}  // namespace
}  // namespace dss
