// Collects voxels whose nearest point is known, to write them a whole vector at a time.
#pragma once

#include "cpu_brick.h"

namespace dss {
namespace {

template <class Number>
class NearVoxels {
 public:
  DSS_INLINE bool has_room_for_a_block() const { return count_ + kBlockVoxels <= kMost; }

  // The voxel at p, which is in view, has its nearest point at q.
  DSS_INLINE void add(int place, const Point<float>& p, float signed_scale, const Point<float>& q,
                      int32_t key) {
    places_[count_] = place;
    put(centres_, p);
    scales_[count_] = signed_scale;
    put(points_, q);
    keys_[count_] = key;
    ++count_;
  }

  // Writes and forgets them. Takes copies, which the compiler can see that no store changes.
  void write(const Batch batch, const Header& scene, const Volume volume,
             const Output<Number> output) {
    const Window window = scene.camera.window;
    const int count = count_;
    for (int n = 0; n < count; n += kWidth) {
      const Ints found = lane_numbers() + n < count;
      const Ints keys = found & load<Ints>(keys_ + n);
      const Match<Floats> match{found, load_points(points_[0] + n, kMost),
                                window.place(key_column(keys), key_row(keys))};
      Floats out[kMaxChannels];
      fill_channels<VectorLanes>(batch, scene, volume, load_points(centres_[0] + n, kMost),
                                 Ints{} - 1, load<Floats>(scales_ + n), match, out);
      DSS_UNROLL
      for (int c = 0; c < kMaxChannels; ++c) {
        if (c < output.channels) output.scatter(c, places_ + n, out[c], count - n);
      }
    }
    count_ = 0;
  }

 private:
  static constexpr int kMost = 256;

  DSS_INLINE void put(float (&lists)[3][kMost], const Point<float>& point) const {
    lists[0][count_] = point.x;
    lists[1][count_] = point.y;
    lists[2][count_] = point.z;
  }

  size_t count_ = 0;
  alignas(64) int32_t places_[kMost];
  alignas(64) float centres_[3][kMost];
  alignas(64) float scales_[kMost];
  alignas(64) float points_[3][kMost];
  alignas(64) int32_t keys_[kMost];
};

}  // namespace
}  // namespace dss
