// Prepares scenes and encodes a batch on a GPU. A batch is one launch and never waits.
#include <cuda_fp16.h>

#include <stdexcept>
#include <string>

#include "backends.h"
#include "cuda_kernel.cuh"

namespace dss {
namespace {

template <class Step>
__global__ void run_step(const SceneInput input, int count) {
  const int item = blockIdx.x * blockDim.x + threadIdx.x;
  if (item < count) Step::run(input, item);
}

void check(cudaError_t status) {
  if (status != cudaSuccess) {
    throw std::runtime_error(std::string("CUDA: ") + cudaGetErrorString(status));
  }
}

}  // namespace

void prepare_cuda(const SceneInput& input, int device, uintptr_t stream) {
  check(cudaSetDevice(device));
  prepare_scene(input, [&](auto step, int count) {
    run_step<decltype(step)><<<ceil_div(count, 64), 64, 0, cudaStream_t(stream)>>>(input, count);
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
