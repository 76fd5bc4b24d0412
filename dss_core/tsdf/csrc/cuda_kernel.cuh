// The GPU's kernel. Each thread block is one warp, and encodes one column of one volume.
#pragma once

#include "cell_search.h"
#include "cuda_search.cuh"

namespace dss {

constexpr int kColumnHeight = 32;  // a warp encodes kBlock × kBlock × kColumnHeight voxels

struct OneLane {
  static DSS_INLINE bool any(bool mask) { return mask; }
  template <class T>
  static DSS_INLINE T gather(const T* from, int32_t index, bool mask) {
    return mask ? from[index] : T{};
  }
};

// Finds the first nearest of the members that search_cells offers.
struct MemberScan {
  const float* points;
  int stride;
  float x_step;
  Point<float> p;
  float best = kNowhere;
  int member = -1;

  DSS_INLINE void add(int first, int last) {
    for (int i = first; i < last; ++i) {
      const Point<float> q{points[i], points[stride + i], points[2 * stride + i]};
      const float d = member_distance(p, q, x_step);
      if (d < best) best = d, member = i;
    }
  }
  DSS_INLINE int nearest() const { return member; }
};

struct Column {
  int64_t box;
  int x, y, z, height;

  static DSS_INLINE int per_volume(const int32_t* grid) {
    return ceil_div(grid[0], kBlock) * ceil_div(grid[1], kBlock) * ceil_div(grid[2], kColumnHeight);
  }

  __device__ Column(const int32_t* grid, uint32_t number) : box(number / per_volume(grid)) {
    const int place = number % per_volume(grid);
    const int along_y = ceil_div(grid[1], kBlock), along_z = ceil_div(grid[2], kColumnHeight);
    x = place / along_z / along_y * kBlock;
    y = place / along_z % along_y * kBlock;
    z = place % along_z * kColumnHeight;
    height = lesser(kColumnHeight, grid[2] - z);
  }
};

__device__ void write(const Batch& batch, int64_t box, int i, int j, int k,
                      const float (&values)[kMaxChannels]) {
  const int channels = channel_count(batch.encoding);
  const int64_t voxels = batch.voxels();
  const int64_t start = box * channels * voxels + (i * batch.grid[1] + j) * batch.grid[2] + k;
#pragma unroll
  for (int c = 0; c < kMaxChannels; ++c) {
    if (c >= channels) break;
    if (batch.half) static_cast<__half*>(batch.out)[start + c * voxels] = __float2half_rn(values[c]);
    else static_cast<float*>(batch.out)[start + c * voxels] = values[c];
  }
}

// Per row of a column, the key of each voxel's nearest point; padded against bank conflicts.
typedef int32_t ColumnKeys[kBlock * kBlock][kColumnHeight + kBlock];

__device__ void search_column(const Batch& batch, const Header& scene, const Volume& volume,
                              const Column& column, ColumnKeys& keys) {
  __shared__ WarpSearch::Shared shared;
  WarpSearch warp(scene, shared);
  warp.focus(volume.bounds(column.x, column.y, column.z, kBlock, kBlock, column.height));
  for (int z = 0; z < column.height; z += kBlock) {
    Point<float> p[kVoxelsPerLane];
    bool wanted[kVoxelsPerLane], any_wanted = false;
    int32_t nearest[kVoxelsPerLane];
    for (int n = 0; n < kVoxelsPerLane; ++n) {
      const int v = threadIdx.x + n * kWarp;
      const int i = column.x + v / 16, j = column.y + v / 4 % 4, k = column.z + z + v % 4;
      p[n] = volume.voxel(float(i), float(j), float(k));
      wanted[n] = i < batch.grid[0] && j < batch.grid[1] && k < batch.grid[2] &&
                  project(scene.camera, p[n]).in_view;
      any_wanted |= wanted[n];
    }
    if (!__any_sync(kEveryLane, any_wanted)) continue;
    warp.search(volume.bounds(column.x, column.y, column.z + z, kBlock, kBlock, kBlock), p, wanted,
                nearest);
    for (int n = 0; n < kVoxelsPerLane; ++n) {
      const int v = threadIdx.x + n * kWarp;
      keys[v / kBlock][z + v % kBlock] = nearest[n];
    }
  }
  __syncwarp();
}

template <Search search>
__global__ void __launch_bounds__(kWarp, 28) encode_columns(const Batch batch) {
  __shared__ ColumnKeys keys;
  const Column column(batch.grid, blockIdx.x);
  const Volume volume(batch, column.box);
  const Header* scene = batch.scene_of(column.box);
  if (search == kTreeSearch && scene) search_column(batch, *scene, volume, column, keys);

  const Camera camera = scene ? scene->camera : Camera{};
  for (int place = threadIdx.x; place < kBlock * kBlock * column.height; place += kWarp) {
    const int row = (place + 0.5f) * __frcp_rn(column.height), z = place - row * column.height;
    const int i = column.x + row / kBlock, j = column.y + row % kBlock, k = column.z + z;
    if (i >= batch.grid[0] || j >= batch.grid[1]) continue;
    float values[kMaxChannels] = {NAN, NAN, NAN, NAN, NAN, NAN};
    if (scene) {
      const Point<float> p = volume.voxel(float(i), float(j), float(k));
      Projection<float> view = project(camera, p);
      int32_t nearest = kNoPixel;
      if (search == kTreeSearch && view.in_view) nearest = keys[row][z];
      if (search == kCellSearch) {
        const Cell<float> cell = locate_cell<OneLane>(*scene, p, view);
        const MemberScan scan{scene->at<float>(scene->member_points), scene->member_stride(),
                              volume.step[0], p};
        if (cell.worth_searching) nearest = search_cells(*scene, cell.x, cell.y, cell.z, scan);
      }
      encode_voxel<OneLane>(batch, *scene, camera, volume, p, view, nearest, values);
    }
    write(batch, column.box, i, j, k, values);
  }
}

inline auto kernel_for(const Batch& batch) {
  return batch.search() == kTreeSearch   ? encode_columns<kTreeSearch>
         : batch.search() == kCellSearch ? encode_columns<kCellSearch>
                                         : encode_columns<kNoSearch>;
}

}  // namespace dss
