// The exact nearest-point search on a GPU: one warp, one block of 4³ voxels at a time.
//
// The plan is cpu_search.h's. Pairs of (node, voxel) wait on a stack per level, and the warp
// opens eight at a time, four lanes to a pair, so that voxels with long searches keep no lane idle.
#pragma once

#include "voxel.h"

namespace dss {

constexpr int kWarp = 32;
constexpr int kVoxelsPerLane = kBlockVoxels / kWarp;
constexpr uint32_t kEveryLane = 0xffffffff;

class WarpSearch {
  static constexpr int kPairsAtOnce = kWarp / 4;
  static constexpr int kMostTopsToOpen = 24;
  static constexpr int kMostMiddles = 128;
  static constexpr int kTopsAtOnce = 128;

 public:
  struct Shared {
    float4 voxels[kBlockVoxels];
    float4 staged[kWarp][2];  // bounds of some nodes, and in [0].w their numbers
    unsigned long long best[kBlockVoxels];  // squared distance, then pixel key
    int32_t tops[kTopsAtOnce + kWarp];
    int32_t middles[kMostMiddles + kWarp];
    int32_t seeds[kBlockVoxels];
    int32_t stacks[3][kPairsAtOnce * (kFan + 1)];
  };

  __device__ WarpSearch(const Header& scene, Shared& shared)
      : shared_(shared),
        points_(scene.at<float>(scene.points)),
        corners_(scene.at<int32_t>(scene.corners)),
        levels_{scene.at<float>(scene.bounds[kLeaf]), scene.at<float>(scene.bounds[kMiddle]),
                scene.at<float>(scene.bounds[kTop])},
        top_nodes_(scene.top_nodes()) {}

  // Limits later searches to points within reach of `region`.
  __device__ void focus(const Bounds<float>& region) {
    groups_ = 0;
    for (int group = 0; group * kWarp < top_nodes_; ++group) {
      if (__any_sync(kEveryLane, reaches_top(region, group))) groups_ |= 1ull << group % 64;
    }
  }

  // Lane l holds voxels l and l + 32 of a block that lies within `bounds`.
  __device__ void search(const Bounds<float>& bounds, const Point<float> (&p)[kVoxelsPerLane],
                         const bool (&wanted)[kVoxelsPerLane], int32_t (&nearest)[kVoxelsPerLane]) {
    __syncwarp();
    for (int i = 0; i < kVoxelsPerLane; ++i) {
      shared_.voxels[lane() + i * kWarp] = make_float4(p[i].x, p[i].y, p[i].z, wanted[i]);
      shared_.best[lane() + i * kWarp] = candidate(kReachSquared, kNoPixel);
    }
    for (int group = 0; group * kWarp < top_nodes_;) {
      int top_count = 0;
      for (; group * kWarp < top_nodes_ && top_count < kTopsAtOnce; ++group) {
        if (groups_ >> group % 64 & 1) {
          append(shared_.tops, top_count, group * kWarp + lane(), reaches_top(bounds, group));
        }
      }
      __syncwarp();
      int count = top_count > kMostTopsToOpen ? kMostMiddles + 1 : 0;
      for (int t = 0; t < top_count && count <= kMostMiddles; t += kWarp / kFan) {
        const int top = t + lane() / kFan;
        const int node = top < top_count ? shared_.tops[top] * kFan + lane() % kFan : -1;
        append(shared_.middles, count, node, node >= 0 && reaches(bounds, kMiddle, node));
      }
      __syncwarp();
      // Where points are dense, the tree's top is the faster start.
      if (count > kMostMiddles) search_from<kTop>(shared_.tops, top_count);
      else if (count > 0) search_from<kMiddle>(shared_.middles, count);
    }
    __syncwarp();
    for (int i = 0; i < kVoxelsPerLane; ++i) nearest[i] = int32_t(shared_.best[lane() + i * kWarp]);
  }

 private:
  static __device__ int lane() { return threadIdx.x; }
  static __device__ int quarter() { return threadIdx.x % 4; }
  static __device__ int pair_node(int32_t pair) { return uint32_t(pair) / kBlockVoxels; }
  static __device__ int pair_voxel(int32_t pair) { return uint32_t(pair) % kBlockVoxels; }
  static __device__ unsigned long long candidate(float squared, int32_t key) {
    return static_cast<unsigned long long>(__float_as_uint(squared)) << 32 | uint32_t(key);
  }
  static __device__ Point<float> point(float4 v) { return {v.x, v.y, v.z}; }
  template <Level level>
  static __device__ int first_child(int node) {
    return level == kMiddle ? first_leaf(node) : node * kFan;
  }

  static __device__ void append(int32_t* list, int& count, int32_t value, bool chosen) {
    const uint32_t lanes = __ballot_sync(kEveryLane, chosen);
    if (chosen) list[count + __popc(lanes & ((1u << lane()) - 1))] = value;
    count += __popc(lanes);
  }

  __device__ float limit(int voxel) const {
    return reinterpret_cast<const float*>(shared_.best)[2 * voxel + 1];
  }

  __device__ bool reaches(const Bounds<float>& bounds, Level level, int node) const {
    return distance_squared(bounds, read_bounds(levels_[level], node)) <= kReachSquared;
  }

  __device__ bool reaches_top(const Bounds<float>& bounds, int group) const {
    const int node = group * kWarp + lane();
    return node < top_nodes_ && reaches(bounds, kTop, node);
  }

  // Calls visit(node, bounds) in every lane for each of `nodes`.
  template <Level level, class Visit>
  __device__ void for_each_node(const int32_t* nodes, int count, Visit visit) {
    for (int first = 0; first < count; first += kWarp) {
      __syncwarp();
      if (first + lane() < count) {
        const int node = nodes[first + lane()];
        const Bounds<float> b = read_bounds(levels_[level], node);
        shared_.staged[lane()][0] = make_float4(b.low.x, b.low.y, b.low.z, __int_as_float(node));
        shared_.staged[lane()][1] = make_float4(b.high.x, b.high.y, b.high.z, 0);
      }
      __syncwarp();
      for (int n = 0; n < lesser(kWarp, count - first); ++n) {
        const float4 low = shared_.staged[n][0], high = shared_.staged[n][1];
        visit(__float_as_int(low.w), Bounds<float>{point(low), point(high)});
      }
    }
  }

  template <Level level>
  __device__ void search_from(const int32_t* nodes, int node_count) {
    float4 voxels[kVoxelsPerLane];
    float closest[kVoxelsPerLane];
    int closest_node[kVoxelsPerLane] = {};
    for (int i = 0; i < kVoxelsPerLane; ++i) {
      voxels[i] = shared_.voxels[lane() + i * kWarp];
      closest[i] = INFINITY;
    }
    for_each_node<level>(nodes, node_count, [&](int node, const Bounds<float>& bounds) {
      for (int i = 0; i < kVoxelsPerLane; ++i) {
        const float d = distance_squared(point(voxels[i]), bounds);
        if (d < closest[i]) closest[i] = d, closest_node[i] = node;
      }
    });
    int count = 0;
    for (int i = 0; i < kVoxelsPerLane; ++i) {
      const int voxel = lane() + i * kWarp;
      append(shared_.seeds, count, closest_node[i] * kBlockVoxels + voxel,
             voxels[i].w != 0 && closest[i] <= limit(voxel));
    }
    __syncwarp();

    for (int first = 0; first < count; first += kPairsAtOnce) {
      int32_t pair = shared_.seeds[lesser(first + lane() / 4, count - 1)];
      if constexpr (level == kTop) pair = descend<kTop>(pair);
      open_leaf(descend<kMiddle>(pair));
    }

    int sizes[3] = {};
    for (int first = 0; first < count; first += kWarp) {
      const int voxel = pair_voxel(shared_.seeds[lesser(first + lane(), count - 1)]);
      const Point<float> p = point(shared_.voxels[voxel]);
      const float within = first + lane() < count ? limit(voxel) : -1;
      for_each_node<level>(nodes, node_count, [&](int node, const Bounds<float>& bounds) {
        append(shared_.stacks[level], sizes[level], node * kBlockVoxels + voxel,
               distance_squared(p, bounds) <= within);
        drain<level>(sizes, kPairsAtOnce);
      });
    }
    if constexpr (level == kTop) drain<kTop>(sizes, 1);
    drain<kMiddle>(sizes, 1);
    drain<kLeaf>(sizes, 1);
  }

  // Squared distances from a pair's voxel to this lane's four of its node's children.
  template <Level level>
  __device__ void child_distances(int32_t pair, float (&d)[4]) const {
    const Point<float> p = point(shared_.voxels[pair_voxel(pair)]);
    const float4* b = reinterpret_cast<const float4*>(levels_[level - 1]) +
                      pair_node(pair) * (kBoundsWords / 4) + quarter();
    const float4 x = __ldg(b), y = __ldg(b + 4), z = __ldg(b + 8);
    const float4 X = __ldg(b + 12), Y = __ldg(b + 16), Z = __ldg(b + 20);
    d[0] = distance_squared(p, Bounds<float>{{x.x, y.x, z.x}, {X.x, Y.x, Z.x}});
    d[1] = distance_squared(p, Bounds<float>{{x.y, y.y, z.y}, {X.y, Y.y, Z.y}});
    d[2] = distance_squared(p, Bounds<float>{{x.z, y.z, z.z}, {X.z, Y.z, Z.z}});
    d[3] = distance_squared(p, Bounds<float>{{x.w, y.w, z.w}, {X.w, Y.w, Z.w}});
  }

  // Moves a pair on to its node's nearest child.
  template <Level level>
  __device__ int32_t descend(int32_t pair) const {
    float d[4];
    child_distances<level>(pair, d);
    int best = INT32_MAX;
    for (int i = 0; i < 4; ++i) best = min(best, (__float_as_int(d[i]) & -kFan) | (4 * quarter() + i));
    best = min(best, __shfl_xor_sync(kEveryLane, best, 1));
    best = min(best, __shfl_xor_sync(kEveryLane, best, 2));
    return (first_child<level>(pair_node(pair)) + best % kFan) * kBlockVoxels + pair_voxel(pair);
  }

  // This lane takes one row of the leaf's pixels.
  __device__ void open_leaf(int32_t pair) {
    const int leaf = pair_node(pair), voxel = pair_voxel(pair);
    const Point<float> p = point(shared_.voxels[voxel]);
    const float4* q = reinterpret_cast<const float4*>(points_) + leaf * (kLeafWords / 4) + quarter();
    const float4 x = __ldg(q), y = __ldg(q + 4), z = __ldg(q + 8);
    const float d[] = {distance_squared(p, Point<float>{x.x, y.x, z.x}),
                       distance_squared(p, Point<float>{x.y, y.y, z.y}),
                       distance_squared(p, Point<float>{x.z, y.z, z.z}),
                       distance_squared(p, Point<float>{x.w, y.w, z.w})};
    const float own = fminf(fminf(d[0], d[1]), fminf(d[2], d[3]));
    float least = fminf(own, __shfl_xor_sync(kEveryLane, own, 1));
    least = fminf(least, __shfl_xor_sync(kEveryLane, least, 2));
    const bool improves = own == least && own <= limit(voxel);
    __syncwarp();
    if (improves) {
      const int column = d[0] == own ? 0 : d[1] == own ? 1 : d[2] == own ? 2 : 3;
      atomicMin(shared_.best + voxel,
                candidate(own, __ldg(corners_ + leaf) + pixel_key(column, quarter())));
    }
    __syncwarp();
  }

  // Opens the pairs on a level's stack while there are `fewest` or more.
  template <Level level>
  __device__ void drain(int (&sizes)[3], int fewest) {
    while (sizes[level] >= fewest) {
      __syncwarp();
      const int place = sizes[level] - 1 - lane() / 4;
      const int32_t pair = shared_.stacks[level][greater(place, 0)];
      sizes[level] = greater(sizes[level] - kPairsAtOnce, 0);
      if constexpr (level == kLeaf) {
        open_leaf(pair);
      } else {
        constexpr Level below = Level(level - 1);
        float d[4];
        child_distances<level>(pair, d);
        const float within = place >= 0 ? limit(pair_voxel(pair)) : -1;
        const int first = (first_child<level>(pair_node(pair)) + 4 * quarter()) * kBlockVoxels +
                          pair_voxel(pair);
        for (int i = 0; i < 4; ++i) {
          append(shared_.stacks[below], sizes[below], first + i * kBlockVoxels, d[i] <= within);
        }
        __syncwarp();
        drain<below>(sizes, kPairsAtOnce);
      }
    }
  }

  Shared& shared_;
  const float* points_;
  const int32_t* corners_;
  const float* levels_[3];
  int top_nodes_;
  uint64_t groups_;  // bit g % 64: one of top nodes 32g to 32g + 31 is in focus
};

}  // namespace dss
