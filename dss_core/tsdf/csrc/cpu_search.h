// The exact nearest-point search on the CPU, for one block of 4³ voxels.
//
// A greedy descent gives each voxel a good first candidate. The nodes that it passed over are
// opened on the way back up, if they could still hold a nearer point. All voxels move together,
// as lists of (node, voxel) pairs: every step is a loop of independent vector operations, and
// no branch in it depends on a distance.
#pragma once

#include "cpu_block.h"

namespace dss {
namespace {

class BlockSearch {
 public:
  static constexpr int kMostNodes = 128;  // that are measured at once; a power of two

  DSS_INLINE BlockSearch(const Tree& tree, const Block& block) : tree_(tree), block_(block) {
    for (int v = 0; v < kBlockVoxels; v += kWidth) {
      store(limits_ + v, block.wanted(v) ? all<Floats>(kReachSquared) : all<Floats>(-1.f));
      store(best_ + v, Ints{} + kNoPair);
    }
  }

  // Looks for nearer points under these nodes.
  template <Level level>
  void search(const int32_t* nodes, int count) {
    for (int n = 0; n < count; n += kMostNodes) {
      search_some<level>(nodes + n, lesser(kMostNodes, count - n));
    }
  }

  // Calls take(voxel, its nearest point, that point's key) where one is within reach.
  template <class Take>
  DSS_INLINE void finish(Take take) const {
    alignas(64) int32_t pairs[kBlockVoxels];
    int count = 0;
    for (int v = 0; v < kBlockVoxels; v += kWidth) {
      const Ints best = load<Ints>(best_ + v);
      append(pairs, count, best, bits(best != kNoPair));
    }
    uint32_t nearest[kBlockVoxels];
    for (int n = 0; n < count; ++n) nearest[n] = points_at_limit(pairs[n]);
    for (int n = 0; n < count; ++n) {
      const uint32_t v = pair_voxel(pairs[n]);
      const uint32_t leaf = pair_node(pairs[n]);
      const uint32_t point = first_point(nearest[n]);
      take(v, tree_.point(leaf, point), tree_.key(leaf, point));
    }
  }

 private:
  // A pair has its node in the low bits, so that adding to it moves it to a sibling.
  static constexpr int kNodeBits = 24;
  static constexpr int32_t kNoPair = -1;
  static DSS_INLINE Ints make_pair(Ints node, Ints voxel) { return voxel << kNodeBits | node; }
  template <class I>
  static DSS_INLINE I pair_node(I pair) { return pair & ((1 << kNodeBits) - 1); }
  static DSS_INLINE Ints pair_voxel(Ints pair) { return pair >> kNodeBits; }
  static DSS_INLINE uint32_t pair_voxel(int32_t pair) { return uint32_t(pair) >> kNodeBits; }

  static DSS_INLINE Ints with_nodes(Ints pairs, Ints nodes) {
    return pairs - pair_node(pairs) + nodes;
  }

  // Completes a list's last vector with pairs that are safe to follow.
  static DSS_INLINE void pad(int32_t* pairs, int count) { store(pairs + count, Ints{} + pairs[0]); }

  // A squared distance that sorts as before, but for its last bits, which hold a number.
  template <int numbers, class Number>
  static DSS_INLINE Ints tag(Floats squared, Number number) {
    return (Ints(squared) & -numbers) | number;
  }

  // No tagged distance within the limit of the voxels from v is greater than this.
  DSS_INLINE Ints tagged_limits(int v) const { return load<Ints>(limits_ + v) | (kMostNodes - 1); }

  // Replaces each pair's place in `nodes` by the node there.
  static DSS_INLINE void look_up(int32_t* pairs, int count, const int32_t* nodes) {
    for (int n = 0; n < count; ++n) {
      const uint32_t place = pair_node(pairs[n]);
      pairs[n] += nodes[place] - place;
    }
  }

  // Each voxel first descends into its nearest node, its seed, and then opens the others.
  template <Level level>
  void search_some(const int32_t* nodes, int node_count) {
    alignas(64) int32_t distances[kMostNodes][kBlockVoxels];
    Ints closest[kBlockVectors];
    DSS_UNROLL
    for (Ints& tagged : closest) tagged = Ints{} + INT32_MAX;
    block_.measure(tree_, level, nodes, node_count, [&](int n, int v, Floats squared) DSS_INLINED {
      const Ints tagged = tag<kMostNodes>(squared, n);
      store(distances[n] + v, tagged);
      closest[v / kWidth] = lesser(closest[v / kWidth], tagged);
    });

    alignas(64) int32_t seeds[kBlockVoxels + kWidth];
    int seed_count = 0;
    uint32_t seeded_vectors = 0;
    DSS_UNROLL
    for (int v = 0; v < kBlockVoxels; v += kWidth) {
      const Ints tagged = closest[v / kWidth];
      const uint32_t lanes = bits(tagged <= tagged_limits(v));
      append(seeds, seed_count, make_pair(tagged & (kMostNodes - 1), lane_numbers() + v), lanes);
      seeded_vectors |= uint32_t(lanes != 0) << v / kWidth;
    }
    if (seed_count == 0) return;
    for (int n = 0; n < seed_count; ++n) {
      distances[pair_node(seeds[n])][pair_voxel(seeds[n])] = INT32_MAX;  // not to be opened twice
    }
    look_up(seeds, seed_count, nodes);
    descend<level>(seeds, seed_count);

    alignas(64) int32_t others[kMostNodes * kBlockVoxels + kWidth];
    int other_count = 0;
    for (; seeded_vectors; seeded_vectors &= seeded_vectors - 1) {
      const int v = __builtin_ctz(seeded_vectors) * kWidth;
      list_within_limit(distances, node_count, v, others, other_count);
    }
    look_up(others, other_count, nodes);
    open<level>(others, other_count);
  }

  // Appends (place of a node, voxel) where the node is within the limit of a voxel from v.
  DSS_INLINE void list_within_limit(const int32_t (*distances)[kBlockVoxels], int node_count, int v,
                                    int32_t* pairs, int& count) const {
    const Ints limits = tagged_limits(v);
    // Few nodes pass, so each voxel first collects its own, as the bits of a positive number.
    constexpr int kBits = 31;
    for (int first = 0; first < node_count; first += kBits) {
      Ints beyond = Ints{} - 1;
      for (int n = lesser(first + kBits, node_count) - 1; n >= first; --n) {
        const Ints too_far = load<Ints>(distances[n] + v) > limits;
        beyond = (beyond << 1) - too_far;  // a mask is -1
      }
      const Ints first_pairs = make_pair(Ints{} + first, lane_numbers() + v);
      for (Ints within = ~beyond; bits(within > 0); within &= within - 1) {
        append(pairs, count, first_pairs + lowest_bit(within), bits(within > 0));
      }
    }
  }

  DSS_INLINE Point<Floats> spread_centre(int32_t pair) const {
    return spread(block_.centre(pair_voxel(pair)));
  }

  // A bit for each of 16 siblings or points that is within the limit of the pair's voxel.
  // `squared(first lane)` gives a vector of their squared distances.
  template <class Function>
  DSS_INLINE uint32_t within_limit(int32_t pair, Function squared) const {
    const Floats limit = all<Floats>(limits_[pair_voxel(pair)]);
    uint32_t chosen = 0;
    for (int lane = 0; lane < kFan; lane += kWidth) chosen |= at_most(squared(lane), limit) << lane;
    return chosen;
  }

  // Per lane, the least of the vectors that `vector(first lane)` gives for 16 siblings or points.
  template <class Function>
  static DSS_INLINE Ints least_over_fan(Function vector) {
    Ints lowest = vector(0);
    for (int lane = kWidth; lane < kFan; lane += kWidth) lowest = lesser(lowest, vector(lane));
    return lowest;
  }

  template <Level level>
  static DSS_INLINE Ints first_children(Ints pairs) {
    return with_nodes(pairs, Tree::first_children(level, pair_node(pairs)));
  }

  // Searches the node of each pair, its nearest child first. No voxel has two pairs.
  template <Level level>
  void descend(int32_t* pairs, int count) {
    constexpr Level below = Level(level - 1);
    alignas(64) float distances[kBlockVoxels][kFan];
    alignas(64) int32_t children[kBlockVoxels + kWidth];
    pad(pairs, count);
    for (int n = 0; n < count; n += kWidth) {
      const Ints nearest = least_of_each([&](int i) DSS_INLINED {
        const Point<Floats> p = spread_centre(pairs[n + i]);
        const float* bounds = tree_.child_bounds(level, pair_node(pairs[n + i]));
        return least_over_fan([&](int lane) DSS_INLINED {
          const Floats squared = distance_squared(p, load_bounds(bounds + lane));
          store(distances[n + i] + lane, squared);
          return tag<kFan>(squared, lane_numbers() + lane);
        });
      });
      store(children + n, first_children<level>(load<Ints>(pairs + n)) + (nearest & (kFan - 1)));
    }
    if constexpr (below == kLeaf) open_leaves(children, count);
    else descend<below>(children, count);

    alignas(64) int32_t siblings[kBlockVoxels];
    for (int n = 0; n < count; ++n) {
      const uint32_t chosen =
          within_limit(children[n], [&](int lane) { return load<Floats>(distances[n] + lane); });
      siblings[n] = chosen & ~(1u << (children[n] & (kFan - 1)));
    }
    open_children<level>(pairs, siblings, count);
  }

  // Searches the node of each pair.
  template <Level level>
  void open(const int32_t* pairs, int count) {
    for (int first = 0; first < count; first += kBlockVoxels) {
      const int32_t* some = pairs + first;
      const int some_count = lesser(count - first, kBlockVoxels);
      alignas(64) int32_t children[kBlockVoxels];
      for (int n = 0; n < some_count; ++n) {
        const Point<Floats> p = spread_centre(some[n]);
        const float* bounds = tree_.child_bounds(level, pair_node(some[n]));
        children[n] = within_limit(some[n], [&](int lane) DSS_INLINED {
          return distance_squared(p, load_bounds(bounds + lane));
        });
      }
      open_children<level>(some, children, some_count);
    }
  }

  // Searches the children of pair n whose bits are set in chosen[n], for up to 64 pairs.
  template <Level level>
  void open_children(const int32_t* pairs, const int32_t* chosen, int count) {
    alignas(64) int32_t firsts[kBlockVoxels];
    alignas(64) int32_t sets[kBlockVoxels];
    int set_count = 0;
    for (int n = 0; n < count; n += kWidth) {
      const Ints set = load<Ints>(chosen + n);
      const uint32_t lanes = bits((set > 0) & (lane_numbers() + n < count));
      store(sets + set_count, pack(set, lanes));
      append(firsts, set_count, first_children<level>(load<Ints>(pairs + n)), lanes);
    }
    alignas(64) int32_t children[kBlockVoxels * kFan + kWidth];
    int child_count = 0;
    for (int n = 0; n < set_count; ++n) {
      for (int lane = 0; lane < kFan; lane += kWidth) {
        const uint32_t lanes = uint32_t(sets[n]) >> lane & kAllLanes;
        append_numbers(children, child_count, Ints{} + firsts[n] + lane, lanes);
      }
    }
    if constexpr (level == kMiddle) open_leaves(children, child_count);
    else open<kMiddle>(children, child_count);
  }

  // Offers each pair's voxel the nearest point of its leaf.
  void open_leaves(int32_t* pairs, int count) {
    if (count == 0) return;
    pad(pairs, count);
    alignas(64) int32_t distances[kBlockVoxels * kFan];
    for (int n = 0; n < count; n += kWidth) {
      const Ints nearest = least_of_each([&](int i) DSS_INLINED {
        const Point<Floats> p = spread_centre(pairs[n + i]);
        const float* points = tree_.points(pair_node(pairs[n + i]));
        return least_over_fan([&](int lane) DSS_INLINED {
          return Ints(distance_squared(p, load_points(points + lane, kFan)));
        });
      });
      store(distances + n, nearest);
    }
    for (int n = 0; n < count; ++n) keep_nearer(pairs[n], distances[n]);
  }

  // `squared` is the bits of the squared distance to the leaf's nearest point.
  DSS_INLINE void keep_nearer(int32_t pair, int32_t squared) {
    const size_t v = pair_voxel(pair);
    const int32_t limit = load<int32_t>(limits_ + v);
    if (__builtin_expect(squared == limit, false)) return break_tie(pair);
    const int32_t kept = best_[v];
    // The hint keeps the compiler from making a branch of it.
    best_[v] = __builtin_expect_with_probability(squared < limit, true, 0.5) ? pair : kept;
    store(limits_ + v, lesser(squared, limit));
  }

  void break_tie(int32_t pair) {
    int32_t& best = best_[pair_voxel(pair)];
    if (best == kNoPair || key_at_limit(pair) < key_at_limit(best)) best = pair;
  }

  int32_t key_at_limit(int32_t pair) const {
    return tree_.key(pair_node(pair), first_point(points_at_limit(pair)));
  }

  // A bit for each of the leaf's points that lies exactly at the voxel's limit.
  DSS_INLINE uint32_t points_at_limit(int32_t pair) const {
    const Point<Floats> p = spread_centre(pair);
    const float* points = tree_.points(pair_node(pair));
    return within_limit(pair, [&](int lane) DSS_INLINED {
      return distance_squared(p, load_points(points + lane, kFan));
    });
  }

  // Of those points, the one with the least key. They lie row by row, but keys sort by column.
  static DSS_INLINE uint32_t first_point(uint32_t points) {
    points |= 1 << (kFan - 1);  // the last of all, lest a NaN leave none
    const uint32_t column = __builtin_ctz(points | points >> 4 | points >> 8 | points >> 12);
    return __builtin_ctz(points & 0x1111 << column);
  }

  const Tree tree_;
  const Block& block_;
  // Per voxel: the squared distance left to beat, negative if it needs no search, and the pair
  // whose leaf is that near.
  alignas(64) float limits_[kBlockVoxels];
  alignas(64) int32_t best_[kBlockVoxels];
};

}  // namespace
}  // namespace dss
