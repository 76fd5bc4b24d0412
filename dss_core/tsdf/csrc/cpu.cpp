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

void prepare_cpu(const SceneInput& input, int threads) {
  choose_kernel().kernel->prepare(input, threads);
}

void encode_cpu(const Batch& batch, int threads) { choose_kernel().kernel->encode(batch, threads); }

// Threads live for one call only: a pool would not survive a fork.
void share_out(int64_t count, int threads, const void* context,
               void (*work_on)(const void*, int64_t, int64_t)) {
  const int64_t workers = std::max<int64_t>(std::min<int64_t>(threads, count), 1);
  std::atomic<int64_t> next{0};
  auto work = [&] {
    for (;;) {
      // Long runs keep threads on separate pages of the output; short ones even out the end.
      const int64_t run = std::max<int64_t>((count - next) / (4 * workers), 1);
      const int64_t first = next.fetch_add(run);
      if (first >= count) return;
      work_on(context, first, std::min(first + run, count));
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
