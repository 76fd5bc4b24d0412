// The arithmetic that voxel.h is written in, for one value. simd.h has the same for vectors.
#pragma once

#include <math.h>
#include <stdint.h>
#include <string.h>

// Always inlined: the linker must not share one instruction set's copy with another.
#ifdef __CUDACC__
#define DSS_INLINE __host__ __device__ __forceinline__
#define DSS_VECTORISE
#define DSS_UNROLL _Pragma("unroll")
#else
#define DSS_INLINE inline __attribute__((always_inline))
#define DSS_VECTORISE _Pragma("omp simd")  // needs no OpenMP runtime
#define DSS_UNROLL _Pragma("GCC unroll 16")
#endif

namespace dss {

DSS_INLINE float mul_add(float a, float b, float c) { return fmaf(a, b, c); }
DSS_INLINE float absolute(float a) { return fabsf(a); }
DSS_INLINE float round_down(float a) { return floorf(a); }
DSS_INLINE float square_root(float a) { return sqrtf(a); }
DSS_INLINE int32_t to_int(float a) { return int32_t(a); }
DSS_INLINE float to_float(int32_t a) { return float(a); }
DSS_INLINE int32_t lesser(int32_t a, int32_t b) { return a < b ? a : b; }
DSS_INLINE int32_t greater(int32_t a, int32_t b) { return a > b ? a : b; }

#ifdef __CUDA_ARCH__
DSS_INLINE float lesser(float a, float b) { return fminf(a, b); }
DSS_INLINE float greater(float a, float b) { return fmaxf(a, b); }
DSS_INLINE int count_bits(uint32_t a) { return __popc(a); }
#else
DSS_INLINE float lesser(float a, float b) { return a < b ? a : b; }
DSS_INLINE float greater(float a, float b) { return a > b ? a : b; }
DSS_INLINE int count_bits(uint32_t a) { return __builtin_popcount(a); }
#endif

// `value` in every lane of F.
template <class F>
DSS_INLINE F all(float value) {
  return value - F{};
}

DSS_INLINE int ceil_div(int a, int b) { return (a + b - 1) / b; }

}  // namespace dss
