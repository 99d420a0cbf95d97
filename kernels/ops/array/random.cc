// The standard fixes the engine's bits but not its distributions', so those are made here.
#include <algorithm>
#include <cmath>
#include <limits>
#include <random>
#include <span>

#include "kernels/loops/blocks.h"
#include "kernels/loops/dtypes.h"
#include "kernels/loops/kernel_of.h"
#include "kernels/loops/simd/convert.h"

namespace aicpu {
namespace {

std::mt19937 SeededTwister(const CpuKernelContext& ctx) {
  const int64_t seed = ctx.GetAttr("seed")->GetInt();
  const int64_t seed2 = ctx.GetAttr("seed2")->GetInt();
  if (seed != 0 && seed2 == 0) return std::mt19937(static_cast<uint32_t>(seed));
  if (seed2 != 0) {
    std::seed_seq words = {seed, seed >> 32, seed2, seed2 >> 32};
    return std::mt19937(words);
  }
  std::random_device entropy;
  std::seed_seq words = {entropy(), entropy(), entropy(), entropy()};
  return std::mt19937(words);
}

// A multiple of 2^-53 in [0, 1).
double NextFraction(std::mt19937& twister) {
  const uint64_t high = twister() >> 5;
  const uint64_t low = twister() >> 6;
  return static_cast<double>(high << 26 | low) * 0x1p-53;
}

// Only as many bits as the result holds, so that rounding cannot give 1.
void DrawFractions(std::mt19937& twister, int bits, std::span<double> draws) {
  const double steps = std::ldexp(1.0, bits);
  for (double& draw : draws) {
    draw = static_cast<double>(static_cast<int64_t>(NextFraction(twister) * steps)) / steps;
  }
}

// Marsaglia's polar method, which gives two at a time.
void DrawNormals(std::mt19937& twister, int /*bits*/, std::span<double> draws) {
  for (size_t i = 0; i < draws.size();) {
    const double x = 2 * NextFraction(twister) - 1;
    const double y = 2 * NextFraction(twister) - 1;
    const double square = x * x + y * y;
    if (square >= 1 || square == 0) continue;
    const double scale = std::sqrt(-2 * std::log(square) / square);
    draws[i++] = y * scale;
    if (i < draws.size()) draws[i++] = x * scale;
  }
}

template <typename T>
constexpr int SignificantBitsOf() {
  if (std::is_same_v<T, Float16>) return 11;
  return std::is_same_v<T, BFloat16> ? 8 : std::numeric_limits<Wide<T>>::digits;
}

uint32_t ComputeRandom(const CpuKernelContext& ctx,
                       void (*draw)(std::mt19937&, int bits, std::span<double>)) {
  const Tensor& y = *ctx.Output(0);
  std::mt19937 twister = SeededTwister(ctx);
  return Dispatch(kFloatTypes, y, [&]<typename T>() -> uint32_t {
    constexpr int64_t kChunk = 1024;
    double draws[kChunk];
    Wide<T> rounded[kChunk];
    const int64_t total = y.NumElements();
    for (int64_t first = 0; first < total; first += kChunk) {
      if (CpuKernelUtils::IsCancelled(ctx)) return KERNEL_STATUS_INNER_ERROR;
      const int64_t count = std::min(kChunk, total - first);
      draw(twister, SignificantBitsOf<T>(), {draws, draws + count});
      for (int64_t i = 0; i < count; ++i) rounded[i] = static_cast<Wide<T>>(draws[i]);
      Convert(rounded, count, DataOf<T>(&y) + first);
    }
    return KERNEL_STATUS_OK;
  });
}

using RandomUniformKernel = KernelOf<ComputeRandom, DrawFractions>;
using RandomStandardNormalKernel = KernelOf<ComputeRandom, DrawNormals>;
REGISTER_CPU_KERNEL("RandomUniform", RandomUniformKernel);
REGISTER_CPU_KERNEL("RandomStandardNormal", RandomStandardNormalKernel);

}  // namespace
}  // namespace aicpu
