// Comparing elements, and choosing between them.
#include <complex>
#include <cstdint>
#include <type_traits>

#undef HWY_TARGET_INCLUDE
#define HWY_TARGET_INCLUDE "kernels/ops/math/comparisons.cc"
#include <hwy/foreach_target.h>

#include "kernels/loops/elementwise/map-inl.h"
#include "kernels/loops/elementwise/map_function-inl.h"
#include "kernels/loops/reduce/combiners-inl.h"

HWY_BEFORE_NAMESPACE();
namespace aicpu::HWY_NAMESPACE {
namespace {

enum class Relation { kLess, kLessOrEqual, kEqual, kEqualTruth };

template <Relation kRelation>
struct Comparison {
  template <class D, class V>
  hn::Mask<D> operator()(D d, V x1, V x2) const {
    // In integers, since a conversion to float would stay inside the loop.
    const hn::RebindToUnsigned<D> du;
    const auto flip = hn::RebindMask(d, hn::Eq(hn::Set(du, is_negated), hn::Set(du, 1)));
    if constexpr (kRelation == Relation::kLess) {
      return hn::Xor(flip, hn::Lt(x1, x2));
    } else if constexpr (kRelation == Relation::kLessOrEqual) {
      return hn::Xor(flip, hn::Le(x1, x2));
    } else if constexpr (kRelation == Relation::kEqual) {
      return hn::Xor(flip, hn::Eq(x1, x2));
    } else {
      return hn::Xor(flip, hn::Eq(hn::Min(x1, hn::Set(d, 1)), hn::Min(x2, hn::Set(d, 1))));
    }
  }

  bool is_negated;
};

template <typename T, bool kIsNegated>
HWY_INLINE bool CompareComplex(T x1, T x2) {
  return (x1 == x2) != kIsNegated;
}

uint32_t CompareOrder(const CpuKernelContext& ctx, bool is_greater, bool or_equal) {
  return Dispatch(kRealTypes, *ctx.Input(0), [&]<typename T>() {
    // a <= b is not b < a, unless one is NaN.
    if constexpr (!std::is_integral_v<T>) {
      if (or_equal) {
        return MapVectorsAs<T, 0, 1>(ctx, Comparison<Relation::kLessOrEqual>{false}, is_greater);
      }
    }
    return MapVectorsAs<T, 0, 1>(ctx, Comparison<Relation::kLess>{or_equal},
                                 is_greater != or_equal);
  });
}

uint32_t CompareEquality(const CpuKernelContext& ctx, bool is_negated) {
  if (ctx.Input(0)->GetDataType() == DT_BOOL) {
    return MapVectorsAs<uint8_t, 0, 1>(ctx, Comparison<Relation::kEqualTruth>{is_negated});
  }
  return Dispatch(kRealTypes | kComplexTypes, *ctx.Input(0), [&]<typename T>() {
    if constexpr (std::is_class_v<T>) {
      return is_negated ? MapFunction<CompareComplex<T, true>, 1>(ctx)
                        : MapFunction<CompareComplex<T, false>, 1>(ctx);
    } else {
      return MapVectorsAs<Signless<T>, 0, 1>(ctx, Comparison<Relation::kEqual>{is_negated});
    }
  });
}

// Any nonzero byte is true, so "and" is a minimum and "or" a maximum.
template <class Extreme>
struct TruthOf {
  template <class D, class V>
  V operator()(D d, V x1, V x2) const {
    return hn::Min(Extreme()(d, x1, x2), hn::Set(d, 1));
  }
};

struct ClippedValue {
  template <class D, class V>
  V operator()(D d, V x, V min, V max) const {
    return LargerOfTwo()(d, SmallerOfTwo()(d, x, max), min);
  }
};

// Has no branch, which a random condition would mislead.
template <typename Bits>
HWY_INLINE Bits SelectBits(uint8_t condition, Bits if_true, Bits if_false) {
  const auto mask = static_cast<Bits>(Bits{0} - static_cast<Bits>(condition != 0));
  return static_cast<Bits>(if_false ^ ((if_true ^ if_false) & mask));
}

}  // namespace

uint32_t ComputeLess(CpuKernelContext& ctx) {
  return CompareOrder(ctx, /*is_greater=*/false, /*or_equal=*/false);
}

uint32_t ComputeLessEqual(CpuKernelContext& ctx) {
  return CompareOrder(ctx, /*is_greater=*/false, /*or_equal=*/true);
}

uint32_t ComputeGreater(CpuKernelContext& ctx) {
  return CompareOrder(ctx, /*is_greater=*/true, /*or_equal=*/false);
}

uint32_t ComputeGreaterEqual(CpuKernelContext& ctx) {
  return CompareOrder(ctx, /*is_greater=*/true, /*or_equal=*/true);
}

uint32_t ComputeEqual(CpuKernelContext& ctx) { return CompareEquality(ctx, /*is_negated=*/false); }

uint32_t ComputeNotEqual(CpuKernelContext& ctx) {
  return CompareEquality(ctx, /*is_negated=*/true);
}

uint32_t ComputeLogicalAnd(CpuKernelContext& ctx) {
  return MapVectorsAs<uint8_t, 0, 1>(ctx, TruthOf<SmallerOfTwo>());
}

uint32_t ComputeLogicalOr(CpuKernelContext& ctx) {
  return MapVectorsAs<uint8_t, 0, 1>(ctx, TruthOf<LargerOfTwo>());
}

uint32_t ComputeMaximum(CpuKernelContext& ctx) { return MapBinary(ctx, kRealTypes, LargerOfTwo()); }

uint32_t ComputeMinimum(CpuKernelContext& ctx) {
  return MapBinary(ctx, kRealTypes, SmallerOfTwo());
}

uint32_t ComputeClipByValue(CpuKernelContext& ctx) {
  return Dispatch(kRealTypes, *ctx.Input(0),
                  [&]<typename T>() { return MapVectorsAs<T, 0, 1, 2>(ctx, ClippedValue()); });
}

uint32_t ComputeSelectV2(CpuKernelContext& ctx) {
  switch (GetSizeByDataType(ctx.Output(0)->GetDataType())) {
    case 1:
      return MapFunction<SelectBits<uint8_t>>(ctx);
    case 2:
      return MapFunction<SelectBits<uint16_t>>(ctx);
    case 4:
      return MapFunction<SelectBits<uint32_t>>(ctx);
    case 8:
      return MapFunction<SelectBits<uint64_t>>(ctx);
    default:
      return MapFunction<SelectBits<__uint128_t>, 1>(ctx);
  }
}

}  // namespace aicpu::HWY_NAMESPACE
HWY_AFTER_NAMESPACE();

#if HWY_ONCE
namespace aicpu {
REGISTER_SIMD_KERNEL("Less", ComputeLess);
REGISTER_SIMD_KERNEL("LessEqual", ComputeLessEqual);
REGISTER_SIMD_KERNEL("Greater", ComputeGreater);
REGISTER_SIMD_KERNEL("GreaterEqual", ComputeGreaterEqual);
REGISTER_SIMD_KERNEL("Equal", ComputeEqual);
REGISTER_SIMD_KERNEL("NotEqual", ComputeNotEqual);
REGISTER_SIMD_KERNEL("LogicalAnd", ComputeLogicalAnd);
REGISTER_SIMD_KERNEL("LogicalOr", ComputeLogicalOr);
REGISTER_SIMD_KERNEL("Maximum", ComputeMaximum);
REGISTER_SIMD_KERNEL("Minimum", ComputeMinimum);
REGISTER_SIMD_KERNEL("ClipByValue", ComputeClipByValue);
REGISTER_SIMD_KERNEL("SelectV2", ComputeSelectV2);
}  // namespace aicpu
#endif
