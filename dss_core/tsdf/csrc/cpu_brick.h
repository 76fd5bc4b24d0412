// The CPU's unit of work, a brick of one volume, and how its voxels reach the output.
#pragma once

#include "cpu_block.h"
// (keeps simd.h first)
#include "backends.h"

namespace dss {
namespace {

// kBlock layers along x, some rows along y, and all of z.
struct Brick {
  int64_t box;
  Part part;
};

class Bricks {
 public:
  explicit Bricks(const Batch& batch)
      : grid_(batch.grid),
        rows_(kLayerVoxels / grid_[2] / kBlock * kBlock),
        along_y_(ceil_div(grid_[1], rows_)),
        per_volume_(ceil_div(grid_[0], kBlock) * along_y_) {}

  int per_volume() const { return per_volume_; }

  Brick operator[](int64_t number) const {
    const int place = number % per_volume_;
    const int i = place / along_y_ * kBlock;
    const int j = place % along_y_ * rows_;
    const Range layers{i, lesser(i + kBlock, grid_[0])};
    const Range rows{j, lesser(j + rows_, grid_[1])};
    return {number / per_volume_, {layers, rows, {0, grid_[2]}}};
  }

 private:
  static constexpr int kLayerVoxels = kBlock * kMaxGridSide;

  const int32_t* grid_;
  int rows_, along_y_, per_volume_;
};

// One volume of the output. Number is float, or uint16_t for the bits of a float16.
template <class Number>
class Output {
 public:
  DSS_INLINE Output(const Batch& batch, int64_t box)
      : channels(channel_count(batch.encoding)),
        gy_(batch.grid[1]),
        gz_(batch.grid[2]),
        voxels_(batch.voxels()),
        start_(static_cast<Number*>(batch.out) + box * channels * voxels_) {}

  const int channels;

  // Where a voxel lies in each channel.
  template <class I>
  DSS_INLINE I place(I i, I j, I k) const { return (i * gy_ + j) * gz_ + k; }

  DSS_INLINE void clear(const Brick& brick) const {
    const Part& part = brick.part;
    for (int c = 0; c < channels; ++c) {
      for (int i = part.i.first; i < part.i.end; ++i) {
        memset(channel(c) + place(i, part.j.first, 0), 0, sizeof(Number) * part.j.size() * gz_);
      }
    }
  }

  // Writes a run of voxels from `first`: `count` of them, or a whole vector if that is less.
  DSS_INLINE void write(int c, int first, Floats values, int count) const {
    const auto numbers = convert(values);
    if (count >= kWidth) return store(channel(c) + first, numbers);
    DSS_UNROLL
    for (int i = 0; i < kWidth - 1; ++i) {
      if (i < count) channel(c)[first + i] = numbers[i];  // a call to memcpy costs more
    }
  }

  // The same for voxels that lie anywhere.
  DSS_INLINE void scatter(int c, const int32_t* places, Floats values, int count) const {
    const auto numbers = convert(values);
    if (count >= kWidth) {
      for (int i = 0; i < kWidth; ++i) channel(c)[places[i]] = numbers[i];  // unrolled
    } else {
      for (int i = 0; i < count; ++i) channel(c)[places[i]] = numbers[i];
    }
  }

 private:
  DSS_INLINE Number* channel(int c) const { return start_ + c * voxels_; }

  static DSS_INLINE auto convert(Floats values) {
    if constexpr (sizeof(Number) == sizeof(float)) return values;
    else return to_half(values);
  }

  int gy_, gz_;
  int64_t voxels_;
  Number* start_;
};

}  // namespace
}  // namespace dss
