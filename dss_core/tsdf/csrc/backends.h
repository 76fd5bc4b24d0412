// What module.cpp calls on each device.
#pragma once

#include "prepare.h"

namespace dss {

// The CPU's unit of work is a brick of one volume: kBlock layers along x, some rows along y,
// and all of z.
constexpr int kMaxGridSide = 1024;
constexpr int kBrickLayerVoxels = kBlock * kMaxGridSide;

struct Bricks {
  int rows, along_x, along_y;

  DSS_INLINE explicit Bricks(const int32_t* grid)
      : rows(kBrickLayerVoxels / grid[2] / kBlock * kBlock),
        along_x(ceil_div(grid[0], kBlock)),
        along_y(ceil_div(grid[1], rows)) {}
  DSS_INLINE int per_volume() const { return along_x * along_y; }
};

// One instruction set's build of cpu_kernel.cpp.
struct CpuKernel {
  void (*prepare)(const SceneInput&);
  void (*encode_brick)(const Batch&, int64_t brick);
};

extern const CpuKernel portable_kernel, avx2_kernel, avx512_kernel;

const char* cpu_instruction_set();
void prepare_cpu(const SceneInput& input);
void encode_cpu(const Batch& batch, int threads);

int cuda_device_count();
void prepare_cuda(const SceneInput& input, int device, uintptr_t stream);
void encode_cuda(const Batch& batch, int device, uintptr_t stream);

}  // namespace dss
