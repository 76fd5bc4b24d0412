// Vectors of the widest kind that this file is compiled for. Include it before voxel.h.
#pragma once

#include "scalar.h"

#ifdef __AVX2__
#include <immintrin.h>
#endif

#define DSS_INLINED __attribute__((always_inline))  // of a lambda
#define DSS_UNROLL _Pragma("GCC unroll 16")

namespace dss {

#if defined(__AVX512F__)
constexpr int kWidth = 16;
#elif defined(__AVX2__)
constexpr int kWidth = 8;
#else
constexpr int kWidth = 4;
#endif
constexpr uint32_t kAllLanes = (1 << kWidth) - 1;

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

// The number of the lowest set bit, where `a` is positive: the exponent of that bit as a float.
DSS_INLINE Ints lowest_bit(Ints a) { return (Ints(to_float(a & -a)) >> 23) - 127; }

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
DSS_INLINE Ints chosen_numbers(uint32_t lanes) { return pack(lane_numbers(), lanes); }
DSS_INLINE Ints gather_words(const void* from, Ints index, Ints mask) {
  return Ints(_mm512_mask_i32gather_epi32(__m512i{}, bits(mask), __m512i(index), from, 4));
}

#elif defined(__AVX2__)

struct PackTable {
  alignas(32) int32_t order[256][kWidth];  // per set of lanes, their numbers
  constexpr PackTable() : order() {
    for (int lanes = 0; lanes < 256; ++lanes) {
      int count = 0;
      for (int i = 0; i < kWidth; ++i) {
        if (lanes >> i & 1) order[lanes][count++] = i;
      }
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
DSS_INLINE Ints chosen_numbers(uint32_t lanes) { return load<Ints>(kPackTable.order[lanes]); }
DSS_INLINE Ints pack(Ints v, uint32_t lanes) {
  return Ints(_mm256_permutevar8x32_epi32(__m256i(v), __m256i(chosen_numbers(lanes))));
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
  uint32_t lanes = 0;
  for (int i = 0; i < kWidth; ++i) lanes |= mask[i] & 1 << i;
  return lanes;
}
DSS_INLINE uint32_t at_most(Floats a, Floats b) { return bits(a <= b); }
DSS_INLINE Ints pack(Ints v, uint32_t lanes) {
  Ints packed{};
  for (int i = 0, n = 0; i < kWidth; n += lanes >> i++ & 1) packed[n] = v[i];
  return packed;
}
DSS_INLINE Ints chosen_numbers(uint32_t lanes) { return pack(lane_numbers(), lanes); }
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

// Appends `first` plus the number of each chosen lane, likewise.
DSS_INLINE void append_numbers(int32_t* list, int& count, Ints first, uint32_t lanes) {
  store(list + count, first + chosen_numbers(lanes));
  count += count_bits(lanes);
}

// Lane i is lane order[i] of a, whose lanes are followed by those of b.
DSS_INLINE Ints shuffle(Ints a, Ints b, Ints order) {
#ifdef __clang__
  return by_lane<Ints>([&](int i) { return order[i] < kWidth ? a[order[i]] : b[order[i] - kWidth]; });
#else
  return Ints(__builtin_shuffle(Floats(a), Floats(b), order));  // x86 has more shuffles of floats
#endif
}

// The least lane, in every lane. Floats that are not negative sort like their bits.
template <int stride = kWidth / 2>
DSS_INLINE Ints least(Ints v) {
  v = lesser(v, shuffle(v, v, lane_numbers() ^ stride));
  if constexpr (stride > 1) return least<stride / 2>(v);
  return v;
}

// Lane i is the least lane of vector(i). That takes a third of the steps of `least` on each.
template <int count = kWidth, class Function>
DSS_INLINE Ints least_of_each(Function vector, int first = 0) {
  if constexpr (count == 1) {
    return vector(first);
  } else {
    const Ints a = least_of_each<count / 2>(vector, first);
    const Ints b = least_of_each<count / 2>(vector, first + count / 2);
    // Neighbours are merged within each four lanes, where shuffles are cheapest; then the fours.
    const Ints lane = lane_numbers();
    const Ints even = count <= 4 ? (lane & -4) + (lane & 1) * 2 + (lane >> 1 & 1) * kWidth
                                 : (lane & -4) * 2 + (lane & 3);
    const Ints odd = even + (count <= 4 ? 1 : 4);
    return lesser(shuffle(a, b, even), shuffle(a, b, odd));
  }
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
