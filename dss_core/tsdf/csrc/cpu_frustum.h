// Which voxels of a volume the camera may see, without projecting each.
#pragma once

#include "cpu_block.h"

namespace dss {
namespace {

class Frustum {
 public:
  Frustum(const Camera& c, const Volume& volume) : margin_(margin(c, volume)) {
    const Window& w = c.window;
    // `project` keeps a point if its (right, depth, up) has a positive product with each of these.
    const float sides[kSides][3] = {{c.fx, c.cx - 0.5f - w.left, 0},
                                    {-c.fx, w.left + w.width + 0.5f - c.cx, 0},
                                    {0, c.cy - 0.5f - w.top, -c.fy},
                                    {0, w.top + w.height + 0.5f - c.cy, c.fy}};
    const Point<float> corner = volume.voxel(0.f, 0.f, 0.f);
    for (int s = 0; s < kSides; ++s) {
      float normal[3];  // in the world
      for (int axis = 0; axis < 3; ++axis) normal[axis] = product(c.R + 3 * axis, sides[s]);
      planes_[s].at_corner = dot(corner.x, corner.y, corner.z, normal[0], normal[1], normal[2]);
      for (int axis = 0; axis < 3; ++axis) {
        planes_[s].slope[axis] = volume.step[axis] * product(volume.basis + 3 * axis, normal);
      }
    }
  }

  // No voxel of the part is in view outside this range of k.
  DSS_INLINE Range partly_seen(const Part& part) const { return clip(part, true); }

  // All its voxels in this range of k are in view.
  DSS_INLINE Range wholly_seen(const Part& part) const { return clip(part, false); }

 private:
  static constexpr int kSides = 4;

  // A linear function of (i, j, k) that is negative beyond one side of the window.
  struct Plane {
    float at_corner, slope[3];
  };

  static DSS_INLINE float product(const float* a, const float* b) {
    return dot(a[0], a[1], a[2], b[0], b[1], b[2]);
  }

  // Far more than rounding can change a plane's value by, here or in `project`. A point
  // this far inside both the left and the right plane is also deeper than kMinDepth.
  static DSS_INLINE float margin(const Camera& c, const Volume& volume) {
    float metres = 0;
    for (int i = 0; i < 3; ++i) metres += absolute(volume.centre[i]);
    for (int i = 0; i < 9; ++i) metres += absolute(volume.basis[i]) * volume.half[i / 3];
    const float focal_lengths = absolute(c.fx) + absolute(c.fy);
    const Window& w = c.window;
    const float sizes = absolute(c.cx) + absolute(c.cy) + w.left + w.width + w.top + w.height;
    return (1e-5f * metres + kMinDepth) * (focal_lengths + sizes);
  }

  // Judges each plane by the part's (i, j) that is farthest inside it, or else least far.
  DSS_INLINE Range clip(const Part& part, bool farthest_inside) const {
    const float margin = farthest_inside ? margin_ : -margin_;
    float first = part.k.first;
    float last = part.k.end - 1;
    for (const Plane& plane : planes_) {
      const int i = (plane.slope[0] > 0) == farthest_inside ? part.i.end - 1 : part.i.first;
      const int j = (plane.slope[1] > 0) == farthest_inside ? part.j.end - 1 : part.j.first;
      const float at_zero = margin + plane.at_corner + plane.slope[0] * i + plane.slope[1] * j;
      const float slope = plane.slope[2];
      const bool finite = absolute(at_zero) + absolute(slope) < INFINITY;
      if (!finite) return farthest_inside ? part.k : Range{0, 0};
      if (slope > 0) first = greater(-at_zero / slope, first);
      else if (slope < 0) last = lesser(-at_zero / slope, last);
      else if (at_zero < 0) return {0, 0};
    }
    if (first > last) return {0, 0};
    return {-to_int(round_down(-first)), to_int(last) + 1};
  }

  float margin_;
  Plane planes_[kSides];
};

}  // namespace
}  // namespace dss
