// Runs the GPU's kernels without a GPU, for the tests; it is not part of the module.
//
// A warp's lanes are coroutines. Each runs alone up to its next warp-wide operation, in ascending
// or descending order, so a missing barrier changes the result of one order or the other.
#include <ucontext.h>

#include <algorithm>
#include <vector>

#include "voxel.h"

#define __device__
#define __global__
#define __shared__ static
#define __launch_bounds__(...)

namespace {

struct alignas(16) float4 {
  float x, y, z, w;
};
struct {
  uint32_t x, y;
} threadIdx, blockIdx, gridDim;
using __half = _Float16;
using std::min;

ucontext_t scheduler, lanes[32];
uint32_t offered[32];

template <class To, class From>
To reinterpret(From from) {
  To to;
  memcpy(&to, &from, sizeof to);
  return to;
}

void __syncwarp() { swapcontext(&lanes[threadIdx.x], &scheduler); }

template <class Read>
uint32_t exchange(uint32_t value, Read read) {
  offered[threadIdx.x] = value;
  __syncwarp();
  const uint32_t result = read();
  __syncwarp();
  return result;
}

uint32_t __ballot_sync(uint32_t, bool vote) {
  return exchange(vote, [] {
    uint32_t votes = 0;
    for (int lane = 0; lane < 32; ++lane) votes |= offered[lane] << lane;
    return votes;
  });
}

template <class T>
T __shfl_xor_sync(uint32_t, T value, int mask) {
  return reinterpret<T>(
      exchange(reinterpret<uint32_t>(value), [&] { return offered[threadIdx.x ^ mask]; }));
}

template <class T>
T __ldg(const T* from) { return *from; }
bool __any_sync(uint32_t mask, bool vote) { return __ballot_sync(mask, vote); }
void atomicMin(unsigned long long* to, unsigned long long value) { *to = min(*to, value); }
float4 make_float4(float x, float y, float z, float w) { return {x, y, z, w}; }
int __popc(uint32_t a) { return __builtin_popcount(a); }
float __frcp_rn(float a) { return 1 / a; }
__half __float2half_rn(float a) { return __half(a); }
uint32_t __float_as_uint(float a) { return reinterpret<uint32_t>(a); }
int __float_as_int(float a) { return reinterpret<int>(a); }
float __int_as_float(int a) { return reinterpret<float>(a); }

}  // namespace

#include "cuda_kernel.cuh"
#include "cuda_prepare.cuh"

// Prepares `count` packed scenes, and returns the number of launches. Threads of these kernels
// never wait for each other, so they run one by one.
extern "C" int prepare(uint32_t* prepared, const uint8_t* packed, int count, bool descending) {
  const dss::PackedScenes scenes{packed, prepared, count};
  std::vector<dss::SceneInput> inputs;
  for (int i = 0; i < count; ++i) inputs.push_back(scenes[i]);
  int launches = 0;
  dss::for_each_launch(inputs.data(), count, [&](auto kernel, int blocks) {
    ++launches;
    gridDim = {uint32_t(count), uint32_t(blocks)};
    const int threads = count * blocks * dss::kStepThreads;
    for (int i = 0; i < threads; ++i) {
      const uint32_t thread = descending ? threads - 1 - i : i, block = thread / dss::kStepThreads;
      threadIdx.x = thread % dss::kStepThreads;
      blockIdx = {block % count, block / count};
      kernel(scenes);
    }
  });
  return launches;
}

// Encodes boxes of one prepared scene.
extern "C" void encode(void* out, const uint32_t* scene, int64_t words, const float* boxes,
                       int64_t count, const int32_t* grid, int encoding, bool dss2016, bool half,
                       bool descending) {
  static dss::Batch batch;
  static int running;
  const std::vector<int64_t> scene_index(count);
  batch = {out,   scene, boxes, scene_index.data(), count, 1, words, {grid[0], grid[1], grid[2]},
           dss::Encoding(encoding), dss2016, half, 100};
  constexpr size_t kStack = 1 << 17;
  std::vector<char> stacks(32 * kStack);
  for (blockIdx.x = 0; blockIdx.x < count * dss::Column::per_volume(grid); ++blockIdx.x) {
    for (int lane = 0; lane < 32; ++lane) {
      getcontext(&lanes[lane]);
      lanes[lane].uc_stack = {&stacks[lane * kStack], 0, kStack};
      lanes[lane].uc_link = &scheduler;
      makecontext(&lanes[lane], [] { dss::kernel_for(batch)(batch), --running; }, 0);
    }
    for (running = 32; running == 32;) {
      for (int lane = 0; lane < 32; ++lane) {
        threadIdx.x = descending ? 31 - lane : lane;
        swapcontext(&scheduler, &lanes[threadIdx.x]);
      }
    }
    if (running != 0) abort();  // some lanes wait for others that have left
  }
}
