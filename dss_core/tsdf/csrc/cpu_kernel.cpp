// Encodes bricks of voxels. Compiled once per instruction set, so it must use nothing from the
// standard library that the linker could share between those builds.
#include "cpu_exact.h"
// (keeps simd.h first)
#include "backends.h"
#include "cell_search.h"
#include "cpu_prepare.h"

namespace dss {
namespace {

// Finds the first nearest of the members that search_cells offers.
class MemberScan {
 public:
  DSS_INLINE MemberScan(const Header& scene, const Point<float>& p, float x_step)
      : points_(scene.at<float>(scene.member_points)),
        stride_(scene.member_stride()),
        x_step_(x_step),
        p_(spread(p)) {}

  DSS_INLINE void add(int first, int last) {
    for (int i = first; i < last; i += kWidth) {
      const Ints member = lane_numbers() + i;
      const Floats d = member_distance(p_, load_points(points_ + i, stride_), x_step_);
      const Floats offered = member < last ? d : best_;
      member_ = offered < best_ ? member : member_;
      best_ = lesser(offered, best_);
    }
  }

  DSS_INLINE int nearest() const {
    return least(Ints(best_) == least(Ints(best_)) ? member_ : Ints{} + INT32_MAX)[0];
  }

 private:
  const float* points_;
  int stride_;
  float x_step_;
  Point<Floats> p_;
  Floats best_ = all<Floats>(kNowhere);
  Ints member_ = Ints{} - 1;
};

DSS_INLINE Ints search_cells(const Header& scene, const Volume& volume, const Point<Floats>& p,
                             Projection<Floats>& view) {
  const Cell<Floats> cell = locate_cell<VectorLanes>(scene, p, view);
  alignas(64) int32_t nearest[kWidth];
  store(nearest, Ints{} + kNoPixel);
  for (uint32_t lanes = bits(cell.worth_searching); lanes; lanes &= lanes - 1) {
    const int i = __builtin_ctz(lanes);
    const MemberScan scan(scene, {p.x[i], p.y[i], p.z[i]}, volume.step[0]);
    nearest[i] = search_cells(scene, cell.x[i], cell.y[i], cell.z[i], scan);
  }
  return load<Ints>(nearest);
}

// Calls encode(voxel centres, channels out) along the output's order.
template <class Number, class Encode>
DSS_INLINE void fill_brick(const Batch& batch, const Volume& volume, const Brick& brick,
                           Encode encode) {
  const Output<Number> output(batch, brick.box);
  const Part& part = brick.part;
  const int gz = batch.grid[2];
  const int run = part.j.size() * gz;
  for (int i = part.i.first; i < part.i.end; ++i) {
    const int start = output.place(i, part.j.first, 0);
    for (int n = 0; n < run; n += kWidth) {
      const Floats place = to_float(lane_numbers() + n);
      const Floats row = round_down((place + 0.5f) * (1.f / gz));
      const Point<Floats> p =
          volume.voxel(all<Floats>(i), row + float(part.j.first), place - row * float(gz));
      Floats out[kMaxChannels];
      encode(p, out);
      DSS_UNROLL
      for (int c = 0; c < kMaxChannels; ++c) {
        if (c < output.channels) output.write(c, start + n, out[c], run - n);
      }
    }
  }
}

// For the searches that need no block of voxels.
template <class Number, Search search>
void encode_in_order(const Batch batch, const Header& scene, const Volume volume, const Brick brick) {
  const Camera camera = scene.camera;
  fill_brick<Number>(batch, volume, brick, [&](const Point<Floats>& p, Floats(&out)[kMaxChannels]) {
    Projection<Floats> view = project(camera, p);
    const Ints nearest = search == kCellSearch ? search_cells(scene, volume, p, view) : Ints{};
    encode_voxel<VectorLanes>(batch, scene, camera, volume, p, view, nearest, out);
  });
}

template <class Number>
void encode_brick(const Batch& batch, const Brick& brick) {
  const Volume volume(batch, brick.box);
  const Header* scene = batch.scene_of(brick.box);
  if (!scene) {
    fill_brick<Number>(batch, volume, brick, [](const Point<Floats>&, Floats(&out)[kMaxChannels]) {
      for (Floats& channel : out) channel = all<Floats>(NAN);
    });
  } else if (batch.search() == kTreeSearch) {
    ExactEncoder<Number>(batch, *scene, volume, brick).encode();
  } else if (batch.search() == kCellSearch) {
    encode_in_order<Number, kCellSearch>(batch, *scene, volume, brick);
  } else {
    encode_in_order<Number, kNoSearch>(batch, *scene, volume, brick);
  }
}

void encode_bricks(const void* context, int64_t first, int64_t last) {
  const Batch& batch = *static_cast<const Batch*>(context);
  const Bricks bricks(batch);
  for (int64_t n = first; n < last; ++n) {
    if (batch.half) encode_brick<uint16_t>(batch, bricks[n]);
    else encode_brick<float>(batch, bricks[n]);
  }
}

void encode(const Batch& batch, int threads) {
  const int64_t bricks = batch.count * Bricks(batch).per_volume();
  share_out(bricks, worthwhile(threads, batch.count * batch.voxels(), 10000), &batch, encode_bricks);
}

}  // namespace

extern const CpuKernel DSS_KERNEL{prepare, encode};

}  // namespace dss
