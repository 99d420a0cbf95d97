// LayerNorm's arrays, and its slow way for rows whose squares would overflow or underflow.
#pragma once

#include <cmath>
#include <cstdint>
#include <limits>

#include "kernels/loops/blocks.h"
#include "kernels/loops/roomy.h"

namespace aicpu {

struct LayerNormArrays {
  const void* x;
  const void* gamma;
  const void* beta;
  void* y;
  void* means;
  void* variances;
  int64_t row_size;
  int64_t param_count;
  double epsilon;
};

// Writes a row of all three outputs, unless the call is cancelled.
template <typename T>
void NormalizeExtremeRow(const CpuKernelContext& ctx, const LayerNormArrays& arrays, int64_t row) {
  using Real = Roomy<T>;
  const int64_t size = arrays.row_size;
  const T* const x = static_cast<const T*>(arrays.x) + row * size;
  T* const y = static_cast<T*>(arrays.y) + row * size;
  const auto mean_of = [&](const auto& term) {
    CarriedSum<Real> sum;
    ForEachUntilCancelled(ctx, size, 1, [&](int64_t i) { sum.Add(term(ToRoomy(x[i]))); });
    return sum.value() / static_cast<Real>(size);
  };
  const Real pivot = mean_of([](Real value) { return value; });
  static_cast<T*>(arrays.means)[row] = FromRoomy<T>(pivot);
  if (!std::isfinite(pivot)) {
    const T nan = FromRoomy<T>(std::numeric_limits<Real>::quiet_NaN());
    static_cast<T*>(arrays.variances)[row] = nan;
    ForEachUntilCancelled(ctx, size, 1, [&](int64_t i) { y[i] = nan; });
    return;
  }
  const Real rest = mean_of([&](Real value) { return value - pivot; });
  const auto centered = [&](Real value) { return value - pivot - rest; };
  const Real variance = mean_of([&](Real value) { return centered(value) * centered(value); });
  static_cast<T*>(arrays.variances)[row] = FromRoomy<T>(variance);
  const Real scale = 1 / std::sqrt(variance + arrays.epsilon);
  ForEachUntilCancelled(ctx, size, 1, [&](int64_t i) {
    const int64_t param = (row * size + i) % arrays.param_count;
    const Real gamma = ToRoomy(static_cast<const T*>(arrays.gamma)[param]);
    const Real beta = ToRoomy(static_cast<const T*>(arrays.beta)[param]);
    y[i] = FromRoomy<T>(centered(ToRoomy(x[i])) * scale * gamma + beta);
  });
}

}  // namespace aicpu
