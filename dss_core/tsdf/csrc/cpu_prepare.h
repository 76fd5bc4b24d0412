// Prepares scenes on the CPU. Part of cpu_kernel.cpp, so compiled once per instruction set.
#pragma once

#include "backends.h"

namespace dss {
namespace {

constexpr int kRegionsPerThread = 40;
constexpr int kItemsPerThread = 50000;

template <class Step>
void run_items(const void* input, int64_t first, int64_t last) {
  // A copy, which the compiler can see that no store changes.
  const SceneInput local = *static_cast<const SceneInput*>(input);
  for (int item = first; item < int(last); ++item) Step::run(local, item);
}

// Takes each region through all its steps while it is in the cache.
void prepare_regions(const void* input, int64_t first, int64_t last) {
  const Header& layout = static_cast<const SceneInput*>(input)->layout;
  for (int64_t region = first; region < last; ++region) {
    for_each_region_step<true>(layout.search, [&](auto step) {
      const int items = step.count(layout) / layout.regions;
      run_items<decltype(step)>(input, region * items, (region + 1) * items);
    });
  }
}

void prepare(const SceneInput& input, int threads) {
  const int regions = input.layout.regions;
  share_out(regions, worthwhile(threads, regions, kRegionsPerThread), &input, prepare_regions);
  for_each_scene_step(input.layout.search, [&](auto step) {
    const int items = step.count(input.layout);
    share_out(items, worthwhile(threads, items, kItemsPerThread), &input, run_items<decltype(step)>);
  });
}

}  // namespace
}  // namespace dss
