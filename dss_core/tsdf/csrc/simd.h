// Vectors of the widest kind that this file is compiled for. Include it before voxel.h.
#pragma once

#include "scalar.h"

#ifdef __AVX2__
#include <immintrin.h>
#endif

namespace dss {

#if defined(__AVX512F__)
constexpr int kWidth = 16;
#elif defined(__AVX2__)
constexpr int kWidth = 8;
#else
constexpr int kWidth = 4;
#endif

typedef float Floats __attribute__((vector_size(4 * kWidth)));
typedef int32_t Ints __attribute__((vector_size(4 * kWidth)));  // as a mask: 0 or -1
typedef uint16_t Halves __attribute__((vector_size(2 * kWidth)));

template <class V, class T>
DSS_INLINE V load(const T* from) {
  V v;
  memcpy(&v, from, sizeof v);
  return v;
}

template <class V, class T>
DSS_INLINE void store(T* to, V v) {
  memcpy(to, &v, sizeof v);
}

// The vector whose lane i is f(i).
template <class V, class Function>
DSS_INLINE V by_lane(Function f) {
  V v{};
  for (int i = 0; i < kWidth; ++i) v[i] = f(i);
  return v;
}

DSS_INLINE Ints lane_numbers() {
  constexpr int32_t numbers[] = {0, 1, 2, 3, 4, 5, 6, 7, 8, 9, 10, 11, 12, 13, 14, 15};
  return load<Ints>(numbers);
}

DSS_INLINE Ints to_int(Floats a) { return __builtin_convertvector(a, Ints); }
DSS_INLINE Floats to_float(Ints a) { return __builtin_convertvector(a, Floats); }
DSS_INLINE Floats absolute(Floats a) { return Floats(Ints(a) & INT32_MAX); }
DSS_INLINE Ints lesser(Ints a, Ints b) { return a < b ? a : b; }

#if defined(__AVX512F__)

DSS_INLINE Floats mul_add(Floats a, Floats b, Floats c) { return _mm512_fmadd_ps(a, b, c); }
DSS_INLINE Floats lesser(Floats a, Floats b) { return _mm512_maskz_min_ps(-1, a, b); }
DSS_INLINE Floats greater(Floats a, Floats b) { return _mm512_maskz_max_ps(-1, a, b); }
DSS_INLINE Floats round_down(Floats a) { return _mm512_floor_ps(a); }
DSS_INLINE Floats square_root(Floats a) { return _mm512_maskz_sqrt_ps(-1, a); }
DSS_INLINE Halves to_half(Floats a) { return Halves(_mm512_maskz_cvtps_ph(-1, a, 0)); }
DSS_INLINE uint32_t bits(Ints mask) { return _mm512_movepi32_mask(__m512i(mask)); }
DSS_INLINE uint32_t at_most(Floats a, Floats b) { return _mm512_cmp_ps_mask(a, b, _CMP_LE_OQ); }
DSS_INLINE Ints pack(Ints v, uint32_t lanes) {
  return Ints(_mm512_mask_compress_epi32(__m512i(v), lanes, __m512i(v)));
}
DSS_INLINE Ints gather_words(const void* from, Ints index, Ints mask) {
  return Ints(_mm512_mask_i32gather_epi32(__m512i{}, bits(mask), __m512i(index), from, 4));
}

#elif defined(__AVX2__)

struct PackTable {
  uint64_t order[256];  // per set of lanes, their numbers, a byte each
  constexpr PackTable() : order() {
    for (int lanes = 0; lanes < 256; ++lanes) {
      for (int i = 7; i >= 0; --i) order[lanes] = lanes >> i & 1 ? order[lanes] << 8 | i : order[lanes];
    }
  }
};
constexpr PackTable kPackTable;

DSS_INLINE Floats mul_add(Floats a, Floats b, Floats c) { return _mm256_fmadd_ps(a, b, c); }
DSS_INLINE Floats lesser(Floats a, Floats b) { return _mm256_min_ps(a, b); }
DSS_INLINE Floats greater(Floats a, Floats b) { return _mm256_max_ps(a, b); }
DSS_INLINE Floats round_down(Floats a) { return _mm256_floor_ps(a); }
DSS_INLINE Floats square_root(Floats a) { return _mm256_sqrt_ps(a); }
DSS_INLINE Halves to_half(Floats a) { return Halves(_mm256_cvtps_ph(a, 0)); }
DSS_INLINE uint32_t bits(Ints mask) { return _mm256_movemask_ps(__m256(mask)); }
DSS_INLINE uint32_t at_most(Floats a, Floats b) { return bits(a <= b); }
DSS_INLINE Ints pack(Ints v, uint32_t lanes) {
  const __m256i order = _mm256_cvtepu8_epi32(_mm_cvtsi64_si128(kPackTable.order[lanes]));
  return Ints(_mm256_permutevar8x32_epi32(__m256i(v), order));
}
DSS_INLINE Ints gather_words(const void* from, Ints index, Ints mask) {
  return Ints(_mm256_mask_i32gather_epi32(__m256i{}, static_cast<const int*>(from),
                                          __m256i(index), __m256i(mask), 4));
}

#else

DSS_INLINE Floats mul_add(Floats a, Floats b, Floats c) {
  return by_lane<Floats>([&](int i) { return fmaf(a[i], b[i], c[i]); });
}
DSS_INLINE Floats lesser(Floats a, Floats b) { return a < b ? a : b; }
DSS_INLINE Floats greater(Floats a, Floats b) { return a > b ? a : b; }
DSS_INLINE Floats round_down(Floats a) {
  return by_lane<Floats>([&](int i) { return floorf(a[i]); });
}
DSS_INLINE Floats square_root(Floats a) {
  return by_lane<Floats>([&](int i) { return sqrtf(a[i]); });
}
// Rounds to nearest even, as the hardware conversions do.
DSS_INLINE Halves to_half(Floats a) {
  const Floats size = absolute(a), bounded = size < 65536.f ? size : all<Floats>(65536.f);
  const Ints word = Ints(bounded);
  const Ints normal = (word - (112 << 23) + 0xfff + (word >> 13 & 1)) >> 13;
  const Ints subnormal = Ints(bounded + 0.5f) - 0x3f000000;  // 0.5's last bit is worth 2⁻²⁴
  const Ints half = size != size ? Ints{} + 0x7e00 : size < 0x1p-14f ? subnormal : normal;
  return __builtin_convertvector(half | (Ints(a) >> 16 & 0x8000), Halves);
}
DSS_INLINE uint32_t bits(Ints mask) {
  return (mask[0] & 1) | (mask[1] & 2) | (mask[2] & 4) | (mask[3] & 8);
}
DSS_INLINE uint32_t at_most(Floats a, Floats b) { return bits(a <= b); }
DSS_INLINE Ints pack(Ints v, uint32_t lanes) {
  Ints packed{};
  for (int i = 0, n = 0; i < kWidth; n += lanes >> i++ & 1) packed[n] = v[i];
  return packed;
}
DSS_INLINE Ints gather_words(const void* from, Ints index, Ints mask) {
  return by_lane<Ints>([&](int i) {
    return mask[i] ? load<int32_t>(static_cast<const int32_t*>(from) + index[i]) : 0;
  });
}

#endif

// Appends the chosen lanes of v to a list that has room for a whole vector.
DSS_INLINE void append(int32_t* list, int& count, Ints v, uint32_t lanes) {
  store(list + count, pack(v, lanes));
  count += count_bits(lanes);
}

// The least lane, in every lane. Floats that are not negative sort like their bits.
template <int stride = kWidth / 2>
DSS_INLINE Ints least(Ints v) {
#ifdef __clang__
  v = lesser(v, by_lane<Ints>([&](int i) { return v[i ^ stride]; }));
#else
  v = lesser(v, __builtin_shuffle(v, lane_numbers() ^ stride));
#endif
  if constexpr (stride > 1) return least<stride / 2>(v);
  return v;
}

struct VectorLanes {
  static DSS_INLINE bool any(Ints mask) { return bits(mask) != 0; }
  static DSS_INLINE Ints gather(const int32_t* from, Ints index, Ints mask) {
    return gather_words(from, index, mask);
  }
  static DSS_INLINE Floats gather(const float* from, Ints index, Ints mask) {
    return Floats(gather_words(from, index, mask));
  }
};

}  // namespace dss
