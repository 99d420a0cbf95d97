// How words meet, for each kind of factors: `Add(a, b, sum)`, where all lanes of a are one word.
#if defined(OPSERVE_DOTS_INL_H) == defined(HWY_TARGET_TOGGLE)
#ifdef OPSERVE_DOTS_INL_H
#undef OPSERVE_DOTS_INL_H
#else
#define OPSERVE_DOTS_INL_H
#endif

#include <hwy/highway.h>

#include <cstdint>
#include <type_traits>

HWY_BEFORE_NAMESPACE();
namespace aicpu::HWY_NAMESPACE {

namespace hn = hwy::HWY_NAMESPACE;

#undef OPSERVE_IS_AVX512
#define OPSERVE_IS_AVX512 (HWY_ARCH_X86 && HWY_TARGET <= HWY_AVX3)

inline constexpr bool kHas32Registers = OPSERVE_IS_AVX512 || HWY_ARCH_ARM_A64;

// Words are loaded as if they were of the sums' type.
template <typename T, int kSpareRegisters = 0>
struct DotInto {
  using Sum = T;
  using V = hn::Vec<hn::ScalableTag<T>>;

  // A tile's sums, a row of b and a word of a fill the registers.
  static constexpr bool kIsTuned = std::is_same_v<T, float> || std::is_same_v<T, int32_t>;
  static constexpr int kVectors = kHas32Registers && kIsTuned ? 4 : 2;
  static constexpr int kRows = !kHas32Registers && kSpareRegisters > 1 ? 5 : 6;
};

template <typename T>
struct PlainDot : DotInto<T> {
  using V = typename DotInto<T>::V;

  static HWY_INLINE V Add(V a, V b, V sum) {
#if OPSERVE_IS_AVX512 || HWY_TARGET == HWY_AVX2
    // Left to choose among the instruction's forms, GCC moves sums about until one is spilled.
    if constexpr (std::is_same_v<T, float>) {
      asm("vfmadd231ps %2, %1, %0" : "+v"(sum.raw) : "v"(a.raw), "v"(b.raw));
      return sum;
    }
#endif
    if constexpr (hwy::IsFloat<T>()) {
      return hn::MulAdd(a, b, sum);
    } else {
      return hn::Add(hn::Mul(a, b), sum);
    }
  }
};

struct Int16PairDot : DotInto<int32_t, 1> {
  static HWY_INLINE V Add(V a, V b, V sum) {
#if OPSERVE_IS_AVX512
    return hn::Add(sum, V{_mm512_madd_epi16(a.raw, b.raw)});
#elif HWY_TARGET == HWY_AVX2
    return hn::Add(sum, V{_mm256_madd_epi16(a.raw, b.raw)});
#else
    const V low =
        hn::Mul(hn::ShiftRight<16>(hn::ShiftLeft<16>(a)), hn::ShiftRight<16>(hn::ShiftLeft<16>(b)));
    return hn::Add(sum, hn::Add(low, hn::Mul(hn::ShiftRight<16>(a), hn::ShiftRight<16>(b))));
#endif
  }
};

#if OPSERVE_IS_AVX512 || HWY_TARGET == HWY_AVX2
// The first instruction saturates.
struct SmallBytesDot : DotInto<int32_t, 2> {
  static HWY_INLINE V Add(V a, V b, V sum) {
#if OPSERVE_IS_AVX512
    const V pairs = {_mm512_maddubs_epi16(a.raw, b.raw)};
#else
    const V pairs = {_mm256_maddubs_epi16(a.raw, b.raw)};
#endif
    return Int16PairDot::Add(pairs, hn::Set(hn::ScalableTag<int32_t>(), 0x10001), sum);
  }
};
#endif

#if OPSERVE_IS_AVX512
// Intrinsics for these two would need every function around them compiled once more.
struct BytesDot : DotInto<int32_t> {
  static HWY_INLINE V Add(V a, V b, V sum) {
    asm("vpdpbusd %2, %1, %0" : "+v"(sum.raw) : "v"(a.raw), "v"(b.raw));
    return sum;
  }
};

struct Bfloat16PairDot : DotInto<float> {
  static HWY_INLINE V Add(V a, V b, V sum) {
    asm("vdpbf16ps %2, %1, %0" : "+v"(sum.raw) : "v"(a.raw), "v"(b.raw));
    return sum;
  }
};
#endif

}  // namespace aicpu::HWY_NAMESPACE
HWY_AFTER_NAMESPACE();

#endif
