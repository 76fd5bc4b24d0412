// Copies scenes' inputs into the run of bytes that packing.h describes. Host code.
#pragma once

#include <algorithm>
#include <vector>

#include "backends.h"

namespace dss {

class Packer {
 public:
  explicit Packer(std::vector<SceneInput> inputs) : inputs_(std::move(inputs)) {
    take(inputs_.size() * sizeof(PackedScene));
    for (const SceneInput& input : inputs_) {
      const int64_t pixels = int64_t(input.window().width) * input.window().height;
      const CellGrid& grid = input.layout.grid;
      PackedScene& scene = table_.emplace_back();
      scene.input.layout = input.layout;
      scene.input.depth = without_gaps(input.depth, input.window());
      scene.input.rgb = without_gaps(input.rgb, input.window());
      scene.arrays[0] = take(pixels * input.depth.pixel_bytes);
      scene.arrays[1] = take(pixels * input.rgb.pixel_bytes);
      if (input.layout.search != kCellSearch) continue;
      scene.arrays[2] = take(sizeof(int32_t) * grid.occupied);
      scene.arrays[3] = take(sizeof(int32_t) * (grid.occupied + 1));
      scene.arrays[4] = take(sizeof(int32_t) * grid.members);
    }
  }

  int64_t bytes() const { return bytes_; }

  // Fills `packed`. Scene i is to be prepared starts[i] words into the prepared scenes.
  void pack(uint8_t* packed, const std::vector<int64_t>& starts, int threads) {
    for (size_t i = 0; i < table_.size(); ++i) table_[i].out = starts[i];
    memcpy(packed, table_.data(), table_.size() * sizeof(PackedScene));
    packed_ = packed;
    share_out(table_.size(), worthwhile(threads, bytes_, kBytesPerThread), this,
              [](const void* packer, int64_t first, int64_t last) {
                for (int64_t i = first; i < last; ++i) static_cast<const Packer*>(packer)->copy_scene(i);
              });
  }

 private:
  static constexpr int64_t kAlignment = 64;
  static constexpr int64_t kBytesPerThread = 2 << 20;

  int64_t take(int64_t bytes) {
    const int64_t start = bytes_;
    bytes_ += (bytes + kAlignment - 1) / kAlignment * kAlignment;
    return start;
  }

  // An image keeps its order, by row or by column: the device turns it for less.
  static Image without_gaps(const Image& image, const Window& window) {
    const int64_t bytes = image.pixel_bytes;
    if (image.is_by_column()) return {nullptr, bytes, bytes * window.height, image.pixel_bytes};
    return {nullptr, bytes * window.width, bytes, image.pixel_bytes};
  }

  template <int bytes>
  static void copy_line(uint8_t* to, const uint8_t* from, int64_t step, int count) {
    if (step == bytes) memcpy(to, from, bytes * count);
    else for (int i = 0; i < count; ++i) memcpy(to + i * bytes, from + i * step, bytes);
  }

  static void copy_image(uint8_t* to, const Image& image, const Window& window) {
    const int bytes = image.pixel_bytes;
    if (bytes == 0) return;
    const auto copy = bytes == 2 ? copy_line<2> : bytes == 3 ? copy_line<3> : copy_line<4>;
    const Image lines = image.is_by_column() ? image.transposed() : image;
    const int count = image.is_by_column() ? window.width : window.height;
    const int length = image.is_by_column() ? window.height : window.width;
    for (int line = 0; line < count; ++line, to += bytes * length) {
      copy(to, lines.at(0, line), lines.column_step, length);
    }
  }

  void copy_scene(int64_t i) const {
    const SceneInput& input = inputs_[i];
    const int64_t* arrays = table_[i].arrays;
    copy_image(packed_ + arrays[0], input.depth, input.window());
    copy_image(packed_ + arrays[1], input.rgb, input.window());
    if (input.layout.search != kCellSearch) return;
    const CellGrid& grid = input.layout.grid;
    std::copy_n(input.cells, grid.occupied, reinterpret_cast<int32_t*>(packed_ + arrays[2]));
    std::copy_n(input.starts, grid.occupied + 1, reinterpret_cast<int32_t*>(packed_ + arrays[3]));
    std::copy_n(input.members, grid.members, reinterpret_cast<int32_t*>(packed_ + arrays[4]));
  }

  std::vector<SceneInput> inputs_;
  std::vector<PackedScene> table_;
  int64_t bytes_ = 0;
  uint8_t* packed_ = nullptr;
};

}  // namespace dss
