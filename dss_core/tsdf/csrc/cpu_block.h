// A block of 4³ voxels, and how far they are from a node's bounds.
#pragma once

#include "cpu_tree.h"

namespace dss {
namespace {

struct Range {
  int first, end;

  DSS_INLINE int size() const { return end - first; }
  DSS_INLINE bool covers(Range other) const { return first <= other.first && other.end <= end; }
};

// The voxels (i, j, k) of a volume that lie in three ranges.
struct Part {
  Range i, j, k;

  DSS_INLINE Bounds<float> bounds(const Volume& volume) const {
    return volume.bounds(i.first, j.first, k.first, i.size(), j.size(), k.size());
  }
};

// Whether a voxel's x and y depend on its i and j alone, and its z on its k.
DSS_INLINE bool is_upright(const Volume& v) {
  return v.basis[2] == 0 && v.basis[5] == 0 && v.basis[6] == 0 && v.basis[7] == 0;
}

constexpr int kBlockVectors = kBlockVoxels / kWidth;

// Voxel v is (v / 4 % 4, v % 4, v / 16) from the corner, so the voxels of a vector share their k.
class Block {
 public:
  DSS_INLINE Block(const Volume& volume, const Part& part) : upright_(is_upright(volume)) {
    DSS_UNROLL
    for (int v = 0; v < kBlockVoxels; v += kWidth) {
      const Point<Ints> from_corner = steps(lane_numbers() + v);
      const Ints i = part.i.first + from_corner.x;
      const Ints j = part.j.first + from_corner.y;
      const Ints k = part.k.first + from_corner.z;
      const Point<Floats> p = volume.voxel(to_float(i), to_float(j), to_float(k));
      store(centres_[0] + v, p.x);
      store(centres_[1] + v, p.y);
      store(centres_[2] + v, p.z);
      wanted_[v / kWidth] = (i < part.i.end) & (j < part.j.end) & (k < part.k.end);
    }
  }

  DSS_INLINE void drop_unseen(const Camera& camera) {
    for (int v = 0; v < kBlockVoxels; v += kWidth) {
      wanted_[v / kWidth] &= project(camera, centres(v)).in_view;
    }
  }

  // A voxel's (i, j, k) from the corner.
  template <class I>
  static DSS_INLINE Point<I> steps(I v) { return {v >> 2 & 3, v & 3, v >> 4}; }

  // Which of the vector of voxels from v need a search.
  DSS_INLINE Ints wanted(int v) const { return wanted_[v / kWidth]; }

  DSS_INLINE Point<float> centre(size_t v) const {
    return {centres_[0][v], centres_[1][v], centres_[2][v]};
  }

  // Calls take(n, v, squared distances) for each node n and vector of voxels from v.
  template <class Take>
  DSS_INLINE void measure(const Tree& tree, Level level, const int32_t* nodes, int count,
                          Take take) const {
    if (upright_) return measure_upright(tree, level, nodes, count, take);
    for (int n = 0; n < count; ++n) {
      const Bounds<Floats> node = spread(read_bounds(tree.bounds(level, nodes[n]), 0));
      DSS_UNROLL
      for (int v = 0; v < kBlockVoxels; v += kWidth) take(n, v, distance_squared(centres(v), node));
    }
  }

 private:
  static constexpr int kFloorVoxels = kBlock * kBlock;

  DSS_INLINE Point<Floats> centres(int v) const {
    return load_points(centres_[0] + v, kBlockVoxels);
  }

  static DSS_INLINE Floats gap(Floats at, Floats low, Floats high) {
    return at - lesser(greater(at, low), high);
  }

  // The same numbers for a third of the work: x and y do not depend on k, nor z on i and j.
  template <class Take>
  DSS_INLINE void measure_upright(const Tree& tree, Level level, const int32_t* nodes, int count,
                                  Take take) const {
    const Floats heights =
        by_lane<Floats>([&](int lane) { return centres_[2][lane % kBlock * kFloorVoxels]; });
    for (int n = 0; n < count; ++n) {
      const Bounds<Floats> node = spread(read_bounds(tree.bounds(level, nodes[n]), 0));
      const Ints z_gaps = Ints(gap(heights, node.low.z, node.high.z));
      DSS_UNROLL
      for (int v = 0; v < kFloorVoxels; v += kWidth) {
        const Floats x = gap(centres(v).x, node.low.x, node.high.x);
        const Floats y = gap(centres(v).y, node.low.y, node.high.y);
        DSS_UNROLL
        for (int k = 0; k < kBlock; ++k) {
          const Floats z = Floats(shuffle(z_gaps, z_gaps, (lane_numbers() & -kBlock) + k));
          take(n, k * kFloorVoxels + v, length_squared(x, y, z));
        }
      }
    }
  }

  alignas(64) float centres_[3][kBlockVoxels];
  Ints wanted_[kBlockVectors];
  bool upright_;
};

}  // namespace
}  // namespace dss
