// Prepares scenes on a GPU: one launch for each step, however many scenes there are.
#pragma once

#include "packing.h"
#include "prepare.h"

namespace dss {

constexpr int kStepThreads = 256;   // of a block
constexpr int kStepBlocks = 16384;  // enough to fill a GPU; scenes differ in size, so more would idle

// Blocks (i, 0), (i, 1) and so on share the items of scene i.
template <class Step>
__global__ void __launch_bounds__(kStepThreads) run_step(const PackedScenes scenes) {
  const SceneInput input = scenes[blockIdx.x];
  const int count = Step::count(input.layout);
  const int stride = gridDim.y * kStepThreads;
  for (int item = blockIdx.y * kStepThreads + threadIdx.x; item < count; item += stride) {
    Step::run(input, item);
  }
}

// Calls launch(kernel, blocks for each scene) for each step, in order.
template <class Launch>
void for_each_launch(const SceneInput* inputs, int count, Launch launch) {
  const auto visit = [&](auto step) {
    int most = 0;
    for (int i = 0; i < count; ++i) most = greater(most, step.count(inputs[i].layout));
    const int blocks = lesser(ceil_div(most, kStepThreads), ceil_div(kStepBlocks, count));
    launch(run_step<decltype(step)>, blocks);
  };
  for_each_region_step<false>(inputs[0].layout.search, visit);
  for_each_scene_step(inputs[0].layout.search, visit);
}

}  // namespace dss
