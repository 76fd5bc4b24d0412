// Picks the CPU kernel and spreads a batch over threads.
#include <algorithm>
#include <atomic>
#include <cstdlib>
#include <stdexcept>
#include <string>
#include <system_error>
#include <thread>
#include <vector>

#include "backends.h"

namespace dss {
namespace {

struct Choice {
  const char* name;
  const CpuKernel* kernel;
  bool supported;
};

// The widest that the processor has, unless DSS_SIMD names another.
Choice choose_kernel() {
  const Choice choices[] = {
#ifdef __x86_64__
      {"avx512", &avx512_kernel,
       __builtin_cpu_supports("avx512dq") && __builtin_cpu_supports("avx512bw") &&
           __builtin_cpu_supports("avx512vl")},
      {"avx2", &avx2_kernel, __builtin_cpu_supports("avx2") && __builtin_cpu_supports("fma")},
#endif
      {"portable", &portable_kernel, true},
  };
  const char* variable = std::getenv("DSS_SIMD");
  const std::string wanted = variable ? variable : "";
  std::string available;
  for (const Choice& choice : choices) {
    if (!choice.supported) continue;
    if (wanted.empty() || wanted == choice.name) return choice;
    available += std::string(" ") + choice.name;
  }
  throw std::invalid_argument("DSS_SIMD=" + wanted + ": this processor has" + available);
}

}  // namespace

const char* cpu_instruction_set() { return choose_kernel().name; }

void prepare_cpu(const SceneInput& input) { choose_kernel().kernel->prepare(input); }

// Threads live for one call only: a pool would not survive a fork.
void encode_cpu(const Batch& batch, int threads) {
  const CpuKernel* kernel = choose_kernel().kernel;
  const int64_t bricks = batch.count * Bricks(batch.grid).per_volume();
  constexpr int64_t kVoxelsWorthAThread = 10000;
  const int64_t workers = std::clamp<int64_t>(
      batch.count * batch.voxels() / kVoxelsWorthAThread, 1, std::max(threads, 1));
  std::atomic<int64_t> next{0};
  auto work = [&] {
    for (;;) {
      // Long runs keep threads on separate pages of the output; short ones even out the end.
      const int64_t run = std::clamp<int64_t>((bricks - next) / (4 * workers), 1, 256);
      const int64_t first = next.fetch_add(run);
      if (first >= bricks) return;
      for (int64_t i = first; i < std::min(first + run, bricks); ++i) kernel->encode_brick(batch, i);
    }
  };
  std::vector<std::thread> helpers;
  try {
    while (int64_t(helpers.size()) + 1 < workers) helpers.emplace_back(work);
  } catch (const std::system_error&) {
    // At the process's thread limit, those that did start share the work.
  }
  work();
  for (std::thread& helper : helpers) helper.join();
}

}  // namespace dss
