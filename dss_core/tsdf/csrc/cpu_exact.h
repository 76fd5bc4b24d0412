// Encodes a brick by method exact.
//
// Most voxels are out of view or have no point within reach. So the brick is cleared, what is in
// view is written as if nothing were within reach, and the few voxels for which the search does
// find a point are then written again.
#pragma once

#include "cpu_far_voxels.h"
#include "cpu_frustum.h"
#include "cpu_near_voxels.h"
#include "cpu_search.h"

namespace dss {
namespace {

template <class Number>
class ExactEncoder {
 public:
  ExactEncoder(const Batch& batch, const Header& scene, const Volume& volume, const Brick& brick)
      : batch_(batch),
        scene_(scene),
        volume_(volume),
        brick_(brick),
        output_(batch, brick.box),
        tree_(scene) {}

  void encode() {
    const Part& whole = brick_.part;
    const Frustum frustum(scene_.camera, volume_);
    output_.clear(brick_);
    tree_.list_groups(brick_groups_);
    tree_.narrow(brick_groups_, whole.bounds(volume_), brick_groups_);
    for (int j = whole.j.first; j < whole.j.end; j += kBlock) {
      Part column{whole.i, {j, lesser(j + kBlock, whole.j.end)}, whole.k};
      column.k = frustum.partly_seen(column);
      if (column.k.size() <= 0) continue;
      const Range wholly_seen = frustum.wholly_seen(column);
      if (is_signed()) far_.write(batch_, scene_, volume_, output_, column, wholly_seen);
      search_column(column, wholly_seen);
    }
    near_.write(batch_, scene_, volume_, output_);
  }

 private:
  // Closeness is not, and is 0 out of reach.
  DSS_INLINE bool is_signed() const { return batch_.encoding != kCloseness; }

  void search_column(const Part& column, Range wholly_seen) {
    tree_.narrow(brick_groups_, column.bounds(volume_), column_groups_);
    if (column_groups_.count == 0) return;
    for (int k = column.k.first; k < column.k.end; k += kBlock) {
      const Part part{column.i, column.j, {k, lesser(k + kBlock, column.k.end)}};
      search_block(part, wholly_seen.covers(part.k));
      if (!near_.has_room_for_a_block()) near_.write(batch_, scene_, volume_, output_);
    }
  }

  DSS_INLINE void search_block(const Part& part, bool all_in_view) {
    constexpr int kMostMiddles = BlockSearch::kMostNodes;
    const Bounds<Floats> region = spread(part.bounds(volume_));
    int32_t middles[kMostMiddles + kFan];
    const int top_count = tree_.list_tops(column_groups_, region, tops_);
    const int middle_count = tree_.list_middles(tops_, top_count, region, kMostMiddles, middles);
    if (middle_count == 0) return;

    Block block(volume_, part);
    if (!all_in_view) block.drop_unseen(scene_.camera);
    BlockSearch search(tree_, block);
    // Where points are dense, so many nodes are within reach that the top is the faster start.
    if (middle_count > kMostMiddles) search.search<kTop>(tops_, top_count);
    else search.search<kMiddle>(middles, middle_count);

    const Output<Number> output = output_;
    const bool has_scales = is_signed();
    search.finish([&](int v, const Point<float>& nearest, int32_t key) DSS_INLINED {
      const Point<int> from_corner = Block::steps(v);
      const int i = part.i.first + from_corner.x;
      const int j = part.j.first + from_corner.y;
      const int k = part.k.first + from_corner.z;
      const float scale = has_scales ? far_.scale(i, j, k) : 0;
      near_.add(output.place(i, j, k), block.centre(v), scale, nearest, key);
    });
  }

  const Batch& batch_;
  const Header& scene_;
  const Volume& volume_;
  const Brick& brick_;
  const Output<Number> output_;
  const Tree tree_;
  FarVoxels<Number> far_;
  NearVoxels<Number> near_;

  // What is within reach of the brick, of the current column of blocks, and of the current block.
  TopGroups brick_groups_;
  TopGroups column_groups_;
  int32_t tops_[kMostTops];
};

}  // namespace
}  // namespace dss
