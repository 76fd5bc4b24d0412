// Writes voxels as they are when no point is within reach: their caps, with their signs.
#pragma once

#include "cpu_brick.h"

namespace dss {
namespace {

// Works on a column of blocks, which is up to 4 × 4 rows of voxels along k.
template <class Number>
class FarVoxels {
 public:
  // The column's signed scales stay here, for the voxels that do have a point.
  DSS_INLINE float scale(uint32_t i, uint32_t j, uint32_t k) const {
    return scales_[i % kBlock][j % kBlock][k];
  }

  // Takes copies, which the compiler can see that no store changes.
  void write(Batch batch, const Header& scene, const Volume volume, const Output<Number> output,
             const Part column, const Range wholly_seen) {
    // With no point, the directional encodings differ only in their caps, which `volume` holds.
    batch.encoding = kDirectional;
    const Camera camera = scene.camera;
    const float* image = scene.at<float>(scene.depth);
    const int gz = batch.grid[2];

    Row rows[kMostRows];
    int row_count = 0;
    for (int i = column.i.first; i < column.i.end; ++i) {
      for (int j = column.j.first; j < column.j.end; ++j) {
        const Point<float> foot = volume.voxel(float(i), float(j), 0.f);
        float* scales = scales_[i % kBlock][j % kBlock];
        rows[row_count++] = {float(i), float(j), foot.x, foot.y, output.place(i, j, 0), scales};
      }
    }

    // Each step is a short loop over the rows, so that many wait for memory at the same time.
    for (int next = column.k.first; next < column.k.end; next += kWidth) {
      const int k = greater(lesser(next, gz - kWidth), 0);  // the last vector overlaps, to fit
      const Floats ks = to_float(lane_numbers() + k);
      Sight sights[kMostRows];
      if (is_upright(volume) && wholly_seen.covers({k, k + kWidth})) {
        const Floats z = volume.voxel(Floats{}, Floats{}, ks).z;
        for (int n = 0; n < row_count; ++n) {
          sights[n] = sight_in_view(camera, {all<Floats>(rows[n].x), all<Floats>(rows[n].y), z});
        }
      } else {
        for (int n = 0; n < row_count; ++n) {
          sights[n] = sight(camera, volume.voxel(all<Floats>(rows[n].i), all<Floats>(rows[n].j), ks));
        }
      }
      for (int n = 0; n < row_count; ++n) {
        const Floats seen = by_lane<Floats>([&](int lane) { return image[sights[n].pixel[lane]]; });
        store(rows[n].scales + k, signed_scale(batch, sights[n].depth, seen));
      }
      for (int n = 0; n < row_count; ++n) {
        Floats out[kMaxChannels];
        fill_channels<VectorLanes>(batch, scene, volume, Point<Floats>{}, sights[n].in_view,
                                   load<Floats>(rows[n].scales + k), Match<Floats>{}, out);
        DSS_UNROLL
        for (int c = 0; c < 3; ++c) output.write(c, rows[n].place + k, out[c], gz);
      }
    }
  }

 private:
  static constexpr int kMostRows = kBlock * kBlock;

  struct Row {
    float i, j;
    float x, y;  // of all its voxels, if the volume is upright
    int place;   // of its first voxel, in the output
    float* scales;
  };

  struct Sight {
    Floats depth;
    Ints in_view;
    Ints pixel;  // its place in the images; 0 where out of view
  };

  static DSS_INLINE Sight sight(const Camera& camera, const Point<Floats>& p) {
    const Projection<Floats> view = project(camera, p);
    return {view.depth, view.in_view, view.in_view & camera.window.place(view.column, view.row)};
  }

  // The same for voxels that are known to be in view.
  static DSS_INLINE Sight sight_in_view(const Camera& camera, const Point<Floats>& p) {
    const ImagePoint<Floats> at = image_point(camera, p);
    return {at.depth, Ints{} - 1, camera.window.place(to_int(at.column), to_int(at.row))};
  }

  // Padded, or all rows would compete for the same cache sets.
  float scales_[kBlock][kBlock][kMaxGridSide + 48];
};

}  // namespace
}  // namespace dss
