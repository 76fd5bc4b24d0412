// Prepares scenes on the CPU. Part of cpu_kernel.cpp, so compiled once per instruction set.
#pragma once

#include "backends.h"

namespace dss {
namespace {

void prepare(const SceneInput& input, int threads) {
  const int pixels = input.layout.camera.height * input.layout.camera.width;
  prepare_scene(input, [&](auto step, int count) {
    share_out(count, worthwhile(threads, pixels, 100000), &input,
              [](const void* input, int64_t first, int64_t last) {
                // A copy, which the compiler can see that no store changes.
                const SceneInput local = *static_cast<const SceneInput*>(input);
                for (int i = first; i < int(last); ++i) decltype(step)::run(local, i);
              });
  });
}

}  // namespace
}  // namespace dss
