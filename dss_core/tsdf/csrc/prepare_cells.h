// The steps that prepare a scene's cell index, for method dss2016. Its window is the whole image.
#pragma once

#include "scene_input.h"

namespace dss {

struct PlaceMember {
  static DSS_INLINE int count(const Header& h) { return h.member_stride(); }
  static DSS_INLINE void run(const SceneInput& s, int member) {
    const Camera& camera = s.layout.camera;
    const Window& image = camera.window;
    Point<float> p{kNowhere, 0, 0};
    int32_t key = kNoPixel;
    const int32_t pixel = member < s.layout.grid.members ? s.members[member] : -1;
    if (pixel >= 0 && pixel < image.width * image.height) {
      const int column = pixel / image.height, row = pixel % image.height;
      p = unproject(camera, column, row, s.at<float>(s.layout.depth)[image.place(column, row)]);
      key = pixel_key(column, row);
    }
    const int stride = s.layout.member_stride();
    float* out = s.at<float>(s.layout.member_points) + member;
    out[0] = p.x, out[stride] = p.y, out[2 * stride] = p.z;
    s.at<int32_t>(s.layout.member_points)[3 * stride + member] = key;
  }
};

struct CopyStart {
  static DSS_INLINE int count(const Header& h) { return h.grid.occupied + 1; }
  static DSS_INLINE void run(const SceneInput& s, int i) {
    s.at<int32_t>(s.layout.starts)[i] = lesser(greater(s.starts[i], 0), s.layout.grid.members);
  }
};

struct MarkOccupied {
  static DSS_INLINE int count(const Header& h) { return h.grid.words; }
  static DSS_INLINE void run(const SceneInput& s, int word) {
    int first = 0;
    for (int last = s.layout.grid.occupied; first < last;) {
      const int middle = (first + last) / 2;
      if (s.cells[middle] / 32 < word) first = middle + 1;
      else last = middle;
    }
    uint32_t bits = 0;
    for (int i = first; i < s.layout.grid.occupied && s.cells[i] / 32 == word; ++i) {
      bits |= 1u << (s.cells[i] & 31);
    }
    s.at<Occupancy>(s.layout.occupancy)[word] = {bits, uint32_t(first)};
  }
};

// Marks every cell with an occupied one among its 5³ neighbours, and a few more at the
// grid's faces, where cell numbers wrap.
struct MarkNearby {
  static DSS_INLINE int count(const Header& h) { return h.grid.words; }
  static DSS_INLINE void run(const SceneInput& s, int word) {
    const CellGrid& grid = s.layout.grid;
    auto bits = [&](int64_t w) -> uint64_t {
      return w >= 0 && w < grid.words ? s.at<Occupancy>(s.layout.occupancy)[w].bits : 0;
    };
    uint64_t columns = 0;  // bit 2 + i stands for this word's cell i
    for (int dx = -2; dx <= 2; ++dx) {
      for (int dy = -2; dy <= 2; ++dy) {
        const int64_t cell = 32ll * word - 2 + (int64_t(dx) * grid.dims[1] + dy) * grid.dims[2];
        const int64_t w = cell >> 5;
        const int shift = cell & 31;
        columns |= (bits(w) | bits(w + 1) << 32) >> shift | bits(w + 2) << 32 << (32 - shift);
      }
    }
    s.at<uint32_t>(s.layout.nearby)[word] =
        uint32_t(columns | columns >> 1 | columns >> 2 | columns >> 3 | columns >> 4);
  }
};

}  // namespace dss
