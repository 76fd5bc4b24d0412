// What module.cpp calls on each device.
#pragma once

#include "packing.h"
#include "prepare.h"

namespace dss {

constexpr int kMaxGridSide = 1024;

// Calls work(context, first, last) for runs of items that cover 0 to count, on up to `threads`.
void share_out(int64_t count, int threads, const void* context,
               void (*work)(const void* context, int64_t first, int64_t last));

// Fewer threads than `threads` where starting them would cost more than they save.
DSS_INLINE int worthwhile(int threads, int64_t work, int64_t work_per_thread) {
  return work / work_per_thread < threads ? work / work_per_thread : threads;
}

// One instruction set's build of cpu_kernel.cpp.
struct CpuKernel {
  void (*prepare)(const SceneInput&, int threads);
  void (*encode)(const Batch&, int threads);
};

extern const CpuKernel portable_kernel, avx2_kernel, avx512_kernel;

const char* cpu_instruction_set();
void prepare_cpu(const SceneInput& input, int threads);
void encode_cpu(const Batch& batch, int threads);

// `inputs` are what `scenes` were packed from.
void prepare_cuda(const PackedScenes& scenes, const SceneInput* inputs, int device, uintptr_t stream);
void encode_cuda(const Batch& batch, int device, uintptr_t stream);

}  // namespace dss
