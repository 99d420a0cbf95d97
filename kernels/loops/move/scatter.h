#pragma once

#include <cstdint>

#include "kernels/loops/move/index_map.h"

namespace aicpu {

enum class Combine { kReplace, kAdd, kMultiply };

struct ScatterJob {
  Combine combine = Combine::kAdd;
  int64_t width = 1;  // Of a row, in elements.
  const void* items = nullptr;
  bool repeats_item = false;      // Whether `items` has just one, which stands for all.
  const void* initial = nullptr;  // What the target starts as; null for zeros.
};

// Writes all of `target`, combining each row with its items. The last item replaces earlier ones,
// and the bits of a sum or a product do not depend on the number of threads.
//
// REQUIRES: only kReplace is used with bool and quantized dtypes.
uint32_t Scatter(const CpuKernelContext& ctx, const IndexMap& map, const ScatterJob& job,
                 const Tensor& target);

}  // namespace aicpu
