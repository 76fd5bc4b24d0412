// Prepares scenes and encodes a batch on a GPU. A batch is one launch and never waits.
#include <cuda_fp16.h>

#include <stdexcept>
#include <string>

#include "backends.h"
#include "cuda_kernel.cuh"
#include "cuda_prepare.cuh"

namespace dss {
namespace {

void check(cudaError_t status) {
  if (status != cudaSuccess) {
    throw std::runtime_error(std::string("CUDA: ") + cudaGetErrorString(status));
  }
}

}  // namespace

void prepare_cuda(const PackedScenes& scenes, const SceneInput* inputs, int device, uintptr_t stream) {
  check(cudaSetDevice(device));
  for_each_launch(inputs, scenes.count, [&](auto kernel, int blocks) {
    kernel<<<dim3(scenes.count, blocks), kStepThreads, 0, cudaStream_t(stream)>>>(scenes);
    check(cudaGetLastError());
  });
}

void encode_cuda(const Batch& batch, int device, uintptr_t stream) {
  const int64_t columns = batch.count * Column::per_volume(batch.grid);
  if (columns == 0) return;
  if (columns > INT32_MAX) throw std::invalid_argument("too many boxes for one call");
  check(cudaSetDevice(device));
  kernel_for(batch)<<<columns, kWarp, 0, cudaStream_t(stream)>>>(batch);
  check(cudaGetLastError());
}

}  // namespace dss
