// Encodes bricks of voxels. Compiled once per instruction set, so it must use nothing from the
// standard library that the linker could share between those builds.
#include "cpu_search.h"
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

// The unit of work is a brick of one volume: kBlock layers along x, some rows along y, all of z.
constexpr int kBrickLayerVoxels = kBlock * kMaxGridSide;

struct Bricks {
  int rows, along_x, along_y;

  explicit Bricks(const int32_t* grid)
      : rows(kBrickLayerVoxels / grid[2] / kBlock * kBlock),
        along_x(ceil_div(grid[0], kBlock)),
        along_y(ceil_div(grid[1], rows)) {}
  int per_volume() const { return along_x * along_y; }
};

struct Brick {
  int64_t box;
  int x, y, layers, rows;
};

// Per layer of a brick, the key of each voxel's nearest point, in the output's order.
typedef int32_t BrickKeys[kBlock][kBrickLayerVoxels + kWidth];

void search_brick(const Batch& batch, const Header& scene, const Volume& volume,
                  const Brick& brick, BrickKeys& keys) {
  const int gz = batch.grid[2];
  for (auto& layer : keys) {
    for (int i = 0; i < brick.rows * gz; i += kWidth) store(layer + i, Ints{} + kNoPixel);
  }
  BlockSearch block(scene, volume, batch.grid);
  if (!block.focus(volume.bounds(brick.x, brick.y, 0, brick.layers, brick.rows, gz))) return;
  for (int y = 0; y < brick.rows; y += kBlock) {
    for (int z = 0; z < gz; z += kBlock) {
      if (!block.search(brick.x, brick.y + y, z)) continue;
      for (int row = 0; row < kBlock * kBlock; ++row) {
        int32_t* to = keys[row / kBlock] + (y + row % kBlock) * gz + z;
        const int32_t* from = block.nearest + row * kBlock;
        if (z + kBlock <= gz) memcpy(to, from, kBlock * sizeof *to);
        else for (int i = 0; i < kBlock - 1; ++i) if (z + i < gz) to[i] = from[i];
      }
    }
  }
}

template <class V, class T>
DSS_INLINE void store_first(T* to, V v, int count) {
  if (count >= kWidth) store(to, v);
  else memcpy(to, &v, count * sizeof(T));
}

DSS_INLINE void write(const Batch& batch, int64_t offset, Floats values, int count) {
  if (batch.half) store_first(static_cast<uint16_t*>(batch.out) + offset, to_half(values), count);
  else store_first(static_cast<float*>(batch.out) + offset, values, count);
}

// Calls encode(layer, place in the layer, voxel centres, channels out) along the output's order.
template <class Encode>
DSS_INLINE void fill_brick(const Batch& batch, const Volume& volume, const Brick& brick,
                           Encode encode) {
  const int gz = batch.grid[2], run = brick.rows * gz, channels = channel_count(batch.encoding);
  const int64_t voxels = batch.voxels();
  for (int layer = 0; layer < brick.layers; ++layer) {
    const int64_t start = brick.box * channels * voxels +
                          (int64_t(brick.x + layer) * batch.grid[1] + brick.y) * gz;
    for (int i = 0; i < run; i += kWidth) {
      const Floats place = to_float(lane_numbers() + i);
      const Floats row = round_down((place + 0.5f) * (1.f / gz));
      const Point<Floats> p = volume.voxel(all<Floats>(brick.x + layer), row + float(brick.y),
                                           place - row * float(gz));
      Floats out[kMaxChannels];
      encode(layer, i, p, out);
#pragma GCC unroll 6
      for (int c = 0; c < kMaxChannels; ++c) {
        if (c < channels) write(batch, start + c * voxels + i, out[c], run - i);
      }
    }
  }
}

template <Search search>
void encode_brick(const Batch batch, const Header& scene, const Volume volume, const Brick brick) {
  const Camera camera = scene.camera;
  alignas(64) BrickKeys keys;
  if (search == kTreeSearch) search_brick(batch, scene, volume, brick, keys);
  fill_brick(batch, volume, brick,
             [&](int layer, int i, const Point<Floats>& p, Floats(&out)[kMaxChannels]) {
               Projection<Floats> view = project(camera, p);
               Ints nearest{};
               if (search == kTreeSearch) nearest = load<Ints>(keys[layer] + i);
               if (search == kCellSearch) nearest = search_cells(scene, volume, p, view);
               encode_voxel<VectorLanes>(batch, scene, camera, volume, p, view, nearest, out);
             });
}

void encode_brick(const Batch& batch, int64_t number) {
  const Bricks bricks(batch.grid);
  const int place = number % bricks.per_volume();
  const int x = place / bricks.along_y * kBlock, y = place % bricks.along_y * bricks.rows;
  const Brick brick{number / bricks.per_volume(), x, y, lesser(kBlock, batch.grid[0] - x),
                    lesser(bricks.rows, batch.grid[1] - y)};
  const Volume volume(batch, brick.box);
  const Header* scene = batch.scene_of(brick.box);
  if (!scene) {
    fill_brick(batch, volume, brick, [](int, int, const Point<Floats>&, Floats(&out)[kMaxChannels]) {
      for (Floats& channel : out) channel = all<Floats>(NAN);
    });
  } else if (batch.search() == kTreeSearch) {
    encode_brick<kTreeSearch>(batch, *scene, volume, brick);
  } else if (batch.search() == kCellSearch) {
    encode_brick<kCellSearch>(batch, *scene, volume, brick);
  } else {
    encode_brick<kNoSearch>(batch, *scene, volume, brick);
  }
}

void encode(const Batch& batch, int threads) {
  share_out(batch.count * Bricks(batch.grid).per_volume(),
            worthwhile(threads, batch.count * batch.voxels(), 10000), &batch,
            [](const void* batch, int64_t first, int64_t last) {
              for (int64_t i = first; i < last; ++i) encode_brick(*static_cast<const Batch*>(batch), i);
            });
}

}  // namespace

extern const CpuKernel DSS_KERNEL{prepare, encode};

}  // namespace dss
