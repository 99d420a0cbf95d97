// Running results along an axis that, unlike sums, are taken strictly in order.
#include <algorithm>
#include <array>
#include <cmath>
#include <cstdint>
#include <limits>
#include <type_traits>
#include <vector>

#include "kernels/loops/blocks.h"
#include "kernels/loops/kernel_of.h"
#include "kernels/loops/operands.h"
#include "kernels/loops/simd/convert.h"

namespace aicpu {
namespace {

template <typename Number>
struct RunningProduct {
  void Take(Number x) { product *= x; }
  Number result() const { return product; }

  Number product = 1;
};

struct RunningLogSumExp {
  void Take(double x) {
    if (x > largest) {
      others = (others + 1) * std::exp(largest - x);
      largest = x;
    } else if (!std::isinf(x)) {
      others += std::exp(x - largest);
    }
  }
  double result() const { return largest + std::log1p(others); }

  double largest = -std::numeric_limits<double>::infinity();
  double others = 0;  // The sum of the other terms, in units of the largest.
};

template <typename T, class Running>
uint32_t ScanInOrder(const CpuKernelContext& ctx) {
  // Neighbouring lines go together, since they share cache lines.
  constexpr int64_t kLinesAtOnce = 32;
  constexpr int64_t kStepsBetweenChecks = 1024;
  if (ctx.Input(0)->NumElements() == 0) return KERNEL_STATUS_OK;
  const std::vector<int64_t> dims = DimsOf(ctx.Input(0));
  const size_t axis = AxisIndex(IntegerAt(ctx.Input(1), 0), dims.size());
  const int64_t length = dims[axis];
  const int64_t stride = CountOf(dims, axis + 1, dims.size());
  const int64_t strips = CeilDiv(stride, kLinesAtOnce);
  const bool is_exclusive = ctx.GetAttr("exclusive")->GetBool();
  const bool is_reversed = ctx.GetAttr("reverse")->GetBool();
  const T* const x = DataOf<T>(ctx.Input(0));
  T* const y = DataOf<T>(ctx.Output(0));

  const auto scan_strip = [&](int64_t strip) {
    const int64_t first_line = strip % strips * kLinesAtOnce;
    const int64_t lines = std::min(kLinesAtOnce, stride - first_line);
    std::array<Running, kLinesAtOnce> running;
    std::array<Wide<T>, kLinesAtOnce> row;
    for (int64_t step = 0; step < length; ++step) {
      if ((step + 1) % kStepsBetweenChecks == 0 && CpuKernelUtils::IsCancelled(ctx)) return;
      const int64_t place = is_reversed ? length - 1 - step : step;
      const int64_t offset = (strip / strips * length + place) * stride + first_line;
      Convert(x + offset, lines, row.data());
      for (int64_t i = 0; i < lines; ++i) {
        const Running before = running[i];
        running[i].Take(row[i]);
        row[i] = static_cast<Wide<T>>((is_exclusive ? before : running[i]).result());
      }
      Convert(row.data(), lines, y + offset);
    }
  };
  const int64_t strip_cost = length * std::min(kLinesAtOnce, stride) * CostPerElement(ctx);
  const uint32_t status = ForEachBlock(ctx, CountOf(dims, 0, axis) * strips, strip_cost,
                                       [&](int64_t begin, int64_t end) {
                                         for (int64_t strip = begin; strip < end; ++strip)
                                           scan_strip(strip);
                                       });
  return CpuKernelUtils::IsCancelled(ctx) ? KERNEL_STATUS_SHARDER_ERROR : status;
}

uint32_t ComputeCumprod(const CpuKernelContext& ctx) {
  return Dispatch(kRealTypes, *ctx.Input(0), [&]<typename T>() {
    using Number = std::conditional_t<std::is_integral_v<T>, uint64_t, double>;
    return ScanInOrder<Signless<T>, RunningProduct<Number>>(ctx);
  });
}

uint32_t ComputeCumulativeLogsumexp(const CpuKernelContext& ctx) {
  return Dispatch(kFloatTypes, *ctx.Input(0),
                  [&]<typename T>() { return ScanInOrder<T, RunningLogSumExp>(ctx); });
}

}  // namespace

REGISTER_CPU_KERNEL("Cumprod", KernelOf<ComputeCumprod>);
REGISTER_CPU_KERNEL("CumulativeLogsumexp", KernelOf<ComputeCumulativeLogsumexp>);

}  // namespace aicpu
