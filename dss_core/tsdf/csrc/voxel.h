// A voxel's place, sign and channels, for every device. F is float or a vector of floats,
// I the integers and M the truth values of the same width.
#pragma once

#include "scene.h"

namespace dss {

constexpr float kReach = 0.1f;  // metres; no farther point changes a voxel
constexpr float kReachSquared = kReach * kReach;
constexpr float kNearSquared = 0.0999f * 0.0999f;
constexpr float kMinDepth = 0.0001f;  // of a voxel in view
constexpr float kMaxCoordinate = 1e4f;
constexpr int kMaxChannels = 6;
constexpr int kBlock = 4;  // voxels are searched 4³ at a time
constexpr int kBlockVoxels = kBlock * kBlock * kBlock;

enum Encoding : int32_t {
  kProjective = 0,
  kProjectiveColor = 2,
  kDirectional = 100,
  kDirectionalFixed = 101,
  kDirectionalColor = 102,
  kCloseness = 103,
};

DSS_INLINE bool is_projective(Encoding e) { return e < kDirectional; }
DSS_INLINE bool has_color(Encoding e) { return e == kProjectiveColor || e == kDirectionalColor; }
DSS_INLINE int channel_count(Encoding e) { return e == kCloseness ? 1 : has_color(e) ? 6 : 3; }

// One call: out[n] = the volume of boxes[n] in scene scene_index[n].
struct Batch {
  void* out;
  const uint32_t* scenes;  // [scene_count][scene_words]; a scene may run on into later rows
  const float* boxes;
  const int64_t* scene_index;
  int64_t count, scene_count, scene_words;
  int32_t grid[3];
  Encoding encoding;
  bool dss2016, half;
  float scale;

  DSS_INLINE int64_t voxels() const { return int64_t(grid[0]) * grid[1] * grid[2]; }
  DSS_INLINE Search search() const {
    return is_projective(encoding) ? kNoSearch : dss2016 ? kCellSearch : kTreeSearch;
  }

  // Box n's scene, or null if either is unusable; its volume is then NaN. A GPU's inputs
  // cannot be checked before the launch without waiting for it.
  DSS_INLINE const Header* scene_of(int64_t n) const {
    if (scene_index[n] < 0 || scene_index[n] >= scene_count) return nullptr;
    auto* scene = reinterpret_cast<const Header*>(scenes + scene_index[n] * scene_words);
    const int64_t room = (scene_count - scene_index[n]) * scene_words;
    bool usable = scene->magic == kMagic && scene->words <= room &&
                  (search() == kNoSearch || search() == scene->search);
    for (int i = 0; i < 15; ++i) {
      const float value = boxes[15 * n + i];
      usable &= absolute(value) <= kMaxCoordinate && (i < 12 || value > 0);
    }
    return usable ? scene : nullptr;
  }
};

template <class F>
struct Point {
  F x, y, z;
};

template <class F>
struct Bounds {
  Point<F> low, high;
};

DSS_INLINE Bounds<float> read_bounds(const float* level, int node) {
  const float* b = level + bounds_offset(node);
  return {{b[0], b[kFan], b[2 * kFan]}, {b[3 * kFan], b[4 * kFan], b[5 * kFan]}};
}

template <class F>
DSS_INLINE F length_squared(F x, F y, F z) {
  return mul_add(z, z, mul_add(y, y, x * x));
}

template <class F>
DSS_INLINE F distance_squared(const Point<F>& p, const Point<F>& q) {
  return length_squared(p.x - q.x, p.y - q.y, p.z - q.z);
}

// Rounding is monotonic, so this never exceeds the computed distance to a point inside.
template <class F>
DSS_INLINE F distance_squared(const Point<F>& p, const Bounds<F>& b) {
  return distance_squared(p, Point<F>{lesser(greater(p.x, b.low.x), b.high.x),
                                      lesser(greater(p.y, b.low.y), b.high.y),
                                      lesser(greater(p.z, b.low.z), b.high.z)});
}

template <class F>
DSS_INLINE F distance_squared(const Bounds<F>& a, const Bounds<F>& b) {
  return length_squared(greater(greater(a.low.x - b.high.x, b.low.x - a.high.x), F{}),
                        greater(greater(a.low.y - b.high.y, b.low.y - a.high.y), F{}),
                        greater(greater(a.low.z - b.high.z, b.low.z - a.high.z), F{}));
}

template <class F>
DSS_INLINE F dot(F x, F y, F z, float a, float b, float c) {
  return mul_add(z, all<F>(c), mul_add(x, all<F>(a), y * b));
}

// A box cut into voxels.
struct Volume {
  float basis[9], centre[3], half[3], step[3], cap[3];

  DSS_INLINE Volume(const Batch& batch, int64_t n) {
    const float* box = batch.boxes + 15 * n;
    for (int i = 0; i < 9; ++i) basis[i] = box[i];
    for (int i = 0; i < 3; ++i) {
      centre[i] = box[9 + i];
      half[i] = box[12 + i];
      step[i] = 2 * half[i] / batch.grid[i];
      cap[i] = batch.encoding == kDirectionalFixed ? kReach : 2 * step[i];
    }
  }

  template <class F>
  DSS_INLINE Point<F> voxel(F i, F j, F k) const {
    const F a = mul_add(i + 0.5f, all<F>(step[0]), all<F>(-half[0]));
    const F b = mul_add(j + 0.5f, all<F>(step[1]), all<F>(-half[1]));
    const F c = mul_add(k + 0.5f, all<F>(step[2]), all<F>(-half[2]));
    return {dot(a, b, c, basis[0], basis[3], basis[6]) + centre[0],
            dot(a, b, c, basis[1], basis[4], basis[7]) + centre[1],
            dot(a, b, c, basis[2], basis[5], basis[8]) + centre[2]};
  }

  // Bounds of the centres of ni × nj × nk voxels from (i, j, k), with room for rounding.
  DSS_INLINE Bounds<float> bounds(int i, int j, int k, int ni, int nj, int nk) const {
    const float a = 0.5f * (ni - 1), b = 0.5f * (nj - 1), c = 0.5f * (nk - 1);
    const Point<float> middle = voxel(i + a, j + b, k + c);
    float r[3];
    for (int axis = 0; axis < 3; ++axis) {
      r[axis] = dot(a * step[0], b * step[1], c * step[2], absolute(basis[axis]),
                    absolute(basis[3 + axis]), absolute(basis[6 + axis])) +
                1e-5f * (1 + absolute(centre[axis]) + half[0] + half[1] + half[2]);
    }
    return {{middle.x - r[0], middle.y - r[1], middle.z - r[2]},
            {middle.x + r[0], middle.y + r[1], middle.z + r[2]}};
  }
};

template <class F>
struct Projection {
  decltype(to_int(F{})) column, row;  // 0 where out of view
  F depth;
  decltype(F{} < F{}) in_view;
};

// A point's depth, and the column and row that it falls on, were the image endless.
template <class F>
struct ImagePoint {
  F column, row, depth;
};

template <class F>
DSS_INLINE ImagePoint<F> image_point(const Camera& c, const Point<F>& p) {
  const F right = dot(p.x, p.y, p.z, c.R[0], c.R[3], c.R[6]);
  const F depth = dot(p.x, p.y, p.z, c.R[1], c.R[4], c.R[7]);
  const F up = dot(p.x, p.y, p.z, c.R[2], c.R[5], c.R[8]);
  const F column = round_down(right * c.fx / depth + c.cx + 0.5f) - 1.f;
  const F row = round_down(c.cy - up * c.fy / depth + 0.5f) - 1.f;
  return {column, row, depth};
}

template <class F>
DSS_INLINE Projection<F> project(const Camera& c, const Point<F>& p) {
  const auto [column, row, depth] = image_point(c, p);
  const Window& w = c.window;
  const decltype(F{} < F{}) in_view =
      (depth >= kMinDepth) & (column >= float(w.left)) & (row >= float(w.top)) &
      (column < float(w.left + w.width)) & (row < float(w.top + w.height));
  return {to_int(in_view ? column : F{}), to_int(in_view ? row : F{}), depth, in_view};
}

template <class F, class I>
DSS_INLINE Point<F> unproject(const Camera& c, I column, I row, F depth) {
  const F right = (to_float(column + 1) - c.cx) * depth * c.inverse_fx;
  const F up = (c.cy - to_float(row + 1)) * depth * c.inverse_fy;
  return {dot(right, depth, up, c.R[0], c.R[1], c.R[2]),
          dot(right, depth, up, c.R[3], c.R[4], c.R[5]),
          dot(right, depth, up, c.R[6], c.R[7], c.R[8])};
}

// The batch's scale, negated for a voxel behind the surface.
template <class F>
DSS_INLINE F signed_scale(const Batch& batch, F depth, F surface) {
  return depth > surface ? all<F>(-batch.scale) : all<F>(batch.scale);
}

// The surface point that a voxel is measured from, if it has one, and its place in the images.
template <class F>
struct Match {
  decltype(F{} < F{}) found;
  Point<F> point;
  decltype(to_int(F{})) pixel;
};

// The channels of the voxel at p. Lanes reads the images: gather(array, index, mask), any(mask).
template <class Lanes, class F, class M>
DSS_INLINE void fill_channels(const Batch& batch, const Header& scene, const Volume& volume,
                              const Point<F>& p, M in_view, F scale, const Match<F>& match,
                              F (&out)[kMaxChannels]) {
  for (F& channel : out) channel = F{};
  Point<F> offset{all<F>(volume.cap[0]), all<F>(volume.cap[1]), all<F>(volume.cap[2])};
  if (Lanes::any(match.found)) {
    const Point<F>& q = match.point;
    const F squared = distance_squared(p, q);
    if (batch.encoding == kCloseness) {
      const F closeness = 1.f - lesser(square_root(squared) / kReach, all<F>(1.f));
      out[0] = match.found ? closeness * batch.scale : F{};
      return;
    }
    const M near = match.found & (squared <= kNearSquared);
    offset.x = near ? lesser(absolute(p.x - q.x), offset.x) : offset.x;
    offset.y = near ? lesser(absolute(p.y - q.y), offset.y) : offset.y;
    offset.z = near ? lesser(absolute(p.z - q.z), offset.z) : offset.z;
    if (has_color(batch.encoding) && scene.color) {
      const M colored = is_projective(batch.encoding) || batch.dss2016 ? match.found : near;
      const auto rgb = Lanes::gather(scene.at<int32_t>(scene.color), match.pixel, colored);
      out[3] = to_float(rgb >> 16 & 255) * (1.f / 255);
      out[4] = to_float(rgb >> 8 & 255) * (1.f / 255);
      out[5] = to_float(rgb & 255) * (1.f / 255);
    }
  }
  if (batch.encoding == kCloseness) return;
  out[0] = in_view ? offset.x * scale : F{};
  out[1] = in_view ? offset.y * scale : F{};
  out[2] = in_view ? offset.z * scale : F{};
}

// The same, from the key of the voxel's nearest point, or kNoPixel. Projective encodings ignore it.
template <class Lanes, class F, class I>
DSS_INLINE void encode_voxel(const Batch& batch, const Header& scene, const Camera& camera,
                             const Volume& volume, const Point<F>& p, const Projection<F>& view,
                             I nearest, F (&out)[kMaxChannels]) {
  for (F& channel : out) channel = F{};
  if (!Lanes::any(view.in_view)) return;

  const float* depths = scene.at<float>(scene.depth);
  const F seen = Lanes::gather(depths, camera.window.place(view.column, view.row), view.in_view);
  const F surface = batch.dss2016 ? unproject(camera, view.column, view.row, seen).y : seen;
  const F scale = signed_scale(batch, view.depth, surface);

  const bool projective = is_projective(batch.encoding);
  Match<F> match{view.in_view, {}, {}};
  if (!projective) match.found = match.found & (nearest != kNoPixel);
  if (Lanes::any(match.found)) {
    const I column = projective ? view.column : match.found ? key_column(nearest) : I{};
    const I row = projective ? view.row : match.found ? key_row(nearest) : I{};
    match.pixel = camera.window.place(column, row);
    const F depth = projective ? seen : Lanes::gather(depths, match.pixel, match.found);
    match.point = unproject(camera, column, row, depth);
  }
  fill_channels<Lanes>(batch, scene, volume, p, view.in_view, scale, match, out);
}

}  // namespace dss
