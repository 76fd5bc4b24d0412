// Finds the part of an image that can affect the volumes of some boxes. Host code.
#pragma once

#include <algorithm>
#include <cmath>

#include "voxel.h"

namespace dss {

struct Interval {
  double low = INFINITY, high = -INFINITY;

  void cover(double from, double to) {
    low = std::min(low, from);
    high = std::max(high, to);
  }
};

// What the camera sees of some balls: the tangents of angles from its axis, and depths.
struct Sight {
  Interval right, up, depth;

  // `centre` is in the camera's axes: right, forward, up.
  void cover_ball(const double (&centre)[3], double radius) {
    depth.cover(centre[1] - radius, centre[1] + radius);
    cover_circle(right, centre[0], centre[1], radius);
    cover_circle(up, centre[2], centre[1], radius);
  }

 private:
  static void cover_circle(Interval& tangents, double across, double forward, double radius) {
    if (!(forward > 1.01 * radius)) return tangents.cover(-INFINITY, INFINITY);
    const double divisor = forward * forward - radius * radius;
    const double spread = radius * std::sqrt(across * across + divisor);
    tangents.cover((across * forward - spread) / divisor, (across * forward + spread) / divisor);
  }
};

// How far R is from a rotation. Projecting uses its transpose, which is then not its inverse.
inline double rotation_error(const float* R) {
  double squares = 0;
  for (int i = 0; i < 3; ++i) {
    for (int j = 0; j < 3; ++j) {
      double entry = i == j ? -1 : 0;
      for (int k = 0; k < 3; ++k) entry += double(R[3 * k + i]) * R[3 * k + j];
      squares += entry * entry;
    }
  }
  return std::sqrt(squares);
}

// All within `reach` of a box lies between the balls of that radius at its corners.
inline void cover_box(Sight& sight, const float* R, const float* box, double reach, double slack) {
  double size = 1;  // more than any coordinate
  for (int k = 0; k < 3; ++k) size += std::abs(box[9 + k]);
  for (int k = 0; k < 9; ++k) size += std::abs(double(box[k]) * box[12 + k / 3]);
  for (int corner = 0; corner < 8; ++corner) {
    double seen[3] = {};
    for (int k = 0; k < 3; ++k) {
      double world = box[9 + k];
      for (int axis = 0; axis < 3; ++axis) {
        world += (corner >> axis & 1 ? 1. : -1.) * box[12 + axis] * box[3 * axis + k];
      }
      for (int axis = 0; axis < 3; ++axis) seen[axis] += R[3 * k + axis] * world;
    }
    sight.cover_ball(seen, reach + slack * size);
  }
}

// Narrows a run of pixels to those from `low` to `high`, which are 1-based, and one more each way.
// At least one pixel is left.
inline void narrow(int32_t& first, int32_t& count, double low, double high) {
  const double last = first + count - 1;
  const double from = std::fmin(std::fmax(std::floor(low) - 2, first), last);
  const double to = std::fmax(std::fmin(std::ceil(high), last), from);
  first = from;
  count = to - from + 1;
}

// The part of the camera's window that holds the pixel of every voxel of `boxes` [count][15], and
// every point within `reach` metres of a voxel. It errs on the large side, by more than any rounding.
inline Window window_of_boxes(const Camera& camera, const float* boxes, int64_t count, double reach) {
  const double slack = 1e-5 + 2 * rotation_error(camera.R);
  Sight sight;
  for (int64_t n = 0; n < count; ++n) cover_box(sight, camera.R, boxes + 15 * n, reach, slack);
  Window window = camera.window;
  narrow(window.left, window.width, camera.cx + camera.fx * sight.right.low,
         camera.cx + camera.fx * sight.right.high);
  narrow(window.top, window.height, camera.cy - camera.fy * sight.up.high,
         camera.cy - camera.fy * sight.up.low);
  window.nearest = std::fmax(window.nearest, sight.depth.low);
  window.farthest = std::fmin(window.farthest, sight.depth.high);
  return window;
}

}  // namespace dss
