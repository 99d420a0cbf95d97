#include "kernels/loops/reduce/reducer.h"

#include <algorithm>
#include <cmath>
#include <cstring>
#include <limits>
#include <type_traits>

#include "kernels/loops/dtypes.h"
#include "kernels/loops/roomy.h"
#include "kernels/loops/simd/convert.h"
#include "kernels/loops/simd/square.h"

namespace aicpu {
namespace {

template <typename From, typename To>
void CastElements(const void* from, int64_t count, void* to) {
  if constexpr (NarrowFloat<From> || NarrowFloat<To>) {
    Convert(static_cast<const From*>(from), count, static_cast<To*>(to));
  } else {
    std::transform(static_cast<const From*>(from), static_cast<const From*>(from) + count,
                   static_cast<To*>(to), [](From value) { return static_cast<To>(value); });
  }
}

template <size_t kSize>
void TransposeGroups(const RowGroups& x, std::byte* to) {
  const auto* from = static_cast<const std::byte*>(x.data);
  const int64_t groups = x.groups;
  const int64_t rows = x.rows;
  if constexpr (kSize == sizeof(uint32_t) || kSize == sizeof(uint64_t)) {
    using Square = SquareOf<std::conditional_t<kSize == sizeof(uint32_t), uint32_t, uint64_t>>;
    if (std::min(groups, rows) >= Square::kSide) {
      // The last square in each direction overlaps the one before.
      for (int64_t i = 0; i < rows; i += Square::kSide) {
        const int64_t row = std::min(i, rows - Square::kSide);
        for (int64_t j = 0; j < groups; j += Square::kSide) {
          const int64_t group = std::min(j, groups - Square::kSide);
          Square::Transpose(from + (group * rows + row) * kSize, rows * kSize,
                            to + (row * groups + group) * kSize, groups * kSize);
        }
      }
      return;
    }
  }
  for (int64_t row = 0; row < rows; ++row) {
    for (int64_t group = 0; group < groups; ++group, to += kSize) {
      std::memcpy(to, from + (group * rows + row) * kSize, kSize);
    }
  }
}

template <typename T>
void DivideSums(const void* sums, int64_t count, int64_t divisor, void* means) {
  // A float cannot hold every count.
  using Exact = std::conditional_t<std::is_same_v<T, float>, double, T>;
  std::transform(static_cast<const T*>(sums), static_cast<const T*>(sums) + count,
                 static_cast<T*>(means),
                 [&](T sum) { return static_cast<T>(sum / static_cast<Exact>(divisor)); });
}

template <typename T>
T ResultOfNothing(Reduction reduction) {
  using Limits = std::numeric_limits<T>;
  if (reduction == Reduction::kSum) return 0;
  if (reduction == Reduction::kProduct) return 1;
  if constexpr (std::is_integral_v<T>) {
    if (reduction == Reduction::kMean) return 0;
    return reduction == Reduction::kMax ? Limits::min() : Limits::max();
  } else {
    if (reduction == Reduction::kMean) return Limits::quiet_NaN();
    return reduction == Reduction::kMax ? -Limits::infinity() : Limits::infinity();
  }
}

template <typename Stored, typename Working>
Reducer ReducerOf(Reduction reduction) {
  Reducer reducer = {};
  reducer.loops = ReductionLoopsFor(reduction, DataTypeOf<Working>());
  reducer.stored_size = sizeof(Stored);
  reducer.working_size = sizeof(Working);
  reducer.transpose = TransposeGroups<sizeof(Working)>;
  if constexpr (sizeof(Stored) != sizeof(Working)) {
    reducer.widen = CastElements<Stored, Working>;
    reducer.narrow = CastElements<Working, Stored>;
  }
  if constexpr (std::is_floating_point_v<Working> || sizeof(Working) == sizeof(int64_t)) {
    reducer.divide = DivideSums<Working>;
  }
  reducer.scans_from_negative_zero = std::is_floating_point_v<Working>;
  const auto of_nothing = ResultOfNothing<Working>(reduction);
  std::memcpy(reducer.of_nothing, &of_nothing, sizeof(of_nothing));
  return reducer;
}

// A factor with its binary exponent kept apart, so that only the final product can leave the range.
struct ScaledFactor {
  double fraction;
  int64_t exponent;

  // Leaves a fraction that is safe to multiply by another such.
  static ScaledFactor Of(double fraction, int64_t exponent = 0) {
    const double size = std::abs(fraction);
    if ((size > 0x1p-500 && size < 0x1p500) || size == 0 || !std::isfinite(size)) {
      return {fraction, exponent};
    }
    int more = 0;
    fraction = std::frexp(fraction, &more);
    return {fraction, exponent + more};
  }

  double Value() const { return exponent == 0 ? fraction : std::scalbln(fraction, exponent); }
};

ScaledFactor FoldTwo(ScaledFactor a, ScaledFactor b) {
  return ScaledFactor::Of(a.fraction * b.fraction, a.exponent + b.exponent);
}

template <typename T>
T FoldTwo(T a, T b) {
  return a + b;
}

// ReductionLoops::fold, for working types that vectors cannot hold.
template <typename T>
void FoldWithoutVectors(RowGroups x, int64_t rest, void* folded) {
  const int64_t whole_rows = x.rows * x.row_stride;
  for (int64_t group = 0; group < x.groups; ++group) {
    const T* top = static_cast<const T*>(x.data) + group * (whole_rows + rest);
    for (int64_t column = 0; column < x.width; ++column) {
      T result = top[column];
      for (int64_t at = x.row_stride; at < whole_rows; at += x.row_stride) {
        result = FoldTwo(result, top[at + column]);
      }
      if (column < rest) result = FoldTwo(result, top[whole_rows + column]);
      static_cast<T*>(folded)[group * x.width + column] = result;
    }
  }
}

template <typename Stored, typename Working>
Reducer ReducerWithoutVectors(Working of_nothing, CopyElements widen, CopyElements narrow) {
  Reducer reducer = {};
  reducer.loops.fold = FoldWithoutVectors<Working>;
  reducer.stored_size = sizeof(Stored);
  reducer.working_size = sizeof(Working);
  reducer.widen = widen;
  reducer.narrow = narrow;
  reducer.transpose = TransposeGroups<sizeof(Working)>;
  std::memcpy(reducer.of_nothing, &of_nothing, sizeof(of_nothing));
  return reducer;
}

template <typename T>
Reducer LongMeanReducer() {
  Reducer reducer = ReducerWithoutVectors<T, __int128_t>(0, CastElements<T, __int128_t>,
                                                         CastElements<__int128_t, T>);
  reducer.divide = [](const void* sums, int64_t count, int64_t divisor, void* means) {
    for (int64_t i = 0; i < count; ++i) {
      static_cast<__int128_t*>(means)[i] = static_cast<const __int128_t*>(sums)[i] / divisor;
    }
  };
  return reducer;
}

template <typename T>
Reducer FloatProductReducer() {
  static constexpr int64_t kBatch = 256;
  const CopyElements widen = [](const void* from, int64_t count, void* to) {
    Wide<T> values[kBatch];
    for (int64_t done = 0; done < count; done += kBatch) {
      const int64_t batch = std::min(kBatch, count - done);
      Convert(static_cast<const T*>(from) + done, batch, values);
      for (int64_t i = 0; i < batch; ++i) {
        static_cast<ScaledFactor*>(to)[done + i] = ScaledFactor::Of(values[i]);
      }
    }
  };
  const CopyElements narrow = [](const void* from, int64_t count, void* to) {
    Wide<T> values[kBatch];
    for (int64_t done = 0; done < count; done += kBatch) {
      const int64_t batch = std::min(kBatch, count - done);
      for (int64_t i = 0; i < batch; ++i) {
        values[i] = static_cast<Wide<T>>(static_cast<const ScaledFactor*>(from)[done + i].Value());
      }
      Convert(values, batch, static_cast<T*>(to) + done);
    }
  };
  return ReducerWithoutVectors<T>(ScaledFactor::Of(1), widen, narrow);
}

template <typename T>
Reducer MendingReducer() {
  const CopyElements widen = [](const void* from, int64_t count, void* to) {
    std::transform(static_cast<const T*>(from), static_cast<const T*>(from) + count,
                   static_cast<Roomy<T>*>(to), ToRoomy<T>);
  };
  const CopyElements mend = [](const void* from, int64_t count, void* to) {
    for (int64_t i = 0; i < count; ++i) {
      MendElement(static_cast<T*>(to)[i], static_cast<const Roomy<T>*>(from)[i]);
    }
  };
  Reducer reducer = ReducerWithoutVectors<T, Roomy<T>>(0, widen, mend);
  reducer.divide = DivideSums<Roomy<T>>;
  return reducer;
}

template <typename T>
Reducer ReducerOf(Reduction reduction) {
  if constexpr (std::is_integral_v<T>) {
    using Total = std::conditional_t<std::is_signed_v<T>, int64_t, uint64_t>;
    using Wrapping = std::conditional_t<sizeof(T) == sizeof(uint64_t), uint64_t, uint32_t>;
    if constexpr (sizeof(T) == sizeof(Total)) {
      if (reduction == Reduction::kMean) return LongMeanReducer<T>();
    }
    if (reduction == Reduction::kMean) return ReducerOf<T, Total>(reduction);
    if (reduction == Reduction::kMax || reduction == Reduction::kMin) {
      return ReducerOf<T, T>(reduction);
    }
    return ReducerOf<std::make_unsigned_t<T>, Wrapping>(reduction);
  } else if constexpr (NarrowFloat<T> || std::is_floating_point_v<T>) {
    if (reduction == Reduction::kProduct) return FloatProductReducer<T>();
    return ReducerOf<T, Wide<T>>(reduction);
  } else {
    return ReducerOf<typename T::value_type>(reduction);
  }
}

}  // namespace

uint32_t ChooseReducer(const Tensor& x, Reduction reduction, Reducer& reducer) {
  if (x.GetDataType() == DT_BOOL) {
    reducer = ReducerOf<uint8_t>(reduction);
    reducer.narrow = CastElements<uint8_t, bool>;
    return KERNEL_STATUS_OK;
  }
  return Dispatch(kRealTypes | kComplexTypes, x, [&]<typename T>() {
    reducer = ReducerOf<T>(reduction);
    return KERNEL_STATUS_OK;
  });
}

uint32_t ChooseMendingReducer(const Tensor& x, Reducer& reducer) {
  return Dispatch(kFloatTypes | kComplexTypes, x, [&]<typename T>() {
    reducer = MendingReducer<PartOf<T>>();
    return KERNEL_STATUS_OK;
  });
}

}  // namespace aicpu
